/* PortInfo: addresses and link parameters, then Armed, then Active. port_parts.c says what is
 * wanted; this decides when a port gets a Set, and finds out which part it is that a port refuses.
 */
#include "fabric/device_tables.h"
#include "fabric/speeds.h"
#include "smd/sweep/attempts.h"
#include "smd/sweep/port_parts.h"

/* Which parts a Set carries: one of port_parts with the base, or one of these. */
enum { ALL_AT_ONCE = PORT_PARTS, ONLY_THE_STATE };

/* What a port is being asked for. It travels in a query's `detail`. */
union port_task {
    struct {
        unsigned state : 3, reregister : 1, part : 5;
        unsigned status : 16; /* of the refused Set that a Get follows */
    };
    uint32_t detail;
};

/* A port without a LID keeps its link out of service. */
static bool is_wanted(const struct pass *pass, const struct port *port)
{
    const struct port *peer = port_peer(pass->topology, port);

    if (!port->number)
        return port->lid;
    return peer && port->state > PORT_DOWN && (!port_is_end(port) || port->lid) &&
           (!port_is_end(peer) || peer->lid);
}

static bool holds_address(const struct pass *pass, const struct port *port)
{
    return !port_is_end(port) || (field(port->info, IB_PORT_LID_F) == port->lid &&
                                  field(port->info, IB_PORT_LMC_F) == port->lmc &&
                                  field(port->info, IB_PORT_SMLID_F) == pass->own->lid);
}

static bool is_below_active(const struct pass *pass, const struct port *port)
{
    return port_has_state(pass, port) && port->state > PORT_DOWN && port->state < PORT_ACTIVE;
}

static struct attempt attempt_at_part(const struct pass *pass, const struct port *port,
                                      unsigned part)
{
    return (struct attempt){port, port_parts[part].name,
                            port_parts_difference(pass, port, 1U << part),
                            port_parts[part].is_critical};
}

static struct attempt attempt_at_state(const struct pass *pass, const struct port *port,
                                       union port_task task)
{
    return task.state ? (struct attempt){port, "PortState", task.state}
                      : (struct attempt){port, "ClientReregister", pass->own->lid};
}

static unsigned parts_not_left(struct pass *pass, const struct port *port)
{
    unsigned parts = ALL_PARTS;

    for (unsigned part = 0; port_node(pass->topology, port)->refusals && part < PORT_PARTS; part++)
        if (port_has_refused(pass->topology, port, port_parts[part].name) &&
            attempt_is_left(pass, attempt_at_part(pass, port, part)))
            parts &= ~(1U << part);
    return parts & 1U << PART_BASE ? parts : 0;
}

/* Most sweeps change few ports, so the others are not even compared. */
static bool is_as_published(const struct pass *pass, const struct port *port)
{
    if (!pass->ports_may_stand || pass->has_new_link[port->node])
        return false;
    const struct topology *before = pass->before->topology;
    const struct port *old = port_as_published(pass, port);
    const struct node *node = port_node(pass->topology, port);

    return !node->refusals && node->blocks == port_node(before, old)->blocks &&
           port->lid == old->lid && port->lmc == old->lmc && old->flags & PORT_CONFIGURED &&
           memcmp(port->info, old->info, PORT_INFO_SIZE) == 0;
}

/* An end port is set at least once by each master, since its host must learn of the new SA. A port
 * that does not show all that it was given is set again only when the difference changes. */
static bool needs_parameters(struct pass *pass, const struct port *port)
{
    if (port->flags & PORT_CONFIGURED && is_as_published(pass, port))
        return false;
    unsigned parts = parts_not_left(pass, port);
    if (parts && port_is_end(port) &&
        (!(port->flags & PORT_CONFIGURED) || !holds_address(pass, port)))
        return true;
    uint64_t difference = port_parts_difference(pass, port, parts);
    return difference && difference != port->forgotten;
}

static void send_parts(struct pass *pass, const struct port *port, union port_task task)
{
    struct smp_query query = {UMAD_METHOD_SET, .attribute = UMAD_SM_ATTR_PORT_INFO,
                              .modifier = port_info_modifier(pass->topology, port),
                              .detail = task.detail};

    port_parts_compose(pass, port, task.part == ALL_AT_ONCE ? ALL_PARTS : 1U << task.part,
                       query.data);
    if (task.part >= PORT_PARTS) {
        set_field(query.data, IB_PORT_STATE_F, task.state);
        set_field(query.data, IB_PORT_CLIENT_REREG_F, task.reregister);
    }
    if (port_is_end(port) && !is_below_active(pass, port) && !task.reregister)
        guid_map_put(&pass->parts->memory->quietly_set, port->guid, 0);
    pass_send(pass, port, query);
}

/* It has taken all that it will take. */
static void finish_port(struct pass *pass, struct port *port)
{
    port->forgotten = port_parts_difference(pass, port, parts_not_left(pass, port));
    port->flags &= ~PORT_FORGETFUL;
    port->flags |= PORT_CONFIGURED | (port->forgotten ? PORT_FORGETFUL : 0);
}

/* Between tenants, no link comes up at a port whose keys are not as they should be. The master's
 * own does, or nobody would have an SA. */
static bool is_barred(const struct pass *pass, const struct port *port)
{
    return port != pass->own && policy_partitions_fabric(pass->policy) &&
           port_has_refused(pass->topology, port, NULL);
}

/* Sends the next part that differs, from `task.part` on; and after the last, the state. Each Set
 * repeats what the port last showed, so they go one at a time. */
static void go_on_by_parts(struct pass *pass, struct port *port, union port_task task)
{
    unsigned parts = parts_not_left(pass, port);

    for (; parts && task.part < PORT_PARTS; task.part++) {
        if (task.part != PART_BASE && !port_parts_difference(pass, port, 1U << task.part)) {
            attempt_ended(pass, attempt_at_part(pass, port, task.part));
        } else if (parts & 1U << task.part) {
            send_parts(pass, port, task);
            return;
        }
    }
    if (!parts)
        return;
    task.part = ONLY_THE_STATE;
    if ((task.state ? !is_barred(pass, port) : task.reregister) &&
        !attempt_is_left(pass, attempt_at_state(pass, port, task)))
        send_parts(pass, port, task);
    else
        finish_port(pass, port);
}

static bool has_refused_port_info(const struct pass *pass, const struct port *port)
{
    for (unsigned part = 0; port_node(pass->topology, port)->refusals && part < PORT_PARTS; part++)
        if (port_has_refused(pass->topology, port, port_parts[part].name))
            return true;
    return false;
}

static void set_port(struct pass *pass, struct port *port, enum port_state state, bool reregister)
{
    union port_task task = {{state, reregister, ALL_AT_ONCE}};
    bool is_held_back =
        (state || reregister) && (attempt_is_left(pass, attempt_at_state(pass, port, task)) ||
                                  (state && is_barred(pass, port)));

    if (is_held_back && !needs_parameters(pass, port))
        return;
    if (!is_held_back && !has_refused_port_info(pass, port)) {
        send_parts(pass, port, task);
        return;
    }
    task.part = PART_BASE;
    go_on_by_parts(pass, port, task);
}

bool ports_have_work(struct pass *pass)
{
    EACH_PORT(port, pass->topology)
        if (port_is_end(port) && is_wanted(pass, port) &&
            ((is_below_active(pass, port) && !port_node(pass->topology, port)->refusals) ||
             needs_parameters(pass, port)))
            return true;
    return false;
}

static bool is_at_another_port(void *port, struct refusal *refusal)
{
    return refusal->port != ((const struct port *)port)->number;
}

/* Nothing is wanted of a port without a link, nor a part that the port has come to hold. */
static void end_needless_attempts(struct pass *pass, struct port *port)
{
    if (!is_wanted(pass, port)) {
        node_filter_refusals(port_node(pass->topology, port), is_at_another_port, port);
        return;
    }
    for (unsigned part = PART_BASE + 1; part < PORT_PARTS; part++)
        if (!port_parts_difference(pass, port, 1U << part))
            attempt_ended(pass, attempt_at_part(pass, port, part));
}

/* A new SM LID or SL alone is not announced: the next master sets its own in any case. */
static bool is_about_to_change(struct pass *pass, const struct port *port)
{
    if (is_below_active(pass, port) ||
        (port_is_end(port) && (field(port->info, IB_PORT_LID_F) != port->lid ||
                               field(port->info, IB_PORT_LMC_F) != port->lmc)))
        return true;
    return needs_parameters(pass, port) &&
           (!port_is_end(port) || port->flags & PORT_CONFIGURED ||
            port_parts_difference(pass, port, PARTS_FOR_ANY_MASTER) != port->forgotten);
}

static void announce_port(struct pass *pass, size_t index)
{
    struct port *port = &pass->topology->ports.items[index];

    if (port_node(pass->topology, port)->refusals)
        end_needless_attempts(pass, port);
    if (!is_wanted(pass, port))
        return;
    if (pass->orders.reregister.count && port_is_end(port) &&
        guid_map_get(&pass->orders.reregister, port->guid) != NONE)
        port->flags &= ~PORT_CONFIGURED;
    /* The release before this one flags such a port, and keeps no digest. */
    if (port->flags & PORT_FORGETFUL && !port->forgotten)
        port->forgotten = port_parts_difference(pass, port, ALL_PARTS & ~(1U << PART_BASE));
    if (pass->progress[port->node])
        return;
    if (is_about_to_change(pass, port)) {
        pass->progress[port->node]++;
        pass_doubt(pass, port_node(pass->topology, port), DOUBT_PORTS);
    } else {
        /* What a port between two switches needs does not depend on the writes that follow. */
        pass->needs_no_set[index] =
            !port_is_end(port) && !port_is_end(port_peer(pass->topology, port));
    }
}

void ports_announce(struct pass *pass)
{
    const struct subnet *before = pass->before;

    pass->ports_may_stand =
        pass->wishes_stand && before &&
        (pass->is_urgent || topology_same_cabling(before->topology, pass->topology)) &&
        topology_find_port(before->topology, pass->own->guid)->lid == pass->own->lid &&
        blob_equal(before->routing.vl_map, pass->routing.memo.vl_map);
    pass->needs_no_set = NEW_ARRAY(bool, pass->topology->ports.count);
    pass_each(pass, pass->topology->ports.count, announce_port, NULL);
}

/* The MTU and the VLs must be settled at both ends before either is armed. Other parameters can
 * ride with the change of state. */
static void tune_port(struct pass *pass, size_t index)
{
    struct port *port = &pass->topology->ports.items[index];
    uint8_t wanted[PORT_INFO_SIZE];

    if (!is_below_active(pass, port) || !is_wanted(pass, port))
        return;
    port_parts_put(pass, port, 1U << PART_BASE, wanted);
    if (field(wanted, IB_PORT_NEIGHBOR_MTU_F) != port->mtu ||
        field(wanted, IB_PORT_OPER_VLS_F) != field(port->info, IB_PORT_OPER_VLS_F))
        set_port(pass, port, PORT_NO_CHANGE, false);
}

void ports_tune(struct pass *pass)
{
    pass_each(pass, pass->topology->ports.count, tune_port, NULL);
}

/* A host caches SA's address, and mlx4 and mlx5 raise no event when only MasterSMLID or MasterSMSL
 * changes (Linux, smp_snoop and handle_port_change). ClientReregister makes it look again
 * (ib_sa_event). */
static bool must_reregister(const struct pass *pass, const struct port *port)
{
    return port_is_end(port) && !is_below_active(pass, port) &&
           port_capabilities(pass->topology, port) & CAP_CLIENT_REREGISTER &&
           (!(port->flags & PORT_CONFIGURED) ||
            port_parts_difference(pass, port,
                                  1U << PART_BASE | 1U << PART_PREFIX | 1U << PART_SM_SL));
}

static bool may_come_up(const struct pass *pass, const struct port *port)
{
    return is_wanted(pass, port) &&
           (!is_below_active(pass, port) || pkeys_protect_link(pass, port));
}

static void arm_port(struct pass *pass, size_t index)
{
    struct port *port = &pass->topology->ports.items[index];

    if (!may_come_up(pass, port))
        return;
    if (port_has_state(pass, port) && port->state == PORT_INIT) {
        PUSH(pass->just_armed, (uint32_t)index);
        set_port(pass, port, PORT_ARMED, false);
    } else if (!pass->needs_no_set[index] && needs_parameters(pass, port)) {
        set_port(pass, port, PORT_NO_CHANGE, must_reregister(pass, port));
    } else if (!port_is_end(port)) {
        port->flags |= PORT_CONFIGURED;
    }
}

void ports_arm(struct pass *pass)
{
    pass_each(pass, pass->topology->ports.count, arm_port, NULL);
}

static void activate_port(struct pass *pass, size_t index)
{
    struct port *port = &pass->topology->ports.items[index];

    if (pass->stays_armed && pass->stays_armed[index])
        return;
    if (port->state == PORT_ARMED && may_come_up(pass, port) && port_has_state(pass, port) &&
        (!port->number || port_peer(pass->topology, port)->state >= PORT_ARMED))
        set_port(pass, port, PORT_ACTIVE, false);
}

void ports_activate(struct pass *pass)
{
    pass_each(pass, pass->topology->ports.count, activate_port, NULL);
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

/* The survey must see this for itself: the fall is how it learns that a switch has been reset. A
 * link that fell from Init may be back by then, and show nothing. */
static bool has_fallen_back(const struct port *port, const uint8_t *data)
{
    unsigned state = field(data, IB_PORT_STATE_F);

    return state != PORT_NO_CHANGE && state < port->state;
}

/* Its host then asks that SM's SA, until the next pass tells it to reregister. A Get follows a
 * refused Set, which may only have been the retry of one that worked. */
static bool was_activated_by_another(const struct pass *pass, const struct port *port,
                                     const struct smp_reply *reply)
{
    if (reply->outcome != SMP_OK || !port_is_end(port) || !is_below_active(pass, port) ||
        field(reply->data, IB_PORT_STATE_F) != PORT_ACTIVE)
        return false;
    return reply->query->method == UMAD_METHOD_GET
               ? field(reply->data, IB_PORT_SMLID_F) != pass->own->lid
               : field(reply->query->data, IB_PORT_STATE_F) != PORT_ACTIVE;
}

static void on_part_answered(struct pass *pass, struct port *port, union port_task task,
                             const struct smp_reply *reply)
{
    if (reply->outcome == SMP_REFUSED || (task.part == PART_BASE && !holds_address(pass, port)))
        attempt_refused(pass, attempt_at_part(pass, port, task.part), reply->status);
    else
        attempt_ended(pass, attempt_at_part(pass, port, task.part));
    task.part++;
    go_on_by_parts(pass, port, task);
}

static void on_refused(struct pass *pass, struct port *port, union port_task task, uint16_t status)
{
    if (task.part == ONLY_THE_STATE) {
        /* A port is right to refuse Active if the far end is in Init again. */
        if (task.state == PORT_ACTIVE && port->peer != NONE)
            survey_plan_raise(&pass->again,
                              port_node(pass->topology, port_peer(pass->topology, port))->guid,
                              READ);
        attempt_refused(pass, attempt_at_state(pass, port, task), status);
        finish_port(pass, port);
        return;
    }
    task.part = PART_BASE;
    go_on_by_parts(pass, port, task);
}

void ports_on_reply(struct pass *pass, struct port *port, const struct smp_reply *reply)
{
    struct smp_query query = *reply->query;
    union port_task task = {.detail = query.detail};
    bool is_refused = reply->outcome == SMP_REFUSED && query.method == UMAD_METHOD_SET;
    bool has_gone_down = reply->outcome == SMP_OK && has_fallen_back(port, reply->data);
    bool is_overtaken = was_activated_by_another(pass, port, reply);

    if (is_overtaken)
        port->flags &= ~PORT_CONFIGURED;
    if (has_gone_down)
        port_forget_link_tables(port_node(pass->topology, port), port->number);
    else if (reply->outcome == SMP_OK)
        take_info(port, reply->data);
    /* Only a survey that reads the port takes up a new rate, since the routes depend on it. */
    if (reply->outcome == SMP_OK && port->mbps != port_mbps(pass->topology, port))
        survey_plan_raise(&pass->again, port_node(pass->topology, port)->guid, READ);
    has_gone_down |= task.part >= PORT_PARTS && !is_refused && port->state + 1U < task.state;
    if ((reply->outcome != SMP_OK && !is_refused) || has_gone_down || is_overtaken) {
        pass_fail(pass, port, reply, "set up");
    } else if (task.part < PORT_PARTS) {
        on_part_answered(pass, port, task, reply);
    } else if (is_refused && task.state) {
        /* A retry after a lost reply asks for the state that the port now has, which is an error
         * (OpenSM, osm_pi_rcv_process_set). */
        task.status = reply->status;
        query.method = UMAD_METHOD_GET;
        query.detail = task.detail;
        pass_send(pass, port, query);
    } else if (is_refused || port->state < task.state || !holds_address(pass, port)) {
        on_refused(pass, port, task, is_refused ? reply->status : task.status);
    } else {
        if (task.state || task.reregister)
            attempt_ended(pass, attempt_at_state(pass, port, task));
        finish_port(pass, port);
    }
}
