/* Reading device tables: what a plan needs to know, and in an audit all that is believed. */
#include <sys/param.h>

#include "smd/sweep/tables.h"

static struct smp_query get_of(struct block_key key, uint32_t detail)
{
    return (struct smp_query){UMAD_METHOD_GET, .attribute = key.attribute, .modifier = key.modifier,
                              .detail = detail};
}

static struct block_key key_of(const struct pass *pass, const struct port *port,
                               const struct smp_query *query)
{
    return (struct block_key){query->attribute,
                              node_is_switch(port_node(pass->topology, port)) ? 0 : port->number,
                              query->modifier};
}

static bool is_only_read(const struct device_table *table)
{
    const struct table_plan *plan = table_plans[table - device_tables];

    return !plan->plan && !plan->plan_port;
}

static void send_get(struct pass *pass, const struct port *port, struct smp_query get)
{
    if (is_only_read(device_table_of(get.attribute)))
        pass_inquire(pass, port, get);
    else
        pass_send(pass, port, get);
}

static void read_next(struct pass *pass, const struct port *port, uint32_t index)
{
    struct table_read *read = &pass->table_reads.items[index];

    if (read->next >= read->end)
        return;
    struct block_key key = table_key(pass->topology, port, read->table, read->next / read->thirds,
                                     read->next % read->thirds);
    read->next++;
    if (attempt_is_left(pass, table_attempt(port, key, NULL)))
        read->end = 0;
    else
        send_get(pass, port, get_of(key, index));
}

static void read_table(struct pass *pass, const struct port *port, enum table_id id)
{
    struct block_range range = table_plans[id]->unread(pass, port);
    unsigned thirds = MAX(range.thirds, 1U);

    if (range.first >= range.end)
        return;
    PUSH(pass->table_reads,
         (struct table_read){id, thirds, range.first * thirds, range.end * thirds});
    /* A node that refuses is asked for one block at a time. */
    unsigned at_once =
        port_node(pass->topology, port)->refusals ? 1 : pass->settings.smp_node_window;
    for (; at_once; at_once--)
        read_next(pass, port, (uint32_t)pass->table_reads.count - 1);
}

static void read_tables_of_port(struct pass *pass, size_t index)
{
    const struct port *port = &pass->topology->ports.items[index];

    for (enum table_id id = 0; id < DEVICE_TABLES; id++)
        if (table_plans[id]->unread && port_has_table(pass->topology, port, id))
            read_table(pass, port, id);
}

static void read_tables(struct pass *pass)
{
    pass->table_reads.count = 0;
    pass_each(pass, pass->topology->ports.count, read_tables_of_port, NULL);
}

void tables_read_before_routing(struct pass *pass)
{
    if (!pass->is_urgent)
        read_tables(pass);
}

void tables_read_after_repair(struct pass *pass)
{
    if (pass->is_urgent)
        read_tables(pass);
}

/* Asking is the only way to learn whether a device has a vendor's attribute, so to refuse or
 * ignore a table that is only read is no fault; the audit asks again. A table that stays unknown is
 * simply written, unless it is critical or holds what the device reports. */
static void on_read_failed(struct pass *pass, const struct port *port, struct block_key key,
                           const struct smp_reply *reply)
{
    const struct device_table *table = device_table_of(key.attribute);
    char what[64];

    snprintf(what, sizeof(what), "read the %s of", table->name);
    if (is_only_read(table))
        table_take_block(port_node(pass->topology, port), key, (uint8_t[BLOCK_SIZE]){0});
    else if (reply->outcome == SMP_REFUSED && (table->is_critical || table->writable))
        attempt_refused(pass, table_attempt(port, key, NULL), reply->status);
    else if (table->is_critical || table->writable)
        pass_fail(pass, port, reply, what);
}

void tables_on_read(struct pass *pass, struct port *port, const struct smp_reply *reply)
{
    struct table_read *read = &pass->table_reads.items[reply->query->detail];
    const struct table_plan *plan = table_plans[read->table];
    struct block_key key = key_of(pass, port, reply->query);

    if (reply->outcome != SMP_OK) {
        if (read->end)
            on_read_failed(pass, port, key, reply);
        read->end = 0;
        return;
    }
    if (port_node(pass->topology, port)->refusals)
        attempt_ended(pass, table_attempt(port, key, NULL));
    if (!plan->is_worth_keeping || plan->is_worth_keeping(pass, key, reply->data))
        table_take_block(port_node(pass->topology, port), key, reply->data);
    pass->repeat = true;
    read_next(pass, port, reply->query->detail);
}

/* `progress` counts the blocks that are still to be looked at, from the last to the first, so that
 * one can be forgotten meanwhile. Of a block that stands for every input, one input is read. */
static void audit_next(struct pass *pass, const struct node *node)
{
    size_t *left = &pass->progress[node_index(pass->topology, node)];

    while (*left) {
        struct block_key key;

        node_block_at(node, --*left, &key);
        const struct device_table *table = device_table_of(key.attribute);
        unsigned number = table ? table_key_field(table, key, PORT_FIELD) : NONE;
        if (number > node->last_port)
            continue;
        const struct port *port = node_port(pass->topology, node, number);
        if ((number && port->peer == NONE) ||
            (attribute_is_congestion(key.attribute) && !congestion_can_read(pass, port)))
            continue;
        uint32_t every_input = key.modifier & table->every_input;
        struct smp_query get =
            get_of(every_input ? table_key_for_input(table, key, 1) : key, key.modifier);
        get.flags = is_only_read(table) ? SMP_ONCE : 0;
        send_get(pass, port, get);
        return;
    }
}

void tables_audit(struct pass *pass)
{
    EACH_NODE(node, pass->topology) {
        if (!(node->doubts & DOUBT_AUDIT))
            continue;
        node->doubts &= ~DOUBT_AUDIT;
        pass->audits = true;
        pass->progress[node_index(pass->topology, node)] = node_block_count(node);
        for (unsigned at_once = pass->settings.smp_node_window; at_once; at_once--)
            audit_next(pass, node);
    }
}

void tables_on_audited(struct pass *pass, struct port *port, const struct smp_reply *reply)
{
    struct node *node = port_node(pass->topology, port);
    struct block_key key = key_of(pass, port, reply->query);
    const struct device_table *table = device_table_of(key.attribute);

    key.modifier = reply->query->detail;
    if (reply->outcome == SMP_OK && !table_block_is_installed(node, key, reply->data)) {
        log_debug("the %s of %s is not as it was written", table->name,
                  port_label(pass->topology, port).text);
        if (key.modifier & table->every_input)
            node_forget_block(node, key);
        else
            table_take_block(node, key, reply->data);
    }
    if (reply->outcome != SMP_UNANSWERED || is_only_read(table) ||
        attribute_is_congestion(key.attribute))
        audit_next(pass, node);
}
