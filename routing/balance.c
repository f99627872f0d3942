#include "routing/balance.h"

struct balancer {
    struct engine_job *job;
    const struct graph *graph;
    struct approach approach;
    uint32_t *outwards; /* the switches that reach the destination, nearest first */
    size_t reached;
    uint32_t *choices, *end_choice; /* their allowed links, in that order */
    uint64_t *load;                 /* by link */
    uint64_t *cost, *flows;         /* by switch */
    uint32_t *chosen;
};

static bool is_allowed(const struct approach *approach, const struct link *link)
{
    if (approach->distance[link->to] + 1 != approach->distance[link->from])
        return false;
    if (!approach->rank)
        return true;
    bool goes_down = approach->rank[link->to] > approach->rank[link->from];
    return approach->descending[link->from] ? goes_down && approach->descending[link->to]
                                            : !goes_down;
}

static void sort_outwards(struct balancer *work)
{
    size_t count = work->graph->switches.count;
    const uint16_t *distance = work->approach.distance;
    size_t *starts = NEW_ARRAY(size_t, count + 2);

    for (uint32_t at = 0; at < count; at++)
        if (distance[at] != UNREACHABLE)
            starts[distance[at] + 1]++;
    for (size_t step = 1; step <= count; step++)
        starts[step] += starts[step - 1];
    work->reached = starts[count];
    for (uint32_t at = 0; at < count; at++)
        if (distance[at] != UNREACHABLE)
            work->outwards[starts[distance[at]]++] = at;
    free(starts);
}

static void prepare(struct balancer *work, uint32_t destination, approach_finder *find)
{
    const struct graph *graph = work->graph;
    uint32_t count = 0;

    memset(work->approach.distance, 0xff, graph->switches.count * sizeof(uint16_t));
    memset(work->approach.descending, false, graph->switches.count);
    find(graph, destination, &work->approach);
    sort_outwards(work);
    for (size_t i = 0; i < work->reached; i++) {
        const struct vertex *vertex = &graph->switches.items[work->outwards[i]];

        for (uint32_t link = vertex->first_link; link < vertex->end_link; link++)
            if (is_allowed(&work->approach, &graph->links.items[link]))
                work->choices[count++] = link;
        work->end_choice[i] = count;
    }
}

static uint32_t kept_link(const struct balancer *work, uint32_t at, unsigned lid)
{
    const struct graph *graph = work->graph;

    if (!work->job->repair)
        return NONE;
    uint32_t link = graph_link_at(graph, at, lft_lookup(graph->switches.items[at].node->lft, lid));
    return link != NONE && is_allowed(&work->approach, &graph->links.items[link]) ? link : NONE;
}

static uint64_t cost_through(const struct balancer *work, uint32_t link)
{
    return work->load[link] + work->cost[work->graph->links.items[link].to];
}

static uint32_t cheapest_link(const struct balancer *work, size_t position)
{
    uint64_t least = UINT64_MAX;
    uint32_t best = NONE;

    for (uint32_t i = work->end_choice[position - 1]; i < work->end_choice[position]; i++) {
        uint64_t cost = cost_through(work, work->choices[i]);

        if (cost < least) {
            least = cost;
            best = work->choices[i];
        }
    }
    return best;
}

/* With `kept_only`, gives up on a LID as soon as one of its entries has to change. */
static bool choose(struct balancer *work, unsigned lid, bool kept_only)
{
    work->cost[work->outwards[0]] = 0;
    for (size_t i = 1; i < work->reached; i++) {
        uint32_t at = work->outwards[i];
        uint32_t link = kept_link(work, at, lid);

        if (link == NONE && kept_only)
            return false;
        work->chosen[at] = link == NONE ? cheapest_link(work, i) : link;
        work->cost[at] = cost_through(work, work->chosen[at]);
    }
    return true;
}

static void install(struct balancer *work, const struct destination *destination)
{
    const struct graph *graph = work->graph;

    for (size_t at = 0; at < graph->switches.count; at++)
        work->flows[at] = destination->is_host ? graph->switches.items[at].hosts : 0;
    for (size_t i = work->reached - 1; i > 0; i--) {
        uint32_t at = work->outwards[i];
        const struct link *link = &graph->links.items[work->chosen[at]];

        work->job->tables[at]->bytes[destination->lid] = link->port;
        work->load[work->chosen[at]] += work->flows[at];
        work->flows[link->to] += work->flows[at];
    }
    work->job->tables[work->outwards[0]]->bytes[destination->lid] = destination->port;
}

static void route_pending(struct balancer *work, approach_finder *find, bool kept_only)
{
    const struct graph *graph = work->graph;

    for (uint32_t at = 0; at < graph->switches.count; at++) {
        const struct vertex *vertex = &graph->switches.items[at];
        bool prepared = false;

        for (uint32_t i = vertex->first_destination; i < vertex->end_destination; i++) {
            const struct destination *destination = &graph->destinations.items[i];

            if (work->job->tables[at]->bytes[destination->lid] != NO_ROUTE)
                continue;
            if (!prepared)
                prepare(work, at, find);
            prepared = true;
            if (choose(work, destination->lid, kept_only))
                install(work, destination);
        }
    }
}

void balance_routes(struct engine_job *job, approach_finder *find, const uint32_t *rank)
{
    size_t switches = job->graph->switches.count, links = job->graph->links.count;
    struct balancer work = {
        .job = job,
        .graph = job->graph,
        .approach = {NEW_ARRAY(uint16_t, switches), NEW_ARRAY(bool, switches), rank},
        .outwards = NEW_ARRAY(uint32_t, switches),
        .choices = NEW_ARRAY(uint32_t, links),
        .end_choice = NEW_ARRAY(uint32_t, switches),
        .load = NEW_ARRAY(uint64_t, links),
        .cost = NEW_ARRAY(uint64_t, switches),
        .flows = NEW_ARRAY(uint64_t, switches),
        .chosen = NEW_ARRAY(uint32_t, switches),
    };

    /* Routes that stay are counted first, so that those that move can avoid them. */
    if (job->repair)
        route_pending(&work, find, true);
    route_pending(&work, find, false);
    free(work.approach.distance);
    free(work.approach.descending);
    free(work.outwards);
    free(work.choices);
    free(work.end_choice);
    free(work.load);
    free(work.cost);
    free(work.flows);
    free(work.chosen);
}
