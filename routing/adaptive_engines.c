/* The static half of the adaptive engines: up/down tables, over which adaptive_plan lays groups. */
#include "routing/engine.h"
#include "routing/order.h"

static bool turns_up_after_down(const struct engine_job *job, const uint32_t *rank, unsigned lid)
{
    const struct graph *graph = job->graph;

    for (uint32_t at = 0; at < graph->switches.count; at++) {
        uint16_t next = graph->beyond[graph_exit(graph, at, job->tables[at]->bytes[lid])];

        if (next == NO_SWITCH || rank[next] < rank[at])
            continue;
        uint16_t after = graph->beyond[graph_exit(graph, next, job->tables[next]->bytes[lid])];
        if (after != NO_SWITCH && rank[after] < rank[next])
            return true;
    }
    return false;
}

/* A repair leaves the entries for absent ports alone. One that breaks the order may close no loop
 * among the static routes, and still close one with the groups. */
static bool repair(struct engine_job *job)
{
    const struct graph *graph = job->graph;

    updn_repair(job);
    uint32_t *rank = order_restore(graph, job->notes);
    for (unsigned lid = 0; lid < graph->table_size; lid++)
        if (!graph->by_lid[lid] && turns_up_after_down(job, rank, lid))
            for (size_t at = 0; at < graph->switches.count; at++)
                table_set(&job->tables[at], lid, NO_ROUTE);
    free(rank);
    return true;
}

static bool is_whole_tree(const struct graph *graph)
{
    uint16_t *height = heights_from_hosts(graph);
    bool is_whole = ftree_check(graph, height, &(struct error){0}) && ftree_is_whole(graph, height);

    free(height);
    return is_whole;
}

/* On a whole tree, balancing by load takes several times as long as D-mod-k, and does no better. */
bool route_ar_updn(struct engine_job *job, struct error *why)
{
    if (job->repair)
        return repair(job);
    return (is_whole_tree(job->graph) && route_ftree(job, why)) || route_updn(job, why);
}

bool route_ar_ftree(struct engine_job *job, struct error *why)
{
    return job->repair ? repair(job) : route_ftree(job, why);
}

bool route_ar_dfp(struct engine_job *job, struct error *why)
{
    return job->repair ? repair(job) : route_dfp(job, why);
}
