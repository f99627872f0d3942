/* Feeds the election, and carries out what it decides. */
#include <sys/param.h>

#include "election/timers.h"
#include "smd/cluster/internal.h"

/* ibsim crashes a process that exits while MADs are still on their way to it (__receiver, in
 * umad2sim.c, uses the closed descriptor's queue). */
enum { DRAIN_MS = 100, LEAVE_CHECK_MS = 10, LONGEST_LEAVE_MS = 10000 };

static struct election_self describe_self(const struct cluster *cluster)
{
    struct choice choice = choice_read(cluster);

    return (struct election_self){
        .priority = (uint8_t)choice_priority(cluster, choice),
        .eligible = !cluster->fitness.maintenance && !cluster->fitness.leaving,
        .unwilling = fitness_is_unwilling(cluster),
        .has_mirror = roles_mirror_is_current(cluster),
        .freshness = members_freshness(cluster),
        .chosen = choice.leader,
    };
}

static void carry_out_transition(struct cluster *cluster, struct election_action action)
{
    log_debug("election: %s -> %s on %s%s%s", election_role_name(action.from),
              election_role_name(action.to), election_signal_name(action.signal),
              action.guid ? ", concerning " : "",
              action.guid ? members_name(cluster, action.guid).text : "");
    if (action.to != action.from)
        roles_change(cluster, action.from, action.to);
}

static void act(struct cluster *cluster, struct election_action action)
{
    switch (action.kind) {
    case ACTION_TRANSITION:
        carry_out_transition(cluster, action);
        break;
    case ACTION_RECONFIGURE:
        roles_reconfigure(cluster);
        break;
    case ACTION_POLL:
        polling_poll(cluster, action.guid, action.misses);
        break;
    case ACTION_CONTROL:
        polling_send_control(cluster, &action);
        break;
    case ACTION_TRAP_144:
        polling_send_trap_144(cluster, action.guid);
        break;
    case ACTION_REFUSE:
        break;
    }
}

bool cluster_step(struct cluster *cluster, struct election_event event)
{
    size_t first = cluster->actions.count;
    bool accepted = true;

    if (!cluster->started || cluster->ended)
        return false;
    event.now = loop_now(cluster->parts.loop);
    event.self = describe_self(cluster);
    election_step(&cluster->election, &event, &cluster->actions);
    for (size_t i = first; i < cluster->actions.count; i++)
        accepted &= cluster->actions.items[i].kind != ACTION_REFUSE;
    /* An action may cause an event. What that asks for joins the end of the line. */
    if (cluster->acting)
        return accepted;
    cluster->acting = true;
    for (size_t next = 0; next < cluster->actions.count; next++)
        act(cluster, cluster->actions.items[next]);
    cluster->actions.count = 0;
    cluster->acting = false;
    roles_follow(cluster);
    if (election_may_write(&cluster->election, event.now))
        smps_resume(cluster->parts.smps);
    return accepted;
}

static void on_tick(void *context)
{
    struct cluster *cluster = context;

    timer_start_on_beat(&cluster->tick, cluster->election.timing.poll / 4);
    cluster_retime(cluster);
    cluster_step(cluster, (struct election_event){.kind = EVENT_TICK});
    fitness_review(cluster);
    members_refresh(cluster);
}

static bool may_write(void *context)
{
    struct cluster *cluster = context;

    return !cluster->ended && election_may_write(&cluster->election, loop_now(cluster->parts.loop));
}

static unsigned published_sm_lid(const struct cluster *cluster, const struct port *port)
{
    const struct subnet *subnet = state_subnet(cluster->parts.state);
    const struct port *old = subnet ? topology_find_port(subnet->topology, port->guid) : NULL;

    return old ? field(old->info, IB_PORT_SMLID_F) : 0;
}

/* A master that came and went on the far side of a short split leaves only this sign. A port that
 * has refused or missed this master's new LID is as it was published. */
static bool shows_another_master(const struct cluster *cluster, const struct topology *topology)
{
    const struct port *own = topology_find_port(topology, cluster->election.guid);

    EACH_PORT(port, topology) {
        unsigned sm_lid = port_is_end(port) ? field(port->info, IB_PORT_SMLID_F) : 0;

        if (port->flags & PORT_CONFIGURED && sm_lid && sm_lid != own->lid &&
            sm_lid != published_sm_lid(cluster, port))
            return true;
    }
    return false;
}

/* A takeover goes by an earlier reading of this member's port, and by a subnet that may trail the
 * records. Its first survey has both afresh, and has written nothing. If a port names an SM that
 * the mirror does not know, be it this member, the mirror comes from the far side of a split. */
static bool refutes_mirror(const struct cluster *cluster, const struct topology *topology)
{
    const struct subnet *mirror = state_subnet(cluster->parts.state);
    const struct port *last = mirror ? topology_find_port(mirror->topology, mirror->sm_guid) : NULL;

    EACH_PORT(port, topology) {
        unsigned sm_lid = port_is_end(port) ? field(port->info, IB_PORT_SMLID_F) : 0;

        if (!sm_lid || sm_lid == cluster->predecessor_lid || (last && sm_lid == last->lid))
            continue;
        unsigned published = published_sm_lid(cluster, port);
        if (published && published != sm_lid)
            return true;
    }
    return false;
}

static void on_survey(void *context, const struct topology *topology, bool cabling_changed)
{
    struct cluster *cluster = context;
    bool is_discovery = cluster->election.role == ROLE_DISCOVERING;
    bool is_overwritten =
        !is_discovery && (shows_another_master(cluster, topology) ||
                          (cluster->mirror_is_on_trial && refutes_mirror(cluster, topology)));

    cluster->mirror_is_on_trial = false;
    identity_see_fabric(cluster, topology, is_discovery);
    if (cluster->ended)
        return;
    topology_free(cluster->polling.discovered);
    cluster->polling.discovered = is_discovery ? topology_copy(topology) : NULL;
    polling_see_topology(cluster, topology, cabling_changed);
    if (is_discovery && pollers_meet_all(cluster))
        cluster_step(cluster, (struct election_event){.kind = EVENT_DISCOVERED});
    else if (is_overwritten)
        cluster_step(cluster, (struct election_event){.kind = EVENT_OVERWRITTEN});
}

static void on_subnet(void *context, const struct subnet *before, const struct subnet *after)
{
    struct cluster *cluster = context;

    if (after && !role_leads(cluster->election.role))
        polling_see_topology(cluster, after->topology, false);
    else if (after)
        polling_see_lids(cluster, after->topology);
    if (cluster->election.role == ROLE_MASTER && !cluster->serving && !cluster->ended)
        timer_start(&cluster->subnet_ready, 0);
}

void cluster_begin(struct cluster *cluster)
{
    cluster->started = true;
    timer_start(&cluster->tick, 0);
}

void cluster_end(struct cluster *cluster, const char *failure)
{
    cluster->ended = true;
    timer_stop(&cluster->tick);
    timer_stop(&cluster->drain);
    timer_stop(&cluster->subnet_ready);
    timer_stop(&cluster->own.heartbeat);
    sweeper_stop(cluster->parts.sweeper);
    smps_cancel(cluster->parts.smps, cluster);
    fitness_note_clean_stop(cluster);
    if (cluster->own.claimed)
        cluster->parts.port->ops->claim(cluster->parts.port, false);
    if (failure)
        cluster->parts.ended(cluster->parts.context, failure);
    else
        timer_start(&cluster->leave, DRAIN_MS);
}

static bool successor_is_pending(const struct cluster *cluster)
{
    const struct election *election = &cluster->election;

    return election->cause == CAUSE_RESIGNED && election->cause_guid &&
           !election_master(election) &&
           election->now < election->role_since + election->timing.takeover;
}

static void on_leave_check(void *context)
{
    struct cluster *cluster = context;
    millis waited = loop_now(cluster->parts.loop) - cluster->leaving_since;

    if (cluster->ended)
        cluster->parts.ended(cluster->parts.context, NULL);
    else if (waited < LONGEST_LEAVE_MS &&
             (role_leads(cluster->election.role) || successor_is_pending(cluster)))
        timer_start(&cluster->leave, LEAVE_CHECK_MS);
    else
        cluster_end(cluster, NULL);
}

void cluster_leave(struct cluster *cluster)
{
    if (cluster->fitness.leaving || cluster->ended)
        return;
    cluster->fitness.leaving = true;
    cluster->leaving_since = loop_now(cluster->parts.loop);
    cluster_step(cluster, (struct election_event){.kind = EVENT_TICK});
    timer_start(&cluster->leave, 0);
}

struct cluster *cluster_new(const struct cluster_parts *parts)
{
    const struct settings *settings = parts->settings;
    struct cluster *cluster = NEW(struct cluster);

    cluster->parts = *parts;
    election_init(&cluster->election, parts->port->guid,
                  (struct election_timing){settings->poll_ms, LEASE_WITHIN(settings->takeover_ms),
                                           settings->takeover_ms},
                  loop_now(parts->loop));
    timer_init(&cluster->tick, parts->loop, on_tick, cluster);
    timer_init(&cluster->polling.hurry, parts->loop, polling_hurry, cluster);
    timer_init(&cluster->drain, parts->loop, roles_drain, cluster);
    timer_init(&cluster->subnet_ready, parts->loop, roles_serve_if_ready, cluster);
    timer_init(&cluster->leave, parts->loop, on_leave_check, cluster);
    smps_set_fence(parts->smps, may_write, cluster);
    sweeper_on_survey(parts->sweeper, on_survey, cluster);
    state_watch(parts->state, on_subnet, cluster);
    mad_port_listen(parts->port, MAD_SMP_REQUEST, responder_on_request, cluster);
    fitness_load(cluster);
    identity_start(cluster);
    members_listen(cluster);
    escapes_listen(cluster);
    own_port_start(cluster);
    return cluster;
}

/* A member that has missed a change goes by its old time. So this one writes by the shortest time
 * that any may have, and waits by the longest. */
static struct election_timing common_timing(const struct cluster *cluster)
{
    enum { LEAST_TAKEOVER_MS = 100 }; /* that the setting allows */
    const struct settings *settings = cluster->parts.settings;
    millis shortest = settings->takeover_ms, longest = shortest;
    guid_list members = members_list(cluster);

    EACH(guid, members) {
        millis time = *guid == cluster->election.guid ? 0 : members_takeover_time(cluster, *guid);

        shortest = time >= LEAST_TAKEOVER_MS ? MIN(shortest, time) : shortest;
        longest = MAX(longest, time);
    }
    free(members.items);
    return (struct election_timing){MIN(settings->poll_ms, shortest / SHORTEST_TAKEOVER),
                                    LEASE_WITHIN(shortest), longest};
}

void cluster_retime(struct cluster *cluster)
{
    struct election_timing timing = common_timing(cluster);

    if (memcmp(&timing, &cluster->election.timing, sizeof(timing)) == 0)
        return;
    election_retime(&cluster->election, timing, loop_now(cluster->parts.loop));
    if (timer_running(&cluster->tick))
        timer_start(&cluster->tick, 0);
    if (timer_running(&cluster->own.heartbeat))
        timer_start(&cluster->own.heartbeat, 0);
}

void cluster_free(struct cluster *cluster)
{
    if (!cluster)
        return;
    timer_stop(&cluster->tick);
    timer_stop(&cluster->drain);
    timer_stop(&cluster->subnet_ready);
    timer_stop(&cluster->leave);
    timer_stop(&cluster->polling.hurry);
    timer_stop(&cluster->own.heartbeat);
    smps_cancel(cluster->parts.smps, cluster);
    smps_set_fence(cluster->parts.smps, NULL, NULL);
    replica_cancel_barriers(cluster->parts.replica, cluster);
    mad_port_listen(cluster->parts.port, MAD_SMP_REQUEST, NULL, NULL);
    identity_stop(cluster);
    election_clear(&cluster->election);
    topology_free(cluster->polling.discovered);
    free(cluster->polling.routes.items);
    free(cluster->pollers.guids.items);
    free(cluster->actions.items);
    free(cluster->tasks.items);
    free(cluster->sightings.items);
    free(cluster->state_listeners.items);
    free(cluster->trap_listeners.items);
    free(cluster);
}

void cluster_add_task(struct cluster *cluster, struct master_task task)
{
    PUSH(cluster->tasks, task);
}

void cluster_on_state(struct cluster *cluster, state_listener *changed, void *context)
{
    PUSH(cluster->state_listeners, (struct listener){.changed = changed, .context = context});
}

void cluster_on_trap(struct cluster *cluster, trap_listener *trapped, void *context)
{
    PUSH(cluster->trap_listeners, (struct listener){.trapped = trapped, .context = context});
}

bool cluster_is_serving(const struct cluster *cluster)
{
    return cluster->serving;
}
