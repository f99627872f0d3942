/* Saying who is there, and why things are as they are. */
#include <stdio.h>

#include "base/text.h"
#include "base/version.h"
#include "proto/cluster.pb-c.h"
#include "smd/cluster/internal.h"
#include "smd/state/records.h"
#include "sync/peers.h"

/* Each follows the other SM's name, where there is one. */
static const struct {
    bool names_other;
    const char *text;
} causes[] = {
    [CAUSE_STARTED] = {false, "it has just started"},
    [CAUSE_NO_MASTER] = {false, "the fabric had no master"},
    [CAUSE_MASTER_FOUND] = {true, "is master"},
    [CAUSE_BETTER_CANDIDATE] = {true, "has the better claim to lead"},
    [CAUSE_MASTER_GONE] = {true, "died: its port no longer has an SM"},
    [CAUSE_MASTER_SILENT] = {true, "stopped answering"},
    [CAUSE_MASTER_STEPPED_DOWN] = {true, "stepped down"},
    [CAUSE_HANDED_TO_US] = {true, "handed over"},
    [CAUSE_OUTRANKED] = {true, "outranks this member, and is ready"},
    [CAUSE_OTHER_MASTER_WON] = {true, "is master too, and outranks this member"},
    [CAUSE_OTHER_MASTER_LEFT] = {true, "was master too, and has given way"},
    [CAUSE_OVERWRITTEN] = {false, "another master may have been configuring the fabric"},
    [CAUSE_STALLED] = {false, "this member stalled for longer than its lease"},
    [CAUSE_RESUMED] = {false, "nobody took over during the stall"},
    [CAUSE_PORT_LOST] = {false, "this port lost its link, or IsSM"},
    [CAUSE_RESIGNED] = {true, "takes over, since this member is stepping aside"},
    [CAUSE_FITNESS] = {false, "it can lead again"},
    [CAUSE_ORDERED] = {true, "ordered it"},
    [CAUSE_SUCCESSOR_LOST] = {true, "can no longer take over"},
};

void report_explain_role(const struct cluster *cluster, char *text, size_t size)
{
    const struct election *election = &cluster->election;

    if (election->role == ROLE_NOT_ACTIVE && fitness_blocker(cluster)[0])
        snprintf(text, size, "%s", fitness_blocker(cluster));
    else if (causes[election->cause].names_other)
        snprintf(text, size, "%s %s", members_name(cluster, election->cause_guid).text,
                 causes[election->cause].text);
    else
        snprintf(text, size, "%s", causes[election->cause].text);
}

const char *sm_state_name(enum sm_state state)
{
    static const char *const names[] = {"not-active", "discovering", "standby", "master"};

    return names[state];
}

const char *sm_report_state(const struct sm_report *sm)
{
    return sm->reachable ? sm_state_name(sm->state) : "unreachable";
}

static struct sm_report describe_self(const struct cluster *cluster)
{
    const struct election *election = &cluster->election;
    const char *fault = replica_store_fault(cluster->parts.replica);
    bool in_sync = role_leads(election->role) ||
                   replica_was_current(cluster->parts.replica, election->master, election->now);
    struct sm_report sm = {
        .guid = election->guid,
        .lid = cluster->own.lid,
        .is_self = true,
        .is_member = true,
        .reachable = true,
        .state = cluster->held ? SM_NOT_ACTIVE : election_state(election),
        .priority = cluster->parts.settings->priority,
        .advertised_priority = election->self.priority,
        .activity = cluster->own.activity,
        .holds_back = fitness_is_unwilling(cluster),
        .serves = cluster->serving && sweeper_status(cluster->parts.sweeper).has_finished,
        .in_sync = in_sync,
        .converged = sweeper_status(cluster->parts.sweeper).converged &&
                     election_may_write(election, election->now),
        .lag = in_sync ? 0 : replica_staleness(cluster->parts.replica),
        .version = SMD_VERSION,
    };

    text_copy(sm.name, sizeof(sm.name), cluster->parts.settings->name);
    text_copy(sm.note, sizeof(sm.note),
              fault && !fitness_blocker(cluster)[0] ? fault : fitness_blocker(cluster));
    return sm;
}

static const char *find_flaw(const struct remote_sm *remote, const struct sm_report *sm,
                             bool linked)
{
    if (sm->wrong_key)
        return "ignored: it has another SM_Key, or allowed_sm does not list it";
    if (remote && remote->contact == CONTACT_SILENT)
        return sm->is_member ? "it does not answer on the fabric"
                             : "its port says IsSM, but nothing answers";
    if (!sm->is_member)
        return "not a member of this cluster";
    return sm->reachable && !linked ? "no stream to it" : "";
}

static struct sm_report describe_other(const struct cluster *cluster, uint64_t guid)
{
    const struct remote_sm *remote = election_remote_sm(&cluster->election, guid);
    const struct sm_route *route = polling_route(cluster, guid);
    struct peer_view view = replica_peer(cluster->parts.replica, guid);
    Smd__Presence *presence = members_presence(cluster, guid);
    int configured = members_priority(cluster, guid);
    struct sm_report sm = {.guid = guid, .is_member = configured >= 0, .lag = view.lag};

    text_copy(sm.name, sizeof(sm.name), members_name(cluster, guid).text);
    if (remote) {
        sm.reachable = remote->contact == CONTACT_ANSWERING;
        sm.wrong_key = sm.reachable && remote->wrong_key;
        sm.state = remote->state;
        sm.advertised_priority = remote->priority;
    }
    sm.priority = sm.is_member ? (unsigned)configured : sm.advertised_priority;
    sm.lid = route ? route->lid : 0;
    sm.activity = route ? route->activity : 0;
    sm.batches_behind = view.batches_behind;
    sm.in_sync =
        replica_leads(cluster->parts.replica) ? view.in_sync : presence && presence->current;
    sm.lag = sm.in_sync && sm.lag == NEVER ? 0 : sm.lag;
    sm.holds_back = presence && presence->blocker[0];
    sm.serves = presence && presence->serves;
    sm.converged = presence && presence->converged;
    text_copy(sm.version, sizeof(sm.version), presence ? presence->version : "");
    text_copy(sm.note, sizeof(sm.note),
              presence && presence->blocker[0] && !sm.wrong_key
                  ? presence->blocker
                  : find_flaw(remote, &sm, view.linked));
    if (identity_differs(cluster, guid))
        text_copy(sm.note, sizeof(sm.note), "it holds another cluster's state");
    message_free(presence);
    return sm;
}

static void add_other(const struct cluster *cluster, struct cluster_report *report, uint64_t guid)
{
    EACH(sm, report->sms)
        if (sm->guid == guid)
            return;
    PUSH(report->sms, describe_other(cluster, guid));
}

static int by_rank(const void *a, const void *b)
{
    const struct sm_report *left = a, *right = b;

    return outranks(left->priority, left->guid, right->priority, right->guid) ? -1 : 1;
}

static void explain_election(const struct cluster *cluster, struct cluster_report *report)
{
    const struct replica *replica = cluster->parts.replica;
    Smd__ElectionRecord *record = record_read(replica, record_only(RECORD_ELECTION));

    /* The record speaks of whichever member led last, which may not be the master now. */
    if (record && report->master && report->master->guid == replica_stamp(replica).leader) {
        text_copy(report->election, sizeof(report->election), record->reason);
        report->election_time = record->time_ms;
    } else {
        report_explain_role(cluster, report->election, sizeof(report->election));
        report->election_time = loop_wall_clock(cluster->parts.loop) -
                                (loop_now(cluster->parts.loop) - cluster->election.role_since);
    }
    message_free(record);
}

struct cluster_report cluster_report(const struct cluster *cluster)
{
    const struct election *election = &cluster->election;
    const struct remote_sm *other_master = election_master(election);
    uint64_t master = other_master ? other_master->guid : 0;
    struct choice choice = choice_read(cluster);
    struct cluster_report report = {.saved = replica_is_saved(cluster->parts.replica),
                                    .id = cluster_id(cluster),
                                    .chosen = choice.leader,
                                    .chosen_by_operator = choice.by_operator,
                                    .in_maintenance = cluster->fitness.maintenance,
                                    .epoch = replica_stamp(cluster->parts.replica).epoch};
    guid_list members = members_list(cluster);

    PUSH(report.sms, describe_self(cluster));
    EACH(guid, members)
        add_other(cluster, &report, *guid);
    EACH(remote, election->remote_sms)
        if (remote->contact != CONTACT_GONE || remote->standing.member)
            add_other(cluster, &report, remote->guid);
    free(members.items);
    SORT(report.sms, by_rank);
    if (election_state(election) == SM_MASTER)
        master = election->guid;
    EACH(sm, report.sms) {
        report.self = sm->is_self ? sm : report.self;
        report.master = sm->guid == master ? sm : report.master;
    }
    report.converged = report.master && report.master->converged;
    explain_election(cluster, &report);
    return report;
}
