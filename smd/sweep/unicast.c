/* Unicast forwarding tables: reading back those in doubt, routing, and writing what differs. */
#include <stdio.h>
#include <sys/param.h>

#include "smd/sweep/pass.h"

/* In `progress`, for a switch on which a step has given up. */
#define ABANDONED SIZE_MAX

static const struct port *port_zero(const struct pass *pass, const struct node *node)
{
    return node_port(pass->topology, node, 0);
}

static size_t *progress_of(const struct pass *pass, const struct node *node)
{
    return &pass->progress[node_index(pass->topology, node)];
}

static void read_next_block(struct pass *pass, const struct node *node)
{
    size_t *block = progress_of(pass, node);

    if (*block != ABANDONED && *block < node->lft->size / BLOCK_SIZE)
        pass_send(pass, port_zero(pass, node),
                  (struct smp_query){UMAD_METHOD_GET, .attribute = UMAD_SM_ATTR_LINEAR_FT,
                                     .modifier = (uint32_t)(*block)++});
}

/* A table that is in use is read, so that its routes can stay. Any other is simply rewritten. */
void unicast_read_back(struct pass *pass)
{
    EACH_NODE(node, pass->topology) {
        if (!node_is_switch(node) || (node->lft && !(node->doubts & DOUBT_LFT)))
            continue;
        size_t top = field(node->switch_info, IB_SW_LINEAR_FDB_TOP_F);
        node->doubts &= ~DOUBT_LFT;
        blob_replace(&node->lft, NULL);
        if (!top || !node_has_active_link(pass->topology, node))
            continue;
        node->lft = blob_filled((top / BLOCK_SIZE + 1) * BLOCK_SIZE, NO_ROUTE);
        for (unsigned lane = 0; lane < pass->parts->smp_settings->node_window; lane++)
            read_next_block(pass, node);
    }
}

void unicast_on_read(struct pass *pass, struct port *port, const struct smp_reply *reply)
{
    struct node *node = port_node(pass->topology, port);

    if (*progress_of(pass, node) == ABANDONED)
        return;
    if (reply->outcome != SMP_OK) {
        *progress_of(pass, node) = ABANDONED;
        blob_replace(&node->lft, NULL);
        return;
    }
    memcpy(node->lft->bytes + (size_t)reply->query->modifier * BLOCK_SIZE, reply->data, BLOCK_SIZE);
    read_next_block(pass, node);
}

static const char *chain_of(const struct pass *pass)
{
    const char *chain = pass->parts->settings->routing_engine;

    return chain ? chain : "auto";
}

static bool routes_stand(const struct pass *pass)
{
    const struct topology *now = pass->topology;
    const struct topology *before = pass->before ? pass->before->topology : NULL;

    if (!before || pass->parts->memory->routes_unsettled || !topology_same_cabling(before, now) ||
        strcmp(pass->routing.memo.chain, chain_of(pass)) != 0)
        return false;
    EACH_PORT(port, now) {
        const struct port *old = &before->ports.items[port_index(now, port)];

        if (port->lid != old->lid || port->lmc != old->lmc)
            return false;
    }
    EACH_NODE(node, now)
        if (node_is_switch(node) &&
            (!node->lft || !blob_equal(node->lft, before->nodes.items[node_index(now, node)].lft)))
            return false;
    return true;
}

static void route(void *context)
{
    struct pass *pass = context;
    struct routing_memo previous = pass->routing.memo;
    struct routing_request request = {pass->topology, pass->chain, &previous};
    struct error error;

    if (!routing_plan(&request, &pass->routing, &error)) {
        routing_memo_copy(&pass->routing.memo, &previous);
        pass->failures++;
        fail(&pass->first_failure, "no engine can route this fabric: %s", error.text);
    }
    routing_memo_clear(&previous);
}

void unicast_plan(struct pass *pass)
{
    if (routes_stand(pass))
        return;
    pass->parts->memory->routes_unsettled = true;
    snprintf(pass->chain, sizeof(pass->chain), "%s", chain_of(pass));
    pass_offload(pass, route);
}

static struct blob *wanted_table(const struct pass *pass, const struct node *node)
{
    return pass->routing.tables ? pass->routing.tables[node_index(pass->topology, node)] : NULL;
}

/* The top goes to the end of its block, so that it need not be rewritten for each new host. */
static unsigned wanted_top(const struct node *node, const struct blob *table)
{
    unsigned capacity = field(node->switch_info, IB_SW_LINEAR_FDB_CAP_F);

    return (capacity ? MIN((unsigned)table->size, capacity) : (unsigned)table->size) - 1;
}

void unicast_announce(struct pass *pass)
{
    const struct routing_memo *memo = &pass->routing.memo;
    const struct routing_memo *old = pass->before ? &pass->before->routing : NULL;

    if (!pass->routing.tables)
        return;
    pass->parts->memory->routes_unsettled = false;
    if (memo->declined[0] && (!old || strcmp(old->declined, memo->declined) != 0))
        events_add(pass->parts->events, LEVEL_WARNING, "routing", "routed by %s, since %s",
                   memo->engine, memo->declined);
    EACH_NODE(node, pass->topology)
        if (node_is_switch(node) && wanted_table(pass, node) != node->lft)
            pass_doubt(pass, node, DOUBT_LFT);
}

static void write_next_block(struct pass *pass, const struct node *node)
{
    const struct blob *wanted = wanted_table(pass, node);
    size_t *offset = progress_of(pass, node);
    struct smp_query query = {UMAD_METHOD_SET, .attribute = UMAD_SM_ATTR_LINEAR_FT};

    while (node->lft && *offset < MIN(wanted->size, node->lft->size) &&
           memcmp(wanted->bytes + *offset, node->lft->bytes + *offset, BLOCK_SIZE) == 0)
        *offset += BLOCK_SIZE;
    if (*offset >= wanted->size)
        return;
    query.modifier = (uint32_t)(*offset / BLOCK_SIZE);
    memcpy(query.data, wanted->bytes + *offset, BLOCK_SIZE);
    *offset += BLOCK_SIZE;
    pass_send(pass, port_zero(pass, node), query);
}

void unicast_write(struct pass *pass)
{
    EACH_NODE(node, pass->topology)
        for (unsigned lane = 0;
             wanted_table(pass, node) && lane < pass->parts->smp_settings->node_window; lane++)
            write_next_block(pass, node);
}

void unicast_on_written(struct pass *pass, struct port *port, const struct smp_reply *reply)
{
    struct node *node = port_node(pass->topology, port);

    if (reply->outcome == SMP_OK) {
        write_next_block(pass, node);
        return;
    }
    *progress_of(pass, node) = ABANDONED;
    node->doubts |= DOUBT_LFT;
    pass_fail(pass, port, reply, "write the forwarding table of");
}

/* Only now, since blocks above the old top may have held anything. */
void unicast_set_top(struct pass *pass)
{
    EACH_NODE(node, pass->topology) {
        struct smp_query query = {UMAD_METHOD_SET, .attribute = UMAD_SM_ATTR_SWITCH_INFO};

        if (wanted_table(pass, node))
            blob_replace(&node->lft, blob_ref(wanted_table(pass, node)));
        if (!node->lft || node->doubts & DOUBT_LFT)
            continue;
        memcpy(query.data, node->switch_info, SWITCH_INFO_SIZE);
        set_field(query.data, IB_SW_LINEAR_FDB_TOP_F, wanted_top(node, node->lft));
        set_field(query.data, IB_SW_LIFE_TIME_F, pass->parts->settings->packet_life);
        if (memcmp(query.data, node->switch_info, SWITCH_INFO_SIZE) != 0)
            pass_send(pass, port_zero(pass, node), query);
    }
}

void unicast_on_top(struct pass *pass, struct port *port, const struct smp_reply *reply)
{
    if (reply->outcome == SMP_OK)
        memcpy(port_node(pass->topology, port)->switch_info, reply->query->data, SWITCH_INFO_SIZE);
    else
        pass_fail(pass, port, reply, "set up the switch of");
}
