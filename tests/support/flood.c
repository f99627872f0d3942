#include "tests/support/flood.h"

#include "fabric/blocks.h"

static bool is_in_mask(const struct node *node, unsigned mlid, unsigned port)
{
    unsigned index = mlid - 0xc000;
    const uint8_t *block =
        node_block(node, (struct block_key){0x1b, 0, port / 16 << 28 | index / 32});
    bool has_top = field(node->switch_info, IB_SW_MCAST_FDB_TOP_F);

    if (!block || (has_top && mlid > field(node->switch_info, IB_SW_MCAST_FDB_TOP_F)))
        return false;
    return (block[index % 32 * 2] << 8 | block[index % 32 * 2 + 1]) >> port % 16 & 1;
}

static bool cross_switch(const struct topology *topology, const struct port *entry, unsigned mlid,
                         unsigned *copies, size_t hops)
{
    const struct node *node = port_node(topology, entry);

    if (hops > topology->nodes.count)
        return false;
    EACH_PORT_OF(exit, topology, node) {
        const struct port *next = exit->number ? port_peer(topology, exit) : exit;

        if (exit == entry || !next || !is_in_mask(node, mlid, exit->number))
            continue;
        if (port_is_end(next))
            copies[port_index(topology, next)]++;
        else if (!cross_switch(topology, next, mlid, copies, hops + 1))
            return false;
    }
    return true;
}

bool flood_from(const struct topology *topology, const struct port *sender, unsigned mlid,
                unsigned *copies)
{
    const struct port *entry = sender->number ? port_peer(topology, sender) : sender;

    return !entry || cross_switch(topology, entry, mlid, copies, 0);
}
