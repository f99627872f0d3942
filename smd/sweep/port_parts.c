#include "smd/sweep/port_parts.h"

#include <sys/param.h>

#include "base/digest.h"

/* LinkSpeedExtEnabled takes this for "none", since 0 means "no change". */
enum { NO_EXTENDED_SPEEDS = 30 };

bool port_has_state(const struct pass *pass, const struct port *port)
{
    return port->number || node_has_enhanced_port0(port_node(pass->topology, port));
}

static unsigned lower_of(const struct port *a, const struct port *b, enum MAD_FIELDS capability)
{
    return MAX(MIN(field(a->info, capability), field(b->info, capability)), 1U);
}

/* A link that works is left alone: changing its MTU or VLs would mean taking it down, as OpenSM
 * does (lid_mgr_set_physp_pi). */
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

/* A late Set of another master's can leave the ends of a link with different VLs, and what is sent
 * on a VL that the far end lacks is lost. The end that has more comes down. */
static unsigned running_vl_code(const struct port *port, const struct port *peer)
{
    unsigned own = field(port->info, IB_PORT_OPER_VLS_F);
    unsigned far = peer && peer->state >= PORT_ARMED ? field(peer->info, IB_PORT_OPER_VLS_F) : 0;

    return far ? MIN(own, far) : own;
}

static unsigned planned_vl_code(const struct pass *pass, const struct port *port)
{
    const struct port *peer = far_end(pass, port);
    unsigned code = lower_of(port, peer, IB_PORT_VL_CAP_F);

    if (!link_is_idle(port))
        return running_vl_code(port, peer);
    /* The far end may have been armed under other settings, and both must agree. */
    if (peer->state == PORT_ARMED && field(peer->info, IB_PORT_OPER_VLS_F))
        return MIN(code, field(peer->info, IB_PORT_OPER_VLS_F));
    while (code > 1 &&
           vl_code_to_count(code) > MIN(vls_allowed(pass, port), vls_allowed(pass, peer)))
        code--;
    return code;
}

unsigned port_planned_vls(const struct pass *pass, const struct port *port)
{
    return vl_code_to_count(planned_vl_code(pass, port));
}

static void put_base(const struct pass *pass, const struct port *port, uint8_t *info)
{
    if (port_is_end(port)) {
        set_field(info, IB_PORT_LID_F, port->lid);
        set_field(info, IB_PORT_LMC_F, port->lmc);
        set_field(info, IB_PORT_SMLID_F, pass->own->lid);
    }
    if (port_has_state(pass, port) && link_is_idle(port)) {
        set_field(info, IB_PORT_NEIGHBOR_MTU_F,
                  lower_of(port, far_end(pass, port), IB_PORT_MTU_CAP_F));
        set_field(info, IB_PORT_OPER_VLS_F, planned_vl_code(pass, port));
    }
}

static void put_running_vls(const struct pass *pass, const struct port *port, uint8_t *info)
{
    if (port->number && port->state >= PORT_ARMED)
        set_field(info, IB_PORT_OPER_VLS_F, running_vl_code(port, far_end(pass, port)));
}

/* A member that may have missed a change of key does not take the new one back. */
static void put_m_key(const struct pass *pass, const struct port *port, uint8_t *info)
{
    const struct policy *policy = pass->policy;
    uint64_t key = policy->m_key.current;

    if (!port_is_end(port) || (policy->may_be_stale && field64(info, IB_PORT_MKEY_F)))
        return;
    set_field64(info, IB_PORT_MKEY_F, key);
    set_field(info, IB_PORT_MKEY_PROT_BITS_F, key ? policy->m_key_protection : 0);
    set_field(info, IB_PORT_MKEY_LEASE_F, key ? policy->m_key_lease_s : 0);
}

static void put_prefix(const struct pass *pass, const struct port *port, uint8_t *info)
{
    if (port_is_end(port))
        set_field64(info, IB_PORT_GID_PREFIX_F, pass->policy->subnet_prefix);
}

/* Hosts reach SA on this SL (Linux, update_sm_ah), and only the engine's SL for that path is free
 * of credit loops. OpenSM does the same, in link_mgr_get_smsl. */
static void put_sm_sl(const struct pass *pass, const struct port *port, uint8_t *info)
{
    if (port_is_end(port))
        set_field(info, IB_PORT_SMSL_F,
                  vl_map_path_sl(&pass->routing.memo, pass->topology, port, pass->own));
}

static void put_timeout(const struct pass *pass, const struct port *port, uint8_t *info)
{
    if (port_is_end(port))
        set_field(info, IB_PORT_SUBN_TIMEOUT_F, pass->settings.subnet_timeout);
}

static void put_enforcement(const struct pass *pass, const struct port *port, uint8_t *info)
{
    enum enforcement ways;

    if (port_is_end(port) || !pkeys_enforcement(pass, port, &ways))
        return;
    set_field(info, IB_PORT_PART_EN_INB_F, (ways & ENFORCE_INBOUND) != 0);
    set_field(info, IB_PORT_PART_EN_OUTB_F, (ways & ENFORCE_OUTBOUND) != 0);
}

static void put_high_limit(const struct pass *pass, const struct port *port, uint8_t *info)
{
    if (pass->policy->qos && port_has_state(pass, port))
        set_field(info, IB_PORT_VL_HIGH_LIMIT_F,
                  pass->policy->qos_tables[qos_port_type(pass->topology, port)].high_limit);
}

static void put_hoq_life(const struct pass *pass, const struct port *port, uint8_t *info)
{
    if (port->number && port_node(pass->topology, port)->type != NODE_ADAPTER)
        set_field(info, IB_PORT_HOQ_LIFE_F,
                  port_is_end(port) || port_is_end(far_end(pass, port))
                      ? pass->settings.leaf_hoq_life
                      : pass->settings.hoq_life);
}

static void put_stall_count(const struct pass *pass, const struct port *port, uint8_t *info)
{
    if (!port_is_end(port))
        set_field(info, IB_PORT_VL_STALL_COUNT_F, pass->settings.vl_stall_count);
}

static void put_thresholds(const struct pass *pass, const struct port *port, uint8_t *info)
{
    if (!port->number)
        return;
    set_field(info, IB_PORT_LOCAL_PHYS_ERR_F, pass->settings.error_threshold);
    set_field(info, IB_PORT_OVERRUN_ERR_F, pass->settings.error_threshold);
}

/* What is enabled counts from the link's next training. OpenSM does not take the link down for it
 * either (link_mgr_set_physp_pi). A mask that leaves the port nothing is ignored. */
static void enable(const struct port *port, uint8_t *info, enum MAD_FIELDS enabled,
                   enum MAD_FIELDS supported, unsigned mask)
{
    if (port->number && mask & field(info, supported))
        set_field(info, enabled, mask & field(info, supported));
}

static void put_width(const struct pass *pass, const struct port *port, uint8_t *info)
{
    enable(port, info, IB_PORT_LINK_WIDTH_ENABLED_F, IB_PORT_LINK_WIDTH_SUPPORTED_F,
           pass->settings.force_link_width);
}

static void put_speed(const struct pass *pass, const struct port *port, uint8_t *info)
{
    enable(port, info, IB_PORT_LINK_SPEED_ENABLED_F, IB_PORT_LINK_SPEED_SUPPORTED_F,
           pass->settings.force_link_speed);
}

static void put_extended_speed(const struct pass *pass, const struct port *port, uint8_t *info)
{
    if (!port->number || !(port_capabilities(pass->topology, port) & CAP_EXTENDED_SPEEDS &
                           port_capabilities(pass->topology, far_end(pass, port))))
        return;
    if (pass->settings.force_link_speed_ext == NO_EXTENDED_SPEEDS)
        set_field(info, IB_PORT_LINK_SPEED_EXT_ENABLED_F, 0);
    else
        enable(port, info, IB_PORT_LINK_SPEED_EXT_ENABLED_F, IB_PORT_LINK_SPEED_EXT_SUPPORTED_F,
               pass->settings.force_link_speed_ext);
}

const struct port_part port_parts[] = {
    [PART_BASE] = {"PortInfo", put_base},
    [PART_M_KEY] = {M_KEY_NAME, put_m_key, .is_critical = true},
    [PART_PREFIX] = {"GidPrefix", put_prefix},
    [PART_SM_SL] = {"MasterSMSL", put_sm_sl},
    {"PartitionEnforcement", put_enforcement, .is_critical = true},
    {"SubnetTimeOut", put_timeout},
    {"VLHighLimit", put_high_limit},
    {"HOQLife", put_hoq_life},
    {"VLStallCount", put_stall_count},
    {"LocalPhyErrors", put_thresholds},
    {"LinkWidthEnabled", put_width},
    {"LinkSpeedEnabled", put_speed},
    {"LinkSpeedExtEnabled", put_extended_speed},
    {"OperationalVLs", put_running_vls},
};

void port_parts_put(const struct pass *pass, const struct port *port, unsigned parts, uint8_t *info)
{
    memcpy(info, port->info, PORT_INFO_SIZE);
    for (unsigned part = 0; part < PORT_PARTS; part++)
        if (parts & 1U << part)
            port_parts[part].put(pass, port, info);
}

void port_parts_compose(const struct pass *pass, const struct port *port, unsigned parts,
                        uint8_t *data)
{
    /* All ones asks for all that the port supports, even what PortInfo cannot show, such as XDR. */
    static const struct {
        enum MAD_FIELDS enabled, supported;
        unsigned all;
    } masks[] = {{IB_PORT_LINK_WIDTH_ENABLED_F, IB_PORT_LINK_WIDTH_SUPPORTED_F, 255},
                 {IB_PORT_LINK_SPEED_ENABLED_F, IB_PORT_LINK_SPEED_SUPPORTED_F, 15},
                 {IB_PORT_LINK_SPEED_EXT_ENABLED_F, IB_PORT_LINK_SPEED_EXT_SUPPORTED_F, 31}};
    uint8_t wanted[PORT_INFO_SIZE];

    /* An M_Key that the port hides reads as 0, and writing that back would remove it. */
    if (field(port->info, IB_PORT_MKEY_PROT_BITS_F) && !field64(port->info, IB_PORT_MKEY_F))
        parts |= 1U << PART_M_KEY;
    port_parts_put(pass, port, parts | 1U << PART_BASE, wanted);
    port_info_prepare_set(memcpy(data, wanted, PORT_INFO_SIZE));
    set_field(data, IB_PORT_LINK_DOWN_DEF_F, port->number ? PHYSICAL_POLLING : 0);
    for (size_t i = 0; i < COUNT_OF(masks); i++) {
        unsigned mask = field(wanted, masks[i].enabled);

        if (mask != field(port->info, masks[i].enabled))
            set_field(data, masks[i].enabled,
                      !mask                                       ? NO_EXTENDED_SPEEDS
                      : mask == field(wanted, masks[i].supported) ? masks[i].all
                                                                  : mask);
    }
}

uint64_t port_parts_difference(const struct pass *pass, const struct port *port, unsigned parts)
{
    uint8_t wanted[PORT_INFO_SIZE];

    port_parts_put(pass, port, parts, wanted);
    if (memcmp(wanted, port->info, PORT_INFO_SIZE) == 0)
        return 0;
    for (size_t at = 0; at < PORT_INFO_SIZE; at++)
        wanted[at] ^= port->info[at];
    return digest_bytes(wanted, PORT_INFO_SIZE) | 1;
}
