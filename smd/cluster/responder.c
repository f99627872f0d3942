/* Answering the SMPs that others send to this SM: SMInfo, and traps. */
#include "smd/cluster/internal.h"

enum { TRAP_LOG_INTERVAL_MS = 10000 };

void responder_describe(const struct cluster *cluster, enum sm_state state, uint8_t *sm_info)
{
    memset(sm_info, 0, UMAD_LEN_SMP_DATA);
    set_field64(sm_info, IB_SMINFO_GUID_F, cluster->election.guid);
    set_field64(sm_info, IB_SMINFO_KEY_F, policy_current(cluster->parts.policy)->sm_key.current);
    set_field(sm_info, IB_SMINFO_ACT_F, cluster->own.activity);
    set_field(sm_info, IB_SMINFO_PRIO_F, cluster->election.self.priority);
    set_field(sm_info, IB_SMINFO_STATE_F, state);
}

/* The reply is the request with only these changes: Linux and ibsim each need their own hop
 * pointer back. Linux sends a reply only with the hop count plus one (smi_handle_dr_smp_send, in
 * core/smi.c). */
static void respond(struct cluster *cluster, const struct mad *request, struct umad_smp *reply,
                    uint8_t method, uint16_t status)
{
    bool directed = reply->mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE;

    reply->method = method;
    reply->status = htobe16(status | (directed ? UMAD_SMP_DIRECTION : 0));
    mad_port_send(cluster->parts.port, &request->address, reply, sizeof(*reply), 0, 0);
}

static bool accept_control(struct cluster *cluster, const struct umad_smp *request)
{
    const uint8_t *sender = request->data;

    return policy_accepts_sm(policy_current(cluster->parts.policy),
                             field64(sender, IB_SMINFO_GUID_F), field64(sender, IB_SMINFO_KEY_F)) &&
           cluster_step(cluster, (struct election_event){EVENT_CONTROL,
                                                         .guid = field64(sender, IB_SMINFO_GUID_F),
                                                         .state = field(sender, IB_SMINFO_STATE_F),
                                                         .control = be32toh(request->attr_mod)});
}

static void on_sm_info(struct cluster *cluster, const struct mad *mad)
{
    const struct umad_smp *request = mad->bytes;
    struct umad_smp reply = *request;
    const struct policy *policy = policy_current(cluster->parts.policy);
    bool is_authentic = policy_accepts_m_key(policy, be64toh(request->mkey));

    /* Adapters pass SMInfo up without checking its M_Key (Linux, hw/mlx4/mad.c and hw/mlx5/mad.c).
     */
    if (!is_authentic && (request->method == UMAD_METHOD_SET || policy->m_key_protection > 1))
        return;
    /* A master that has just woken must find that out before it answers. */
    cluster_step(cluster, (struct election_event){.kind = EVENT_TICK});
    if (is_authentic && request->method == UMAD_METHOD_GET)
        pollers_note(cluster, field64(request->data, IB_SMINFO_GUID_F));
    responder_describe(cluster, election_answer(&cluster->election), reply.data);
    if (!is_authentic && policy->m_key_protection)
        set_field64(reply.data, IB_SMINFO_KEY_F, 0);
    bool good = request->method == UMAD_METHOD_GET || accept_control(cluster, request);
    if (request->method == UMAD_METHOD_SET)
        log_debug("SMInfo: %s a Set with modifier %u from %s", good ? "accepted" : "refused",
                  be32toh(request->attr_mod),
                  members_name(cluster, field64(request->data, IB_SMINFO_GUID_F)).text);
    respond(cluster, mad, &reply, UMAD_METHOD_GET_RESP, good ? 0 : UMAD_STATUS_INVALID_ATTR_VALUE);
}

static const char *describe_fault(unsigned number)
{
    switch (number) {
    case UMAD_SM_LINK_INTEGRITY_THRESHOLD_TRAP:
        return "too many link errors";
    case UMAD_SM_BUFFER_OVERRUN_THRESHOLD_TRAP:
        return "too many buffer overruns";
    case UMAD_SM_WATCHDOG_TIMER_EXPIRED_TRAP:
        return "flow control has stopped";
    case UMAD_SM_BAD_MKEY_TRAP:
        return "a wrong M_Key";
    case UMAD_SM_BAD_PKEY_TRAP:
    case UMAD_SM_BAD_SWITCH_PKEY_TRAP:
        return "a wrong P_Key";
    case UMAD_SM_BAD_QKEY_TRAP:
        return "a wrong Q_Key";
    default:
        return NULL;
    }
}

static void react_to_trap(struct cluster *cluster, const struct mad *mad)
{
    const struct umad_smp *trap = mad->bytes;
    const struct subnet *subnet = state_subnet(cluster->parts.state);
    unsigned number = field(trap->data, IB_NOTICE_TRAP_NUMBER_F);
    unsigned lid = field(trap->data, IB_NOTICE_ISSUER_LID_F);
    const struct port *port =
        subnet ? subnet_end_by_lid(subnet, lid ? lid : cluster->own.lid) : NULL;
    millis now = loop_now(cluster->parts.loop);

    log_debug("trap %u from %s (LID %u)", number,
              port ? port_label(subnet->topology, port).text : "an unknown port", lid);
    if (describe_fault(number)) {
        if (now - cluster->last_trap_logged < TRAP_LOG_INTERVAL_MS)
            return;
        cluster->last_trap_logged = now;
        events_add(cluster->parts.events, LEVEL_WARNING, "trap", "trap %u from %s (LID %u): %s",
                   number, port ? port_label(subnet->topology, port).text : "an unknown port", lid,
                   describe_fault(number));
    } else if (trap->mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE) {
        /* From another master, which may have cleared the signs of the link between us. */
        sweeper_look_everywhere(cluster->parts.sweeper, READ);
    } else if (port && (number == TRAP_VPORT_STATE_CHANGED || number == TRAP_VPORT_CHANGED)) {
        sweeper_look_at_vports(cluster->parts.sweeper, port_physical(subnet->topology, port)->guid,
                               number == TRAP_VPORT_CHANGED ? VPORTS_CHANGED
                                                            : VPORT_STATES_CHANGED);
    } else if (port) {
        sweeper_look_at(cluster->parts.sweeper, port_node(subnet->topology, port)->guid, READ);
    } else {
        sweeper_look_everywhere(cluster->parts.sweeper, CHECK);
    }
}

/* A port heeds a TrapRepress only with its M_Key, which OpenSM gives too (trap_rcv_process_request,
 * in osm_trap_rcv.c). A LID that is nobody's is given none. */
static uint64_t m_key_of(const struct cluster *cluster, unsigned lid)
{
    const struct subnet *subnet = state_subnet(cluster->parts.state);
    const struct port *port = subnet ? subnet_end_by_lid(subnet, lid) : NULL;
    uint64_t shown = port ? field64(port->info, IB_PORT_MKEY_F) : 0;

    return port && !shown ? policy_current(cluster->parts.policy)->m_key.current : shown;
}

static void on_trap(struct cluster *cluster, const struct mad *mad)
{
    struct umad_smp repress = *(const struct umad_smp *)mad->bytes;

    if (!role_leads(cluster->election.role))
        return;
    if (repress.mgmt_class == UMAD_CLASS_SUBN_LID_ROUTED) {
        struct mad sender = *mad;

        /* LID 0 means this very port (OpenSM, trap_rcv_process_request). */
        if (!sender.address.lid)
            sender.address.lid = htobe16((uint16_t)cluster->own.lid);
        repress.mkey = htobe64(m_key_of(cluster, be16toh(sender.address.lid)));
        respond(cluster, &sender, &repress, UMAD_METHOD_TRAP_REPRESS, 0);
    }
    if (!field(repress.data, IB_NOTICE_IS_GENERIC_F))
        return;
    react_to_trap(cluster, mad);
    EACH(listener, cluster->trap_listeners)
        listener->trapped(listener->context, repress.data);
}

void responder_on_request(void *context, const struct mad *mad)
{
    struct cluster *cluster = context;
    struct umad_smp smp = *(const struct umad_smp *)mad->bytes;
    bool is_query = smp.method == UMAD_METHOD_GET || smp.method == UMAD_METHOD_SET;

    if (smp.method == UMAD_METHOD_TRAP && be16toh(smp.attr_id) == UMAD_ATTR_NOTICE)
        on_trap(cluster, mad);
    else if (is_query && be16toh(smp.attr_id) == UMAD_SM_ATTR_SM_INFO && cluster->started &&
             !cluster->ended)
        on_sm_info(cluster, mad);
    else if (is_query)
        respond(cluster, mad, &smp, UMAD_METHOD_GET_RESP, UMAD_STATUS_ATTR_NOT_SUPPORTED);
}
