/* Links that routes keep off: those that flap, those that are drained, those that differ from a
 * plan, and those that the operator is about to disable. Also the operator's orders for ports. */
#include "routing/avoid.h"
#include "smd/state/drains.h"
#include "smd/state/flaps.h"
#include "smd/state/kept_plan.h"
#include "smd/sweep/pass.h"

/* A link that went down because a switch did is not to blame. */
static bool has_fallen(const struct pass *pass, const struct port *old)
{
    const struct topology *before = pass->before->topology;
    const struct port *near = port_counterpart(before, old, pass->topology);
    const struct port *far = port_counterpart(before, port_peer(before, old), pass->topology);

    return old->state == PORT_ACTIVE && near && far && near->state < PORT_ACTIVE &&
           port_node(pass->topology, near)->lft && port_node(pass->topology, far)->lft;
}

static void watch_for_flaps(struct pass *pass)
{
    const struct topology *before = pass->before->topology;
    unsigned limit = pass->settings.flap_limit;
    millis now = loop_wall_clock(pass->parts->loop);

    flaps_forget_before(pass->parts->replica, now - pass->settings.flap_quiet_ms);
    EACH(change, pass->changes) {
        const struct port *old = change->was;

        if (!old || old->peer < port_index(before, old) ||
            old->flags & (PORT_FLAPPING | PORT_DRAINED) || !port_joins_switches(before, old) ||
            !has_fallen(pass, old) ||
            !flaps_count_fall(pass->parts->replica, before, old, now, limit))
            continue;
        marks_add(pass->parts->replica, before, old, PORT_FLAPPING);
        events_add(pass->parts->events, LEVEL_WARNING, "link",
                   "link %s - %s has gone down %u times, and is in quarantine until `smctl port "
                   "release`",
                   port_label(before, old).text, port_label(before, port_peer(before, old)).text,
                   limit);
    }
}

static struct port *ordered_port(const struct pass *pass, const struct port_order *order)
{
    const struct node *node = topology_find_node(pass->topology, order->node);

    return node && order->port <= node->last_port ? node_port(pass->topology, node, order->port)
                                                  : NULL;
}

void links_mark(struct pass *pass)
{
    if (pass->before && pass->settings.flap_limit)
        watch_for_flaps(pass);
    drains_review(pass->parts->replica, pass->parts->events, pass->topology,
                  loop_wall_clock(pass->parts->loop));
    marks_apply(pass->parts->replica, pass->topology);
    EACH_NODE(node, pass->topology)
        if (unicast_is_refused(node))
            avoid_flag(pass->topology, node_port(pass->topology, node, 0), PORT_DRAINED);
    /* A link can still call itself Active for a moment, and under ibsim for ever. */
    EACH_PORT(port, pass->topology)
        if (port->peer != NONE && port_is_disabled(port))
            avoid_flag(pass->topology, port, PORT_DRAINED);
    EACH(order, pass->orders.ports) {
        struct port *port = ordered_port(pass, order);

        if (!port)
            continue;
        pass_doubt(pass, port_node(pass->topology, port), DOUBT_PORTS);
        if (order->action == PORT_DISABLE)
            avoid_flag(pass->topology, port, PORT_DRAINED);
    }
    avoid_links(pass->topology);
}

static void avoid_miscabled(void *context)
{
    struct pass *pass = context;
    struct cable_plan *kept = kept_plan_open(pass->cable_plan);

    if (kept) {
        struct cable_check check = cable_check(kept, pass->topology);

        EACH(fault, check.faults)
            if (fault->cabled != NONE)
                avoid_flag(pass->topology, &pass->topology->ports.items[fault->cabled],
                           PORT_DRAINED);
        avoid_links(pass->topology);
        cable_check_clear(&check);
    }
    cable_plan_free(kept);
}

/* Before routing, so that a wrong cable never carries a route. */
void links_follow_plan(struct pass *pass)
{
    if (!kept_plan_is_enforced(pass->parts->replica))
        return;
    pass->cable_plan = blob_ref(kept_plan_packed(pass->parts->replica));
    pass_offload(pass, avoid_miscabled);
}

/* The reply must not have to cross the link that is going down. */
static void send_around(struct pass *pass, const struct port *port, struct smp_query query)
{
    struct topology *copy = topology_copy(pass->topology);
    struct port *cut = &copy->ports.items[port_index(pass->topology, port)];

    topology_disconnect(copy, cut);
    struct dr_tree *routes = dr_tree_new(copy, topology_find_port(copy, pass->own->guid));
    query.detail = !dr_tree_path(routes, cut, &query.path);
    if (query.detail) {
        query.flags = SMP_ONCE;
        pass_send(pass, port, query);
    } else {
        pass_send_by_path(pass, port, query);
    }
    dr_tree_free(routes);
    topology_free(copy);
}

void links_obey(struct pass *pass)
{
    EACH(order, pass->orders.ports) {
        const struct port *port = ordered_port(pass, order);

        if (!port) {
            pass_note_failure(pass, "the switch has gone from the fabric");
            continue;
        }
        struct smp_query query = {UMAD_METHOD_SET, .attribute = UMAD_SM_ATTR_PORT_INFO,
                                  .modifier = port_info_modifier(pass->topology, port)};
        memcpy(query.data, port->info, PORT_INFO_SIZE);
        port_info_prepare_set(query.data);
        set_field(query.data, IB_PORT_STATE_F, order->action == PORT_RESET ? PORT_DOWN : 0);
        set_field(query.data, IB_PORT_PHYS_STATE_F,
                  order->action == PORT_DISABLE ? PHYSICAL_DISABLED : PHYSICAL_POLLING);
        send_around(pass, port, query);
    }
}

void links_on_obeyed(struct pass *pass, struct port *port, const struct smp_reply *reply)
{
    port_node(pass->topology, port)->doubts |= DOUBT_PORTS;
    survey_plan_raise(&pass->again, port_node(pass->topology, port)->guid, READ);
    if (reply->outcome == SMP_REFUSED || (reply->outcome != SMP_OK && !reply->query->detail))
        pass_fail(pass, port, reply, "change the state of");
}
