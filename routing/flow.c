#include "routing/flow.h"

#include <sys/param.h>

#include "base/parallel.h"

void flow_init(struct flow *flow, const struct graph *graph)
{
    size_t count = graph->switches.count;

    *flow = (struct flow){graph,
                          .port = NEW_ARRAY(uint8_t, count),
                          .exit = NEW_ARRAY(uint32_t, count),
                          .next = NEW_ARRAY(uint16_t, count),
                          .fate = NEW_ARRAY(uint8_t, count),
                          .outwards = NEW_ARRAY(uint16_t, count),
                          .carried = NEW_ARRAY(uint32_t, count)};
}

void flow_clear(struct flow *flow)
{
    free(flow->port);
    free(flow->exit);
    free(flow->next);
    free(flow->fate);
    free(flow->outwards);
    free(flow->carried);
}

/* A switch counts as lost while a walk is on it, which is right if the walk comes round again. */
static void find_fates(struct flow *flow, uint16_t home)
{
    size_t count = flow->graph->switches.count, arrived = 0;
    const uint16_t *next = flow->next;
    uint16_t *outwards = flow->outwards;
    uint32_t *walk = flow->carried;
    uint8_t *fate = flow->fate;

    memset(fate, FATE_UNKNOWN, count);
    fate[home] = FATE_ARRIVES;
    outwards[arrived++] = home;
    for (size_t start = 0; start < count; start++) {
        size_t length = 0, at = start;

        for (; at != NO_SWITCH && fate[at] == FATE_UNKNOWN; at = next[at]) {
            fate[at] = FATE_LOST;
            walk[length++] = (uint32_t)at;
        }
        if (at == NO_SWITCH || fate[at] != FATE_ARRIVES)
            continue;
        while (length--) {
            fate[walk[length]] = FATE_ARRIVES;
            outwards[arrived++] = (uint16_t)walk[length];
        }
    }
    flow->arrived = arrived;
}

/* Returns whether any port has the LID, which leaves the fates to be found. */
static bool follow_ports(struct flow *flow, unsigned lid)
{
    const struct graph graph = *flow->graph;
    const struct flow arrays = *flow;

    for (uint32_t at = 0; at < graph.switches.count; at++) {
        arrays.exit[at] = graph_exit(&graph, at, arrays.port[at]);
        arrays.next[at] = graph.beyond[arrays.exit[at]];
    }
    flow->lid = lid;
    flow->destination = graph.by_lid[lid];
    flow->arrived = 0;
    if (flow->destination)
        flow->next[flow->destination->home] = NO_SWITCH;
    else
        memset(flow->fate, FATE_UNKNOWN, graph.switches.count);
    return flow->destination;
}

void flow_follow(struct flow *flow, struct blob *const *tables, unsigned lid)
{
    for (size_t at = 0; at < flow->graph->switches.count; at++)
        flow->port[at] = tables[at]->bytes[lid];
    if (follow_ports(flow, lid))
        find_fates(flow, flow->destination->home);
}

void flow_add_load(struct flow *flow, int64_t each, int64_t *load)
{
    const struct flow arrays = *flow;
    const struct vertex *switches = flow->graph->switches.items;

    memset(arrays.carried, 0, flow->graph->switches.count * sizeof(uint32_t));
    for (size_t i = arrays.arrived; i-- > 1;) {
        uint16_t at = arrays.outwards[i];
        uint32_t hosts = arrays.carried[at] + switches[at].hosts;

        if (hosts) {
            load[arrays.exit[at]] += each * hosts;
            arrays.carried[arrays.next[at]] += hosts;
        }
    }
}

/* The lengths of one LID's routes, all of which arrived. Another LID with that home mostly has the
 * same, and checking that is cheaper than walking its routes. */
struct rings {
    uint16_t home;   /* NO_SWITCH until they are measured */
    uint16_t *hops;  /* by switch; one more, for NO_SWITCH, is UNREACHABLE */
    uint16_t *order; /* the switches, by hops */
};

static void measure_rings(struct rings *rings, const struct flow *flow)
{
    size_t count = flow->graph->switches.count;
    uint16_t *starts = NEW_ARRAY(uint16_t, count + 1);

    for (size_t i = 0; i < count; i++) {
        uint16_t at = flow->outwards[i];

        rings->hops[at] = i ? rings->hops[flow->next[at]] + 1 : 0;
        starts[rings->hops[at] + 1]++;
    }
    for (size_t hops = 1; hops < count; hops++)
        starts[hops] += starts[hops - 1];
    for (size_t at = 0; at < count; at++)
        rings->order[starts[rings->hops[at]]++] = (uint16_t)at;
    rings->hops[count] = UNREACHABLE;
    rings->home = flow->destination->home;
    free(starts);
}

/* If every switch but the home sends to an inner ring, every route arrives. */
static bool leads_inwards(const struct rings *rings, const struct flow *flow)
{
    size_t count = flow->graph->switches.count, inwards = 0;

    for (size_t at = 0; at < count; at++)
        inwards += rings->hops[MIN(flow->next[at], count)] < rings->hops[at];
    return inwards == count - 1;
}

static void find_fates_by_rings(struct flow *flow, struct rings *rings)
{
    const struct graph *graph = flow->graph;
    const struct destination *following =
        flow->lid + 1 < graph->table_size ? graph->by_lid[flow->lid + 1] : NULL;
    size_t count = graph->switches.count;
    uint16_t home = flow->destination->home;

    if (rings->home == home && leads_inwards(rings, flow)) {
        memset(flow->fate, FATE_ARRIVES, count);
        memcpy(flow->outwards, rings->order, count * sizeof(uint16_t));
        flow->arrived = count;
        return;
    }
    find_fates(flow, home);
    if (flow->arrived == count && following && following->home == home)
        measure_rings(rings, flow);
}

struct scan {
    const struct graph *graph;
    struct blob *const *tables;
    flow_visitor *visit;
    void *context;
    atomic_bool stopped;
};

/* The block is gathered from every table first: visiting each table for each LID would cost a miss
 * of the cache and the TLB for every entry. */
static void scan_block(void *context, unsigned worker, size_t block)
{
    struct scan *scan = context;
    size_t count = scan->graph->switches.count;
    struct flow flow;

    if (scan->stopped)
        return;
    uint8_t *blocks = xrealloc(NULL, count, BLOCK_SIZE);
    struct rings rings = {NO_SWITCH, NEW_ARRAY(uint16_t, count + 1), NEW_ARRAY(uint16_t, count)};
    flow_init(&flow, scan->graph);
    uint8_t *ports = flow.port;
    for (size_t at = 0; at < count; at++)
        memcpy(blocks + at * BLOCK_SIZE, scan->tables[at]->bytes + block * BLOCK_SIZE, BLOCK_SIZE);
    for (unsigned slot = 0; slot < BLOCK_SIZE && !scan->stopped; slot++) {
        for (size_t at = 0; at < count; at++)
            ports[at] = blocks[at * BLOCK_SIZE + slot];
        if (follow_ports(&flow, (unsigned)block * BLOCK_SIZE + slot))
            find_fates_by_rings(&flow, &rings);
        if (!scan->visit(scan->context, worker, &flow))
            scan->stopped = true;
    }
    flow_clear(&flow);
    free(rings.hops);
    free(rings.order);
    free(blocks);
}

void flow_each(const struct graph *graph, struct blob *const *tables, flow_visitor *visit,
               void *context)
{
    if (graph->switches.count)
        parallel_for(graph->table_size / BLOCK_SIZE, graph->switches.count * BLOCK_SIZE * 8,
                     scan_block, &(struct scan){graph, tables, visit, context});
}

int64_t *flow_sum_loads(const struct graph *graph, int64_t **loads)
{
    int64_t *sum = NEW_ARRAY(int64_t, graph->exits);

    for (size_t worker = 0; worker < MOST_WORKERS; worker++) {
        for (size_t exit = 0; loads[worker] && exit < graph->exits; exit++)
            sum[exit] += loads[worker][exit];
        free(loads[worker]);
    }
    return sum;
}
