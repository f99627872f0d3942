/* Up/down routing over one total order: whole, and free of credit loops on one VL, on any
 * connected fabric. */
#include "routing/balance.h"
#include "routing/engine.h"
#include "routing/order.h"

void updn_balance(struct engine_job *job, uint32_t *rank)
{
    job->tables = balance_routes(job->graph, rank, balance_usual_rounds(job->graph));
    job->notes = order_save(job->graph, rank);
    free(rank);
}

bool updn_repair(struct engine_job *job)
{
    uint32_t *rank = order_restore(job->graph, job->previous->notes);

    job->tables = tables_installed(job->graph);
    job->routes_followed += balance_repair(job->graph, rank, job->tables, job->request->baseline);
    job->notes = order_save(job->graph, rank);
    free(rank);
    return true;
}

bool route_updn(struct engine_job *job, struct error *why)
{
    const struct routing_request *request = job->request;

    if (job->repair)
        return updn_repair(job);
    uint16_t *height = request->root_count ? heights_from_roots(job->graph, request->roots,
                                                                request->root_count, why)
                                           : heights_from_hosts(job->graph);
    if (!height)
        return false;
    updn_balance(job, request->root_count ? order_from_top(job->graph, height)
                                          : order_by_height(job->graph, height));
    free(height);
    return true;
}
