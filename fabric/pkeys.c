#include "fabric/pkeys.h"

#include "fabric/device_tables.h"
#include "fabric/vports.h"

unsigned pkey_capacity(const struct topology *topology, const struct port *port)
{
    const struct node *node = port_node(topology, port);

    if (port->vport) {
        const uint8_t *vnode = vport_block(topology, port, ATTR_VNODE_INFO, port->vport);

        return vnode ? vport_field16(vnode, VNODE_PARTITION_CAP_AT) : 0;
    }
    return node_is_switch(node) && port->number
               ? field(node->switch_info, IB_SW_PARTITION_ENFORCE_CAP_F)
               : field(node->info, IB_NODE_PARTITION_CAP_F);
}

struct block_key pkey_block_key(const struct topology *topology, const struct port *port,
                                unsigned block)
{
    return port->vport ? vport_key(port, ATTR_VPORT_PKEY_TABLE, port->vport, block)
                       : table_key(topology, port, TABLE_PKEY, block, 0);
}

uint16_t pkey_in_block(const uint8_t *block, unsigned slot)
{
    block += (size_t)2 * slot;
    return (uint16_t)(block[0] << 8 | block[1]);
}

void pkey_put_in_block(uint8_t *block, unsigned slot, uint16_t pkey)
{
    block += (size_t)2 * slot;
    block[0] = (uint8_t)(pkey >> 8);
    block[1] = (uint8_t)pkey;
}

const uint8_t *port_pkey_block(const struct topology *topology, const struct port *port,
                               unsigned block)
{
    return node_block(port_node(topology, port), pkey_block_key(topology, port, block));
}

bool held_pkey_next(struct held_pkey *held)
{
    do {
        held->index = held->next++;
        if (held->index % PKEYS_PER_BLOCK == 0)
            held->block =
                port_pkey_block(held->topology, held->port, held->index / PKEYS_PER_BLOCK);
        held->pkey = held->block ? pkey_in_block(held->block, held->index % PKEYS_PER_BLOCK) : 0;
    } while (held->block && !(held->pkey & ~PKEY_FULL));
    return held->block;
}

uint16_t port_full_pkey_index(const struct topology *topology, const struct port *port,
                              uint16_t pkey)
{
    EACH_PKEY(held, topology, port)
        if (held.pkey == (pkey | PKEY_FULL))
            return held.index;
    return 0;
}

enum membership port_membership(const struct topology *topology, const struct port *port,
                                uint16_t pkey)
{
    enum membership found = NOT_A_MEMBER;

    EACH_PKEY(held, topology, port) {
        if (held.pkey == (pkey | PKEY_FULL))
            return FULL_MEMBER;
        if (held.pkey == (pkey & ~PKEY_FULL))
            found = LIMITED_MEMBER;
    }
    return found;
}

bool ports_share_pkey(const struct topology *topology, const struct port *a, const struct port *b,
                      uint16_t pkey)
{
    enum membership first = port_membership(topology, a, pkey);
    enum membership second = first ? port_membership(topology, b, pkey) : NOT_A_MEMBER;

    return second && (a == b || first == FULL_MEMBER || second == FULL_MEMBER);
}
