#include "fabric/lanes.h"

#include <endian.h>

/* The blob is replicated and stored: this header, then the arrays in the order of struct lanes. */
enum { SCHEME_AT, VLS_AT, SL_BITS_AT, COUNT_HIGH_AT, COUNT_LOW_AT, HEADER_SIZE = 8 };

static size_t size_for(size_t switches)
{
    return HEADER_SIZE + switches * (sizeof(uint64_t) + switches + PORTS_EACH_SWITCH);
}

struct blob *lanes_new(const struct topology *topology, enum lane_scheme scheme,
                       struct lane_use use)
{
    size_t count = topology_census(topology).switches;
    struct blob *blob = blob_filled(size_for(count), 0);
    blob->bytes[SCHEME_AT] = scheme;
    blob->bytes[VLS_AT] = (uint8_t)use.vls;
    blob->bytes[SL_BITS_AT] = (uint8_t)use.sl_bits;
    blob->bytes[COUNT_HIGH_AT] = (uint8_t)(count >> 8);
    blob->bytes[COUNT_LOW_AT] = (uint8_t)count;
    count = 0;
    EACH_NODE(node, topology) {
        uint64_t guid = htobe64(node->guid);

        if (node_is_switch(node))
            memcpy(blob->bytes + HEADER_SIZE + count++ * sizeof(guid), &guid, sizeof(guid));
    }
    return blob;
}

struct lanes lanes_open(const struct blob *blob)
{
    struct lanes none = {LANES_LAYERED, {1, 0}};

    if (!blob || blob->size < HEADER_SIZE)
        return none;
    uint8_t *bytes = (uint8_t *)blob->bytes;
    size_t count = (size_t)bytes[COUNT_HIGH_AT] << 8 | bytes[COUNT_LOW_AT];
    if (blob->size != size_for(count) || !bytes[VLS_AT] || bytes[VLS_AT] > MOST_ROUTING_VLS ||
        bytes[SL_BITS_AT] > 3)
        return none;
    uint8_t *sls = bytes + HEADER_SIZE + count * sizeof(uint64_t);
    return (struct lanes){
        bytes[SCHEME_AT],   {bytes[VLS_AT], bytes[SL_BITS_AT]}, count, bytes + HEADER_SIZE, sls,
        sls + count * count};
}

static int by_guid(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(uint64_t));
}

uint32_t lanes_find(const struct lanes *lanes, uint64_t guid)
{
    uint64_t key = htobe64(guid);
    const uint8_t *found =
        lanes->switches ? bsearch(&key, lanes->guids, lanes->switches, sizeof(key), by_guid) : NULL;

    return found ? (uint32_t)((size_t)(found - lanes->guids) / sizeof(key)) : NONE;
}

unsigned lanes_sl_between(const struct lanes *lanes, uint32_t from, uint32_t to)
{
    if (from >= lanes->switches || to >= lanes->switches)
        return 0;
    return lanes->sls[from * lanes->switches + to] & ((1U << lanes->use.sl_bits) - 1);
}

unsigned lanes_vl_at(const struct lanes *lanes, uint32_t at, unsigned in_port, unsigned out_port,
                     unsigned sl)
{
    if (at >= lanes->switches)
        return 0;
    const uint8_t *dimensions = &lanes->dimensions[(size_t)at * PORTS_EACH_SWITCH];
    unsigned in = dimensions[(uint8_t)in_port], out = dimensions[(uint8_t)out_port];
    if (lanes->scheme == LANES_LAYERED)
        return out ? (sl & ((1U << lanes->use.sl_bits) - 1)) % lanes->use.vls : 0;
    bool crosses = sl & out >> DIMENSION_MASK_SHIFT;
    bool turns_back = out && (in & DIMENSION_ORDER) > (out & DIMENSION_ORDER);
    return (crosses + 2U * turns_back) % lanes->use.vls;
}

struct lane_use lanes_in_use(const struct routing_memo *memo)
{
    return lanes_open(memo->lanes).use;
}

static uint32_t switch_of(const struct lanes *lanes, const struct topology *topology,
                          const struct port *end)
{
    const struct port *at =
        node_is_switch(port_node(topology, end)) ? end : port_peer(topology, end);

    return at ? lanes_find(lanes, port_node(topology, at)->guid) : NONE;
}

unsigned lanes_path_sl(const struct routing_memo *memo, const struct topology *topology,
                       const struct port *from, const struct port *to)
{
    if (!memo->lanes)
        return 0;
    struct lanes lanes = lanes_open(memo->lanes);
    return lanes_sl_between(&lanes, switch_of(&lanes, topology, from),
                            switch_of(&lanes, topology, to));
}

unsigned lanes_vl(const struct routing_memo *memo, const struct node *node, unsigned in_port,
                  unsigned out_port, unsigned sl)
{
    struct lanes lanes = lanes_open(memo->lanes);

    return lanes_vl_at(&lanes, lanes_find(&lanes, node->guid), in_port, out_port, sl);
}
