#include "fabric/vl_map.h"

#include <endian.h>

/* The blob is replicated and stored: this header, then the arrays in the order of struct vl_map. */
enum { SCHEME_AT, VLS_AT, SL_BITS_AT, COUNT_HIGH_AT, COUNT_LOW_AT, HEADER_SIZE = 8 };

static size_t size_for(size_t switches)
{
    return HEADER_SIZE + switches * (sizeof(uint64_t) + switches + PORTS_EACH_SWITCH);
}

struct blob *vl_map_new(const struct topology *topology, enum vl_scheme scheme, struct vl_use use)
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

struct vl_map vl_map_open(const struct blob *blob)
{
    struct vl_map none = {VLS_LAYERED, {1, 0}};

    if (!blob || blob->size < HEADER_SIZE)
        return none;
    uint8_t *bytes = (uint8_t *)blob->bytes;
    size_t count = (size_t)bytes[COUNT_HIGH_AT] << 8 | bytes[COUNT_LOW_AT];
    if (blob->size != size_for(count) || !bytes[VLS_AT] || bytes[VLS_AT] > MOST_ROUTING_VLS ||
        bytes[SL_BITS_AT] > 3)
        return none;
    uint8_t *sls = bytes + HEADER_SIZE + count * sizeof(uint64_t);
    return (struct vl_map){
        bytes[SCHEME_AT],   {bytes[VLS_AT], bytes[SL_BITS_AT]}, count, bytes + HEADER_SIZE, sls,
        sls + count * count};
}

static int by_guid(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(uint64_t));
}

uint32_t vl_map_find(const struct vl_map *vl_map, uint64_t guid)
{
    uint64_t key = htobe64(guid);
    const uint8_t *found =
        vl_map->switches ? bsearch(&key, vl_map->guids, vl_map->switches, sizeof(key), by_guid)
                         : NULL;

    return found ? (uint32_t)((size_t)(found - vl_map->guids) / sizeof(key)) : NONE;
}

unsigned vl_map_sl_between(const struct vl_map *vl_map, uint32_t from, uint32_t to)
{
    if (from >= vl_map->switches || to >= vl_map->switches)
        return 0;
    return vl_map->sls[from * vl_map->switches + to] & ((1U << vl_map->use.sl_bits) - 1);
}

unsigned vl_map_vl_at(const struct vl_map *vl_map, uint32_t at, unsigned in_port, unsigned out_port,
                      unsigned sl)
{
    if (at >= vl_map->switches)
        return 0;
    const uint8_t *dimensions = &vl_map->dimensions[(size_t)at * PORTS_EACH_SWITCH];
    unsigned in = dimensions[(uint8_t)in_port], out = dimensions[(uint8_t)out_port];
    if (vl_map->scheme == VLS_LAYERED)
        return out ? (sl & ((1U << vl_map->use.sl_bits) - 1)) % vl_map->use.vls : 0;
    bool crosses = sl & out >> DIMENSION_MASK_SHIFT;
    bool turns_back = out && (in & DIMENSION_ORDER) > (out & DIMENSION_ORDER);
    return (crosses + 2U * turns_back) % vl_map->use.vls;
}

struct vl_use vls_in_use(const struct routing_memo *memo)
{
    return vl_map_open(memo->vl_map).use;
}

static uint32_t switch_of(const struct vl_map *vl_map, const struct topology *topology,
                          const struct port *end)
{
    const struct port *at =
        node_is_switch(port_node(topology, end)) ? end : port_peer(topology, end);

    return at ? vl_map_find(vl_map, port_node(topology, at)->guid) : NONE;
}

unsigned vl_map_path_sl(const struct routing_memo *memo, const struct topology *topology,
                        const struct port *from, const struct port *to)
{
    if (!memo->vl_map)
        return 0;
    struct vl_map vl_map = vl_map_open(memo->vl_map);
    return vl_map_sl_between(&vl_map, switch_of(&vl_map, topology, from),
                             switch_of(&vl_map, topology, to));
}

unsigned vl_map_vl(const struct routing_memo *memo, const struct node *node, unsigned in_port,
                   unsigned out_port, unsigned sl)
{
    struct vl_map vl_map = vl_map_open(memo->vl_map);

    return vl_map_vl_at(&vl_map, vl_map_find(&vl_map, node->guid), in_port, out_port, sl);
}
