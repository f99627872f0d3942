/* Any shortest path. Most fabrics with a cycle then hold a credit loop, which the verifier finds.
 */
#include "routing/balance.h"
#include "routing/engine.h"

bool route_minhop(struct engine_job *job, struct error *why)
{
    if (job->repair) {
        job->tables = tables_installed(job->graph);
        balance_repair(job->graph, NULL, job->tables, NULL);
    } else {
        job->tables = balance_routes(job->graph, NULL, balance_usual_rounds(job->graph));
    }
    return true;
}
