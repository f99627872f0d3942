/* What the collectives of running jobs put on each link. Private to routing/.
 *
 * A collective is a series of steps, each as slow as its slowest flow, and a flow gets 1/n of a
 * link that n flows share. Jobs do not keep time with one another, so each collective is sampled in
 * trials, in each of which every job is at a step of its own. A set of trials is a mask. */
#pragma once

#include "fabric/job.h"
#include "routing/graph.h"

enum { TRIALS = 64 };

/* A job has flows on the link in these trials. */
struct link_use {
    uint32_t exit, job;
    uint64_t trials[COLLECTIVES];
};

typedef VECTOR(struct link_use) link_uses;

struct job_traffic {
    size_t ranks, rails;
    const struct destination **ports; /* as job_ports.guids; NULL for those that are absent */
    uint32_t mbps;                    /* of the slowest */
    uint32_t step[COLLECTIVES][TRIALS];
    link_uses uses;

    /* How long each trial's step takes, in parts of its time at line rate. While routes move, these
     * may overstate it. */
    uint32_t time[COLLECTIVES][TRIALS];
    uint64_t total[COLLECTIVES], limit[COLLECTIVES];
    bool is_protected, is_stale;
};

struct link_traffic {
    uint16_t flows[COLLECTIVES][TRIALS];
    link_uses users; /* the jobs that are protected */
};

struct traffic {
    const struct graph *graph;
    struct blob **tables; /* borrowed */
    VECTOR(struct job_traffic) jobs;
    struct link_traffic **links; /* by exit; NULL until it has carried a flow */
    uint32_t *place;             /* by exit, while a job is traced: 1 + its index in `uses` */
};

uint32_t collective_steps(enum collective collective, size_t ranks);
/* Who sends to `rank` in that step, or NONE. */
uint32_t collective_sender(enum collective collective, size_t ranks, uint32_t step, uint32_t rank);
/* A ring has only one step, so one trial is enough. */
static inline unsigned collective_trials(enum collective collective)
{
    return collective == COLLECTIVE_RING ? 1 : TRIALS;
}

struct traffic traffic_new(const struct graph *graph, struct blob **tables);
void traffic_clear(struct traffic *traffic);

/* The host port with that GUID, or NULL. */
const struct destination *traffic_find_port(const struct graph *graph, uint64_t guid);

/* Adds a job's flows. The result is valid until the next is added. */
struct job_traffic *traffic_add(struct traffic *traffic, const struct job_ports *ports);
/* Follows the newest job's routes again, and adds `each` to the count for each flow: 0 after moves
 * that traffic_move has counted, and -1 before and 1 after any other change to the tables. */
void traffic_retrace(struct traffic *traffic, int each);
/* From now on, no move may slow the newest job. */
void traffic_protect(struct traffic *traffic);
struct job_shares traffic_shares(const struct traffic *traffic, struct job_traffic *job);

/* Makes the times of protected jobs exact, and returns roughly how many steps that took. */
size_t traffic_refresh(struct traffic *traffic);
/* Their times as they are now become the limits for traffic_move. */
void traffic_set_limits(struct traffic *traffic);

/* After a refresh: visits the links that hold back each job that is past a limit. Returns whether
 * there is such a job. */
typedef void debt_visitor(void *context, uint32_t exit, enum collective collective);
bool traffic_find_debts(const struct traffic *traffic, debt_visitor *visit, void *context);
/* Whether none is past a limit by more than the trials can resolve: one part in TRIALS. */
bool traffic_debts_are_slight(const struct traffic *traffic);

/* One flow in each of `trials` leaves the exits of one path for those of another, as long. */
struct traffic_move {
    const uint32_t *from, *to;
    size_t hops;
    uint64_t trials[COLLECTIVES];
    bool may_overdraw; /* the limits of all but rings; later moves must then make up for it */
};

/* Changes nothing, and returns false, if a protected job would pass its limit. */
bool traffic_move(struct traffic *traffic, const struct traffic_move *move);
