/* Links that may have gone down and come back before they were armed.
 *
 * A link that falls from Init returns to Init, so its ports show nothing, though they may have lost
 * the tables that they had just been given. From Armed on, a fall shows. A link that is in doubt
 * therefore stays Armed, and the next pass gives it its tables again and activates it. */
#include "fabric/device_tables.h"
#include "smd/sweep/pass.h"

static struct port *armed_port(const struct pass *pass, size_t index)
{
    struct port *port = &pass->topology->ports.items[pass->just_armed.items[index]];

    return port->number && port->state == PORT_ARMED ? port : NULL;
}

static void ask_switch(struct pass *pass, size_t index)
{
    const struct port *port = armed_port(pass, index);

    if (port && !port_is_end(port) && !pass->progress[port->node]++)
        pass_send(pass, port_end(pass->topology, port),
                  (struct smp_query){UMAD_METHOD_GET, .attribute = UMAD_SM_ATTR_SWITCH_INFO});
}

void bounces_on_asked(struct pass *pass, struct port *port, const struct smp_reply *reply)
{
    pass->shows_change[port->node] =
        reply->outcome != SMP_OK || field(reply->data, IB_SW_STATE_CHANGE_F);
}

/* The PortStateChange that could tell about it may have been cleared since. */
static bool was_left_in_init(const struct pass *pass, const struct port *port)
{
    const struct port *old = port_as_published(pass, port);

    return old && old->state == PORT_INIT && old->peer != NONE;
}

/* A fall sets PortStateChange in a switch at either end. An adapter has no such bit. */
static bool rules_out_a_fall(const struct pass *pass, const struct port *port)
{
    return !port_is_end(port) && !pass->shows_change[port->node];
}

static bool may_have_bounced(const struct pass *pass, const struct port *port)
{
    return !rules_out_a_fall(pass, port) &&
           !rules_out_a_fall(pass, port_peer(pass->topology, port));
}

static void keep_armed(struct pass *pass, const struct port *port)
{
    struct node *node = port_node(pass->topology, port);

    if (pass->stays_armed[port_index(pass->topology, port)])
        return;
    pass->stays_armed[port_index(pass->topology, port)] = pass->plan_again = true;
    port_forget_link_tables(node, port->number);
    survey_plan_raise(&pass->again, node->guid, READ);
}

static void judge_link(struct pass *pass, size_t index)
{
    const struct port *port = armed_port(pass, index);

    if (!port || !(was_left_in_init(pass, port) || may_have_bounced(pass, port)))
        return;
    keep_armed(pass, port);
    keep_armed(pass, port_peer(pass->topology, port));
}

static bool has_kept_a_link(const struct pass *pass, const struct node *node)
{
    EACH_PORT_OF(port, pass->topology, node)
        if (port->number && port->state >= PORT_ARMED &&
            !pass->stays_armed[port_index(pass->topology, port)])
            return true;
    return false;
}

/* Any other switch may have been reset, and this pass's own Sets would hide that. */
static void judge_switches(struct pass *pass)
{
    EACH_NODE(node, pass->topology)
        if (pass->shows_change[node_index(pass->topology, node)] && !has_kept_a_link(pass, node))
            node->doubts |= DOUBT_ALL;
}

/* The first round asks, and the second judges. A rehearsal has cleared no PortStateChange. */
void bounces_find(struct pass *pass)
{
    if (!pass->just_armed.count || smps_are_rehearsed(pass->parts->smps))
        return;
    pass->repeat = !pass->round;
    if (pass->repeat) {
        pass->shows_change = NEW_ARRAY(bool, pass->topology->nodes.count);
        pass->stays_armed = NEW_ARRAY(bool, pass->topology->ports.count);
        pass_each(pass, pass->just_armed.count, ask_switch, NULL);
    } else {
        pass_each(pass, pass->just_armed.count, judge_link, judge_switches);
    }
}
