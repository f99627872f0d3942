/* Planning the device tables, and telling the standbys what is about to change. */
#include "smd/sweep/tables.h"

#include "base/digest.h"

const struct table_plan *const table_plans[DEVICE_TABLES] = {
#define DEVICE_TABLE(name, plan, ...) &(plan),
#include "fabric/device_tables.def"
#undef DEVICE_TABLE
};

struct attempt table_attempt(const struct port *port, struct block_key key, const uint8_t *data)
{
    const struct device_table *table = device_table_of(key.attribute);

    return (struct attempt){port,
                            table->name,
                            data ? digest_bytes(data, table->size) : 0,
                            table->is_critical,
                            key.modifier,
                            .is_get = !data};
}

/* What lies beyond the table's size is rubbish. */
void table_take_block(struct node *node, struct block_key key, const uint8_t *data)
{
    uint8_t block[BLOCK_SIZE] = {0};

    memcpy(block, data, device_table_of(key.attribute)->size);
    if (!node_holds_block(node, key, block))
        node_store_block(node, key, block);
}

void table_want(struct pass *pass, const struct port *port, struct block_key key,
                const uint8_t *data)
{
    struct block_write write = {port_index(pass->topology, port), key};

    if (table_block_is_installed(port_node(pass->topology, port), key, data))
        return;
    memcpy(write.data, data, BLOCK_SIZE);
    PUSH(pass->block_writes, write);
}

bool node_is_as_published(const struct pass *pass, const struct node *node)
{
    uint32_t port_zero = pass->published_port[node->first_port];

    if (port_zero == NONE || pass->has_new_link[node_index(pass->topology, node)])
        return false;
    const struct topology *before = pass->before->topology;
    const struct node *old = port_node(before, &before->ports.items[port_zero]);
    return old->blocks == node->blocks && old->refusals == node->refusals &&
           old->last_port == node->last_port;
}

/* A node that refuses something is always planned, so that it shows what is still wanted of it.
 * `progress` marks the nodes that need no plan. */
static void plan_port(struct pass *pass, size_t index)
{
    enum table_id id = pass->round;
    const struct port *port = &pass->topology->ports.items[index];
    const struct node *node = port_node(pass->topology, port);

    if (!port->number)
        pass->progress[port->node] =
            pass->inputs_stand && !node->refusals && node_is_as_published(pass, node);
    if (!pass->progress[port->node] && (port->peer != NONE || port_is_end(port)) &&
        port_has_table(pass->topology, port, id))
        table_plans[id]->plan_port(pass, port);
}

static void plan_each_port(struct pass *pass, enum table_id id)
{
    const struct table_plan *plan = table_plans[id];

    pass->inputs_stand = pass->wishes_stand && plan->inputs_stand && plan->inputs_stand(pass);
    pass_each(pass, pass->topology->ports.count, plan_port, NULL);
}

/* Drops the planned writes that smd has given up on, and announces the others. */
static void announce(struct pass *pass)
{
    size_t kept = 0;

    EACH(write, pass->block_writes) {
        const struct port *port = &pass->topology->ports.items[write->port];
        const struct node *node = port_node(pass->topology, port);

        if (node->refusals && attempt_is_left(pass, table_attempt(port, write->key, write->data)))
            continue;
        if (!pass->progress[port->node]++)
            pass_doubt(pass, node, DOUBT_BLOCKS);
        pass->block_writes.items[kept++] = *write;
    }
    pass->block_writes.count = kept;
    for (enum table_id id = 0; id < DEVICE_TABLES; id++)
        if (pass->planned_tables & 1U << id)
            attempts_end_unwanted(pass, device_tables[id].name);
    if (kept)
        log_debug("%zu blocks of device tables are to be written", kept);
}

/* One round for each table, and a last one to announce them. */
void tables_plan(struct pass *pass)
{
    enum table_id id = pass->round;

    pass->repeat = id < DEVICE_TABLES;
    if (!pass->repeat) {
        announce(pass);
        return;
    }
    if (table_plans[id]->plan_port)
        plan_each_port(pass, id);
    if (table_plans[id]->plan_port || (table_plans[id]->plan && table_plans[id]->plan(pass)))
        pass->planned_tables |= 1U << id;
}
