/* The records that show a block of a table, as far as it is known to be installed. */
#include "fabric/device_tables.h"
#include "smd/sa/internal.h"

enum { LID_BITS = 16, PLACE_BITS = 48, DATA_AT = 8, BLOCK_STRIDE = DATA_AT + BLOCK_SIZE };

/* The SA attribute of one row of device_tables.def. */
struct table_record {
    struct sa_attribute attribute;
    const struct device_table *table;
    uint16_t components[1 + MOST_RECORD_FIELDS + 2];
};

/* `place` is what lies between the LID and the data, and says which block this is. */
static void offer_block(struct sa_query *query, const struct sa_filter *filter,
                        const struct port *end, uint64_t place, const uint8_t *data)
{
    uint8_t record[BLOCK_STRIDE];

    write64(record, (uint64_t)end->lid << PLACE_BITS | place);
    memcpy(record + DATA_AT, data, BLOCK_SIZE);
    query_offer(query, filter, record);
}

static void offer_lft(struct sa_query *query, const struct sa_filter *filter,
                      const struct port *end)
{
    const struct blob *lft = port_node(query->view->topology, end)->lft;

    for (size_t at = 0; lft && at + BLOCK_SIZE <= lft->size && at <= query->view->subnet->top_lid;
         at += BLOCK_SIZE)
        offer_block(query, filter, end, (uint64_t)at / BLOCK_SIZE << 32, lft->bytes + at);
}

static unsigned find_lfts(struct sa_query *query)
{
    return sa_each_end(query, 0, offer_lft);
}

const struct sa_attribute sa_lft_record = {UMAD_SA_ATTR_LINEAR_FT_REC, BLOCK_STRIDE,
                                           (const uint16_t[]){16, /* block */ 16, 32, 512, 0},
                                           find_lfts, .is_wide = sa_names_no_lid};

static const struct device_table *table_asked_for(const struct sa_query *query)
{
    return ((const struct table_record *)query->attribute)->table;
}

static uint64_t place_of(const struct device_table *table, struct block_key key)
{
    uint64_t place = 0;

    for (size_t i = 0; i < MOST_RECORD_FIELDS && table->record.fields[i].bits; i++)
        place = place << table->record.fields[i].bits |
                table_key_field(table, key, table->record.fields[i].field);
    return place;
}

static void offer_known(struct sa_query *query, const struct sa_filter *filter,
                        const struct port *end)
{
    const struct device_table *table = table_asked_for(query);
    const struct node *node = port_node(query->view->topology, end);
    struct block_key key;

    EACH_BLOCK(index, key, node, table->attribute)
    {
        const uint8_t *data = node_block_at(node, index, &key);

        if (key.port != end->number)
            continue;
        if (!(key.modifier & table->every_input))
            offer_block(query, filter, end, place_of(table, key), data);
        for (unsigned in = 0; key.modifier & table->every_input && in <= node->last_port; in++)
            offer_block(query, filter, end, place_of(table, table_key_for_input(table, key, in)),
                        data);
    }
}

static unsigned find_known(struct sa_query *query)
{
    if (table_asked_for(query)->record.needs_sa_key && !query->trusted)
        return UMAD_SA_STATUS_REQ_DENIED;
    return sa_each_end(query, 0, offer_known);
}

static void describe(struct table_record *record, const struct device_table *table)
{
    uint16_t *width = record->components;

    *width++ = LID_BITS;
    for (size_t i = 0; i < MOST_RECORD_FIELDS && table->record.fields[i].bits; i++)
        *width++ = table->record.fields[i].bits;
    *width = (uint16_t)(8 * table->size);
    record->table = table;
    record->attribute =
        (struct sa_attribute){table->record.attribute, DATA_AT + table->size, record->components,
                              find_known, .is_wide = sa_names_no_lid};
}

const struct sa_attribute *sa_table_record(unsigned id)
{
    static struct table_record records[DEVICE_TABLES];

    for (enum table_id table = 0; id && table < DEVICE_TABLES; table++) {
        if (device_tables[table].record.attribute != id)
            continue;
        if (!records[table].table)
            describe(&records[table], &device_tables[table]);
        return &records[table].attribute;
    }
    return NULL;
}
