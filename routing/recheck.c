#include "routing/recheck.h"

#include "routing/difference.h"
#include "routing/order.h"

/* A switch that gains its first host starts routes to the other switches, which were not checked.
 */
static bool has_same_sources(const struct graph *graph, const struct graph *old,
                             const struct difference *difference)
{
    for (size_t at = 0; at < graph->switches.count; at++)
        if (graph->switches.items[at].hosts &&
            !old->switches.items[difference->old_index[at]].hosts)
            return false;
    return true;
}

/* Without those of a cable that has changed, since they were for channels of another switch. */
static struct waits earlier_waits(const struct graph *graph, const struct baseline *baseline,
                                  const struct difference *difference)
{
    struct waits waits = waits_new(graph, 1);
    size_t each = waits.words * sizeof(uint64_t), row = graph->stride * each;

    for (size_t at = 0; at < graph->switches.count; at++)
        memcpy(waits_word(&waits, at * graph->stride, 0),
               baseline->waits->bytes + difference->old_index[at] * row, row);
    for (size_t exit = 0; exit < graph->exits; exit++)
        if (!difference->same_cable[exit])
            memset(waits_word(&waits, exit, 0), 0, each);
    return waits;
}

/* Adds the route's waits, and returns whether it arrives. A route to a LID that nobody has need not
 * arrive, and is followed for its first wait, since each later one is another route's first. */
static bool follow(const struct waits *waits, struct blob *const *tables, struct route route)
{
    const struct graph *graph = waits->graph;
    const struct destination *destination = graph->by_lid[route.lid];
    uint32_t at = route.from, held = NONE;

    if (destination && !destination->is_host && !graph->switches.items[at].hosts)
        return true;
    for (size_t hops = destination ? graph->switches.count : 2; hops; hops--) {
        unsigned port = tables[at]->bytes[route.lid];
        uint32_t exit = graph_exit(graph, at, port);

        if (destination && at == destination->home)
            return port == destination->port;
        if (graph->beyond[exit] == NO_SWITCH)
            break;
        if (held != NONE)
            waits_add(waits, held, port);
        held = exit;
        at = graph->beyond[exit];
    }
    return !destination;
}

static void follow_all(const struct waits *waits, struct blob *const *tables,
                       const struct difference *difference, struct verdict *verdict)
{
    EACH(route, difference->routes) {
        verdict->routes_followed++;
        if (!follow(waits, tables, *route)) {
            verify_name_loss(waits->graph, route->from, route->lid, &verdict->loss);
            return;
        }
    }
}

bool recheck_routes(const struct graph *graph, struct blob *const *tables, const struct blob *notes,
                    const struct baseline *baseline, struct verdict *verdict, struct blob **waits)
{
    struct difference difference;

    if (!baseline || !order_is_within(notes, baseline->notes) ||
        !difference_find(&difference, graph, tables, baseline))
        return false;
    bool can_tell = has_same_sources(graph, baseline->graph, &difference);
    if (can_tell) {
        struct waits found = earlier_waits(graph, baseline, &difference);
        struct blob *earlier = waits_save(&found);

        *verdict = (struct verdict){0};
        follow_all(&found, tables, &difference, verdict);
        if (!verdict->loss.text[0]) {
            can_tell = waits_check_added(&found, earlier, &verdict->loop);
            blob_replace(waits, waits_save(&found));
        }
        blob_unref(earlier);
        free(found.bits);
    }
    difference_clear(&difference);
    return can_tell;
}
