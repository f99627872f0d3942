/* PortInfo: addresses and link parameters, then Armed, then Active. */
#include <sys/param.h>

#include "smd/sweep/policy_steps.h"

enum { DIGEST_FACTOR = 1000003 };

/* A base port 0 has no link, and its state means nothing. */
static bool has_state(const struct pass *pass, const struct port *port)
{
    return port->number || node_has_enhanced_port0(port_node(pass->topology, port));
}

/* A port without a LID keeps its link out of service. */
static bool is_wanted(const struct pass *pass, const struct port *port)
{
    const struct port *peer = port_peer(pass->topology, port);

    if (!port->number)
        return port->lid;
    return peer && port->state > PORT_DOWN && (!port_is_end(port) || port->lid) &&
           (!port_is_end(peer) || peer->lid);
}

static void put_address(const struct pass *pass, const struct port *port, uint8_t *info)
{
    set_field(info, IB_PORT_LID_F, port->lid);
    set_field(info, IB_PORT_LMC_F, port->lmc);
    set_field(info, IB_PORT_SMLID_F, pass->own->lid);
    set_field(info, IB_PORT_SMSL_F, 0);
    set_field(info, IB_PORT_SUBN_TIMEOUT_F, pass->parts->settings->subnet_timeout);
}

static bool holds_address(const struct pass *pass, const struct port *port)
{
    return !port_is_end(port) || (field(port->info, IB_PORT_LID_F) == port->lid &&
                                  field(port->info, IB_PORT_LMC_F) == port->lmc &&
                                  field(port->info, IB_PORT_SMLID_F) == pass->own->lid);
}

static unsigned lower_of(const struct port *a, const struct port *b, enum MAD_FIELDS capability)
{
    return MAX(MIN(field(a->info, capability), field(b->info, capability)), 1U);
}

/* A link that works is left alone: changing its MTU or VLs would mean taking it down. */
static bool link_is_idle(const struct port *port)
{
    return port->state == PORT_INIT;
}

static const struct port *far_end(const struct pass *pass, const struct port *port)
{
    return port->number ? port_peer(pass->topology, port) : port;
}

static unsigned vls_allowed(const struct pass *pass, const struct port *port)
{
    const struct policy *policy = pass->policy;
    unsigned for_type = policy->qos_tables[qos_port_type(pass->topology, port)].max_vls;

    return policy->qos ? MIN(policy->max_vls, for_type) : policy->max_vls;
}

static unsigned planned_vl_code(const struct pass *pass, const struct port *port)
{
    const struct port *peer = far_end(pass, port);
    unsigned code = lower_of(port, peer, IB_PORT_VL_CAP_F);

    if (!link_is_idle(port))
        return field(port->info, IB_PORT_OPER_VLS_F);
    while (code > 1 &&
           vl_code_to_count(code) > MIN(vls_allowed(pass, port), vls_allowed(pass, peer)))
        code--;
    return code;
}

unsigned ports_planned_vls(const struct pass *pass, const struct port *port)
{
    return vl_code_to_count(planned_vl_code(pass, port));
}

static void put_link(const struct pass *pass, const struct port *port, uint8_t *info)
{
    const struct settings *settings = pass->parts->settings;
    const struct port *peer = far_end(pass, port);
    unsigned type = port_node(pass->topology, port)->type;

    if (link_is_idle(port)) {
        set_field(info, IB_PORT_NEIGHBOR_MTU_F, lower_of(port, peer, IB_PORT_MTU_CAP_F));
        set_field(info, IB_PORT_OPER_VLS_F, planned_vl_code(pass, port));
    }
    if (!port->number)
        return;
    set_field(info, IB_PORT_LOCAL_PHYS_ERR_F, settings->error_threshold);
    set_field(info, IB_PORT_OVERRUN_ERR_F, settings->error_threshold);
    if (type != NODE_ADAPTER)
        set_field(info, IB_PORT_HOQ_LIFE_F,
                  port_is_end(port) || port_is_end(peer) ? settings->leaf_hoq_life
                                                         : settings->hoq_life);
    if (type == NODE_SWITCH)
        set_field(info, IB_PORT_VL_STALL_COUNT_F, settings->vl_stall_count);
}

/* A member that may have missed a change of key does not take the new one back. */
static void put_m_key(const struct pass *pass, uint8_t *info)
{
    const struct policy *policy = pass->policy;
    uint64_t key = policy->m_key.current;

    if (policy->may_be_stale && field64(info, IB_PORT_MKEY_F))
        return;
    set_field64(info, IB_PORT_MKEY_F, key);
    set_field(info, IB_PORT_MKEY_PROT_BITS_F, key ? policy->m_key_protection : 0);
    set_field(info, IB_PORT_MKEY_LEASE_F, key ? policy->m_key_lease_s : 0);
}

/* The fields that change with the policy, on a port that is in use too. */
static void put_policy(const struct pass *pass, const struct port *port, uint8_t *info)
{
    const struct policy *policy = pass->policy;
    enum enforcement ways;

    if (port_is_end(port)) {
        set_field64(info, IB_PORT_GID_PREFIX_F, policy->subnet_prefix);
        put_m_key(pass, info);
    } else if (pkeys_enforcement(pass, port, &ways)) {
        set_field(info, IB_PORT_PART_EN_INB_F, (ways & ENFORCE_INBOUND) != 0);
        set_field(info, IB_PORT_PART_EN_OUTB_F, (ways & ENFORCE_OUTBOUND) != 0);
    }
    if (policy->qos && has_state(pass, port))
        set_field(info, IB_PORT_VL_HIGH_LIMIT_F,
                  policy->qos_tables[qos_port_type(pass->topology, port)].high_limit);
}

static bool holds_policy(const struct pass *pass, const struct port *port)
{
    uint8_t wanted[PORT_INFO_SIZE];

    if (port->flags & PORT_FORGETFUL)
        return true;
    memcpy(wanted, port->info, PORT_INFO_SIZE);
    put_policy(pass, port, wanted);
    return memcmp(wanted, port->info, PORT_INFO_SIZE) == 0;
}

/* A port that does not show what it was given is given it again only when that changes. */
static void notice_new_policy(struct pass *pass)
{
    const struct policy *policy = pass->policy;
    uint64_t *applied = &pass->parts->memory->port_policy;
    uint64_t digest = 1;
    const uint64_t facts[] = {policy->subnet_prefix, policy->m_key.current,
                              policy->m_key.current ? policy->m_key_protection : 0,
                              policy->m_key.current ? policy->m_key_lease_s : 0,
                              policy_partitions_fabric(policy) ? policy->enforcement + 1 : 0};

    for (size_t i = 0; i < COUNT_OF(facts); i++)
        digest = digest * DIGEST_FACTOR + facts[i];
    for (unsigned type = 0; policy->qos && type < QOS_PORT_TYPES; type++)
        digest = digest * DIGEST_FACTOR + policy->qos_tables[type].high_limit;
    if (*applied && *applied != digest)
        EACH_PORT(port, pass->topology)
            port->flags &= ~PORT_FORGETFUL;
    *applied = digest;
}

static void put_parameters(const struct pass *pass, const struct port *port, uint8_t *info)
{
    memcpy(info, port->info, PORT_INFO_SIZE);
    if (port_is_end(port))
        put_address(pass, port, info);
    if (has_state(pass, port))
        put_link(pass, port, info);
    put_policy(pass, port, info);
}

static void set_port(struct pass *pass, const struct port *port, enum port_state state,
                     bool reregister)
{
    struct smp_query query = {UMAD_METHOD_SET, .attribute = UMAD_SM_ATTR_PORT_INFO,
                              .modifier = port_info_modifier(pass->topology, port),
                              .detail = state};

    put_parameters(pass, port, query.data);
    port_info_prepare_set(query.data);
    set_field(query.data, IB_PORT_STATE_F, state);
    set_field(query.data, IB_PORT_LINK_DOWN_DEF_F, port->number ? PHYSICAL_POLLING : 0);
    set_field(query.data, IB_PORT_CLIENT_REREG_F, reregister);
    pass_send(pass, port, query);
}

static bool is_below_active(const struct pass *pass, const struct port *port)
{
    return has_state(pass, port) && port->state > PORT_DOWN && port->state < PORT_ACTIVE;
}

/* Some fields never read back as written, so a port that has taken them is not compared again. An
 * end port is set at least once by each master, since its host must learn of the new SA. */
static bool needs_parameters(const struct pass *pass, const struct port *port)
{
    uint8_t wanted[PORT_INFO_SIZE];

    if (port->flags & PORT_CONFIGURED)
        return !holds_address(pass, port) || !holds_policy(pass, port);
    if (port_is_end(port))
        return true;
    put_parameters(pass, port, wanted);
    return memcmp(wanted, port->info, PORT_INFO_SIZE) != 0;
}

bool ports_have_work(const struct pass *pass)
{
    EACH_PORT(port, pass->topology)
        if (port_is_end(port) && is_wanted(pass, port) &&
            (is_below_active(pass, port) || needs_parameters(pass, port)))
            return true;
    return false;
}

/* A new SM LID alone is not announced: the next master sets its own in any case. */
void ports_announce(struct pass *pass)
{
    notice_new_policy(pass);
    EACH_PORT(port, pass->topology)
        if (port_is_end(port) && guid_map_get(&pass->orders.reregister, port->guid) != NONE)
            port->flags &= ~PORT_CONFIGURED;
    EACH_PORT(port, pass->topology)
        if (is_wanted(pass, port) &&
            (is_below_active(pass, port) || !holds_policy(pass, port) ||
             (port_is_end(port) && field(port->info, IB_PORT_LID_F) != port->lid)) &&
            !pass->progress[port->node]++)
            pass_doubt(pass, port_node(pass->topology, port), DOUBT_PORTS);
}

/* The MTU and the VLs must be settled at both ends before either is armed. Other parameters can
 * ride with the change of state. */
void ports_tune(struct pass *pass)
{
    EACH_PORT(port, pass->topology) {
        uint8_t wanted[PORT_INFO_SIZE];

        if (!is_wanted(pass, port) || !is_below_active(pass, port))
            continue;
        put_parameters(pass, port, wanted);
        if (field(wanted, IB_PORT_NEIGHBOR_MTU_F) != port->mtu ||
            field(wanted, IB_PORT_OPER_VLS_F) != field(port->info, IB_PORT_OPER_VLS_F))
            set_port(pass, port, PORT_NO_CHANGE, false);
    }
}

/* Without it, a host keeps asking the old master's address for ever. */
static bool must_reregister(const struct pass *pass, const struct port *port)
{
    return port_is_end(port) && !is_below_active(pass, port) &&
           port_capabilities(pass->topology, port) & CAP_CLIENT_REREGISTER &&
           (!(port->flags & PORT_CONFIGURED) || !holds_address(pass, port) ||
            field64(port->info, IB_PORT_GID_PREFIX_F) != pass->policy->subnet_prefix);
}

static bool may_come_up(const struct pass *pass, const struct port *port)
{
    return is_wanted(pass, port) &&
           (!is_below_active(pass, port) || pkeys_protect_link(pass, port));
}

void ports_arm(struct pass *pass)
{
    EACH_PORT(port, pass->topology) {
        if (!may_come_up(pass, port))
            continue;
        if (has_state(pass, port) && port->state == PORT_INIT)
            set_port(pass, port, PORT_ARMED, false);
        else if (needs_parameters(pass, port))
            set_port(pass, port, PORT_NO_CHANGE, must_reregister(pass, port));
        else
            port->flags |= PORT_CONFIGURED;
    }
}

void ports_activate(struct pass *pass)
{
    struct sweep_memory *memory = pass->parts->memory;

    memory->planned_pkeys = memory->planned_qos = pass->failures ? 0 : policy_stamp(pass);
    EACH_PORT(port, pass->topology)
        if (may_come_up(pass, port) && has_state(pass, port) && port->state == PORT_ARMED &&
            (!port->number || port_peer(pass->topology, port)->state >= PORT_ARMED))
            set_port(pass, port, PORT_ACTIVE, false);
}

/* A rehearsed Set comes back as it was sent, with no state. */
static void take_info(struct port *port, const uint8_t *data)
{
    uint8_t info[PORT_INFO_SIZE];

    memcpy(info, data, PORT_INFO_SIZE);
    set_field(info, IB_PORT_CLIENT_REREG_F, 0);
    if (field(info, IB_PORT_STATE_F) == PORT_NO_CHANGE)
        set_field(info, IB_PORT_STATE_F, port->state);
    port_set_info(port, info);
}

void ports_on_reply(struct pass *pass, struct port *port, const struct smp_reply *reply)
{
    const struct smp_query *query = reply->query;

    /* A retry after a lost reply asks for the state that the port now has, which is an error. */
    if (reply->outcome == SMP_REFUSED && query->method == UMAD_METHOD_SET && query->detail) {
        struct smp_query read_back = *query;

        read_back.method = UMAD_METHOD_GET;
        pass_send(pass, port, read_back);
        return;
    }
    if (reply->outcome == SMP_OK) {
        take_info(port, reply->data);
        if (query->method == UMAD_METHOD_SET && !holds_policy(pass, port))
            port->flags |= PORT_FORGETFUL;
    }
    if (reply->outcome == SMP_OK && port->state >= query->detail && holds_address(pass, port))
        port->flags |= PORT_CONFIGURED;
    else
        pass_fail(pass, port, reply, "set up");
}
