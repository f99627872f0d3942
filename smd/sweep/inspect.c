/* Reading one switch, or one port of an adapter, as far as the plan asks. */
#include <sys/param.h>

#include "fabric/device_tables.h"
#include "smd/state/doubts.h"
#include "smd/sweep/attempts.h"
#include "smd/sweep/walk.h"

/* Without bit 31, SMSupportsExtendedSpeeds, a port does not show or take them (OpenSM,
 * link_mgr_set_physp_pi). */
uint32_t port_info_modifier(const struct topology *topology, const struct port *port)
{
    return port->number | (port_capabilities(topology, port) & CAP_EXTENDED_SPEEDS ? 1U << 31 : 0);
}

static struct node *node_at(const struct survey *survey, uint32_t port)
{
    return port_node(survey->found, port_at(survey, port));
}

static void ask(struct survey *survey, uint32_t end, struct smp_query query)
{
    query.method = query.method ? query.method : UMAD_METHOD_GET;
    query.flags = query.flags ? query.flags : SMP_PATIENT;
    query.node = node_at(survey, end)->guid;
    survey->visits.items[end].pending++;
    walk_send(survey, end, query);
}

static void ask_port(struct survey *survey, uint32_t end, const struct port *port, unsigned flags)
{
    ask(survey, end,
        (struct smp_query){.attribute = UMAD_SM_ATTR_PORT_INFO,
                           .flags = flags,
                           .modifier = port_info_modifier(survey->found, port),
                           .detail = port_index(survey->found, port)});
}

/* A port that is about to be armed need not be read again: the reply will show it afresh. */
static bool is_fresh(const struct survey *survey, const struct port *port)
{
    const struct port *known = walk_known_port(survey, port);

    return survey->request.plan->just_seen && known &&
           (port->number == 0 ? known->flags : known->state == PORT_INIT && known->peer != NONE);
}

static void read_external_ports(struct survey *survey, uint32_t end)
{
    EACH_PORT_OF(port, survey->found, node_at(survey, end))
        if (port->number && !is_fresh(survey, port))
            ask_port(survey, end, port, 0);
}

/* Port 0 goes first, because it says how to ask for the others. */
static void read_switch(struct survey *survey, uint32_t end)
{
    survey->visits.items[end].was_read = true;
    if (is_fresh(survey, port_at(survey, end)))
        read_external_ports(survey, end);
    else
        ask_port(survey, end, port_at(survey, end), 0);
}

/* A switch that rebooted between two sweeps has lost its tables, and says so nowhere. */
static void forget_if_reset(struct survey *survey, struct node *node)
{
    const struct topology *before = survey->request.known;
    const struct node *known = walk_known_node(survey, node);

    if (!known ||
        (field(node->switch_info, IB_SW_LINEAR_FDB_TOP_F) ==
             field(known->switch_info, IB_SW_LINEAR_FDB_TOP_F) &&
         field(node_port(survey->found, node, 0)->info, IB_PORT_LID_F) ==
             field(node_port(before, known, 0)->info, IB_PORT_LID_F) &&
         (node_has_active_link(survey->found, node) || !node_has_active_link(before, known))))
        return;
    blob_replace(&node->lft, NULL);
    blob_replace(&node->blocks, NULL);
    node_restart_refusals(node, 0);
    EACH_PORT_OF(port, survey->found, node)
        port->flags &= ~PORT_CONFIGURED;
}

static void finish_one(struct survey *survey, uint32_t end)
{
    struct visit *visit = &survey->visits.items[end];

    if (--visit->pending || visit->failed)
        return;
    if (visit->was_read && node_is_switch(node_at(survey, end)))
        forget_if_reset(survey, node_at(survey, end));
    walk_settle(survey, end);
}

static void on_announced(void *context, bool passed)
{
    struct survey *survey = context;
    port_list switches = survey->announced;

    if (!passed)
        return;
    survey->announced = survey->to_announce;
    survey->to_announce = (port_list){0};
    if (survey->announced.count)
        replica_barrier(survey->request.replica, MIRRORED, on_announced, survey);
    EACH(end, switches) {
        struct smp_query clear = {UMAD_METHOD_SET, .attribute = UMAD_SM_ATTR_SWITCH_INFO};

        memcpy(clear.data, node_at(survey, *end)->switch_info, SWITCH_INFO_SIZE);
        set_field(clear.data, IB_SW_STATE_CHANGE_F, 1);
        ask(survey, *end, clear);
        survey->visits.items[*end].pending--;
        survey->outstanding--;
    }
    free(switches.items);
}

/* Once the bit is cleared, only this master knows that the switch changed. So the standbys hear
 * first; and the ports are read after, so that no later change can hide behind it. */
static void clear_change(struct survey *survey, uint32_t end)
{
    doubts_raise(survey->request.replica, node_at(survey, end)->guid, DOUBT_PORTS);
    survey->visits.items[end].pending++;
    survey->outstanding++;
    if (survey->announced.count) {
        PUSH(survey->to_announce, end);
        return;
    }
    PUSH(survey->announced, end);
    replica_barrier(survey->request.replica, MIRRORED, on_announced, survey);
}

static struct refusal clearing_at(const struct survey *survey, uint32_t end)
{
    return attempt_as_refusal((struct attempt){port_at(survey, end), "PortStateChange"});
}

/* A switch that will not clear PortStateChange has its ports read in every sweep. */
static bool may_clear_change(const struct survey *survey, uint32_t end)
{
    struct refusal clearing = clearing_at(survey, end);

    return survey->request.replica && !refusal_is_final(node_at(survey, end), &clearing);
}

static void on_switch_info(struct survey *survey, uint32_t end, const struct smp_reply *reply)
{
    struct node *node = node_at(survey, end);
    bool changed = field(reply->data, IB_SW_STATE_CHANGE_F);
    unsigned top = field(node->switch_info, IB_SW_LINEAR_FDB_TOP_F);

    memcpy(node->switch_info, reply->data, SWITCH_INFO_SIZE);
    set_field(node->switch_info, IB_SW_STATE_CHANGE_F, 0);
    if (node->refusals && (!changed || reply->query->method == UMAD_METHOD_SET))
        refusal_end(node, clearing_at(survey, end));
    /* Some switches show such a top when they are new (OpenSM, osm_si_rcv_process). */
    if (field(node->switch_info, IB_SW_LINEAR_FDB_TOP_F) > MAX_UNICAST_LID)
        set_field(node->switch_info, IB_SW_LINEAR_FDB_TOP_F, 0);
    if (reply->query->method == UMAD_METHOD_GET && changed && may_clear_change(survey, end))
        clear_change(survey, end);
    else if (reply->query->method == UMAD_METHOD_SET || changed ||
             survey->visits.items[end].attention >= READ ||
             top != field(node->switch_info, IB_SW_LINEAR_FDB_TOP_F))
        read_switch(survey, end);
}

static void on_port_info(struct survey *survey, uint32_t end, const struct smp_reply *reply)
{
    struct port *port = port_at(survey, reply->query->detail);
    struct node *node = node_at(survey, end);
    unsigned was = port->state;

    port_set_info(port, reply->data);
    port->flags &= ~(PORT_SILENT | PORT_DUPLICATE);
    /* The release before this one mirrors the tables of a switch port that is Down. */
    if ((port->state < was || (was == PORT_DOWN && port->state == PORT_INIT)) &&
        (port->number || node_has_enhanced_port0(node))) {
        port->flags &= ~PORT_CONFIGURED;
        port_forget_link_tables(node, port->number);
        node_restart_refusals(node, port->number);
    }
    /* No pass saw it leave Init, so none has made sure that it did not bounce first. */
    if (was == PORT_INIT && port->state > was && port->number)
        port_forget_link_tables(node, port->number);
    if (port->number == 0)
        read_external_ports(survey, end);
}

void inspect_on_reply(struct survey *survey, const struct smp_reply *reply)
{
    const struct smp_query *query = reply->query;
    uint32_t end = query->item;
    bool is_external = query->attribute == UMAD_SM_ATTR_PORT_INFO && query->detail != end;

    if (reply->outcome == SMP_OK && query->attribute == UMAD_SM_ATTR_SWITCH_INFO) {
        on_switch_info(survey, end, reply);
    } else if (reply->outcome == SMP_OK && query->attribute == UMAD_SM_ATTR_PORT_INFO) {
        on_port_info(survey, end, reply);
    } else if (reply->outcome == SMP_OK) {
        memcpy(node_at(survey, end)->description, reply->data, DESCRIPTION_SIZE);
    } else if (reply->outcome == SMP_REFUSED && query->method == UMAD_METHOD_SET) {
        if (refusal_count(node_at(survey, end), clearing_at(survey, end), reply->status) <
            REFUSALS_TO_GIVE_UP)
            survey_plan_raise(&survey->again, node_at(survey, end)->guid, CHECK);
        read_switch(survey, end);
    } else if (reply->outcome == SMP_REFUSED && is_external) {
        port_at(survey, query->detail)->state = PORT_DOWN;
    } else if (query->attribute != UMAD_SM_ATTR_NODE_DESC ||
               (reply->outcome == SMP_UNANSWERED && visit_at(survey, end)->way_is_believed)) {
        visit_at(survey, end)->failed = true;
        survey->lost_way |= visit_at(survey, end)->way_is_believed;
    }
    finish_one(survey, end);
}

enum attention inspect_planned_attention(const struct survey *survey, const struct port *end)
{
    const struct survey_plan *plan = survey->request.plan;
    const struct node *node = port_node(survey->request.known, end);
    uint32_t asked = guid_map_get(&plan->nodes, node->guid);
    enum attention least = node_is_switch(node) ? plan->switches : BELIEVE;

    if (!(end->flags & PORT_READ) || node->doubts & DOUBT_PORTS)
        return PROBE;
    return asked == NONE ? least : MAX(least, asked);
}

void inspect_enter(struct survey *survey, uint32_t end, bool was_probed)
{
    const struct node *node = &survey->found->nodes.items[visit_at(survey, end)->node];
    struct visit *visit = visit_at(survey, end);
    /* Silence on a route that is only believed proves nothing, and leads to another survey. */
    unsigned flags = visit->way_is_believed && !was_probed ? SMP_ONCE : 0;

    if (was_probed)
        visit->attention = MAX(visit->attention, node_is_switch(node) ? CHECK : READ);
    visit->pending++;
    if (visit->attention >= READ)
        ask(survey, end, (struct smp_query){.attribute = UMAD_SM_ATTR_NODE_DESC, .flags = flags});
    if (visit->attention >= CHECK && node_is_switch(node)) {
        ask(survey, end, (struct smp_query){.attribute = UMAD_SM_ATTR_SWITCH_INFO, .flags = flags});
    } else if (visit->attention >= CHECK) {
        visit->was_read = true;
        ask_port(survey, end, port_at(survey, end), flags);
    }
    finish_one(survey, end);
}
