/* What the commands about jobs share. */
#pragma once

#include "smd/control/control.h"
#include "smd/jobs/jobs.h"

/* What a job's routes should give it, as {"before", "after"}; or null. `routes` is what
 * job_routes_read gave, or NULL for what the record holds. */
json_t *json_job_share(const Smd__JobRecord *job, const struct job_routes *routes);
/* All but its hosts and its share. */
json_t *json_job(const Smd__JobRecord *job);
