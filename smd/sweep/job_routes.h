/* Routes for running jobs. Each pass asks which jobs run, moves routes for those that are new or
 * whose ports have changed, and puts back the routes of those that have ended.
 *
 * After a start or an end, call sweeper_await or sweeper_replan. All that happens before the next
 * pass shares its plan. A port that is absent from the fabric is left out until it returns. */
#pragma once

#include "fabric/job.h"
#include "sync/replica.h"

struct sweeper;

/* Appends every running job, in any order. It is called on the loop, once in each pass. */
typedef void job_source(void *context, job_ports_list *jobs);
void sweeper_ask_for_jobs(struct sweeper *sweeper, job_source *source, void *context);

struct job_routes {
    struct job_shares before, after; /* beside the jobs that ran when its routes were planned */
    unsigned entries_moved;
    char declined[128]; /* why no route could be moved for it, or empty */
};

/* On any member. False until the job's routes are installed, as while routing is on hold, and again
 * once they have been put back. */
bool job_routes_read(const struct replica *replica, uint64_t id, struct job_routes *routes);
