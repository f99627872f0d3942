/* Claiming this member's port, and then watching it. Each answer from it renews the lease, because
 * it came through the same queue as the other SMs' polls. */
#include <errno.h>

#include "smd/cluster/internal.h"

/* A master would take a new member for a foreign SM, and hand over before it is in sync. So the
 * stream gets two poll intervals to connect before IsSM is raised. */
enum { STREAM_WAITS = 20 };
enum { LOG_EVERY_RECLAIMS = 600 };

static const struct port *mirrored_port(const struct cluster *cluster)
{
    const struct subnet *subnet = state_subnet(cluster->parts.state);

    return subnet ? topology_find_port(subnet->topology, cluster->election.guid) : NULL;
}

static unsigned mirrored_sm_lid(const struct cluster *cluster)
{
    const struct port *port = mirrored_port(cluster);

    return port ? field(port->info, IB_PORT_SMLID_F) : 0;
}

bool own_port_agrees_with_mirror(const struct cluster *cluster)
{
    unsigned mirrored = mirrored_sm_lid(cluster);

    return mirrored &&
           (cluster->own.sm_lid == mirrored || cluster->own.mirrored_sm_lid != mirrored);
}

static void ask(struct cluster *cluster, uint16_t attribute, uint8_t flags, smp_callback *done)
{
    smp_send(cluster->parts.smps, &(struct smp_query){UMAD_METHOD_GET, SMP_URGENT | flags,
                                                      attribute, .detail = mirrored_sm_lid(cluster),
                                                      .done = done, .context = cluster});
}

static bool claim(struct cluster *cluster)
{
    cluster->own.claimed = cluster->parts.port->ops->claim(cluster->parts.port, true);
    cluster->own.claimed_at = loop_now(cluster->parts.loop);
    return cluster->own.claimed;
}

/* Nothing else would tell a master that another has configured the fabric over its head. A port
 * that this master could not set goes on naming an earlier one, which is no news. */
static void watch_as_master(struct cluster *cluster, const struct smp_reply *reply)
{
    struct own_port *own = &cluster->own;
    const struct subnet *subnet = state_subnet(cluster->parts.state);
    const struct port *port = mirrored_port(cluster);

    if (!port || !sweeper_status(cluster->parts.sweeper).converged) {
        own->expect_own_lid_from = NEVER;
    } else if (own->expect_own_lid_from == NEVER) {
        own->expect_own_lid_from = loop_now(cluster->parts.loop) + 1;
    } else if (reply->sent_at < own->expect_own_lid_from) {
        return;
    } else if (own->sm_lid && port->lid && own->sm_lid != port->lid &&
               own->sm_lid != mirrored_sm_lid(cluster)) {
        cluster_step(cluster, (struct election_event){.kind = EVENT_OVERWRITTEN});
    } else if (field(reply->data, IB_PORT_STATE_F) != port->state || own->lid != port->lid) {
        sweeper_look_at(cluster->parts.sweeper, port_node(subnet->topology, port)->guid, READ);
    }
}

/* A protected port shows 0 to a Get that lacks its key. */
static bool shows_other_m_key(const struct cluster *cluster, const uint8_t *info)
{
    uint64_t shown = field64(info, IB_PORT_MKEY_F);

    return shown ? shown != policy_current(cluster->parts.policy)->m_key.current
                 : field(info, IB_PORT_MKEY_PROT_BITS_F) != 0;
}

static void on_heartbeat_reply(void *context, const struct smp_reply *reply)
{
    struct cluster *cluster = context;
    struct own_port *own = &cluster->own;

    if (reply->outcome != SMP_OK) {
        /* A device that was removed and has come back has no IsSM, and may show nothing else. */
        if (loop_now(cluster->parts.loop) >
            cluster->election.lease_until + cluster->election.timing.takeover)
            cluster_step(cluster, (struct election_event){.kind = EVENT_OWN_PORT});
        return;
    }
    if (reply->sent_at < own->claimed_at)
        return;
    own->lid = field(reply->data, IB_PORT_LID_F);
    own->sm_lid = field(reply->data, IB_PORT_SMLID_F);
    own->mirrored_sm_lid = reply->query->detail;
    own->capabilities = field(reply->data, IB_PORT_CAPMASK_F);
    own->has_other_m_key = shows_other_m_key(cluster, reply->data);
    bool is_sm = own->capabilities & CAP_IS_SM;
    bool has_link = field(reply->data, IB_PORT_STATE_F) > PORT_DOWN ||
                    field(reply->data, IB_PORT_LOCAL_PORT_F) == 0;
    own->reclaims = is_sm ? 0 : own->reclaims + 1;
    if (!is_sm && !claim(cluster) && own->reclaims % LOG_EVERY_RECLAIMS == 1)
        log_error("this port has lost IsSM, and it cannot be raised again: %s", strerror(errno));
    bool was_good = cluster->election.port_good;
    if (!has_link && !own->link_reported)
        log_warning("this port has no link; waiting for one");
    own->link_reported = !has_link;
    cluster_step(cluster, (struct election_event){EVENT_OWN_PORT, .sent_at = reply->sent_at,
                                                  .good = is_sm && has_link});
    if (!was_good && cluster->election.port_good && cluster->election.role == ROLE_DISCOVERING)
        sweeper_discover(cluster->parts.sweeper);
    if (cluster->election.role == ROLE_MASTER)
        watch_as_master(cluster, reply);
}

static void start_watching(struct cluster *cluster)
{
    struct error error;

    if (claim(cluster)) {
        cluster_begin(cluster);
        timer_start(&cluster->own.heartbeat, 0);
        return;
    }
    fail(&error, "cannot open this port's issm device (%s): %s", strerror(errno),
         errno == EAGAIN ? "another subnet manager holds it; stop that, or use --guid"
                         : "run smd as root, or let its user write /dev/infiniband/issm*");
    cluster_end(cluster, error.text);
}

static void on_own_sm_info(void *context, const struct smp_reply *reply)
{
    struct cluster *cluster = context;

    if (reply->outcome == SMP_OK)
        cluster_end(cluster, "another subnet manager is running on this port; stop it, or choose "
                             "another port with --guid");
    else
        start_watching(cluster);
}

/* IsSM alone proves nothing: under ibsim it outlives a killed predecessor, since the client itself
 * has to clear it (close_fd, in umad2sim.c). */
static void on_first_port_info(void *context, const struct smp_reply *reply)
{
    struct cluster *cluster = context;

    if (reply->outcome != SMP_OK)
        cluster_end(cluster, "this port does not answer SMPs. If it has an M_Key, set m_key");
    else if (field(reply->data, IB_PORT_CAPMASK_F) & CAP_IS_SM)
        ask(cluster, UMAD_SM_ATTR_SM_INFO, 0, on_own_sm_info);
    else
        start_watching(cluster);
}

static void on_heartbeat(void *context)
{
    struct cluster *cluster = context;

    if (!cluster->started && cluster->parts.settings->has_stream && !members_any_master(cluster) &&
        cluster->own.waits++ < STREAM_WAITS) {
        timer_start(&cluster->own.heartbeat, cluster->parts.settings->poll_ms / 10);
        return;
    }
    if (!cluster->started) {
        ask(cluster, UMAD_SM_ATTR_PORT_INFO, SMP_PATIENT, on_first_port_info);
        return;
    }
    cluster->own.activity++;
    timer_start_on_beat(&cluster->own.heartbeat, cluster->election.timing.poll);
    ask(cluster, UMAD_SM_ATTR_PORT_INFO, SMP_ONCE, on_heartbeat_reply);
}

void own_port_start(struct cluster *cluster)
{
    timer_init(&cluster->own.heartbeat, cluster->parts.loop, on_heartbeat, cluster);
    timer_start(&cluster->own.heartbeat, 0);
}

void cluster_hold_start(struct cluster *cluster, bool held)
{
    if (held == cluster->held || cluster->started || cluster->ended)
        return;
    cluster->held = held;
    if (held)
        timer_stop(&cluster->own.heartbeat);
    else
        timer_start(&cluster->own.heartbeat, 0);
}
