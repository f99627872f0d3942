/* Virtual ports: the SR-IOV functions of NVIDIA's adapters, from ConnectX-4 on.
 *
 * All that is known of them is in their adapter's blocks. From those, each is shown as a struct
 * port that is a copy of its physical port, but for `guid`, `lid`, `state` and `vport`. It lies
 * outside the topology's array, and the functions for P_Keys, policy and labels take it as they
 * take any port. */
#pragma once

#include "fabric/blocks.h"

enum {
    ATTR_VIRTUALIZATION_INFO = 0xffb0,
    ATTR_VPORT_INFO = 0xffb1,
    ATTR_VNODE_INFO = 0xffb2,
    ATTR_VPORT_STATE = 0xffb3,
    ATTR_VPORT_PKEY_TABLE = 0xffb6,
    TRAP_VPORT_CHANGED = 1144,
    TRAP_VPORT_STATE_CHANGED = 1146,
};

/* Where the fields of those attributes are, in bytes, and their bits. */
enum {
    VIRTUALIZATION_CAP_AT = 0,
    VIRTUALIZATION_TOP_AT = 2,
    VIRTUALIZATION_FLAGS_AT = 4,
    VIRTUALIZATION_ENABLE = 0x80,
    VIRTUALIZATION_REREGISTER = 0x40,
    VIRTUALIZATION_STATE_CHANGED = 0x20,

    VPORT_STATE_SHIFT = 4, /* in byte 0, with the next two */
    VPORT_REREGISTER = 0x08,
    VPORT_NEEDS_LID = 0x04,
    VPORT_LID_AT = 8,
    VPORT_LID_INDEX_AT = 10,
    VPORT_GUID_AT = 12,

    VNODE_PARTITION_CAP_AT = 0,
    VNODE_GUID_AT = 4,

    VPORT_STATES_PER_BLOCK = 128,
    VPORT_INDEX_SHIFT =
        16, /* in a modifier. No open source gives it, so each port must prove it. */
};

/* For the rows of device_tables.def. */
bool port_offers_vports(const struct topology *topology, const struct port *port);
extern const uint8_t virtualization_writable[BLOCK_SIZE], vport_info_writable[BLOCK_SIZE],
    vport_pkeys_writable[BLOCK_SIZE];

/* Big-endian fields. */
unsigned vport_field16(const uint8_t *block, unsigned at);
uint64_t vport_field64(const uint8_t *block, unsigned at);

/* A block of one of those attributes; `port` is the physical port or any of its virtual ones. */
static inline struct block_key vport_key(const struct port *port, uint16_t attribute,
                                         unsigned index, unsigned block)
{
    return (struct block_key){attribute, port->number, index << VPORT_INDEX_SHIFT | block};
}

/* NULL if it is not known. */
const uint8_t *vport_block(const struct topology *topology, const struct port *port,
                           uint16_t attribute, unsigned index);
bool port_has_vports_enabled(const struct topology *topology, const struct port *port);
/* As a block of VPortState shows it. */
enum port_state vport_state_in(const uint8_t *states, unsigned index);
bool vport_needs_own_lid(const struct topology *topology, const struct port *vport);

static inline const struct port *port_physical(const struct topology *topology,
                                               const struct port *port)
{
    return &topology->ports.items[port_index(topology, port)];
}

/* The virtual ports that are up and have a GUID. Empty when zeroed; it owns its members. */
struct vports {
    VECTOR(struct port) list; /* by physical port, and then by index */
    struct guid_map by_guid;
    /* Those left out, since another port has their GUID. One that is Active has the better right.
     */
    size_t duplicates;
    struct port first_duplicate;
};

/* Each gets the LID that it holds, or 0 if it shares one. */
struct vports vports_list(const struct topology *topology);
/* Gives those that need no LID of their own the one that they share. */
void vports_share_lids(struct vports *vports, const struct topology *topology);
void vports_clear(struct vports *vports);

/* NULL if absent. */
struct port *vports_find(const struct vports *vports, uint64_t guid);

struct vport_span {
    struct port *items;
    size_t count;
};

/* Those of one physical port. */
struct vport_span vports_of(const struct vports *vports, const struct port *physical);
