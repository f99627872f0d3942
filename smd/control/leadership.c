/* The commands "handover", "maintenance" and "retire". */
#include <sys/param.h>

#include "base/text.h"
#include "smd/cluster/cluster.h"
#include "smd/control/control.h"

enum { USUAL_WAIT_S = 50, LONGEST_WAIT_S = 3600 };

static millis time_allowed(json_t *arguments)
{
    json_int_t seconds = number_at(arguments, "timeout");

    return 1000 * (millis)(seconds > 0 ? MIN(seconds, LONGEST_WAIT_S) : USUAL_WAIT_S);
}

static bool can_lead(const struct sm_report *sm)
{
    return sm->is_member && sm->reachable && !sm->wrong_key && sm->state != SM_NOT_ACTIVE &&
           !sm->holds_back;
}

/* A call keeps the member that it waits for among its arguments. */
static const struct sm_report *target_of(const struct cluster_report *report, json_t *arguments)
{
    uint64_t guid = (uint64_t)number_at(arguments, "target");

    EACH(sm, report->sms)
        if (sm->guid == guid)
            return sm;
    return NULL;
}

/* It keeps there, too, whether it has changed anything. */
static void note_change(json_t *arguments, bool changed)
{
    json_object_set_new(arguments, "changed", json_boolean(changed));
}

static void succeed_with_master(struct call *call, const struct cluster_report *report,
                                json_t *arguments)
{
    call_succeed(call, json_pack("{ss? sb}", "master", report->master ? report->master->name : NULL,
                                 "changed", flag_at(arguments, "changed")));
}

static void await_new_master(void *cluster, struct call *call, json_t *arguments, bool expired)
{
    struct cluster_report report = cluster_report(cluster);
    const struct sm_report *target = target_of(&report, arguments);

    if (target && report.master == target && target->serves)
        succeed_with_master(call, &report, arguments);
    else if (!target || !target->reachable)
        call_fail(call, OUTCOME_FAILED, "the new master has stopped answering");
    else if (expired)
        call_fail(call, OUTCOME_FAILED, "%s is not serving yet; see `smctl status`", target->name);
    free(report.sms.items);
}

static void await_sync(void *cluster, struct call *call, json_t *arguments, bool expired)
{
    struct cluster_report report = cluster_report(cluster);
    const struct sm_report *target = target_of(&report, arguments);
    struct error error;

    if (report.master && report.master != report.self)
        call_fail(call, OUTCOME_UNAVAILABLE, "the master has just changed; try again");
    else if (!target || !can_lead(target))
        call_fail(call, OUTCOME_FAILED, "%s cannot lead: %s", target ? target->name : "it",
                  target && target->note[0] ? target->note : "it is not running");
    else if (expired)
        call_fail(call, OUTCOME_FAILED, "%s is not in sync%s%s; nothing was changed", target->name,
                  target->note[0] ? ": " : "", target->note);
    else if (target->in_sync && target->state >= SM_STANDBY && report.master) {
        if (!flag_at(arguments, "changed") || cluster_choose(cluster, target->guid, &error))
            call_wait(call, time_allowed(arguments), await_new_master);
        else
            call_fail(call, OUTCOME_FAILED, "cannot hand over to %s: %s", target->name, error.text);
    }
    free(report.sms.items);
}

static const struct sm_report *find_named(const struct cluster_report *report, const char *name,
                                          struct error *error)
{
    const struct sm_report *found = NULL, *nearest = report->self;
    uint64_t guid = 0;

    text_to_number(name, &guid);
    EACH(sm, report->sms) {
        if (text_distance(name, sm->name) < text_distance(name, nearest->name))
            nearest = sm;
        if (sm->guid != guid && strcasecmp(sm->name, name) != 0)
            continue;
        if (found && found->reachable && sm->reachable) {
            fail(error, "two SMs are called '%s'; give the port GUID instead", name);
            return NULL;
        }
        found = found && found->reachable ? found : sm;
    }
    if (!found)
        fail(error, "no member is called '%s'; did you mean '%s'?", name, nearest->name);
    return found;
}

/* The first by rank that can lead, preferring one that is in sync. */
static const struct sm_report *best_member(const struct cluster_report *report, bool may_be_self)
{
    const struct sm_report *best = NULL;

    EACH(sm, report->sms)
        if (can_lead(sm) && (may_be_self || !sm->is_self) && (!best || sm->in_sync > best->in_sync))
            best = sm;
    return best;
}

void serve_handover(void *cluster, struct call *call, json_t *arguments)
{
    const char *name = string_at(arguments, "to");
    bool automatic = flag_at(arguments, "auto");
    struct error error = {"no other member can lead; see `smctl status`"};

    if (name && (strlen(name) > 96 || automatic)) {
        call_fail(call, OUTCOME_INVALID, "give either a member's name in 'to', or 'auto'");
        return;
    }
    struct cluster_report report = cluster_report(cluster);
    uint64_t chosen_before = report.chosen_by_operator ? report.chosen : 0;
    if (automatic && chosen_before) {
        cluster_choose(cluster, 0, &error);
        free(report.sms.items);
        report = cluster_report(cluster);
    }
    const struct sm_report *target = name ? find_named(&report, name, &error)
                                     : automatic && report.chosen ? report.self
                                                                  : best_member(&report, automatic);
    if (target) {
        note_change(arguments, !target->is_self || chosen_before != (automatic ? 0 : target->guid));
        json_object_set_new(arguments, "target", json_integer((json_int_t)target->guid));
        call_wait(call, time_allowed(arguments), automatic ? await_new_master : await_sync);
    } else {
        call_fail(call, name ? OUTCOME_NOT_FOUND : OUTCOME_FAILED, "%s", error.text);
    }
    free(report.sms.items);
}

static void await_maintenance(void *cluster, struct call *call, json_t *arguments, bool expired)
{
    struct cluster_report report = cluster_report(cluster);
    bool on = flag_at(arguments, "on");
    bool covered = flag_at(arguments, "force") ||
                   (report.master && (report.master->serves || !report.master->in_sync));

    if (on ? report.self->state <= SM_DISCOVERING && covered : report.self->state != SM_NOT_ACTIVE)
        succeed_with_master(call, &report, arguments);
    else if (expired)
        call_fail(call, OUTCOME_FAILED, "the setting has changed, but %s",
                  on ? "no other master is serving yet" : report.self->note);
    free(report.sms.items);
}

void serve_maintenance(void *cluster, struct call *call, json_t *arguments)
{
    struct cluster_report before = cluster_report(cluster);
    struct error error;

    note_change(arguments, flag_at(arguments, "on")
                               ? !before.in_maintenance
                               : before.in_maintenance || before.self->holds_back);
    free(before.sms.items);
    if (cluster_set_maintenance(cluster, flag_at(arguments, "on"), flag_at(arguments, "force"),
                                &error))
        call_wait(call, time_allowed(arguments), await_maintenance);
    else
        call_fail(call, OUTCOME_FAILED, "%s", error.text);
}

static bool is_named(const struct cluster_report *report, const char *name)
{
    EACH(sm, report->sms)
        if (strcasecmp(sm->name, name) == 0)
            return true;
    return false;
}

void serve_retire(void *cluster, struct call *call, json_t *arguments)
{
    const char *name = string_at(arguments, "name");
    struct cluster_report report = cluster_report(cluster);
    struct error error = {"'name' must be a member's name"};
    const struct sm_report *sm =
        strlen(name) < sizeof(sm->name) ? find_named(&report, name, &error) : NULL;

    note_change(arguments, sm != NULL);
    if (!sm && flag_at(arguments, "missing_ok") && !is_named(&report, name)) {
        succeed_with_master(call, &report, arguments);
    } else if (!sm) {
        call_fail(call, OUTCOME_NOT_FOUND, "%s", error.text);
    } else if (sm->reachable) {
        call_fail(call, OUTCOME_FAILED, "%s is still running; stop it first", sm->name);
    } else {
        cluster_retire(cluster, sm->guid);
        succeed_with_master(call, &report, arguments);
    }
    free(report.sms.items);
}
