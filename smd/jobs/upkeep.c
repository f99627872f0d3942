/* What the master does about jobs unasked: it ends those that are past their time limit, looks for
 * ports that have returned, and trims the finished jobs. */
#include <sys/param.h>

#include "smd/jobs/internal.h"

enum { UPKEEP_MS = 1000, SLICE_PAUSE_MS = 5, REPORT_MS = 10 * 60 * 1000 };

void upkeep_note_unreported(struct jobs *jobs, const char *name)
{
    log_debug("ended job %s, whose end was never reported", name);
    jobs->unreported_ends++;
    text_copy(jobs->last_unreported, sizeof(jobs->last_unreported), name);
}

/* A broken epilog leaves every job to be ended here, and must not push all else out of the events.
 */
static void report_ends(struct jobs *jobs)
{
    millis now = loop_now(jobs->parts.loop);

    if (!jobs->unreported_ends || now < jobs->next_report)
        return;
    events_add(jobs->parts.events, LEVEL_WARNING, "job",
               "ended %u job%s whose end was never reported, last of all %s", jobs->unreported_ends,
               jobs->unreported_ends == 1 ? "" : "s", jobs->last_unreported);
    jobs->unreported_ends = 0;
    jobs->next_report = now + REPORT_MS;
}

/* Those whose end was begun and not finished are overdue too. */
static void end_overdue(struct jobs *jobs, millis now)
{
    if (now < jobs->next_expiry)
        return;
    jobs->next_expiry = NEVER;
    EACH_JOB(job, jobs)
    {
        if (!job->record)
            continue;
        millis due = job_is_running(job) ? job->record->expires_ms : 0;
        jobs->next_expiry = MIN(jobs->next_expiry, due);
        if (due <= now && !job->changes)
            change_queue(jobs, (struct job_change){{job->name, "smd"},
                                                   end_job,
                                                   .ending = SMD__JOB_RECORD__ENDING__TIMED_OUT,
                                                   .id = job->record->id});
    }
}

static void keep_up(void *context)
{
    struct jobs *jobs = context;
    millis now = loop_wall_clock(jobs->parts.loop);

    timer_start_on_beat(&jobs->upkeep, UPKEEP_MS);
    if (!table_load(jobs))
        return;
    end_overdue(jobs, now);
    report_ends(jobs);
    archive_trim(&jobs->archive, now, (size_t)jobs->parts.settings->job_history_mib << 20);
    if (jobs->has_unchecked && state_subnet(jobs->parts.state) && returns_check(jobs))
        timer_start(&jobs->upkeep, SLICE_PAUSE_MS);
}

static void on_subnet(void *context, const struct subnet *before, const struct subnet *after)
{
    struct jobs *jobs = context;

    if (!jobs->index_is_stale && before && after &&
        hosts_are_same(before->topology, after->topology))
        return;
    jobs->index_is_stale = jobs->has_unchecked = true;
    jobs->index_serial++;
    if (timer_running(&jobs->upkeep))
        timer_start_within(&jobs->upkeep, 0);
}

static void serve(void *context, bool serving)
{
    struct jobs *jobs = context;

    if (serving)
        timer_start(&jobs->upkeep, 0);
    else
        timer_stop(&jobs->upkeep);
}

void upkeep_start(struct jobs *jobs)
{
    timer_init(&jobs->upkeep, jobs->parts.loop, keep_up, jobs);
    state_watch(jobs->parts.state, on_subnet, jobs);
    cluster_add_task(jobs->parts.cluster, (struct master_task){"jobs", serve, NULL, jobs});
}
