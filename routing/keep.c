/* The tables that are installed, whoever made them, with their holes filled.
 *
 * OpenSM gives switches shortest paths to everything, also where they go down and then up again.
 * On a tree with missing cables those close credit loops, though the routes between hosts hold
 * none. Then only the entries that break an up/down order are changed. */
#include "routing/balance.h"
#include "routing/engine.h"
#include "routing/host_routes.h"
#include "routing/order.h"
#include "routing/verify.h"

enum { STEPS_FOR_ROOTS = 400000000 };

struct search {
    struct engine_job *job;
    struct blob **installed;
    size_t moved; /* by the job's tables */
};

/* Takes over `rank`. */
static void try_order(struct search *search, uint32_t *rank)
{
    struct engine_job *job = search->job;
    struct blob **tables = tables_installed(job->graph);

    balance_repair(job->graph, rank, tables, NULL);
    size_t moved = host_routes_moved(job->graph, search->installed, tables);
    if (moved < search->moved) {
        tables_free(job->graph, job->tables);
        job->tables = tables;
        search->moved = moved;
    } else {
        tables_free(job->graph, tables);
    }
    free(rank);
}

/* Takes over `height`, which may be NULL. */
static void try_heights(struct search *search, uint16_t *height)
{
    if (height && search->moved)
        try_order(search, order_by_height(search->job->graph, height));
    if (height && search->moved)
        try_order(search, order_from_top(search->job->graph, height));
    free(height);
}

/* Seeks the order under which the fewest routes between hosts move. */
static void mend_loops(struct search *search)
{
    const struct graph *graph = search->job->graph;
    const struct routing_request *request = search->job->request;
    size_t roots = STEPS_FOR_ROOTS / (graph->destinations.count * graph->links.count + 1);

    try_heights(search, heights_from_hosts(graph));
    if (request->root_count)
        try_heights(search, heights_from_roots(graph, request->roots, request->root_count,
                                               &(struct error){0}));
    for (uint32_t root = 0; search->moved && root < graph->switches.count && root < roots; root++)
        try_order(search, order_around(graph, root, false));
}

static bool holds_a_loop(const struct engine_job *job)
{
    return verify_routes(job->graph, job->tables, NULL, COUNT_ALL_LOSSES).loop.text[0];
}

bool route_keep(struct engine_job *job, struct error *why)
{
    job->repair = true;
    route_minhop(job, why);
    if (job->request->allow_loops || !holds_a_loop(job) ||
        (engine_erase_absent_lids(job) && !holds_a_loop(job)))
        return true;
    struct search search = {job, tables_installed(job->graph), SIZE_MAX};
    bool good = host_routes_check(job->graph, search.installed, why);

    if (good)
        mend_loops(&search);
    tables_free(job->graph, search.installed);
    return good;
}
