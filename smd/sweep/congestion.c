/* Congestion control. Its MADs are routed by LID, so a port is asked for CongestionInfo in a pass
 * after the one that brought it up, and is written to only if it has answered. Many devices may
 * stay silent, and a repair would have to wait for them, so each pass takes only so many. */
#include "smd/sweep/tables.h"

enum { READS_EACH_PASS = 128, WRITES_EACH_PASS = 512 };

bool congestion_can_read(const struct pass *pass, const struct port *end)
{
    return pass->routes_are_in_place && pass->settings.congestion_control && end->lid &&
           port_carries_traffic(pass->topology, end);
}

static bool is_unasked(const struct pass *pass, const struct port *end)
{
    return port_congestion_support(pass->topology, end) == CONGESTION_UNASKED;
}

static struct block_range unread_info(const struct pass *pass, const struct port *end)
{
    return (struct block_range){0, !pass->round && pass->table_reads.count < READS_EACH_PASS &&
                                       congestion_can_read(pass, end) && is_unasked(pass, end) &&
                                       port_may_control_congestion(pass->topology, end)};
}

/* Returns how many Sets that will take. */
static unsigned want_block(struct pass *pass, const struct port *end, enum table_id id,
                           unsigned block, bool has_room)
{
    const struct node *node = port_node(pass->topology, end);
    struct block_key key = table_key(pass->topology, end, id, block, 0);
    uint8_t data[BLOCK_SIZE];

    congestion_condense(&pass->congestion, node, key.attribute, block,
                        congestion_payload(&pass->congestion, key.attribute, block, &(size_t){0}),
                        data);
    if (table_block_is_installed(node, key, data) ||
        attempt_is_left(pass, table_attempt(end, key, data)))
        return 0;
    if (has_room)
        table_want(pass, end, key, data);
    else
        pass->plan_again = true;
    return has_room;
}

static bool plan_blocks(struct pass *pass, enum table_id id, unsigned blocks)
{
    size_t writes = 0;

    if (!pass->settings.congestion_control)
        return true;
    EACH_PORT(end, pass->topology) {
        if (!port_has_table(pass->topology, end, id) ||
            port_congestion_support(pass->topology, end) != CONGESTION_OFFERED ||
            !port_carries_traffic(pass->topology, end))
            continue;
        for (unsigned block = 0; block < blocks; block++)
            writes += want_block(pass, end, id, block, writes < WRITES_EACH_PASS);
    }
    return true;
}

static bool plan_switches(struct pass *pass)
{
    return plan_blocks(pass, TABLE_SWITCH_CONGESTION, 1);
}

static bool plan_adapters(struct pass *pass)
{
    return plan_blocks(pass, TABLE_CA_CONGESTION, 1);
}

static bool plan_table(struct pass *pass)
{
    return plan_blocks(pass, TABLE_CONGESTION_TABLE, congestion_table_blocks(&pass->congestion));
}

const struct table_plan congestion_info_plan = {.unread = unread_info};
const struct table_plan switch_congestion_plan = {.plan = plan_switches};
const struct table_plan ca_congestion_plan = {.plan = plan_adapters};
const struct table_plan congestion_table_plan = {.plan = plan_table};

/* While the feature is off, another manager may change what smd wrote. */
static void forget(struct node *node)
{
    struct block_key key;

    for (size_t index = node_first_block(node, ATTR_CONGESTION_INFO);
         index < node_block_count(node) && node_block_at(node, index, &key) &&
         attribute_is_congestion(key.attribute);)
        node_forget_block(node, key);
}

void congestion_review(struct pass *pass)
{
    if (!pass->settings.congestion_control) {
        EACH_NODE(node, pass->topology)
            forget(node);
        return;
    }
    EACH_PORT(end, pass->topology)
        pass->plan_again |= end->lid && is_unasked(pass, end) &&
                            port_may_control_congestion(pass->topology, end) &&
                            port_carries_traffic(pass->topology, end);
}

void congestion_address(const struct pass *pass, const struct port *end, struct smp_query *query)
{
    query->congestion.to =
        general_services_address(pass->topology, &pass->routing.memo, pass->own, end);
    /* What is lost is tried again in a later pass, behind any repair. */
    query->flags = query->attribute == ATTR_CONGESTION_INFO ? query->flags : SMP_ONCE;
    if (query->method == UMAD_METHOD_SET)
        query->congestion.payload = congestion_payload(&pass->congestion, query->attribute,
                                                       query->modifier, &query->congestion.size);
}
