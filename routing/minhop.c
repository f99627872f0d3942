/* Any shortest path. Most fabrics with a cycle then hold a credit loop, which the verifier finds.
 */
#include "routing/balance.h"

static void find_shortest(const struct graph *graph, uint32_t destination,
                          struct approach *approach)
{
    approach->distance[destination] = 0;
    graph_spread(graph, approach->distance);
}

bool route_minhop(struct engine_job *job, struct error *why)
{
    balance_routes(job, find_shortest, NULL);
    return true;
}
