#include "routing/balance.h"

#include <sys/param.h>

#include "base/parallel.h"
#include "routing/flow.h"
#include "routing/next_hops.h"

enum { MOST_ROUNDS = 4, STEPS_FOR_ROUNDS = 400000000, SIBLINGS_AVOIDED = 7, FULL_SPEED = 8 };

enum { HOSTS_FOR_EACH_THIN_LINK = 6 };

/* Dearer than any load: first a shared cable, and then a shared neighbour. */
#define SIBLING_COST (1LL << 48)

struct balancer {
    const struct graph *graph;
    struct blob **tables;
    struct oriented_graph oriented;
    struct next_hops next_hops;
    bool has_choices, bundles;
    struct flow flow;  /* the LID in hand */
    int64_t *load;     /* by exit */
    int64_t *slowness; /* by exit */
    int64_t *cost;     /* by switch, to the home */
};

static void start(struct balancer *work, const struct graph *graph, const uint32_t *rank,
                  struct blob **tables)
{
    *work = (struct balancer){graph,
                              tables,
                              graph_orient(graph, rank),
                              .load = NEW_ARRAY(int64_t, graph->exits),
                              .slowness = NEW_ARRAY(int64_t, graph->exits),
                              .cost = NEW_ARRAY(int64_t, graph->switches.count)};
    next_hops_init(&work->next_hops, &work->oriented);
    flow_init(&work->flow, graph);
    for (size_t exit = 0; exit < graph->exits; exit++)
        if (graph->mbps[exit])
            work->slowness[exit] =
                MIN((int64_t)FULL_SPEED * graph->fastest / graph->mbps[exit], 1024);
}

static void finish(struct balancer *work)
{
    next_hops_clear(&work->next_hops);
    flow_clear(&work->flow);
    free(work->oriented.ways);
    free(work->load);
    free(work->slowness);
    free(work->cost);
}

static int64_t link_cost(const struct balancer *work, uint32_t exit)
{
    return (work->load[exit] + 1) * work->slowness[exit];
}

/* A port's other LIDs exist to give other paths. */
static int64_t cost_of_sharing(const struct balancer *work, uint32_t at, const struct way *way,
                               const struct destination *destination)
{
    int64_t cost = 0;

    for (unsigned back = 1; back <= MIN(destination->offset, SIBLINGS_AVOIDED); back++) {
        uint32_t exit =
            graph_exit(work->graph, at, work->tables[at]->bytes[destination->lid - back]);

        cost += SIBLING_COST * ((exit == way->exit) + (work->graph->beyond[exit] == way->to));
    }
    return cost;
}

static void take(struct balancer *work, uint16_t at, const struct way *way)
{
    work->flow.port[at] = (uint8_t)way_port(work->graph, at, way);
    work->flow.exit[at] = way->exit;
    work->flow.next[at] = way->to;
    work->cost[at] = link_cost(work, way->exit) + work->cost[way->to];
}

static const struct way *cheapest(const struct balancer *work, uint16_t at, const struct way *way,
                                  const struct way *end, const struct destination *destination)
{
    const struct way *best = way;
    int64_t least = INT64_MAX;

    /* Management traffic has no load by which to tell the ways apart. */
    if (!destination->is_host)
        return way + (destination->lid % (end - way));
    for (; way < end; way++) {
        int64_t cost = link_cost(work, way->exit) + work->cost[way->to];

        if (destination->offset)
            cost += cost_of_sharing(work, at, way, destination);
        best = cost < least ? way : best;
        least = MIN(cost, least);
    }
    return best;
}

static void route_to_home(struct balancer *work, uint32_t home, bool needs_choices)
{
    if (!work->next_hops.reached || work->next_hops.outwards[0] != home) {
        next_hops_measure(&work->next_hops, home);
        work->has_choices = false;
    }
    if (needs_choices && !work->has_choices)
        next_hops_list(&work->next_hops);
    work->has_choices |= needs_choices;
}

static void choose_route(struct balancer *work, const struct destination *destination)
{
    const struct next_hops *next_hops = &work->next_hops;

    route_to_home(work, destination->home, true);
    work->cost[destination->home] = 0;
    for (size_t i = 1; i < next_hops->reached; i++) {
        uint16_t at = next_hops->outwards[i];

        take(work, at,
             cheapest(work, at, next_hops->choices + next_hops->end_choice[i - 1],
                      next_hops->choices + next_hops->end_choice[i], destination));
    }
    memcpy(work->flow.outwards, next_hops->outwards, next_hops->reached * sizeof(uint16_t));
    work->flow.arrived = next_hops->reached;
    if (destination->is_host)
        flow_add_load(&work->flow, 1, work->load);
}

static void install(struct balancer *work, const struct destination *destination)
{
    work->flow.port[destination->home] = destination->port;
    for (size_t at = 0; at < work->graph->switches.count; at++)
        table_set(&work->tables[at], destination->lid, work->flow.port[at]);
}

static bool is_thinly_linked(const struct vertex *vertex)
{
    uint32_t links = vertex->end_link - vertex->first_link;

    return links && vertex->hosts >= links * HOSTS_FOR_EACH_THIN_LINK;
}

bool balance_can_bundle(const struct graph *graph)
{
    size_t thin = 0;

    EACH(vertex, graph->switches)
        thin += is_thinly_linked(vertex);
    return thin && 2 * thin < graph->switches.count;
}

/* The earlier host of the same switch whose route this one is to share, or NULL. */
static const struct destination *bundled_with(const struct graph *graph,
                                              const struct destination *destination)
{
    const struct vertex *home = &graph->switches.items[destination->home];
    uint32_t back = home->end_link - home->first_link;

    if (!destination->is_host || !is_thinly_linked(home))
        return NULL;
    for (const struct destination *other = destination;
         other-- > graph->destinations.items + home->first_destination;)
        if (other->is_host && other->offset == destination->offset && !--back)
            return other;
    return NULL;
}

static void run_round(struct balancer *work, unsigned offset, bool is_first)
{
    EACH(destination, work->graph->destinations) {
        if (destination->offset != offset || (!is_first && !destination->is_host))
            continue;
        if (!is_first) {
            flow_follow(&work->flow, work->tables, destination->lid);
            flow_add_load(&work->flow, -1, work->load);
        }
        const struct destination *model =
            work->bundles ? bundled_with(work->graph, destination) : NULL;
        if (model) {
            flow_follow(&work->flow, work->tables, model->lid);
            flow_add_load(&work->flow, 1, work->load);
        } else {
            choose_route(work, destination);
        }
        install(work, destination);
    }
}

/* Most traffic goes to each port's first LID, so each offset is balanced by itself. */
static struct blob **balance(const struct graph *graph, const uint32_t *rank, unsigned rounds,
                             bool bundles)
{
    struct balancer work;

    start(&work, graph, rank, tables_new(graph));
    work.bundles = bundles;
    for (unsigned offset = 0; offset < graph->lids_each_port; offset++) {
        memset(work.load, 0, graph->exits * sizeof(*work.load));
        for (unsigned round = 0; round < rounds; round++)
            run_round(&work, offset, round == 0);
    }
    finish(&work);
    return work.tables;
}

struct blob **balance_routes(const struct graph *graph, const uint32_t *rank, unsigned rounds)
{
    return balance(graph, rank, rounds, false);
}

struct blob **balance_in_bundles(const struct graph *graph, const uint32_t *rank)
{
    return balance(graph, rank, balance_usual_rounds(graph), true);
}

unsigned balance_usual_rounds(const struct graph *graph)
{
    size_t steps = graph->destinations.count * graph->links.count + 1;

    return (unsigned)MIN(1 + STEPS_FOR_ROUNDS / steps, MOST_ROUNDS);
}

/* Takes the routes that turn up after going down out of those that arrive. */
static void drop_illegal(struct flow *flow, const uint32_t *rank)
{
    const struct flow arrays = *flow;
    size_t legal = 1;

    for (size_t i = 1; i < arrays.arrived; i++) {
        uint16_t at = arrays.outwards[i], next = arrays.next[at], after = arrays.next[next];

        if (arrays.fate[next] == FATE_LOST ||
            (after != NO_SWITCH && rank[next] > rank[at] && rank[next] > rank[after]))
            arrays.fate[at] = FATE_LOST;
        else
            arrays.outwards[legal++] = at;
    }
    flow->arrived = legal;
}

struct inspection {
    const uint32_t *rank;
    bool *broken; /* by LID */
    int64_t *loads[MOST_WORKERS];
};

static bool inspect(void *context, unsigned worker, struct flow *flow)
{
    struct inspection *inspection = context;

    if (!flow->destination)
        return true;
    if (inspection->rank)
        drop_illegal(flow, inspection->rank);
    inspection->broken[flow->lid] =
        flow->arrived < flow->graph->switches.count || !flow_is_delivered(flow);
    if (!inspection->loads[worker])
        inspection->loads[worker] = NEW_ARRAY(int64_t, flow->graph->exits);
    if (flow->destination->is_host)
        flow_add_load(flow, 1, inspection->loads[worker]);
    return true;
}

/* Whether the way leads down to a switch whose route, which was to stay, goes up from there. */
static bool meets_a_climb(const struct balancer *work, const struct way *way)
{
    uint16_t after = work->flow.next[way->to];

    return work->oriented.rank && way->goes_down && after != NO_SWITCH &&
           work->oriented.rank[after] < work->oriented.rank[way->to];
}

static int64_t cost_from(const struct balancer *work, uint16_t at)
{
    int64_t cost = 0;

    for (; work->flow.next[at] != NO_SWITCH; at = work->flow.next[at])
        cost += link_cost(work, work->flow.exit[at]);
    return cost;
}

static bool mend_entry(struct balancer *work, uint16_t at)
{
    struct way usable[UINT8_MAX];
    size_t ways = next_hops_of(&work->next_hops, at, usable), count = 0;

    for (const struct way *way = usable; way < usable + ways; way++) {
        if (meets_a_climb(work, way))
            continue;
        if (way->exit == work->flow.exit[at]) {
            take(work, at, way);
            return true;
        }
        usable[count++] = *way;
    }
    for (size_t i = 0; i < count; i++)
        work->cost[usable[i].to] = cost_from(work, usable[i].to);
    if (count)
        take(work, at, cheapest(work, at, usable, usable + count, work->flow.destination));
    return count;
}

/* Extends the routes that arrive to every switch. It can fail only if some of them are detours.
 * Each switch's hosts are counted at once, so that the next avoids them: the traffic of a dead link
 * is then shared among all that are left, and does not double the load of one. */
static bool mend_entries(struct balancer *work)
{
    struct flow *flow = &work->flow;

    route_to_home(work, flow->destination->home, false);
    for (size_t i = 1; i < work->next_hops.reached; i++) {
        uint16_t at = work->next_hops.outwards[i];
        unsigned hosts = flow->destination->is_host ? work->graph->switches.items[at].hosts : 0;

        if (flow->fate[at] == FATE_ARRIVES)
            continue;
        if (!mend_entry(work, at))
            return false;
        for (; hosts && flow->next[at] != NO_SWITCH; at = flow->next[at])
            work->load[flow->exit[at]] += hosts;
    }
    return true;
}

static bool is_new(const struct flow *flow)
{
    return flow->arrived == 1 && flow->port[flow->destination->home] == NO_ROUTE;
}

static void mend_route(struct balancer *work, const struct destination *destination)
{
    struct flow *flow = &work->flow;

    flow_follow(flow, work->tables, destination->lid);
    if (work->oriented.rank)
        drop_illegal(flow, work->oriented.rank);
    if (is_new(flow)) {
        choose_route(work, destination);
    } else if (!mend_entries(work)) {
        memset(flow->fate, FATE_LOST, work->graph->switches.count);
        mend_entries(work);
    }
    install(work, destination);
}

void balance_repair(const struct graph *graph, const uint32_t *rank, struct blob **tables)
{
    struct inspection inspection = {rank, NEW_ARRAY(bool, graph->table_size)};
    struct balancer work;

    start(&work, graph, rank, tables);
    flow_each(graph, tables, inspect, &inspection);
    free(work.load);
    work.load = flow_sum_loads(graph, inspection.loads);
    EACH(destination, graph->destinations) {
        if (!inspection.broken[destination->lid])
            continue;
        mend_route(&work, destination);
    }
    finish(&work);
    free(inspection.broken);
}
