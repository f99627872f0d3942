/* The running jobs: their hosts, their partitions, and how long they may last. The master changes
 * them here and tells the sweep about them; anyone reads them through smd/state/job_records.h. */
#pragma once

#include "smd/jobs/placement.h"
#include "smd/policy/change.h"

/* All borrowed. */
struct jobs_parts {
    struct loop *loop;
    struct replica *replica;
    struct state *state;
    struct events *events;
    const struct settings *settings;
    struct sweeper *sweeper;
    struct cluster *cluster;
    struct policy_manager *policy;
};

struct jobs;

struct jobs *jobs_new(const struct jobs_parts *parts);
/* After the sweeper has stopped and the policy manager is gone. It answers what still waits. */
void jobs_free(struct jobs *jobs);
const struct jobs_parts *jobs_parts(const struct jobs *jobs);

/* With "job-" before it, it must fit the name of a partition. */
enum { LONGEST_JOB_NAME = 58 };
bool job_name_check(const char *name, struct error *error);

struct job_order {
    job_host_list hosts, storage;
    bool wants_partition, allows_absent;
    millis time_limit; /* 0 for the setting's */
};

void job_order_clear(struct job_order *order);

/* Borrowed for the length of the callback. */
struct job_answer {
    enum policy_outcome outcome;
    struct error error;
    bool changed;
    const Smd__JobRecord *job; /* after a start that succeeded; else NULL */
    text_list absent, warnings;
};

/* It is answered exactly once, never from inside the call. Requests about one job take turns. */
struct job_request {
    const char *name, *author; /* copied; the name has passed job_name_check */
    void (*done)(void *context, const struct job_answer *answer);
    void *context;
};

/* Takes over the order. It succeeds once the ports hold the key, and routing has had its turn. */
void jobs_start(struct jobs *jobs, struct job_order order, struct job_request request);
/* A job that is not running is no error. */
void jobs_end(struct jobs *jobs, struct job_request request);

/* The rest is for reconciling, on the master. */

/* The job is borrowed. The visitor may call jobs_end_forgotten. */
void jobs_each(struct jobs *jobs, void (*visit)(void *context, const Smd__JobRecord *job),
               void *context);
/* Ends a job that its scheduler no longer lists, but not a later one of the same name. */
void jobs_end_forgotten(struct jobs *jobs, uint64_t id, struct job_request request);
