/* Writing the planned blocks of one stage's device tables. A query's `detail` is its block_write.
 */
#include "smd/sweep/tables.h"

static const struct table_plan *plan_of(const struct device_table *table)
{
    return table_plans[table - device_tables];
}

static const struct port *port_of(const struct pass *pass, const struct block_write *write)
{
    return &pass->topology->ports.items[write->port];
}

static struct smp_query set_of(const struct pass *pass, const struct block_write *write)
{
    struct smp_query query = {UMAD_METHOD_SET, .attribute = write->key.attribute,
                              .modifier = write->key.modifier,
                              .detail = (uint32_t)(write - pass->block_writes.items)};

    memcpy(query.data, write->data, BLOCK_SIZE);
    return query;
}

static void write_input(struct pass *pass, const struct block_write *write, unsigned input)
{
    struct smp_query query = set_of(pass, write);

    query.modifier =
        table_key_for_input(device_table_of(write->key.attribute), write->key, input).modifier;
    pass_send(pass, port_of(pass, write), query);
}

static void clear_bits(struct pass *pass, const struct block_write *write, const uint8_t *installed)
{
    struct smp_query query = set_of(pass, write);

    for (size_t at = 0; at < BLOCK_SIZE; at++)
        query.data[at] &= installed[at];
    if (memcmp(query.data, installed, BLOCK_SIZE) != 0)
        pass_send(pass, port_of(pass, write), query);
}

/* A switch takes longer over a block for every input, so OpenSM waits longer too (osm_qos.c,
 * sl2vl_update_table, with long_transaction_timeout). */
static void write_block(struct pass *pass, const struct block_write *write,
                        const struct device_table *table)
{
    const struct port *port = port_of(pass, write);
    struct smp_query query = set_of(pass, write);

    if (write->key.modifier & table->every_input) {
        if (!plan_of(table)->takes_every_input(pass, port_node(pass->topology, port))) {
            write_input(pass, write, 0);
            return;
        }
        query.timeout_ms = pass->settings.smp_long_timeout_ms;
    }
    pass_send(pass, port, query);
}

/* The first round clears bits, in the tables that ask for that. */
static void write_if_due(struct pass *pass, size_t index)
{
    const struct block_write *write = &pass->block_writes.items[index];
    const struct device_table *table = device_table_of(write->key.attribute);
    const struct port *port = port_of(pass, write);
    const struct node *node = port_node(pass->topology, port);

    if (table->stage != pass->stage || (!pass->round && !table->clears_bits_first) ||
        table_block_is_installed(node, write->key, write->data) ||
        (node->refusals && attempt_is_left(pass, table_attempt(port, write->key, write->data))))
        return;
    if (pass->round)
        write_block(pass, write, table);
    else if (node_block(node, write->key))
        clear_bits(pass, write, node_block(node, write->key));
}

static void write_stage(struct pass *pass, enum table_stage stage)
{
    pass->repeat = !pass->round && pass->block_writes.count;
    pass->stage = stage;
    pass_each(pass, pass->block_writes.count, write_if_due, NULL);
}

void tables_write_before_links(struct pass *pass)
{
    write_stage(pass, STAGE_BEFORE_LINKS);
}

void tables_write_before_routes(struct pass *pass)
{
    write_stage(pass, STAGE_BEFORE_ROUTES);
}

void tables_write_after_routes(struct pass *pass)
{
    write_stage(pass, STAGE_AFTER_ROUTES);
}

/* A Set that is refused has changed nothing; one that is not answered may have. */
static void on_write_failed(struct pass *pass, const struct block_write *write,
                            const struct smp_reply *reply)
{
    const struct device_table *table = device_table_of(write->key.attribute);
    const struct port *port = port_of(pass, write);
    char what[64];

    if (reply->outcome != SMP_REFUSED || write->key.modifier & table->every_input)
        node_forget_block(port_node(pass->topology, port), write->key);
    snprintf(what, sizeof(what), "write the %s of", table->name);
    /* A device drops a Set whose CC_Key is wrong, and would do so for ever. */
    if (reply->outcome != SMP_REFUSED && attribute_is_congestion(write->key.attribute))
        attempt_refused(pass, table_attempt(port, write->key, write->data), STATUS_NO_ANSWER);
    else if (reply->outcome != SMP_REFUSED)
        pass_fail(pass, port, reply, what);
    else if (reply->query->modifier & table->every_input)
        write_input(pass, write, 0);
    else if (plan_of(table)->on_refused)
        plan_of(table)->on_refused(pass, port, write->key);
    else
        attempt_refused(pass, table_attempt(port, write->key, write->data), reply->status);
}

void tables_on_written(struct pass *pass, struct port *port, const struct smp_reply *reply)
{
    const struct smp_query *query = reply->query;
    const struct block_write *write = &pass->block_writes.items[query->detail];
    const struct device_table *table = device_table_of(write->key.attribute);
    struct node *node = port_node(pass->topology, port);
    unsigned input =
        table_key_field(table, (struct block_key){.modifier = query->modifier}, THIRD_FIELD);

    if (reply->outcome != SMP_OK) {
        on_write_failed(pass, write, reply);
    } else if (query->modifier != write->key.modifier && input < node->last_port) {
        write_input(pass, write, input + 1);
    } else if (table->writable && !table_blocks_agree(table, reply->data, query->data)) {
        table_take_block(node, write->key, reply->data);
        attempt_refused(pass, table_attempt(port, write->key, write->data), 0);
    } else {
        table_take_block(node, write->key, table->writable ? reply->data : query->data);
        if (node->refusals && memcmp(query->data, write->data, BLOCK_SIZE) == 0)
            attempt_ended(pass, table_attempt(port, write->key, write->data));
    }
}
