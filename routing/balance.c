#include "routing/balance.h"

#include <sys/param.h>

#include "routing/balancer.h"

enum { MOST_ROUNDS = 4, STEPS_FOR_ROUNDS = 400000000, SIBLINGS_AVOIDED = 7, FULL_SPEED = 8 };

enum { HOSTS_FOR_EACH_THIN_LINK = 6 };

/* Dearer than any load: first a shared cable, and then a shared neighbour. */
#define SIBLING_COST (1LL << 48)

void balancer_start(struct balancer *work, const struct graph *graph, const uint32_t *rank,
                    struct blob **tables, int64_t *load)
{
    *work = (struct balancer){graph,
                              tables,
                              graph_orient(graph, rank),
                              .load = load,
                              .slowness = NEW_ARRAY(int64_t, graph->exits),
                              .cost = NEW_ARRAY(int64_t, graph->switches.count)};
    next_hops_init(&work->next_hops, &work->oriented);
    flow_init(&work->flow, graph);
    for (size_t exit = 0; exit < graph->exits; exit++)
        if (graph->mbps[exit])
            work->slowness[exit] =
                MIN((int64_t)FULL_SPEED * graph->fastest / graph->mbps[exit], 1024);
}

void balancer_finish(struct balancer *work)
{
    next_hops_clear(&work->next_hops);
    flow_clear(&work->flow);
    free(work->oriented.ways);
    free(work->slowness);
    free(work->cost);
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
    work->cost[at] = balancer_link_cost(work, way->exit) + work->cost[way->to];
}

const struct way *balancer_cheapest(const struct balancer *work, uint16_t at, const struct way *way,
                                    const struct way *end, const struct destination *destination)
{
    const struct way *best = way;
    int64_t least = INT64_MAX;

    /* Management traffic has no load by which to tell the ways apart. */
    if (!destination->is_host)
        return way + (destination->lid % (end - way));
    for (; way < end; way++) {
        int64_t cost = balancer_link_cost(work, way->exit) + work->cost[way->to];

        if (destination->offset)
            cost += cost_of_sharing(work, at, way, destination);
        best = cost < least ? way : best;
        least = MIN(cost, least);
    }
    return best;
}

static void choose_route(struct balancer *work, const struct destination *destination)
{
    struct next_hops *next_hops = &work->next_hops;

    if (!next_hops->reached || next_hops->outwards[0] != destination->home) {
        next_hops_measure(next_hops, destination->home);
        next_hops_list(next_hops);
    }
    work->cost[destination->home] = 0;
    for (size_t i = 1; i < next_hops->reached; i++) {
        uint16_t at = next_hops->outwards[i];

        take(work, at,
             balancer_cheapest(work, at, next_hops->choices + next_hops->end_choice[i - 1],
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

void balancer_route_afresh(struct balancer *work, const struct destination *destination)
{
    flow_follow(&work->flow, work->tables, destination->lid);
    choose_route(work, destination);
    install(work, destination);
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

    balancer_start(&work, graph, rank, tables_new(graph), NEW_ARRAY(int64_t, graph->exits));
    work.bundles = bundles;
    for (unsigned offset = 0; offset < graph->lids_each_port; offset++) {
        memset(work.load, 0, graph->exits * sizeof(*work.load));
        for (unsigned round = 0; round < rounds; round++)
            run_round(&work, offset, round == 0);
    }
    balancer_finish(&work);
    free(work.load);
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
