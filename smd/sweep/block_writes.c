/* Writing the planned blocks of any table but the LFT, and noting the tops of tables. */
#include "smd/sweep/aliases.h"

static bool node_holds_block(const struct node *node, struct block_key key, const uint8_t *data)
{
    const uint8_t *installed = node_block(node, key);

    return installed && memcmp(installed, data, BLOCK_SIZE) == 0;
}

void pass_want_block(struct pass *pass, enum block_stage stage, const struct port *end,
                     struct block_key key, const uint8_t *data)
{
    const struct node *node = port_node(pass->topology, end);
    struct block_write write = {stage, port_index(pass->topology, end), key};

    if (node_holds_block(node, key, data))
        return;
    if (!pass->progress[end->node]++)
        pass_doubt(pass, node, DOUBT_BLOCKS);
    memcpy(write.data, data, BLOCK_SIZE);
    PUSH(pass->block_writes, write);
}

void pass_write_blocks(struct pass *pass, enum block_stage stage)
{
    EACH(write, pass->block_writes) {
        const struct port *end = &pass->topology->ports.items[write->port];
        struct smp_query query = {UMAD_METHOD_SET, .attribute = write->key.attribute,
                                  .modifier = write->key.modifier, .detail = write->key.port};

        memcpy(query.data, write->data, BLOCK_SIZE);
        if (write->stage == stage &&
            !node_holds_block(port_node(pass->topology, end), write->key, write->data))
            pass_send(pass, end, query);
    }
}

void block_writes_on_reply(struct pass *pass, struct port *port, const struct smp_reply *reply)
{
    const struct smp_query *query = reply->query;
    struct block_key key = {query->attribute, (uint8_t)query->detail, query->modifier};

    if (reply->outcome == SMP_OK) {
        node_store_block(port_node(pass->topology, port), key, query->data);
        return;
    }
    node_forget_block(port_node(pass->topology, port), key);
    if (key.attribute == UMAD_SM_ATTR_GUID_INFO && reply->outcome == SMP_REFUSED)
        aliases_on_refused(pass, port, key.modifier);
    else
        pass_fail(pass, port, reply, "write a table in");
}

void block_writes_on_top(struct pass *pass, struct port *port, const struct smp_reply *reply)
{
    if (reply->outcome == SMP_OK)
        memcpy(port_node(pass->topology, port)->switch_info, reply->query->data, SWITCH_INFO_SIZE);
    else
        pass_fail(pass, port, reply, "set up the switch of");
}
