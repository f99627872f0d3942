/* Talking to the other SMs, over directed routes. */
#include "base/crash_point.h"
#include "smd/cluster/internal.h"
#include "sync/peers.h"

enum { TRAP_TYPE_INFORMATIONAL = 4, TRAP_LOCAL_CHANGE_BYTE = 15, TRAP_CHANGE_FLAGS_BYTE = 21 };
enum { CHANGED_PRIORITY = 8, FIRST_HURRY_MS = 4 };

struct sm_route *polling_route(const struct cluster *cluster, uint64_t guid)
{
    EACH(route, cluster->polling.routes)
        if (route->guid == guid)
            return route;
    return NULL;
}

static bool find_route(struct cluster *cluster, const struct dr_tree *tree, const struct port *port)
{
    const struct topology *topology = tree->topology;
    struct sm_route found = {port->guid, node_label(port_node(topology, port)),
                             port->lid ? port->lid : field(port->info, IB_PORT_LID_F),
                             port->number};

    if (port_index(topology, port) == tree->origin || !dr_tree_path(tree, port, &found.paths[0]))
        return false;
    struct dr_tree *other =
        dr_tree_avoiding(topology, &topology->ports.items[tree->origin],
                         &(struct dr_stretch){found.paths, 0, found.paths[0].hops}, 1);
    if (!dr_tree_path(other, port, &found.paths[1]))
        found.paths[1] = found.paths[0];
    dr_tree_free(other);
    if (polling_route(cluster, port->guid))
        *polling_route(cluster, port->guid) = found;
    else
        PUSH(cluster->polling.routes, found);
    return true;
}

static bool find_one_route(struct cluster *cluster, const struct topology *topology, uint64_t guid)
{
    const struct port *own = topology_find_port(topology, cluster->election.guid);
    const struct port *port = topology_find_port(topology, guid);

    if (!own || !port)
        return false;
    struct dr_tree *tree = dr_tree_new(topology, own);
    bool has_route = find_route(cluster, tree, port);
    dr_tree_free(tree);
    return has_route;
}

static bool is_answering(const struct cluster *cluster, uint64_t guid)
{
    const struct remote_sm *remote = election_remote_sm(&cluster->election, guid);

    return remote && remote->contact == CONTACT_ANSWERING;
}

/* Routes come first and events after, since an event may free the topology. */
void polling_see_topology(struct cluster *cluster, const struct topology *topology, bool ask_again)
{
    const struct port *own = topology_find_port(topology, cluster->election.guid);
    VECTOR(struct election_event) events = {0};

    if (!own)
        return;
    struct dr_tree *tree = dr_tree_new(topology, own);
    EACH_PORT(port, topology) {
        if (!port_is_end(port))
            continue;
        bool is_sm = port_capabilities(topology, port) & CAP_IS_SM;
        if ((is_sm || is_answering(cluster, port->guid)) && find_route(cluster, tree, port) &&
            is_sm)
            PUSH(events,
                 (struct election_event){EVENT_SM_SEEN, .guid = port->guid, .good = ask_again});
    }
    dr_tree_free(tree);
    EACH(remote, cluster->election.remote_sms)
        if (!topology_find_port(topology, remote->guid))
            PUSH(events, (struct election_event){EVENT_SM_UNSEEN, .guid = remote->guid});
    EACH(event, events)
        cluster_step(cluster, *event);
    free(events.items);
}

void polling_see_lids(struct cluster *cluster, const struct topology *topology)
{
    const struct port *own = topology_find_port(topology, cluster->election.guid);

    cluster->own.lid = own ? own->lid : cluster->own.lid;
    EACH(route, cluster->polling.routes) {
        const struct port *port = topology_find_port(topology, route->guid);

        route->lid = port ? port->lid : route->lid;
    }
}

/* The newest topology that has both that port and this member's own; NULL if there is none. */
static const struct topology *topology_with(const struct cluster *cluster, uint64_t guid)
{
    const struct subnet *subnet = state_subnet(cluster->parts.state);
    const struct topology *topology = cluster->polling.discovered;

    if (subnet && topology_find_port(subnet->topology, guid))
        topology = subnet->topology;
    bool has_both = topology && topology_find_port(topology, guid) &&
                    topology_find_port(topology, cluster->election.guid);
    return has_both ? topology : NULL;
}

/* A member that has just started is polled at once, rather than when its trap or a sweep shows it.
 */
void polling_meet_member(struct cluster *cluster, uint64_t guid)
{
    const struct topology *topology = topology_with(cluster, guid);

    if (topology && !is_answering(cluster, guid))
        find_one_route(cluster, topology, guid);
    if (topology && replica_peer(cluster->parts.replica, guid).linked)
        cluster_step(cluster, (struct election_event){EVENT_SM_SEEN, .guid = guid});
    if (guid == cluster->election.master && !replica_peer(cluster->parts.replica, guid).linked)
        timer_start(&cluster->polling.hurry, cluster->polling.hurry_ms = FIRST_HURRY_MS);
    cluster_step(cluster, (struct election_event){EVENT_HINT, .guid = guid});
}

bool polling_meet(struct cluster *cluster, const struct topology *topology, uint64_t guid)
{
    bool has_route = find_one_route(cluster, topology, guid);

    if (has_route)
        cluster_step(cluster, (struct election_event){EVENT_SM_SEEN, .guid = guid});
    return has_route;
}

/* A dying process may close its stream a moment before its port loses IsSM, so that the first poll
 * proves nothing. A few more follow, at doubling intervals. */
void polling_hurry(void *context)
{
    struct cluster *cluster = context;
    uint64_t master = cluster->election.master;

    if (role_leads(cluster->election.role) || !is_answering(cluster, master))
        return;
    cluster->polling.hurry_ms *= 2;
    if (cluster->polling.hurry_ms < cluster->parts.settings->poll_ms / 2)
        timer_start(&cluster->polling.hurry, cluster->polling.hurry_ms);
    cluster_step(cluster, (struct election_event){EVENT_HINT, .guid = master});
}

static struct smp_query query_for(struct cluster *cluster, const struct sm_route *route,
                                  unsigned path, smp_callback *done)
{
    return (struct smp_query){UMAD_METHOD_GET,     SMP_URGENT | SMP_ONCE,      UMAD_SM_ATTR_SM_INFO,
                              .node = route->guid, .path = route->paths[path], .done = done,
                              .context = cluster};
}

/* A killed process's port loses IsSM at once, which is proof that silence alone is not (Linux,
 * ib_umad_sm_close in core/user_mad.c). */
static void on_port_info(void *context, const struct smp_reply *reply)
{
    struct cluster *cluster = context;
    const struct sm_route *route = polling_route(cluster, reply->query->node);

    if (reply->outcome != SMP_OK || field(reply->data, IB_PORT_LID_F) != route->lid)
        return;
    bool is_sm = field(reply->data, IB_PORT_CAPMASK_F) & CAP_IS_SM;
    cluster_step(cluster, (struct election_event){is_sm ? EVENT_SM_MUTE : EVENT_SM_GONE,
                                                  .sent_at = reply->sent_at, .guid = route->guid});
}

static void ask_port(struct cluster *cluster, const struct sm_route *route, struct dr_path path)
{
    struct smp_query query = query_for(cluster, route, 0, on_port_info);

    query.attribute = UMAD_SM_ATTR_PORT_INFO;
    query.modifier = route->port;
    query.path = path;
    smp_send(cluster->parts.smps, &query);
}

static void prefer_path(struct sm_route *route, const struct dr_path *path)
{
    if (memcmp(path, &route->paths[1], sizeof(*path)) != 0)
        return;
    route->paths[1] = route->paths[0];
    route->paths[0] = *path;
}

/* Polls come ten times a second, so only a first miss and a changed answer are logged. */
static void log_poll(const struct cluster *cluster, const struct election_event *event)
{
    const struct remote_sm *known = election_remote_sm(&cluster->election, event->guid);

    if (!known || log_get_level() < LEVEL_DEBUG)
        return;
    if (event->kind == EVENT_MISS && !known->misses)
        log_debug("SMInfo: no answer from %s", members_name(cluster, event->guid).text);
    if (event->kind == EVENT_ANSWER &&
        (known->misses || known->contact != CONTACT_ANSWERING || known->state != event->state ||
         known->priority != event->priority || known->wrong_key == event->good))
        log_debug("SMInfo: %s is %s, with priority %u%s, after %u unanswered polls",
                  members_name(cluster, event->guid).text, sm_state_name(event->state),
                  event->priority, event->good ? "" : " and another SM_Key", known->misses);
}

/* An SM hides its SM_Key from a poll with the wrong M_Key. A member that may have missed the
 * cluster's M_Key, and finds another on its own port, must not take its master for a stranger. */
static bool shares_sm_key(const struct cluster *cluster, uint64_t guid, uint64_t shown)
{
    const struct policy *policy = policy_current(cluster->parts.policy);
    bool is_hidden = !shown && policy->may_be_stale && cluster->own.has_other_m_key;

    return policy_accepts_sm(policy, guid, is_hidden ? policy->sm_key.current : shown);
}

static void on_sm_info(void *context, const struct smp_reply *reply)
{
    struct cluster *cluster = context;
    struct sm_route *route = polling_route(cluster, reply->query->node);
    struct election_event event = {EVENT_MISS, .sent_at = reply->sent_at, .guid = route->guid};
    const uint8_t *info = reply->data;

    if (reply->outcome == SMP_OK && field64(info, IB_SMINFO_GUID_F) == route->guid &&
        field(info, IB_SMINFO_STATE_F) <= SM_MASTER) {
        event.kind = EVENT_ANSWER;
        event.priority = (uint8_t)field(info, IB_SMINFO_PRIO_F);
        event.state = field(info, IB_SMINFO_STATE_F);
        event.good = shares_sm_key(cluster, route->guid, field64(info, IB_SMINFO_KEY_F));
        route->activity = field(info, IB_SMINFO_ACT_F);
        prefer_path(route, &reply->query->path);
    } else {
        /* A prompt error is no sign of life: the kernel gives one for an SM that has died (Linux,
         * generate_unmatched_resp in core/mad.c). */
        ask_port(cluster, route, reply->query->path);
    }
    log_poll(cluster, &event);
    cluster_step(cluster, event);
}

static void on_detour(void *context, const struct smp_reply *reply)
{
    struct sm_route *route = polling_route(context, reply->query->node);

    if (reply->outcome != SMP_OK || field64(reply->data, IB_SMINFO_GUID_F) != route->guid)
        return;
    route->paths[1] = reply->query->path;
    on_sm_info(context, reply);
}

/* Cables may have failed on both paths, and the master may be slow to tell of it. */
static void try_detour(struct cluster *cluster, struct sm_route *route)
{
    const struct remote_sm *remote = election_remote_sm(&cluster->election, route->guid);
    const struct topology *topology = topology_with(cluster, route->guid);
    struct smp_query query = query_for(cluster, route, 0, on_detour);

    if (!topology || !is_answering(cluster, route->guid) || remote->port_answers ||
        !detour_find(topology, cluster->election.guid, route, route->detours++, &query.path))
        return;
    set_field64(query.data, IB_SMINFO_GUID_F, cluster->election.guid);
    smp_send(cluster->parts.smps, &query);
}

void polling_poll(struct cluster *cluster, uint64_t guid, unsigned misses)
{
    struct sm_route *route = polling_route(cluster, guid);

    if (!route) {
        /* One that is known only by its HANDOVER cannot be asked until a survey has found it. */
        cluster_step(cluster, (struct election_event){
                                  is_answering(cluster, guid) ? EVENT_SM_GONE : EVENT_SM_UNSEEN,
                                  .sent_at = loop_now(cluster->parts.loop), .guid = guid});
        return;
    }
    /* One dead cable is not a dead master: after a miss, the two paths take turns. */
    route->turn = misses ? !route->turn : 0;
    struct smp_query query = query_for(cluster, route, route->turn, on_sm_info);
    set_field64(query.data, IB_SMINFO_GUID_F, cluster->election.guid); /* for pollers.c */
    smp_send(cluster->parts.smps, &query);
    if (misses >= COUNT_OF(route->paths))
        try_detour(cluster, route);
    else
        route->detours = 0;
}

/* The outcome of a handover is learnt by polling, since OpenSM never acknowledges one
 * (osm_sm_state_mgr_process, in osm_sm_state_mgr.c). */
static void on_control_reply(void *context, const struct smp_reply *reply)
{
    struct cluster *cluster = context;

    if (reply->query->modifier != SM_HANDOVER)
        return;
    if (reply->outcome != SMP_OK)
        log_warning("%s did not accept the handover",
                    members_name(cluster, reply->query->node).text);
    cluster_step(cluster, (struct election_event){EVENT_HINT, .guid = reply->query->node});
}

void polling_send_control(struct cluster *cluster, const struct election_action *action)
{
    const struct sm_route *route = polling_route(cluster, action->guid);

    if (!route)
        return;
    struct smp_query query = query_for(cluster, route, 0, on_control_reply);
    query.method = UMAD_METHOD_SET;
    query.flags = SMP_URGENT;
    query.modifier = action->control;
    responder_describe(cluster, action->state, query.data);
    if (query.modifier == SM_HANDOVER)
        crash_point(CRASH_BEFORE_HANDOVER);
    smp_send(cluster->parts.smps, &query);
    if (query.modifier == SM_HANDOVER)
        crash_point(CRASH_AFTER_HANDOVER);
}

/* Trap 144 makes a master look again at who else is there. Between masters it goes by directed
 * route, since two subnets that have just been joined cannot route to each other's LIDs. */
void polling_send_trap_144(struct cluster *cluster, uint64_t guid)
{
    const struct sm_route *route = polling_route(cluster, guid);
    struct umad_smp trap;

    if (!route)
        return;
    struct smp_query query = {UMAD_METHOD_TRAP, .attribute = UMAD_ATTR_NOTICE,
                              .path = route->paths[0]};
    set_field(query.data, IB_NOTICE_IS_GENERIC_F, 1);
    set_field(query.data, IB_NOTICE_TYPE_F, TRAP_TYPE_INFORMATIONAL);
    set_field(query.data, IB_NOTICE_PRODUCER_F, NODE_ADAPTER);
    set_field(query.data, IB_NOTICE_TRAP_NUMBER_F, UMAD_SM_LOCAL_CHANGES_TRAP);
    set_field(query.data, IB_NOTICE_ISSUER_LID_F, cluster->own.lid);
    set_field(query.data, IB_NOTICE_DATA_144_LID_F, cluster->own.lid);
    set_field(query.data, IB_NOTICE_DATA_144_CAPMASK_F, cluster->own.capabilities);
    query.data[TRAP_LOCAL_CHANGE_BYTE] = 1;
    query.data[TRAP_CHANGE_FLAGS_BYTE] = CHANGED_PRIORITY;
    smp_compose(&trap, &query);
    trap.tid = htobe64(1U << 31 | cluster->own.activity);
    ib_mad_addr_t to = {.lid = PERMISSIVE_LID};
    if (!role_leads(cluster->election.role) && route->lid) {
        trap = (struct umad_smp){UMAD_BASE_VERSION, UMAD_CLASS_SUBN_LID_ROUTED, 1, UMAD_METHOD_TRAP,
                                 .tid = trap.tid,   .attr_id = trap.attr_id};
        memcpy(trap.data, query.data, sizeof(trap.data));
        to.lid = htobe16((uint16_t)route->lid);
    }
    mad_port_send(cluster->parts.port, &to, &trap, sizeof(trap), 0, 0);
}
