/* The GUID tables of ports that have aliases, or had them. */
#include "smd/sweep/tables.h"

static void plan_port(struct pass *pass, const struct port *end)
{
    const struct node *node = port_node(pass->topology, end);
    uint8_t data[BLOCK_SIZE];
    uint32_t blocks = 0;
    struct block_key key;

    EACH(alias, registry_holder(pass->parts->registry, end->guid)->aliases)
        blocks |= 1U << (*alias)->index / GUIDS_PER_BLOCK;
    EACH_BLOCK(known, key, node, UMAD_SM_ATTR_GUID_INFO)
    if (key.port == end->number)
        blocks |= 1U << key.modifier % 32;
    for (unsigned block = 0; blocks; block++, blocks >>= 1) {
        if (!(blocks & 1))
            continue;
        registry_guid_block(pass->parts->registry, end->guid, block, data);
        table_want(pass, end, table_key(pass->topology, end, TABLE_GUID, block, 0), data);
    }
}

/* SA must not give out paths to a GUID that the port does not have. */
static void withdraw_aliases(struct pass *pass, const struct port *end, struct block_key key)
{
    events_add(pass->parts->events, LEVEL_WARNING, "sa",
               "%s refuses block %u of its GUID table; the aliases there are withdrawn",
               port_label(pass->topology, end).text, key.modifier);
    node_forget_block(port_node(pass->topology, end), key);
    for (unsigned slot = 0; slot < GUIDS_PER_BLOCK; slot++)
        registry_put_alias(pass->parts->registry, end->guid, key.modifier * GUIDS_PER_BLOCK + slot,
                           0);
}

const struct table_plan guid_plan = {.plan_port = plan_port, .on_refused = withdraw_aliases};
