/* A change of a job goes in steps, with a sweep or an edit of its partition between them. Changes
 * of one job take turns. Those of different jobs go side by side, and so share commits and sweeps.
 */
#include <utlist.h>

#include "smd/jobs/internal.h"

static void make_ready(struct job_change *change)
{
    DL_APPEND2(change->jobs->ready, change, prev_ready, next_ready);
    timer_start_within(&change->jobs->steps, 0);
}

/* A partition's name has no plus, and two jobs must not come to share one. */
static void name_partition(struct job_change *change)
{
    const char *name = change->job->name;
    const char *plus = strchr(name, '+');

    snprintf(change->partition, sizeof(change->partition), "job%c%s", plus ? '.' : '-', name);
    if (plus)
        *strchr(change->partition, '+') = '-';
}

void change_queue(struct jobs *jobs, struct job_change given)
{
    struct job_change *change = xmemdup(&given, sizeof(given));

    table_load(jobs);
    change->jobs = jobs;
    change->epoch = jobs->epoch;
    change->job = table_entry(jobs, given.request.name);
    change->request.name = change->job->name;
    change->request.author = xstrdup(given.request.author);
    name_partition(change);
    DL_APPEND(change->job->changes, change);
    if (change->job->changes == change)
        make_ready(change);
}

static void clear_hosts(job_host_list *hosts)
{
    EACH(host, *hosts)
        free(host->name);
    free(hosts->items);
}

void job_order_clear(struct job_order *order)
{
    clear_hosts(&order->hosts);
    clear_hosts(&order->storage);
    *order = (struct job_order){0};
}

void change_finish(struct job_change *change)
{
    struct job *job = change->job;

    if (change->request.done)
        change->request.done(change->request.context, &change->answer);
    DL_DELETE(job->changes, change);
    if (job->changes)
        make_ready(job->changes);
    table_release(change->jobs, job);
    job_order_clear(&change->order);
    text_list_clear(&change->answer.absent);
    text_list_clear(&change->answer.warnings);
    message_free(change->draft);
    free(change->edit.members.items);
    free((char *)change->request.author);
    free(change);
}

void change_refuse(struct job_change *change, enum policy_outcome outcome, const char *why)
{
    change->answer.outcome = outcome;
    fail(&change->answer.error, "%s", why);
    change_finish(change);
}

static void on_swept(void *context, const char *problem)
{
    struct job_change *change = context;

    if (problem)
        PUSH(change->answer.warnings, xstrdup(problem));
    make_ready(change);
}

void change_await_sweep(struct job_change *change, change_step *then)
{
    change->step = then;
    sweeper_await(change->jobs->parts.sweeper, on_swept, change);
}

static void on_edited(void *context, const struct policy_answer *answer)
{
    struct job_change *change = context;

    change->edit_outcome = answer->outcome;
    change->edit_error = answer->error;
    change->pkey = answer->pkey;
    change->answer.changed |= answer->changed;
    EACH(warning, answer->warnings)
        PUSH(change->answer.warnings, xstrdup(*warning));
    make_ready(change);
}

void change_edit_partition(struct job_change *change, change_step *then)
{
    struct tenant_edit *edit = &change->edit;

    edit->name = edit->verb == TENANT_CREATE ? change->partition : NULL;
    edit->called = edit->name ? NULL : change->partition;
    edit->missing_ok = edit->verb == TENANT_DELETE;
    edit->is_routine = true;
    change->step = then;
    tenant_edit_submit(change->jobs->parts.policy, edit,
                       (struct policy_request){change->request.author, false, on_edited, change});
}

static void add_members(member_list *members, const uint64_t *guids, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (guids[i])
            PUSH(*members, (struct partition_member){guids[i], .membership = FULL_MEMBER});
}

void change_list_members(struct job_change *change, const Smd__JobRecord *record)
{
    add_members(&change->edit.members, record->ports, record->n_ports);
    add_members(&change->edit.members, record->storage_ports, record->n_storage_ports);
}

bool change_finds_partition(const struct job_change *change)
{
    const struct policy *policy = policy_current(change->jobs->parts.policy->parts.policy);
    uint16_t pkey;

    return policy_count_named(policy, change->partition, &pkey) &&
           !partitions_find(&policy->partitions, pkey);
}

static struct job_change *next_ready(struct jobs *jobs)
{
    struct job_change *change = jobs->ready;

    if (change)
        DL_DELETE2(jobs->ready, change, prev_ready, next_ready);
    return change;
}

void changes_run(void *context)
{
    struct jobs *jobs = context;
    struct job_change *change;

    for (size_t hosts = 0; hosts < HOSTS_EACH_TURN && (change = next_ready(jobs));) {
        hosts += HOSTS_EACH_JOB +
                 (change->job->record ? change->job->record->n_hosts : change->order.hosts.count);
        if (table_load(jobs) && change->epoch == jobs->epoch)
            change->step(change);
        else
            change_refuse(change, POLICY_UNAVAILABLE,
                          "the master changed meanwhile, and the change may or may not hold; ask "
                          "again");
    }
    if (jobs->ready)
        timer_start_within(&jobs->steps, 0);
}

void changes_abandon(struct jobs *jobs)
{
    for (struct job_change *change; (change = next_ready(jobs));)
        change_refuse(change, POLICY_UNAVAILABLE, "smd is stopping");
}
