#include "routing/score.h"

#include <sys/param.h>

#include "base/parallel.h"
#include "fabric/directed.h"
#include "routing/adaptive.h"
#include "routing/flow.h"

/* A flow that is spread takes far longer to follow, and its share varies far less. */
enum { FLOWS_SAMPLED = 100000, SPREAD_FLOWS_SAMPLED = 10000, MOST_PAIRINGS = 400 };

struct sampler {
    const struct graph *graph;
    struct blob *const *tables;
    VECTOR(const struct destination *) sources, targets;
    VECTOR(uint32_t) partners;           /* by host: the one that it sends to */
    VECTOR(uint32_t) exits;              /* those of each flow in turn, and then NONE */
    double *flows;                       /* by exit */
    const struct adaptive_table *groups; /* by switch; NULL for static routes */
    VECTOR(uint16_t) holders; /* the switches that part of a spread flow has come to, in turn */
    double *held;             /* by switch: that part, until it is passed on */
    unsigned short dice[3];
};

/* The targets stay in order, so that flows in turn read neighbouring entries of the tables. */
static void shuffle(struct sampler *work)
{
    uint32_t *partners = work->partners.items;

    for (size_t i = 1; i < work->partners.count; i++) {
        size_t other = (size_t)nrand48(work->dice) % (i + 1);
        uint32_t moved = partners[other];

        partners[other] = partners[i];
        partners[i] = moved;
    }
    for (size_t i = 0; i < work->partners.count; i++)
        work->sources.items[partners[i]] = work->targets.items[i];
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

static void pass_on(struct sampler *work, uint32_t at, unsigned lid)
{
    const struct adaptive_table *table = &work->groups[at];
    unsigned group = adaptive_group_of(table, lid);
    uint8_t ports[UINT8_MAX + 1];

    ports[0] = work->tables[at]->bytes[lid];
    unsigned count = group == NO_GROUP ? 1 : port_mask_list(&table->groups.items[group], ports);
    double part = work->held[at] / count;
    for (unsigned i = 0; i < count; i++) {
        uint32_t exit = graph_exit(work->graph, at, ports[i]);
        uint16_t next = work->graph->beyond[exit];

        PUSH(work->exits, exit);
        work->flows[exit] += part;
        if (work->held[next] == 0)
            PUSH(work->holders, next);
        work->held[next] += part;
    }
}

static bool spread_flow(struct sampler *work, uint16_t from, const struct destination *target)
{
    work->holders.count = 0;
    PUSH(work->holders, from);
    work->held[from] = 1;
    for (size_t next = 0; next < work->holders.count; next++) {
        uint16_t at = work->holders.items[next];

        if (at != target->home)
            pass_on(work, at, target->lid);
        work->held[at] = 0;
    }
    PUSH(work->exits, NONE);
    return true;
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
        arrives[i] = work->groups
                         ? spread_flow(work, work->sources.items[i]->home, work->targets.items[i])
                         : send_flow(work, work->sources.items[i]->home, work->targets.items[i]);
    double *mbps_each = work->flows;
    for (size_t exit = 0; exit < graph->exits; exit++)
        mbps_each[exit] = work->flows[exit] ? graph->mbps[exit] / work->flows[exit] : 0;
    const uint32_t *exit = work->exits.items;
    for (size_t i = 0; i < work->sources.count; i++, exit++) {
        double most =
            MIN(own_mbps(graph, work->sources.items[i]), own_mbps(graph, work->targets.items[i]));
        double got = most;

        for (; *exit != NONE; exit++)
            got = MIN(got, mbps_each[*exit]);
        sum += arrives[i] ? got / most : 0;
    }
    free(arrives);
    return sum / (double)work->sources.count;
}

static double sample(const struct graph *graph, struct blob *const *tables,
                     const struct adaptive_table *groups, unsigned flows)
{
    if (!graph->hosts)
        return 1;
    struct sampler work = {graph, tables, .flows = NEW_ARRAY(double, graph->exits),
                           .groups = groups, .held = NEW_ARRAY(double, graph->switches.count)};
    unsigned pairings = MIN(1 + flows / graph->hosts, MOST_PAIRINGS);
    double sum = 0;

    EACH(destination, graph->destinations)
        if (destination->is_host && !destination->offset) {
            PUSH(work.partners, (uint32_t)work.targets.count);
            PUSH(work.sources, destination);
            PUSH(work.targets, destination);
        }
    for (unsigned i = 0; i < pairings; i++)
        sum += sample_pairing(&work);
    free(work.sources.items);
    free(work.targets.items);
    free(work.partners.items);
    free(work.exits.items);
    free(work.flows);
    free(work.holders.items);
    free(work.held);
    return sum / pairings;
}

double score_bandwidth(const struct graph *graph, struct blob *const *tables)
{
    return sample(graph, tables, NULL, FLOWS_SAMPLED);
}

double score_spread_bandwidth(const struct adaptive_routes *routes)
{
    return sample(routes->graph, routes->tables, routes->switches, SPREAD_FLOWS_SAMPLED);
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
