/* Unicast forwarding tables: reading back those in doubt, and writing what differs. */
#include <sys/param.h>

#include "routing/report.h"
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
        pass->tables_read++;
        node->lft = blob_filled((top / BLOCK_SIZE + 1) * BLOCK_SIZE, NO_ROUTE);
        for (unsigned slot = 0; slot < pass->parts->settings->smp_node_window; slot++)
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

static void check_tables(void *context)
{
    struct pass *pass = context;
    size_t blocks = 0, unread = 0;

    EACH_NODE(node, pass->topology) {
        const struct node *old =
            pass->before ? topology_find_node(pass->before->topology, node->guid) : NULL;

        unread += node_is_switch(node) && !node->lft;
        if (node->lft && old && old->lft)
            blocks += table_blocks_changed(node->lft, old->lft);
    }
    pass->check = report_installed(pass->topology, &pass->routing.memo);
    json_object_set_new(pass->check, "blocks_altered", json_integer((json_int_t)blocks));
    json_object_set_new(pass->check, "switches_unread", json_integer((json_int_t)unread));
}

void unicast_check(struct pass *pass)
{
    if (pass->orders.verify)
        pass_offload(pass, check_tables);
}

/* The top goes to the end of its block, so that it need not be rewritten for each new host. */
static unsigned wanted_top(const struct node *node, const struct blob *table)
{
    unsigned capacity = field(node->switch_info, IB_SW_LINEAR_FDB_CAP_F);

    return (capacity ? MIN((unsigned)table->size, capacity) : (unsigned)table->size) - 1;
}

static struct blob *table_due(const struct pass *pass, const struct node *node)
{
    return node->doubts & DOUBT_LFT
               ? NULL
               : waves_table(&pass->waves, pass->round, node_index(pass->topology, node));
}

static void write_next_block(struct pass *pass, const struct node *node)
{
    const struct blob *wanted = table_due(pass, node);
    size_t *block = progress_of(pass, node), blocks = wanted ? wanted->size / BLOCK_SIZE : 0;
    struct smp_query query = {UMAD_METHOD_SET, .attribute = UMAD_SM_ATTR_LINEAR_FT};

    while (*block < blocks && !table_block_differs(node->lft, wanted, *block))
        ++*block;
    if (*block >= blocks)
        return;
    query.modifier = (uint32_t)(*block)++;
    memcpy(query.data, wanted->bytes + (size_t)query.modifier * BLOCK_SIZE, BLOCK_SIZE);
    pass_send(pass, port_zero(pass, node), query);
}

/* Returns whether the whole of the last wave was written. */
static bool note_last_wave(struct pass *pass)
{
    bool is_whole = true;

    EACH_NODE(node, pass->topology) {
        struct blob *table =
            waves_table(&pass->waves, pass->round - 1, node_index(pass->topology, node));

        if (table)
            blob_replace(&node->lft, blob_ref(table));
        is_whole &= !table || !(node->doubts & DOUBT_LFT);
    }
    return is_whole;
}

/* One round for each wave. A wave rests on those before it, so a failure ends them all. */
void unicast_write(struct pass *pass)
{
    if (pass->round && !note_last_wave(pass)) {
        pass->parts->memory->routes_unsettled = true;
        pass->routing.memo.unbalanced |= pass->request.rebalance;
        return;
    }
    pass->repeat = pass->round < pass->waves.count;
    EACH_NODE(node, pass->topology)
        for (unsigned slot = 0; slot < pass->parts->settings->smp_node_window; slot++)
            write_next_block(pass, node);
}

void unicast_on_written(struct pass *pass, struct port *port, const struct smp_reply *reply)
{
    struct node *node = port_node(pass->topology, port);

    if (reply->outcome == SMP_OK) {
        write_next_block(pass, node);
        return;
    }
    node->doubts |= DOUBT_LFT;
    pass_fail(pass, port, reply, "write the forwarding table of");
}

/* Only now, since blocks above the old top may have held anything. */
void unicast_set_top(struct pass *pass)
{
    EACH_NODE(node, pass->topology) {
        struct smp_query query = {UMAD_METHOD_SET, .attribute = UMAD_SM_ATTR_SWITCH_INFO};

        if (!node->lft || node->doubts & DOUBT_LFT)
            continue;
        memcpy(query.data, node->switch_info, SWITCH_INFO_SIZE);
        set_field(query.data, IB_SW_LINEAR_FDB_TOP_F, wanted_top(node, node->lft));
        set_field(query.data, IB_SW_LIFE_TIME_F, pass->parts->settings->packet_life);
        if (memcmp(query.data, node->switch_info, SWITCH_INFO_SIZE) != 0)
            pass_send(pass, port_zero(pass, node), query);
    }
}
