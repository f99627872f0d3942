#include "routing/host_routes.h"

#include "routing/flow.h"
#include "routing/waits.h"

typedef void entry_visitor(void *context, const struct flow *flow, uint16_t at);

static void each_entry(const struct graph *graph, struct blob *const *tables, entry_visitor *visit,
                       void *context)
{
    bool *is_entered = NEW_ARRAY(bool, graph->switches.count);
    struct flow flow;

    flow_init(&flow, graph);
    EACH(destination, graph->destinations) {
        if (!destination->is_host)
            continue;
        flow_follow(&flow, tables, destination->lid);
        memset(is_entered, false, graph->switches.count);
        for (size_t i = flow.arrived; flow_is_delivered(&flow) && i-- > 1;) {
            uint16_t at = flow.outwards[i];

            if (is_entered[at] || graph->switches.items[at].hosts) {
                is_entered[flow.next[at]] = true;
                visit(context, &flow, at);
            }
        }
    }
    flow_clear(&flow);
    free(is_entered);
}

static void note_wait(void *waits, const struct flow *flow, uint16_t at)
{
    uint16_t next = flow->next[at];

    if (flow->next[next] != NO_SWITCH)
        waits_add(waits, flow->exit[at], flow->port[next]);
}

bool host_routes_check(const struct graph *graph, struct blob *const *tables, struct error *error)
{
    struct waits waits = waits_new(graph, 1);

    each_entry(graph, tables, note_wait, &waits);
    bool good = waits_check(&waits, error);
    free(waits.bits);
    return good;
}

struct comparison {
    struct blob *const *after;
    size_t moved;
};

static void compare_entry(void *context, const struct flow *flow, uint16_t at)
{
    struct comparison *comparison = context;

    comparison->moved += flow->port[at] != lft_lookup(comparison->after[at], flow->lid);
}

size_t host_routes_moved(const struct graph *graph, struct blob *const *before,
                         struct blob *const *after)
{
    struct comparison comparison = {after};

    each_entry(graph, before, compare_entry, &comparison);
    return comparison.moved;
}
