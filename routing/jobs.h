/* Routes for running jobs, laid over those of an up/down engine. Only entries for a starting job's
 * own ports move, and none of a port that a running job also uses. No running job's predicted share
 * falls below what it would be beside the new job with nothing moved: a ring's not at all, and the
 * others' by no more than their sampling can resolve. Nothing here does I/O, and
 * equal inputs give equal tables. */
#pragma once

#include "fabric/job.h"
#include "routing/routing.h"

/* An entry that was changed for a job. */
struct moved_entry {
    uint64_t node; /* the switch's GUID */
    uint16_t lid;
    uint8_t from, to;
};

typedef VECTOR(struct moved_entry) moved_entries;

enum job_stage {
    JOB_WAITING,  /* it is left out of this plan */
    JOB_RUNNING,  /* its routes stay */
    JOB_STARTING, /* its `moved` entries go back, and it gets new ones */
    JOB_ENDED, /* its `moved` entries go back; those that a running job relies on are left there */
};

struct routed_job {
    struct job_ports ports;
    enum job_stage stage;
    moved_entries moved;
    struct job_shares before, after; /* filled in for one that is starting */
};

/* Its owner calls routed_jobs_clear. Jobs start in the order of the list. */
typedef VECTOR(struct routed_job) routed_jobs;
void routed_jobs_clear(routed_jobs *jobs);

/* Changes the tables and the memo of `routing`, and verifies them. If it has no tables, the
 * topology's are taken, and it gets some only if an entry changes. `baseline` may be NULL, and
 * spares the verifier work. Returns false, and says why, if no entry can be moved; the shares are
 * predicted all the same. */
bool jobs_route(const struct topology *topology, routed_jobs *jobs, const struct baseline *baseline,
                struct routing_result *routing, struct error *why);
