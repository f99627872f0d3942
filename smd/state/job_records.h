/* Reading the jobs, running and finished, on any member. Only smd/jobs/ writes them. */
#pragma once

#include "proto/jobs.pb-c.h"
#include "sync/replica.h"

enum { ENDED_NUMBERS_EACH_MS = 1000 };

/* The GUID of that host's port on that rail, or 0 if it has none there. */
static inline uint64_t job_port(const Smd__JobRecord *job, size_t rank, size_t rail)
{
    size_t at = rank * job->rails + rail;

    return at < job->n_ports ? job->ports[at] : 0;
}

/* The jobs as they were at one moment, still packed. Taking it is cheap, and belongs on the loop.
 * Reading it is not, and belongs on a worker. */
struct job_history;

struct job_history *job_history_take(const struct replica *replica);
/* The same, without the finished jobs. */
struct job_history *job_history_take_running(const struct replica *replica);
/* On any thread. Accepts NULL. */
void job_history_free(struct job_history *history);

/* The job is borrowed for the length of the visit. Returning false ends the walk. */
typedef bool job_visitor(void *context, const Smd__JobRecord *job);
/* Visits the jobs that ran at some time from `since` to `until`, which may be NEVER: the running
 * ones in no set order, and then the finished ones, the last to end first. */
void job_history_each(const struct job_history *history, millis since, millis until,
                      job_visitor *visit, void *context);
/* The running job of that name, or else the last to finish; or NULL. Release it with message_free.
 */
Smd__JobRecord *job_history_find(const struct job_history *history, const char *name);
