/* What starts and stops when this member's role changes. */
#include "proto/cluster.pb-c.h"
#include "smd/cluster/internal.h"
#include "smd/state/records.h"
#include "sync/peers.h"

/* A sweep that is cut short is safe, but leaves the successor more to read. */
enum { DRAIN_CHECK_MS = 5, LONGEST_DRAIN_MS = 5000 };

static void serve(struct cluster *cluster, bool serving)
{
    if (cluster->serving == serving)
        return;
    cluster->serving = serving;
    EACH(task, cluster->tasks)
        task->serve(task->context, serving);
}

/* A new master's subnet may trail the records that it took over, until a worker has rebuilt it. */
void roles_serve_if_ready(void *context)
{
    struct cluster *cluster = context;

    if (cluster->election.role == ROLE_MASTER && !cluster->ended &&
        state_is_current(cluster->parts.state))
        serve(cluster, true);
}

/* Any master, OpenSM included, writes its LID into this member's own port. */
static bool knows_of_no_other_master(const struct cluster *cluster)
{
    const struct sm_route *master = polling_route(cluster, cluster->election.master);
    const struct subnet *mirror = state_subnet(cluster->parts.state);
    const struct port *last = mirror ? topology_find_port(mirror->topology, mirror->sm_guid) : NULL;

    return !cluster->own.sm_lid || (master && cluster->own.sm_lid == master->lid) ||
           (last && cluster->own.sm_lid == last->lid) || own_port_agrees_with_mirror(cluster);
}

bool roles_mirror_is_current(const struct cluster *cluster)
{
    const struct election *election = &cluster->election;

    return state_has_mirror(cluster->parts.state) && knows_of_no_other_master(cluster) &&
           election_master_last_active(election) >= cluster->pollers.stranger_until &&
           replica_was_current(cluster->parts.replica, election->master,
                               election_master_last_active(election));
}

static void record_election(struct cluster *cluster)
{
    Smd__ElectionRecord record = SMD__ELECTION_RECORD__INIT;

    record.reason = cluster->reason;
    record.time_ms = loop_wall_clock(cluster->parts.loop);
    record_put(cluster->parts.replica, record_only(RECORD_ELECTION), &record.base);
    events_add(cluster->parts.events, LEVEL_INFO, "election", "%s is master: %s",
               cluster->parts.settings->name, cluster->reason);
}

/* Other standbys still trust the old master's mirror, until they see this one or follow it. One
 * that stalls does neither, and trusts it until its lease ends. */
static void expect_standbys(struct cluster *cluster)
{
    EACH(remote, cluster->election.remote_sms)
        if (remote->contact == CONTACT_ANSWERING && remote->guid != cluster->election.master &&
            cluster->parts.settings->has_stream)
            replica_expect(cluster->parts.replica, remote->guid, cluster->election.timing.takeover);
}

/* Where links are Active, a master may have changed things during the discovery, and died. */
static bool has_discovered_a_cold_fabric(const struct cluster *cluster)
{
    const struct topology *discovered = cluster->polling.discovered;

    if (!discovered)
        return false;
    EACH_NODE(node, discovered)
        if (node_has_active_link(discovered, node))
            return false;
    return true;
}

static void take_over(struct cluster *cluster, enum role from)
{
    const struct cluster_parts *parts = &cluster->parts;
    enum cause cause = cluster->election.cause;
    bool trusted = roles_mirror_is_current(cluster) && from != ROLE_DISCOVERING;
    const struct sm_route *predecessor = polling_route(cluster, cluster->election.master);

    cluster->mirror_is_on_trial = trusted;
    cluster->predecessor_lid = predecessor ? predecessor->lid : 0;
    if (trusted)
        state_hurry(parts->state);
    replica_lead(parts->replica, members_highest_epoch(cluster));
    identity_lead(cluster);
    if (!trusted)
        state_distrust(parts->state, false);
    expect_standbys(cluster);
    record_election(cluster);
    if (!trusted && cause != CAUSE_NO_MASTER)
        events_add(parts->events, LEVEL_WARNING, "election",
                   "%s has no current mirror, and reads the fabric back", parts->settings->name);
    choice_review(cluster, cause == CAUSE_MASTER_GONE || cause == CAUSE_MASTER_SILENT
                               ? cluster->election.cause_guid
                               : 0);
    cluster->own.expect_own_lid_from = NEVER;
    sweeper_start(parts->sweeper,
                  trusted ? FROM_MIRROR
                  : from == ROLE_DISCOVERING && has_discovered_a_cold_fabric(cluster)
                      ? FROM_DISCOVERY
                      : FROM_NOTHING);
}

void roles_reconfigure(struct cluster *cluster)
{
    if (!role_leads(cluster->election.role))
        return;
    report_explain_role(cluster, cluster->reason, sizeof(cluster->reason));
    record_election(cluster);
    state_catch_up(cluster->parts.state);
    state_distrust(cluster->parts.state, true);
    cluster->mirror_is_on_trial = false;
    cluster->own.expect_own_lid_from = NEVER;
    sweeper_start(cluster->parts.sweeper, FROM_NOTHING);
}

static void on_drained(void *context, bool passed)
{
    if (passed)
        cluster_step(context, (struct election_event){.kind = EVENT_DRAINED});
}

void roles_drain(void *context)
{
    struct cluster *cluster = context;
    millis waited = loop_now(cluster->parts.loop) - cluster->election.role_since;

    if (sweeper_status(cluster->parts.sweeper).busy && waited < LONGEST_DRAIN_MS &&
        !cluster->fitness.stuck) {
        timer_start(&cluster->drain, DRAIN_CHECK_MS);
        return;
    }
    serve(cluster, false);
    replica_barrier(cluster->parts.replica, MIRRORED, on_drained, cluster);
}

static void announce_role(struct cluster *cluster, enum role from, enum role to)
{
    static const char *const names[] = {"not active", "discovering", "standby",
                                        "master",     "paused",      "handing over"};
    static const enum sm_state states[] = {SM_NOT_ACTIVE, SM_DISCOVERING, SM_STANDBY};
    bool is_fault =
        cluster->election.cause == CAUSE_STALLED || cluster->election.cause == CAUSE_PORT_LOST;

    if (role_leads(from) || !role_leads(to))
        log_at(is_fault ? LEVEL_WARNING : LEVEL_INFO, "%s: %s", names[to], cluster->reason);
    if (role_leads(from) && role_leads(to))
        return;
    EACH(listener, cluster->state_listeners)
        listener->changed(listener->context, role_leads(to) ? SM_MASTER : states[to],
                          cluster->reason);
}

void roles_change(struct cluster *cluster, enum role from, enum role to)
{
    const struct cluster_parts *parts = &cluster->parts;

    report_explain_role(cluster, cluster->reason, sizeof(cluster->reason));
    timer_stop(&cluster->drain);
    pollers_forget(cluster);
    replica_cancel_barriers(parts->replica, cluster);
    if (to != ROLE_MASTER && to != ROLE_DRAINING)
        serve(cluster, false);
    if (to == ROLE_DISCOVERING)
        sweeper_discover(parts->sweeper);
    else if (!role_leads(to))
        sweeper_stop(parts->sweeper);
    else if (!role_leads(from))
        take_over(cluster, from);
    if (role_leads(from) && !role_leads(to))
        replica_follow(parts->replica, 0);
    if (role_leads(to))
        sweeper_hold(parts->sweeper, to != ROLE_MASTER);
    if (to == ROLE_MASTER && state_is_current(parts->state))
        serve(cluster, true);
    if (to == ROLE_DRAINING)
        timer_start(&cluster->drain, 0);
    announce_role(cluster, from, to);
    fitness_note_role(cluster);
    members_refresh(cluster);
}

/* A member follows only the master that its own polls show. It keeps following one that has just
 * fallen silent, whose last frames may still be on their way. */
void roles_follow(struct cluster *cluster)
{
    const struct remote_sm *master = election_master(&cluster->election);

    if (!role_leads(cluster->election.role) && master)
        replica_follow(cluster->parts.replica, master->guid);
    escapes_review(cluster);
}
