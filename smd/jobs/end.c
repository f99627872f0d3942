/* Ending a job. Its record first gets its end, and goes only once its partition has, so that the
 * next master can finish what this one began. */
#include "smd/jobs/internal.h"

static void retire(struct job_change *change)
{
    if (change->job->record)
        table_retire(change->jobs, change->job);
}

/* A start that is being undone already has its answer. */
static void on_partition_deleted(struct job_change *change)
{
    if (change->edit_outcome != POLICY_UNAVAILABLE && !change_finds_partition(change))
        retire(change);
    else if (change->answer.changed)
        sweeper_replan(change->jobs->parts.sweeper);
    if (change->edit_outcome == POLICY_DONE || change->answer.outcome != POLICY_DONE)
        change_finish(change);
    else
        change_refuse(change, change->edit_outcome, change->edit_error.text);
}

/* The partition goes even if no such job is known. The other side of a split, or a master of an
 * earlier release, may have made it. */
void end_job(struct job_change *change)
{
    struct job *job = change->job;

    if (change->id && (!job->record || job->record->id != change->id)) {
        change_finish(change);
        return;
    }
    if (job_is_running(job)) {
        table_mark_end(change->jobs, job, change->ending);
        change->answer.changed = true;
        if (change->id)
            upkeep_note_unreported(change->jobs, job->name);
    }
    bool had_routes = job->record && job->record->n_hosts > 1;
    if (change_finds_partition(change) || (job->record && job->record->pkey)) {
        change->edit.verb = TENANT_DELETE;
        change->edit.replaces = false;
        change_edit_partition(change, on_partition_deleted);
        return;
    }
    retire(change);
    if (had_routes)
        change_await_sweep(change, change_finish);
    else
        change_finish(change);
}

void jobs_end(struct jobs *jobs, struct job_request request)
{
    change_queue(jobs,
                 (struct job_change){request, end_job, .ending = SMD__JOB_RECORD__ENDING__ENDED});
}

void jobs_end_forgotten(struct jobs *jobs, uint64_t id, struct job_request request)
{
    change_queue(jobs,
                 (struct job_change){request, end_job,
                                     .ending = SMD__JOB_RECORD__ENDING__RECONCILED, .id = id});
}
