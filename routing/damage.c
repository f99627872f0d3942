#include "routing/damage.h"

#include "base/parallel.h"

static bool turns_up(const uint32_t *rank, uint16_t before, uint16_t at, uint16_t after)
{
    return rank[at] > rank[before] && rank[at] > rank[after];
}

/* Takes the routes that turn up after going down out of those that arrive. */
static void drop_illegal(struct flow *flow, const uint32_t *rank)
{
    const struct flow arrays = *flow;
    size_t legal = 1;

    for (size_t i = 1; i < arrays.arrived; i++) {
        uint16_t at = arrays.outwards[i], next = arrays.next[at], after = arrays.next[next];

        if (arrays.fate[next] == FATE_LOST ||
            (after != NO_SWITCH && turns_up(rank, at, next, after)))
            arrays.fate[at] = FATE_LOST;
        else
            arrays.outwards[legal++] = at;
    }
    flow->arrived = legal;
}

struct inspection {
    struct damage *damage;
    int64_t *loads[MOST_WORKERS];
};

static bool inspect(void *context, unsigned worker, struct flow *flow)
{
    struct inspection *inspection = context;

    if (!flow->destination)
        return true;
    if (inspection->damage->rank)
        drop_illegal(flow, inspection->damage->rank);
    inspection->damage->broken[flow->lid] =
        flow->arrived < flow->graph->switches.count || !flow_is_delivered(flow);
    if (!inspection->loads[worker])
        inspection->loads[worker] = NEW_ARRAY(int64_t, flow->graph->exits);
    if (flow->destination->is_host)
        flow_add_load(flow, 1, inspection->loads[worker]);
    return true;
}

static void inspect_every_route(struct damage *damage, struct blob *const *tables)
{
    const struct graph *graph = damage->flow.graph;
    struct inspection inspection = {damage};

    flow_each(graph, tables, inspect, &inspection);
    damage->load = flow_sum_loads(graph, inspection.loads);
    damage->routes_followed = graph->switches.count * graph->table_size;
}

/* It ends, because a route that goes round must somewhere turn up. */
static bool arrives(const struct graph *graph, const uint32_t *rank, struct blob *const *tables,
                    struct route route)
{
    uint16_t home = graph->by_lid[route.lid]->home;

    for (uint16_t before = route.from, at = route.from; at != home;) {
        uint16_t after = graph->beyond[graph_exit(graph, at, tables[at]->bytes[route.lid])];

        if (after == NO_SWITCH || turns_up(rank, before, at, after))
            return false;
        before = at;
        at = after;
    }
    return true;
}

/* The route must arrive, if its LID is a host's. */
static void add_load(const struct graph *graph, struct blob *const *tables, struct route route,
                     int64_t hosts, int64_t *load)
{
    const struct destination *destination =
        route.lid < graph->table_size ? graph->by_lid[route.lid] : NULL;

    if (!hosts || !destination || !destination->is_host)
        return;
    for (uint32_t at = route.from; at != destination->home;) {
        uint32_t exit = graph_exit(graph, at, tables[at]->bytes[route.lid]);

        load[exit] += hosts;
        at = graph->beyond[exit];
    }
}

static int64_t hosts_gained(const struct graph *graph, const struct graph *old,
                            const struct difference *difference, size_t old_index)
{
    uint16_t at = difference->new_index[old_index];

    return (at == NO_SWITCH ? 0 : (int64_t)graph->switches.items[at].hosts) -
           old->switches.items[old_index].hosts;
}

/* The load of the routes that are as in the baseline, with the hosts that each switch has now. */
static int64_t *load_that_stays(const struct graph *graph, const struct baseline *baseline,
                                const struct difference *difference)
{
    const struct graph *old = baseline->graph;
    int64_t *load = xmemdup(baseline->load, old->exits * sizeof(*load));

    for (size_t at = 0; at < old->switches.count; at++) {
        int64_t gained = hosts_gained(graph, old, difference, at);

        for (size_t lid = 0; gained && lid < old->table_size; lid++)
            add_load(old, baseline->tables, (struct route){lid, at}, gained, load);
    }
    EACH(route, difference->routes)
        add_load(old, baseline->tables,
                 (struct route){route->lid, difference->old_index[route->from]},
                 -(int64_t)graph->switches.items[route->from].hosts, load);
    for (size_t at = 0; at < graph->switches.count; at++)
        memmove(load + at * graph->stride, load + difference->old_index[at] * graph->stride,
                graph->stride * sizeof(*load));
    return load;
}

static void inspect_route(struct damage *damage, struct blob *const *tables, struct route route)
{
    const struct graph *graph = damage->flow.graph;
    const struct destination *destination = graph->by_lid[route.lid];

    if (!destination)
        return;
    if (route.from == destination->home) {
        damage->broken[route.lid] |= tables[route.from]->bytes[route.lid] != destination->port;
    } else if (arrives(graph, damage->rank, tables, route)) {
        add_load(graph, tables, route, graph->switches.items[route.from].hosts, damage->load);
    } else {
        damage->broken[route.lid] = true;
        PUSH(damage->lost, route);
    }
}

static bool inspect_difference(struct damage *damage, struct blob *const *tables,
                               const struct baseline *baseline, const struct difference *difference)
{
    const struct graph *graph = damage->flow.graph, *old = baseline->graph;
    size_t routes = difference->routes.count;

    for (size_t at = 0; at < old->switches.count; at++)
        routes += hosts_gained(graph, old, difference, at) ? old->table_size : 0;
    if (routes > difference_limit(graph))
        return false;
    damage->routes_followed = routes;
    damage->load = load_that_stays(graph, baseline, difference);
    EACH(route, difference->routes)
        inspect_route(damage, tables, *route);
    return true;
}

struct damage damage_find(const struct graph *graph, const uint32_t *rank,
                          struct blob *const *tables, const struct baseline *baseline)
{
    struct damage damage = {rank, NEW_ARRAY(bool, graph->table_size)};
    struct difference difference = {0};

    flow_init(&damage.flow, graph);
    damage.is_listed = rank && baseline && baseline->load &&
                       difference_of_links(&difference, graph, rank, baseline, baseline->rank) &&
                       difference_of_routes(&difference, tables) &&
                       inspect_difference(&damage, tables, baseline, &difference);
    difference_clear(&difference);
    if (!damage.is_listed)
        inspect_every_route(&damage, tables);
    return damage;
}

void damage_clear(struct damage *damage)
{
    flow_clear(&damage->flow);
    free(damage->broken);
    free(damage->load);
    free(damage->lost.items);
}

size_t damage_list(struct damage *damage, struct blob *const *tables, unsigned lid, uint16_t *lost)
{
    struct flow *flow = &damage->flow;
    size_t count = 0;

    if (damage->is_listed) {
        for (size_t i = FIRST_NOT(route, damage->lost, route->lid < lid);
             i < damage->lost.count && damage->lost.items[i].lid == lid; i++)
            lost[count++] = damage->lost.items[i].from;
        return count;
    }
    flow_follow(flow, tables, lid);
    if (damage->rank)
        drop_illegal(flow, damage->rank);
    for (size_t at = 0; at < flow->graph->switches.count; at++)
        if (flow->fate[at] != FATE_ARRIVES)
            lost[count++] = (uint16_t)at;
    return count;
}
