#include "fabric/congestion.h"

#include <infiniband/umad_types.h>

#include "base/digest.h"
#include "fabric/device_tables.h"
#include "fabric/pkeys.h"
#include "fabric/vl_map.h"

enum { HIGH_NIBBLE = 0xf0, CONTROL_BY_SL = 1 };

unsigned congestion_table_blocks(const struct congestion *wanted)
{
    return be16toh(wanted->table[0].limit) / CCT_BLOCK_ENTRIES + 1;
}

const void *congestion_payload(const struct congestion *wanted, uint16_t attribute,
                               uint32_t modifier, size_t *size)
{
    if (attribute == ATTR_SWITCH_CONGESTION) {
        *size = sizeof(wanted->switches);
        return &wanted->switches;
    }
    if (attribute == ATTR_CA_CONGESTION) {
        *size = sizeof(wanted->adapters);
        return &wanted->adapters;
    }
    *size = sizeof(wanted->table[0]);
    return &wanted->table[modifier % CCT_BLOCKS];
}

/* A switch need not keep the bits of ports that it lacks. */
static void copy_port_mask(uint8_t *to, const uint8_t *from, const struct node *node)
{
    for (unsigned port = !node_has_enhanced_port0(node); port <= node->last_port; port++) {
        size_t at = PORT_MASK_SIZE - 1 - port / 8;

        to[at] |= from[at] & 1 << port % 8;
    }
}

static uint64_t digest_switch(const struct switch_congestion *wanted, const struct node *node,
                              const void *payload)
{
    struct switch_congestion held, kept = {wanted->control_map};
    uint32_t map = be32toh(wanted->control_map);

    memcpy(&held, payload, sizeof(held));
    if (map & SETS_VICTIM_MASK)
        copy_port_mask(kept.victim_mask, held.victim_mask, node);
    if (map & SETS_CREDIT_MASK)
        copy_port_mask(kept.credit_mask, held.credit_mask, node);
    if (map & SETS_THRESHOLD) {
        kept.threshold = held.threshold & HIGH_NIBBLE;
        kept.packet_size = held.packet_size;
    }
    if (map & SETS_STARVATION) {
        kept.starvation_threshold = held.starvation_threshold & HIGH_NIBBLE;
        kept.starvation_delay = held.starvation_delay;
    }
    if (map & SETS_MARKING_RATE)
        kept.marking_rate = held.marking_rate;
    return digest_bytes(&kept, sizeof(kept));
}

static uint64_t digest_adapter(const struct ca_congestion *wanted, const void *payload)
{
    struct ca_congestion held;

    memcpy(&held, payload, sizeof(held));
    held.port_control &= htobe16(CONTROL_BY_SL);
    held.control_map = wanted->control_map;
    for (unsigned sl = 0; sl < CONGESTION_SLS; sl++) {
        memset(held.sls[sl].reserved, 0, sizeof(held.sls[sl].reserved));
        if (!(be16toh(wanted->control_map) >> sl & 1))
            memset(&held.sls[sl], 0, sizeof(held.sls[sl]));
    }
    return digest_bytes(&held, sizeof(held));
}

static uint64_t digest_table(uint32_t modifier, const void *payload)
{
    struct congestion_table_block held;

    memcpy(&held, payload, sizeof(held));
    held.reserved = 0;
    for (unsigned entry = 0; entry < CCT_BLOCK_ENTRIES; entry++)
        if (modifier * CCT_BLOCK_ENTRIES + entry > be16toh(held.limit))
            held.entries[entry] = 0;
    return digest_bytes(&held, sizeof(held));
}

/* A switch may show only zeros. An adapter without a table cannot slow down; ibsim's are such. */
bool congestion_info_offers_it(const struct node *node, const uint8_t *info)
{
    return node_is_switch(node) || field(info, IB_CC_CONGESTION_INFO_CONTROL_TABLE_CAP_F);
}

void congestion_condense(const struct congestion *wanted, const struct node *node,
                         uint16_t attribute, uint32_t modifier, const void *payload, uint8_t *block)
{
    uint64_t digest;

    if (attribute == ATTR_SWITCH_CONGESTION)
        digest = digest_switch(&wanted->switches, node, payload);
    else if (attribute == ATTR_CA_CONGESTION)
        digest = digest_adapter(&wanted->adapters, payload);
    else if (attribute == ATTR_CONGESTION_TABLE)
        digest = digest_table(modifier, payload);
    else
        digest = congestion_info_offers_it(node, payload) ? UINT64_MAX : 0;
    memset(block, 0, BLOCK_SIZE);
    memcpy(block, &(uint64_t){htobe64(digest)}, sizeof(digest));
}

bool port_is_on_adapter(const struct topology *topology, const struct port *end)
{
    return port_node(topology, end)->type == NODE_ADAPTER;
}

bool port_may_control_congestion(const struct topology *topology, const struct port *end)
{
    const struct node *node = port_node(topology, end);

    return port_is_end(end) && node->type != NODE_ROUTER && !node_is_aggregator(node);
}

enum congestion_support port_congestion_support(const struct topology *topology,
                                                const struct port *end)
{
    const uint8_t *info =
        node_block(port_node(topology, end), table_key(topology, end, TABLE_CONGESTION_INFO, 0, 0));

    return !info ? CONGESTION_UNASKED : info[0] ? CONGESTION_OFFERED : CONGESTION_LACKING;
}

/* Other ports may be limited members of the default partition, so this takes the full key. */
ib_mad_addr_t general_services_address(const struct topology *topology,
                                       const struct routing_memo *routing, const struct port *own,
                                       const struct port *end)
{
    return (ib_mad_addr_t){.qpn = htobe32(1),
                           .qkey = htobe32(UMAD_QKEY),
                           .lid = htobe16(end->lid),
                           .sl = (uint8_t)vl_map_path_sl(routing, topology, own, end),
                           .pkey_index = port_full_pkey_index(topology, own, PKEY_DEFAULT)};
}
