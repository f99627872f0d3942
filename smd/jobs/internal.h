/* What the files of smd/jobs/ share. Private. */
#pragma once

#include <uthash.h>

#include "smd/jobs/archive.h"
#include "smd/jobs/jobs.h"
#include "smd/policy/tenant_edit.h"

/* One turn of the loop deals with so many hosts. Any job counts as a few. */
enum { HOSTS_EACH_TURN = 2048, HOSTS_EACH_JOB = 16 };

struct job_change;

/* A name that is running, or that a change is about. */
struct job {
    Smd__JobRecord *record; /* NULL if it is not running */
    size_t size;
    struct job_change *changes; /* in turn: only the first is under way */
    uint64_t checked_index;     /* the last `index_serial` in which it looked for new ports */
    UT_hash_handle hh;
    char name[LONGEST_JOB_NAME + 1];
};

struct jobs {
    struct jobs_parts parts;
    uint64_t epoch; /* in which the records were read */
    struct job *by_name;
    size_t size; /* of the running jobs' records */
    uint64_t last_id;
    struct archive archive;

    struct job_change *ready; /* for their next step */
    struct timer steps;

    host_index index; /* of the published subnet, unless it is stale */
    bool index_is_stale;
    uint64_t index_serial;

    struct timer upkeep;
    bool has_unchecked;       /* some job may not have looked at this index */
    millis next_expiry;       /* no job is due to be ended before this */
    unsigned unreported_ends; /* since the last event about them */
    millis next_report;
    char last_unreported[LONGEST_JOB_NAME + 1];
};

#define EACH_JOB(job, jobs) for (struct job *job = (jobs)->by_name; job; job = job->hh.next)

/* table.c */

/* Whether this member leads. If so, it now has the records as they are. */
bool table_load(struct jobs *jobs);
/* Makes an entry if there is none. */
struct job *table_entry(struct jobs *jobs, const char *name);
/* Frees the entry if nothing needs it. */
void table_release(struct jobs *jobs, struct job *job);
bool table_has_room(const struct jobs *jobs, const struct job *job, const Smd__JobRecord *record,
                    struct error *error);
/* Copies the record, which may be the job's own. Returns whether anything changed. */
bool table_put(struct jobs *jobs, struct job *job, const Smd__JobRecord *record);
/* Gives the record its end, and what routing made of it. */
void table_mark_end(struct jobs *jobs, struct job *job, Smd__JobRecord__Ending ending);
/* Moves a job that has its end among the finished. */
void table_retire(struct jobs *jobs, struct job *job);
/* There must be a subnet. Borrowed until the loop's next turn. */
const host_index *table_hosts(struct jobs *jobs);

static inline bool job_is_running(const struct job *job)
{
    return job->record && !job->record->ended_ms;
}

/* queue.c */

typedef void change_step(struct job_change *change);

struct job_change {
    struct job_request request;
    change_step *step; /* the next */
    struct job_order order;
    Smd__JobRecord__Ending ending;
    uint64_t id; /* of the only job that it may end; or 0 */

    struct jobs *jobs;
    struct job *job;
    uint64_t epoch;
    struct job_answer answer;
    bool needs_routes, drops_partition; /* for the sake of a job that it replaces */
    Smd__JobRecord *draft;              /* owned; may be NULL */
    struct tenant_edit edit;
    char partition[PARTITION_NAME_SIZE];
    /* What came of the edit. */
    enum policy_outcome edit_outcome;
    struct error edit_error;
    uint16_t pkey;
    struct job_change *prev, *next, *prev_ready, *next_ready;
};

/* Copies the change, of which the part above `jobs` is filled in. `done` may be NULL. Each step
 * ends with one of the four functions after this. No step runs once the master has changed. */
void change_queue(struct jobs *jobs, struct job_change change);
void change_finish(struct job_change *change);
void change_refuse(struct job_change *change, enum policy_outcome outcome, const char *why);
void change_await_sweep(struct job_change *change, change_step *then);
/* Has the job's partition edited as `edit.verb`, `edit.members` and `edit.replaces` say. */
void change_edit_partition(struct job_change *change, change_step *then);
/* Makes the record's ports the members of the edit. */
void change_list_members(struct job_change *change, const Smd__JobRecord *record);
/* Whether a command has made a partition with the job's name. */
bool change_finds_partition(const struct job_change *change);
void changes_run(void *jobs);
void changes_abandon(struct jobs *jobs);

/* end.c */

/* A first step, for the reason in `ending`. */
void end_job(struct job_change *change);

/* returns.c */

/* Lets ports that have come onto the fabric join some of the jobs. False once all have had their
 * turn. */
bool returns_check(struct jobs *jobs);

/* upkeep.c */

void upkeep_start(struct jobs *jobs);
/* Counts a job whose end nobody reported. */
void upkeep_note_unreported(struct jobs *jobs, const char *name);
