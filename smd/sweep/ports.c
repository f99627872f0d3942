/* PortInfo: addresses and link parameters, then Armed, then Active. */
#include <sys/param.h>

#include "smd/sweep/pass.h"

enum { LINK_DOWN_POLLING = 2 };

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
    set_field64(info, IB_PORT_GID_PREFIX_F, policy_current(pass->parts->policy)->subnet_prefix);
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
static bool link_is_idle(const struct port *port, const struct port *peer)
{
    return port->state == PORT_INIT;
}

static void put_link(const struct pass *pass, const struct port *port, uint8_t *info)
{
    const struct sweep_settings *settings = pass->parts->settings;
    const struct port *peer = port->number ? port_peer(pass->topology, port) : port;
    unsigned type = port_node(pass->topology, port)->type;

    if (link_is_idle(port, peer)) {
        set_field(info, IB_PORT_NEIGHBOR_MTU_F, lower_of(port, peer, IB_PORT_MTU_CAP_F));
        set_field(info, IB_PORT_OPER_VLS_F, lower_of(port, peer, IB_PORT_VL_CAP_F));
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

static void put_parameters(const struct pass *pass, const struct port *port, uint8_t *info)
{
    memcpy(info, port->info, PORT_INFO_SIZE);
    if (port_is_end(port))
        put_address(pass, port, info);
    if (has_state(pass, port))
        put_link(pass, port, info);
}

/* A Set writes every field, and some of those that are read mean something else when written. */
static void set_port(struct pass *pass, const struct port *port, enum port_state state,
                     bool reregister)
{
    struct smp_query query = {UMAD_METHOD_SET, .attribute = UMAD_SM_ATTR_PORT_INFO,
                              .modifier = port_info_modifier(pass->topology, port),
                              .detail = state};

    put_parameters(pass, port, query.data);
    set_field(query.data, IB_PORT_STATE_F, state);
    set_field(query.data, IB_PORT_PHYS_STATE_F, 0);
    set_field(query.data, IB_PORT_LINK_DOWN_DEF_F, port->number ? LINK_DOWN_POLLING : 0);
    set_field(query.data, IB_PORT_LINK_WIDTH_ENABLED_F, 0);
    set_field(query.data, IB_PORT_LINK_SPEED_ENABLED_F, 0);
    set_field(query.data, IB_PORT_LINK_SPEED_EXT_ENABLED_F, 0);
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
        return !holds_address(pass, port);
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
    EACH_PORT(port, pass->topology)
        if (is_wanted(pass, port) &&
            (is_below_active(pass, port) ||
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

void ports_arm(struct pass *pass)
{
    EACH_PORT(port, pass->topology) {
        if (!is_wanted(pass, port))
            continue;
        if (has_state(pass, port) && port->state == PORT_INIT)
            set_port(pass, port, PORT_ARMED, false);
        else if (needs_parameters(pass, port))
            /* Without this, hosts keep asking the old master's address for ever. */
            set_port(pass, port, PORT_NO_CHANGE,
                     port_is_end(port) && !is_below_active(pass, port) &&
                         port_capabilities(pass->topology, port) & CAP_CLIENT_REREGISTER);
        else
            port->flags |= PORT_CONFIGURED;
    }
}

void ports_activate(struct pass *pass)
{
    EACH_PORT(port, pass->topology)
        if (is_wanted(pass, port) && has_state(pass, port) && port->state == PORT_ARMED &&
            (!port->number || port_peer(pass->topology, port)->state >= PORT_ARMED))
            set_port(pass, port, PORT_ACTIVE, false);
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
        port_set_info(port, reply->data);
        set_field(port->info, IB_PORT_CLIENT_REREG_F, 0);
    }
    if (reply->outcome == SMP_OK && port->state >= query->detail && holds_address(pass, port))
        port->flags |= PORT_CONFIGURED;
    else
        pass_fail(pass, port, reply, "set up");
}
