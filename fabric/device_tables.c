#include "fabric/device_tables.h"

#include <infiniband/umad_sa.h>
#include <infiniband/umad_sm.h>

#include "fabric/adaptive.h"
#include "fabric/congestion.h"
#include "fabric/nvidia.h"
#include "fabric/vports.h"

const struct device_table device_tables[DEVICE_TABLES] = {
#define DEVICE_TABLE(name, plan, ...) {__VA_ARGS__},
#include "fabric/device_tables.def"
#undef DEVICE_TABLE
};

const struct device_table *device_table_of(uint16_t attribute)
{
    for (enum table_id id = 0; id < DEVICE_TABLES; id++)
        if (device_tables[id].attribute == attribute)
            return &device_tables[id];
    return NULL;
}

bool port_has_table(const struct topology *topology, const struct port *port, enum table_id id)
{
    const struct device_table *table = &device_tables[id];
    bool is_switch = node_is_switch(port_node(topology, port));

    if (table->is_offered && !table->is_offered(topology, port))
        return false;
    if (!port_is_end(port))
        return is_switch && table->holders & AT_SWITCH_PORTS;
    return table->holders & (AT_END_PORTS | (is_switch ? AT_SWITCHES : 0)) &&
           (!table->capability || port_capabilities(topology, port) & table->capability);
}

static uint32_t place(const struct device_table *table, enum table_field field, unsigned value)
{
    return table->modifier[field].bits ? value << table->modifier[field].shift : 0;
}

struct block_key table_key(const struct topology *topology, const struct port *port,
                           enum table_id id, unsigned block, unsigned third)
{
    const struct device_table *table = &device_tables[id];
    bool is_switch = node_is_switch(port_node(topology, port));

    return (struct block_key){
        table->attribute, is_switch ? 0 : port->number,
        place(table, PORT_FIELD, is_switch || table->names_adapter_port ? port->number : 0) |
            place(table, BLOCK_FIELD, block) | place(table, THIRD_FIELD, third)};
}

unsigned table_key_field(const struct device_table *table, struct block_key key,
                         enum table_field field)
{
    if (field == RESERVED_FIELD)
        return 0;
    if (field == PORT_FIELD && key.port)
        return key.port;
    return key.modifier >> table->modifier[field].shift & ((1U << table->modifier[field].bits) - 1);
}

struct block_key table_key_for_input(const struct device_table *table, struct block_key key,
                                     unsigned input)
{
    key.modifier = (key.modifier & ~table->every_input) | place(table, THIRD_FIELD, input);
    return key;
}

bool table_blocks_agree(const struct device_table *table, const uint8_t *a, const uint8_t *b)
{
    if (!table->writable)
        return memcmp(a, b, table->size) == 0;
    for (size_t at = 0; at < table->size; at++)
        if ((a[at] ^ b[at]) & table->writable[at])
            return false;
    return true;
}

bool table_block_is_installed(const struct node *node, struct block_key key, const uint8_t *data)
{
    const uint8_t *known = node_block(node, key);

    return known && table_blocks_agree(device_table_of(key.attribute), known, data);
}

/* Nothing promises that a port keeps its tables while its link is down, and OpenSM writes them all
 * again when it finds a port in Init (osm_pi_rcv_process sets need_update). */
void port_forget_link_tables(struct node *node, unsigned number)
{
    for (size_t index = node_block_count(node); index--;) {
        struct block_key key;

        node_block_at(node, index, &key);
        const struct device_table *table = device_table_of(key.attribute);
        if (!table ||
            (table->lost == LOST_WITH_LINK && table_key_field(table, key, PORT_FIELD) == number))
            node_forget_block(node, key);
    }
}
