/* The records that show a block of a table, as far as it is known to be installed. */
#include <infiniband/umad_sm.h>

#include "routing/multicast.h"
#include "smd/sa/internal.h"

enum { DATA_AT = 8, BLOCK_STRIDE = DATA_AT + BLOCK_SIZE, SL2VL_STRIDE = 16 };

/* `place` is what follows the LID: three bytes that say which block this is. */
static void offer_block(struct sa_query *query, const struct sa_filter *filter,
                        const struct port *end, uint32_t place, const uint8_t *data)
{
    uint8_t record[BLOCK_STRIDE] = {[4] = (uint8_t)place};

    if (!data)
        return;
    write16(record, end->lid);
    write16(record + 2, place >> 8);
    memcpy(record + DATA_AT, data, BLOCK_SIZE);
    query_offer(query, filter, record);
}

static void offer_lft(struct sa_query *query, const struct sa_filter *filter,
                      const struct port *end)
{
    const struct blob *lft = port_node(query->view->topology, end)->lft;

    for (size_t at = 0; lft && at + BLOCK_SIZE <= lft->size && at <= query->view->subnet->top_lid;
         at += BLOCK_SIZE)
        offer_block(query, filter, end, (uint32_t)(at / BLOCK_SIZE << 8), lft->bytes + at);
}

static void offer_sl2vl(struct sa_query *query, const struct sa_filter *filter,
                        const struct port *end)
{
    const struct node *node = port_node(query->view->topology, end);
    struct block_key key = {UMAD_SM_ATTR_SLVL_TABLE, end->number};

    if (end->number) {
        offer_block(query, filter, end, (uint32_t)end->number << 8, node_block(node, key));
        return;
    }
    for (uint32_t out = 0; out <= node->last_port; out++) {
        const uint8_t *common =
            node_block(node, (struct block_key){key.attribute, 0, SL2VL_EVERY_INPUT | out});

        for (uint32_t in = 0; in <= node->last_port; in++) {
            key.modifier = in << 8 | out;
            const uint8_t *own = node_block(node, key);
            offer_block(query, filter, end, key.modifier << 8, own ? own : common);
        }
    }
}

/* An adapter's modifiers name no port. */
static void offer_stored(struct sa_query *query, const struct sa_filter *filter,
                         const struct port *end)
{
    const struct node *node = port_node(query->view->topology, end);
    unsigned wanted = query->attribute->id;

    for (size_t index = 0; index < node_block_count(node); index++) {
        struct block_key key;
        const uint8_t *data = node_block_at(node, index, &key);
        uint32_t high = key.modifier >> 16, low = key.modifier & 0xffff;

        if (key.port != end->number)
            continue;
        if (wanted == UMAD_SA_ATTR_MCAST_FT_REC && key.attribute == UMAD_SM_ATTR_MCAST_FT)
            offer_block(query, filter, end, mft_key_position(key) << 20 | low << 8, data);
        else if (wanted == UMAD_SA_ATTR_PKEY_TABLE_REC && key.attribute == UMAD_SM_ATTR_PKEY_TABLE)
            offer_block(query, filter, end, low << 8 | (end->number ? end->number : high), data);
        else if (wanted == UMAD_SA_ATTR_VL_ARB_REC && key.attribute == UMAD_SM_ATTR_VL_ARB_TABLE)
            offer_block(query, filter, end, (end->number ? end->number : low) << 16 | high << 8,
                        data);
    }
}

static unsigned find_lfts(struct sa_query *query)
{
    return sa_each_end(query, 0, offer_lft);
}

static unsigned find_sl2vls(struct sa_query *query)
{
    return sa_each_end(query, 0, offer_sl2vl);
}

static unsigned find_stored(struct sa_query *query)
{
    return sa_each_end(query, 0, offer_stored);
}

static unsigned find_pkeys(struct sa_query *query)
{
    return query->trusted ? find_stored(query) : UMAD_SA_STATUS_REQ_DENIED;
}

const struct sa_attribute sa_lft_record = {UMAD_SA_ATTR_LINEAR_FT_REC, BLOCK_STRIDE,
                                           (const uint16_t[]){16, /* block */ 16, 32, 512, 0},
                                           find_lfts, .is_wide = sa_names_no_lid};

const struct sa_attribute sa_mft_record = {
    UMAD_SA_ATTR_MCAST_FT_REC, BLOCK_STRIDE,
    (const uint16_t[]){16, /* position */ 4, 3, /* block */ 9, 32, 512, 0}, find_stored,
    .is_wide = sa_names_no_lid};

const struct sa_attribute sa_pkey_record = {
    UMAD_SA_ATTR_PKEY_TABLE_REC, BLOCK_STRIDE,
    (const uint16_t[]){16, /* block */ 16, /* port */ 8, 24, 512, 0}, find_pkeys,
    .is_wide = sa_names_no_lid};

const struct sa_attribute sa_sl2vl_record = {
    UMAD_SA_ATTR_SLVL_REC, SL2VL_STRIDE,
    (const uint16_t[]){16, /* input */ 8, /* output */ 8, 32, 64, 0}, find_sl2vls,
    .is_wide = sa_names_no_lid};

const struct sa_attribute sa_arbitration_record = {
    UMAD_SA_ATTR_VL_ARB_REC, BLOCK_STRIDE,
    (const uint16_t[]){16, /* port */ 8, /* block */ 8, 32, 512, 0}, find_stored,
    .is_wide = sa_names_no_lid};
