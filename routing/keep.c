/* The tables that are installed, whoever made them, with their holes filled. */
#include "routing/engine.h"

bool route_keep(struct engine_job *job, struct error *why)
{
    job->repair = true;
    return route_minhop(job, why);
}
