/* Whether this member should lead: maintenance, repeated crashes, and work that has got stuck. */
#include "proto/cluster.pb-c.h"
#include "smd/cluster/internal.h"
#include "smd/state/records.h"

enum { CRASHES_TO_HOLD_BACK = 3, HOLD_BACK_MS = 600000, PROVEN_AFTER_MS = 60000 };

/* `on_trial` stays on disk only if the process dies soon after taking the lead. */
static void save(struct cluster *cluster, bool on_trial)
{
    Smd__LocalRecord record = SMD__LOCAL_RECORD__INIT;

    record.maintenance = cluster->fitness.maintenance;
    record.on_trial = on_trial;
    record.crashes = cluster->fitness.crashes;
    record_put(cluster->parts.replica, record_only(RECORD_FITNESS), &record.base);
}

void fitness_load(struct cluster *cluster)
{
    Smd__LocalRecord *record = record_read(cluster->parts.replica, record_only(RECORD_FITNESS));
    struct fitness *fitness = &cluster->fitness;

    if (!record)
        return;
    fitness->maintenance = record->maintenance;
    fitness->crashes = record->crashes + record->on_trial;
    message_free(record);
    if (fitness->maintenance)
        log_warning("this member is in maintenance, until `smctl maintenance off`");
    if (fitness->crashes < CRASHES_TO_HOLD_BACK)
        return;
    fitness->held_back_until = loop_now(cluster->parts.loop) + HOLD_BACK_MS;
    log_warning(
        "this member has died %u times in a row soon after taking the lead. For 10 minutes, "
        "or until `smctl maintenance off`, it leads only if no other can. If its store is "
        "the cause, start it with --without-store",
        fitness->crashes);
}

void fitness_note_clean_stop(struct cluster *cluster)
{
    cluster->fitness.crashes = 0;
    save(cluster, false);
}

void fitness_note_role(struct cluster *cluster)
{
    struct fitness *fitness = &cluster->fitness;
    millis now = loop_now(cluster->parts.loop);
    bool leads = role_leads(cluster->election.role);

    if (!leads || !fitness->leading_since)
        fitness->leading_since = leads ? now : 0;
    bool proven = leads && now - fitness->leading_since > PROVEN_AFTER_MS;
    if (proven)
        fitness->crashes = 0;
    if (!cluster->ended)
        save(cluster, leads && !proven);
}

static const char *find_stuck_work(struct cluster *cluster, millis now)
{
    struct sweep_status sweep = sweeper_status(cluster->parts.sweeper);
    struct fitness *fitness = &cluster->fitness;
    millis limit = cluster->parts.settings->stuck_ms;

    /* A sweep that waits behind the fence is not at fault. */
    if (!sweep.busy || sweep.progress != fitness->progress ||
        !election_may_write(&cluster->election, now))
        fitness->progress_at = now;
    fitness->progress = sweep.progress;
    if (now - fitness->progress_at > limit)
        return "sweep";
    EACH(task, cluster->tasks)
        if (cluster->serving && task->waiting && task->waiting(task->context) > limit)
            return task->name;
    return NULL;
}

void fitness_review(struct cluster *cluster)
{
    struct fitness *fitness = &cluster->fitness;
    millis now = loop_now(cluster->parts.loop);
    const char *stuck = find_stuck_work(cluster, now);

    if (stuck && !fitness->stuck) {
        events_add(cluster->parts.events, LEVEL_ERROR, "election",
                   "%s resigns if another SM can lead: its %s has got nowhere for %u ms",
                   cluster->parts.settings->name, stuck, cluster->parts.settings->stuck_ms);
        choice_review(cluster, cluster->election.guid);
    }
    if (stuck)
        fitness->held_back_until = now + HOLD_BACK_MS;
    fitness->stuck = stuck || (fitness->stuck && now < fitness->held_back_until);
    fitness_note_role(cluster);
}

bool fitness_is_unwilling(const struct cluster *cluster)
{
    return loop_now(cluster->parts.loop) < cluster->fitness.held_back_until;
}

const char *fitness_blocker(const struct cluster *cluster)
{
    const struct fitness *fitness = &cluster->fitness;

    if (fitness->leaving)
        return BLOCKER_STOPPING;
    if (cluster->held)
        return "it is only observing";
    if (fitness->maintenance)
        return BLOCKER_MAINTENANCE;
    if (cluster->election.disabled)
        return "the master has disabled it";
    if (!cluster->election.port_good && cluster->own.link_reported)
        return "its port has no link";
    if (fitness_is_unwilling(cluster))
        return fitness->stuck ? "its work got stuck, so it holds back"
                              : "it keeps crashing, so it holds back";
    return "";
}

static bool another_can_lead(const struct cluster *cluster)
{
    EACH(remote, cluster->election.remote_sms)
        if (remote_sm_counts(remote) && remote->state >= SM_STANDBY)
            return true;
    return false;
}

bool cluster_set_maintenance(struct cluster *cluster, bool on, bool force, struct error *error)
{
    struct fitness *fitness = &cluster->fitness;

    if (on && !fitness->maintenance && !force && !another_can_lead(cluster))
        return fail(error, "no other SM can lead, so the fabric would have no master; --force does "
                           "it anyway");
    if (on != fitness->maintenance)
        events_add(cluster->parts.events, LEVEL_INFO, "election", "%s %s maintenance",
                   cluster->parts.settings->name, on ? "enters" : "leaves");
    fitness->maintenance = on;
    if (!on)
        fitness->held_back_until = fitness->crashes = 0;
    fitness_review(cluster);
    cluster_step(cluster, (struct election_event){.kind = EVENT_TICK});
    return true;
}
