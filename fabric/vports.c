#include "fabric/vports.h"

#include <endian.h>

enum { CAP2_VIRTUALIZATION = 1 << 2 };

const uint8_t virtualization_writable[BLOCK_SIZE] = {[VIRTUALIZATION_FLAGS_AT] =
                                                         VIRTUALIZATION_ENABLE};
/* A Set only repeats the GUID. It is compared so that the audit sees a function change hands. */
const uint8_t vport_info_writable[BLOCK_SIZE] = {[(VPORT_LID_AT)... VPORT_LID_AT + 1] = 0xff,
                                                 [(VPORT_GUID_AT)... VPORT_GUID_AT + 7] = 0xff};
const uint8_t vport_pkeys_writable[BLOCK_SIZE] = {[0 ... BLOCK_SIZE - 1] = 0xff};

bool port_offers_vports(const struct topology *topology, const struct port *port)
{
    return port_node(topology, port)->type == NODE_ADAPTER && port_is_end(port) &&
           port_info_capabilities_2(port->info) & CAP2_VIRTUALIZATION;
}

unsigned vport_field16(const uint8_t *block, unsigned at)
{
    return (unsigned)block[at] << 8 | block[at + 1];
}

uint64_t vport_field64(const uint8_t *block, unsigned at)
{
    uint64_t value;

    memcpy(&value, block + at, sizeof(value));
    return be64toh(value);
}

const uint8_t *vport_block(const struct topology *topology, const struct port *port,
                           uint16_t attribute, unsigned index)
{
    return node_block(port_node(topology, port), vport_key(port, attribute, index, 0));
}

bool port_has_vports_enabled(const struct topology *topology, const struct port *port)
{
    const uint8_t *info = vport_block(topology, port, ATTR_VIRTUALIZATION_INFO, 0);

    return info && info[VIRTUALIZATION_FLAGS_AT] & VIRTUALIZATION_ENABLE;
}

enum port_state vport_state_in(const uint8_t *states, unsigned index)
{
    return states[index % VPORT_STATES_PER_BLOCK / 2] >> (index % 2 ? 0 : 4) & 0xf;
}

bool vport_needs_own_lid(const struct topology *topology, const struct port *vport)
{
    const uint8_t *info = vport_block(topology, vport, ATTR_VPORT_INFO, vport->vport);

    return info && info[0] & VPORT_NEEDS_LID;
}

static void list_port(struct vports *vports, const struct topology *topology,
                      const struct port *physical)
{
    const struct node *node = port_node(topology, physical);
    struct block_key key;

    EACH_BLOCK(at, key, node, ATTR_VPORT_INFO)
    {
        const uint8_t *info = node_block_at(node, at, &key);
        unsigned lid = info[0] & VPORT_NEEDS_LID ? vport_field16(info, VPORT_LID_AT) : 0;
        struct port vport = *physical;

        vport.vport = (uint16_t)(key.modifier >> VPORT_INDEX_SHIFT);
        vport.guid = vport_field64(info, VPORT_GUID_AT);
        vport.state = info[0] >> VPORT_STATE_SHIFT;
        vport.lid = lid <= MAX_UNICAST_LID ? (uint16_t)lid : 0;
        vport.lmc = 0;
        if (key.port == physical->number && vport.vport && vport.guid && vport.state > PORT_DOWN &&
            vport_block(topology, physical, ATTR_VNODE_INFO, vport.vport))
            PUSH(vports->list, vport);
    }
}

static void index_guids(struct vports *vports, bool of_active)
{
    for (size_t at = vports->list.count; at--;)
        if ((vports->list.items[at].state == PORT_ACTIVE) == of_active)
            guid_map_put(&vports->by_guid, vports->list.items[at].guid, (uint32_t)at);
}

static void drop_duplicates(struct vports *vports, const struct topology *topology)
{
    size_t kept = 0;

    EACH(vport, vports->list)
        if (vports_find(vports, vport->guid) == vport && !topology_find_port(topology, vport->guid))
            vports->list.items[kept++] = *vport;
        else if (!vports->duplicates++)
            vports->first_duplicate = *vport;
    vports->list.count = kept;
    if (!vports->duplicates)
        return;
    guid_map_clear(&vports->by_guid);
    index_guids(vports, false);
    index_guids(vports, true);
}

struct vports vports_list(const struct topology *topology)
{
    struct vports vports = {0};

    EACH_PORT(port, topology)
        if (port->number && port_is_end(port) && port_has_vports_enabled(topology, port))
            list_port(&vports, topology, port);
    index_guids(&vports, false);
    index_guids(&vports, true);
    drop_duplicates(&vports, topology);
    return vports;
}

static uint16_t shared_lid(const struct vports *vports, const struct topology *topology,
                           const struct port *vport)
{
    unsigned named = vport_field16(vport_block(topology, vport, ATTR_VPORT_INFO, vport->vport),
                                   VPORT_LID_INDEX_AT);
    struct vport_span siblings = named ? vports_of(vports, vport) : (struct vport_span){0};

    EACH(sibling, siblings)
        if (sibling->vport == named && vport_needs_own_lid(topology, sibling))
            return sibling->lid;
    return port_physical(topology, vport)->lid;
}

void vports_share_lids(struct vports *vports, const struct topology *topology)
{
    EACH(vport, vports->list)
        if (!vport->lid && !vport_needs_own_lid(topology, vport))
            vport->lid = shared_lid(vports, topology, vport);
}

void vports_clear(struct vports *vports)
{
    free(vports->list.items);
    guid_map_clear(&vports->by_guid);
    *vports = (struct vports){0};
}

struct port *vports_find(const struct vports *vports, uint64_t guid)
{
    uint32_t at = guid_map_get(&vports->by_guid, guid);

    return at == NONE ? NULL : &vports->list.items[at];
}

static uint64_t place_of(const struct port *port)
{
    return (uint64_t)port->node << 8 | port->number;
}

struct vport_span vports_of(const struct vports *vports, const struct port *physical)
{
    size_t first = FIRST_NOT(each, vports->list, place_of(each) < place_of(physical));
    size_t end = FIRST_NOT(each, vports->list, place_of(each) <= place_of(physical));

    return (struct vport_span){first < end ? &vports->list.items[first] : NULL, end - first};
}
