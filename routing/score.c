#include "routing/score.h"

#include <sys/param.h>

#include "base/parallel.h"
#include "fabric/directed.h"
#include "routing/flow.h"

enum { FLOWS_SAMPLED = 100000, MOST_PAIRINGS = 400 };

struct sampler {
    const struct graph *graph;
    struct blob *const *tables;
    VECTOR(const struct destination *) sources, targets;
    VECTOR(uint32_t) exits; /* those of each flow in turn, and then NONE */
    uint32_t *flows;        /* by exit */
    unsigned short dice[3];
};

static void shuffle(struct sampler *work)
{
    const struct destination **targets = work->targets.items;

    for (size_t i = 1; i < work->targets.count; i++) {
        size_t other = (size_t)nrand48(work->dice) % (i + 1);
        const struct destination *moved = targets[other];

        targets[other] = targets[i];
        targets[i] = moved;
    }
}

static bool send_flow(struct sampler *work, uint32_t at, const struct destination *target)
{
    for (unsigned hop = 0; at != target->home && at != NO_SWITCH && hop < MAX_HOPS; hop++) {
        uint32_t exit = graph_exit(work->graph, at, work->tables[at]->bytes[target->lid]);

        PUSH(work->exits, exit);
        work->flows[exit]++;
        at = work->graph->beyond[exit];
    }
    PUSH(work->exits, NONE);
    return at == target->home;
}

static double own_mbps(const struct graph *graph, const struct destination *host)
{
    return graph->mbps[graph_exit(graph, host->home, host->port)];
}

static double sample_pairing(struct sampler *work)
{
    const struct graph *graph = work->graph;
    bool *arrives = NEW_ARRAY(bool, work->sources.count);
    double sum = 0;

    shuffle(work);
    memset(work->flows, 0, graph->exits * sizeof(*work->flows));
    work->exits.count = 0;
    for (size_t i = 0; i < work->sources.count; i++)
        arrives[i] = send_flow(work, work->sources.items[i]->home, work->targets.items[i]);
    const uint32_t *exit = work->exits.items;
    for (size_t i = 0; i < work->sources.count; i++, exit++) {
        double most =
            MIN(own_mbps(graph, work->sources.items[i]), own_mbps(graph, work->targets.items[i]));
        double got = most;

        for (; *exit != NONE; exit++)
            got = MIN(got, (double)graph->mbps[*exit] / work->flows[*exit]);
        sum += arrives[i] ? got / most : 0;
    }
    free(arrives);
    return sum / (double)work->sources.count;
}

double score_bandwidth(const struct graph *graph, struct blob *const *tables)
{
    if (!graph->hosts)
        return 1;
    struct sampler work = {graph, tables, .flows = NEW_ARRAY(uint32_t, graph->exits)};
    unsigned pairings = MIN(1 + FLOWS_SAMPLED / graph->hosts, MOST_PAIRINGS);
    double sum = 0;

    EACH(destination, graph->destinations)
        if (destination->is_host && !destination->offset) {
            PUSH(work.sources, destination);
            PUSH(work.targets, destination);
        }
    for (unsigned i = 0; i < pairings; i++)
        sum += sample_pairing(&work);
    free(work.sources.items);
    free(work.targets.items);
    free(work.exits.items);
    free(work.flows);
    return sum / pairings;
}

static bool add_load(void *context, unsigned worker, struct flow *flow)
{
    int64_t **loads = context;

    if (!loads[worker])
        loads[worker] = NEW_ARRAY(int64_t, flow->graph->exits);
    if (flow->destination && flow->destination->is_host && !flow->destination->offset)
        flow_add_load(flow, 1, loads[worker]);
    return true;
}

int64_t *score_loads(const struct graph *graph, struct blob *const *tables)
{
    int64_t *loads[MOST_WORKERS] = {0};

    flow_each(graph, tables, add_load, loads);
    return flow_sum_loads(graph, loads);
}
