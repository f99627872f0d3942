/* Switching adaptive routing off: while the static routes change under it, and for good. */
#include "smd/sweep/adaptive.h"
#include "smd/sweep/tables.h"

static const struct blob *new_table(const struct pass *pass, const struct node *node)
{
    const struct blob *wanted =
        pass->routing.tables ? pass->routing.tables[node_index(pass->topology, node)] : NULL;

    return wanted == node->lft ? NULL : wanted;
}

/* A route that moves within its group goes the same way, up or down, as before. */
static bool moves_within_group(const struct node *node, unsigned lid, unsigned from, unsigned to)
{
    uint32_t group = node_ar_group_of(node, lid);
    struct port_mask ports;

    return group != NONE && node_ar_group(node, group, &ports) && port_mask_has(&ports, from) &&
           port_mask_has(&ports, to);
}

/* Beyond the old table, the switch's adaptive entries may hold anything. */
static bool groups_survive_in(const struct node *node, const struct blob *wanted)
{
    if (!node->lft || wanted->size != node->lft->size)
        return false;
    for (unsigned start = 0; start < wanted->size; start += BLOCK_SIZE) {
        if (!table_block_differs(node->lft, wanted, start / BLOCK_SIZE))
            continue;
        for (unsigned lid = start; lid < start + BLOCK_SIZE; lid++) {
            unsigned from = node->lft->bytes[lid], to = wanted->bytes[lid];

            if (from != to && from != NO_ROUTE && !moves_within_group(node, lid, from, to))
                return false;
        }
    }
    return true;
}

/* Whether every mixture of old and new routes and groups obeys one up/down order. */
static bool groups_survive(const struct pass *pass)
{
    if (!pass->before || !blob_equal(pass->before->routing.notes, pass->routing.memo.notes) ||
        count_foreign_adaptive(pass->topology, &(struct error){0}))
        return false;
    EACH_NODE(node, pass->topology)
        if (new_table(pass, node) && !groups_survive_in(node, new_table(pass, node)))
            return false;
    return true;
}

void adaptive_announce(struct pass *pass)
{
    struct adaptive_pass *adaptive = pass->adaptive;

    if (!adaptive->may_stop || adaptive->stands)
        return;
    adaptive->pauses = !adaptive_is_wanted(adaptive) || !groups_survive(pass);
    EACH_NODE(node, pass->topology)
        if ((adaptive->pauses && node_is_adaptive(node)) ||
            (new_table(pass, node) && node_has_known_groups(node)))
            pass_doubt(pass, node, DOUBT_BLOCKS);
}

static struct attempt attempt_to_stop(const struct port *port)
{
    return (struct attempt){port, device_tables[TABLE_AR_INFO].name};
}

static void stop_everywhere(struct pass *pass)
{
    EACH_NODE(node, pass->topology) {
        const struct port *port = node_port(pass->topology, node, 0);

        if (!node_is_adaptive(node) || attempt_is_left(pass, attempt_to_stop(port)))
            continue;
        struct smp_query query = {UMAD_METHOD_SET, .attribute = ATTR_AR_INFO};
        struct ar_info info = node_ar_info(node);
        info.is_on = info.recovers = false;
        memcpy(query.data, node_block(node, ar_key(ATTR_AR_INFO, 0)), AR_INFO_SIZE);
        ar_info_write(query.data, &info);
        pass_send(pass, port, query);
    }
    attempts_end_unwanted(pass, device_tables[TABLE_AR_INFO].name);
}

void adaptive_pause(struct pass *pass)
{
    if (pass->adaptive->pauses)
        stop_everywhere(pass);
}

/* The standbys hear of it first. */
void adaptive_stop_if_unwanted(struct pass *pass)
{
    if (!pass->adaptive->is_asked || adaptive_is_wanted(pass->adaptive))
        return;
    if (pass->round) {
        stop_everywhere(pass);
        return;
    }
    EACH_NODE(node, pass->topology)
        if (node_is_adaptive(node)) {
            pass_doubt(pass, node, DOUBT_BLOCKS);
            pass->repeat = true;
        }
    if (pass->repeat)
        pass_await_standbys(pass);
}

/* A switch that may still be on is left without known groups, so that its routes do not verify. */
void adaptive_on_stopped(struct pass *pass, struct port *port, const struct smp_reply *reply)
{
    struct node *node = port_node(pass->topology, port);

    if (reply->outcome == SMP_OK)
        table_take_block(node, ar_key(ATTR_AR_INFO, 0), reply->data);
    if (!node_is_adaptive(node)) {
        attempt_ended(pass, attempt_to_stop(port));
        return;
    }
    if (!adaptive_has_failed(pass, port, reply))
        adaptive_give_up(pass, node, "after %s, expected it to be off, but it is still on",
                         adaptive_query_label(reply->query).text);
    if (reply->outcome != SMP_UNANSWERED || pass->adaptive->recorded.fault.text[0])
        attempt_refused(pass, attempt_to_stop(port), reply->status);
    node_forget_ar_tables(node);
}

/* Nothing says what a Set of the ordinary table does to the adaptive entries of those LIDs. */
void adaptive_forget_entries(struct node *node, unsigned lft_block)
{
    for (unsigned part = AR_BLOCKS_PER_LFT_BLOCK; part--;)
        node_forget_block(node, ar_key(ATTR_AR_LFT, lft_block * AR_BLOCKS_PER_LFT_BLOCK + part));
}
