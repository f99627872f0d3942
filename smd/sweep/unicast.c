/* Unicast forwarding tables: reading back those in doubt, and writing what differs. */
#include "base/digest.h"
#include "fabric/adaptive.h"
#include "routing/report.h"
#include "smd/sweep/attempts.h"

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
        if (node->lft && node_refuses(node, LINEAR_TOP_NAME))
            top = node->lft->size - 1;
        node->doubts &= ~DOUBT_LFT;
        blob_replace(&node->lft, NULL);
        if (!top || !node_has_active_link(pass->topology, node))
            continue;
        pass->tables_read++;
        node->lft = blob_filled((top / BLOCK_SIZE + 1) * BLOCK_SIZE, NO_ROUTE);
        for (unsigned at_once = pass->settings.smp_node_window; at_once; at_once--)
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

bool unicast_is_refused(const struct node *node)
{
    return node_refuses(node, LFT_NAME) || node_refuses(node, LINEAR_TOP_NAME);
}

static struct attempt attempt_at(const struct pass *pass, const struct node *node)
{
    const struct blob *wanted = pass->routing.tables[node_index(pass->topology, node)];

    return (struct attempt){port_zero(pass, node), LFT_NAME,
                            wanted ? digest_bytes(wanted->bytes, wanted->size) : 0};
}

static void skip_those_that_refuse(struct pass *pass)
{
    EACH_NODE(node, pass->topology)
        if (node_refuses(node, LFT_NAME))
            pass->keeps_lft[node_index(pass->topology, node)] =
                attempt_is_left(pass, attempt_at(pass, node));
}

static void end_attempts(struct pass *pass)
{
    EACH_NODE(node, pass->topology)
        if (node->refusals && node_is_switch(node) &&
            !pass->keeps_lft[node_index(pass->topology, node)])
            attempt_ended(pass, attempt_at(pass, node));
}

static struct blob *table_due(const struct pass *pass, const struct node *node)
{
    return node->doubts & DOUBT_LFT || pass->keeps_lft[node_index(pass->topology, node)]
               ? NULL
               : waves_table(&pass->waves, pass->round, node_index(pass->topology, node));
}

static void write_next_block(struct pass *pass, const struct node *node)
{
    const struct blob *wanted = table_due(pass, node);
    size_t *block = progress_of(pass, node);
    struct smp_query query = {UMAD_METHOD_SET, .attribute = UMAD_SM_ATTR_LINEAR_FT};

    if (!wanted)
        return;
    *block = table_next_difference(node->lft, wanted, *block);
    if (*block >= wanted->size / BLOCK_SIZE)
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

        if (!table || pass->keeps_lft[node_index(pass->topology, node)])
            continue;
        blob_replace(&node->lft, blob_ref(table));
        is_whole &= !(node->doubts & DOUBT_LFT);
    }
    return is_whole;
}

/* One round for each wave. A wave rests on those before it, so a failure ends them all. */
static void write_wave(struct pass *pass)
{
    if (pass->round && !note_last_wave(pass)) {
        pass->parts->memory->routes_unsettled = true;
        pass->routing.memo.unbalanced |= pass->request.rebalance;
        return;
    }
    pass->repeat = pass->round < pass->waves.count;
    if (pass->repeat && !pass->round)
        skip_those_that_refuse(pass);
    if (!pass->repeat && pass->round)
        end_attempts(pass);
    EACH_NODE(node, pass->topology) {
        if (!waves_table(&pass->waves, pass->round, node_index(pass->topology, node)))
            continue;
        for (unsigned at_once = pass->settings.smp_node_window; at_once; at_once--)
            write_next_block(pass, node);
    }
}

static bool has_only_lost_cables(const struct pass *pass)
{
    bool any = false;

    EACH(change, pass->changes) {
        const struct port *was = change->was, *now = change->now;

        if (!was || (now && now->peer != NONE && (!change->same_cable || now->state != was->state)))
            return false;
        any |= !change->same_cable;
    }
    return any;
}

/* A switch whose other tables are in doubt may be routing adaptively. */
static bool all_switches_are_static(const struct pass *pass)
{
    EACH_NODE(node, pass->topology)
        if (node_is_switch(node) &&
            (node->blocks != topology_find_node(pass->before->topology, node->guid)->blocks ||
             node_is_adaptive(node) || node_has_known_groups(node)))
            return false;
    return !routing_chain_is_adaptive(pass->policy->routing_engine) &&
           !routing_engine_is_adaptive(pass->routing.memo.engine);
}

/* Routes wait for new links to be set up, for adaptive routing to pause, and for the SL2VL tables
 * of an engine with several VLs. A repair that needs none of those goes first, since packets are
 * being dropped. */
void unicast_judge_urgency(struct pass *pass)
{
    pass->is_urgent = pass->before && has_only_lost_cables(pass) && all_switches_are_static(pass);
}

void unicast_prepare_early(struct pass *pass)
{
    pass->writes_early = pass->is_urgent && pass->routing.tables && !pass->routing.is_fresh &&
                         !pass->routing.memo.vl_map;
    if (pass->writes_early)
        pass_await_standbys(pass);
}

void unicast_write_early(struct pass *pass)
{
    if (pass->writes_early)
        write_wave(pass);
}

void unicast_write_late(struct pass *pass)
{
    if (!pass->writes_early)
        write_wave(pass);
}

void unicast_on_written(struct pass *pass, struct port *port, const struct smp_reply *reply)
{
    struct node *node = port_node(pass->topology, port);

    adaptive_forget_entries(node, reply->query->modifier);
    if (reply->outcome == SMP_OK) {
        write_next_block(pass, node);
        return;
    }
    node->doubts |= DOUBT_LFT;
    if (reply->outcome != SMP_REFUSED) {
        pass_fail(pass, port, reply, "write the forwarding table of");
        return;
    }
    /* Routes already keep off a switch that was given up on, so no wave rests on it. */
    pass->keeps_lft[port->node] = node_refuses(node, LFT_NAME);
    attempt_refused(pass, attempt_at(pass, node), reply->status);
}
