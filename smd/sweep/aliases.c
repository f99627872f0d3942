/* The GUID tables of ports that have aliases, or had them. */
#include "smd/sweep/aliases.h"

static void want_guids(struct pass *pass, const struct port *end, unsigned block)
{
    uint8_t data[BLOCK_SIZE];

    registry_guid_block(pass->parts->registry, end->guid, block, data);
    pass_want_block(pass, STAGE_MULTICAST, end,
                    (struct block_key){UMAD_SM_ATTR_GUID_INFO, end->number, block}, data);
}

static void plan_port(struct pass *pass, const struct port *end)
{
    const struct node *node = port_node(pass->topology, end);
    uint32_t blocks = 0;
    struct block_key key;

    EACH(alias, registry_holder(pass->parts->registry, end->guid)->aliases)
        blocks |= 1U << (*alias)->index / GUIDS_PER_BLOCK;
    /* Blocks are in order of attribute, and these come first. */
    for (size_t index = 0; index < node_block_count(node) && node_block_at(node, index, &key) &&
                           key.attribute == UMAD_SM_ATTR_GUID_INFO;
         index++)
        if (key.port == end->number)
            blocks |= 1U << key.modifier % 32;
    for (unsigned block = 0; blocks; block++, blocks >>= 1)
        if (blocks & 1)
            want_guids(pass, end, block);
}

void aliases_plan(struct pass *pass)
{
    EACH_PORT(port, pass->topology)
        if (port_is_end(port))
            plan_port(pass, port);
}

void aliases_on_refused(struct pass *pass, const struct port *end, unsigned block)
{
    events_add(pass->parts->events, LEVEL_WARNING, "sa",
               "%s refuses block %u of its GUID table; the aliases there are withdrawn",
               port_label(pass->topology, end).text, block);
    for (unsigned slot = 0; slot < GUIDS_PER_BLOCK; slot++)
        registry_put_alias(pass->parts->registry, end->guid, block * GUIDS_PER_BLOCK + slot, 0);
}
