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

static bool lets_pass(const struct flood *flood, const struct port *entry, const struct port *exit)
{
    return !flood->passes || flood->passes(flood, entry, exit);
}

static bool cross_switch(const struct flood *flood, const struct port *entry, size_t hops)
{
    const struct topology *topology = flood->topology;
    const struct node *node = port_node(topology, entry);

    if (hops > topology->nodes.count)
        return false;
    EACH_PORT_OF(exit, topology, node) {
        const struct port *next = exit->number ? port_peer(topology, exit) : exit;

        if (exit == entry || !next || !is_in_mask(node, flood->mlid, exit->number) ||
            (exit->number && !lets_pass(flood, entry, exit)))
            continue;
        if (port_is_end(next))
            flood->copies[port_index(topology, next)]++;
        else if (!cross_switch(flood, next, hops + 1))
            return false;
    }
    return true;
}

bool flood_run(const struct flood *flood, const struct port *sender)
{
    const struct port *entry = sender->number ? port_peer(flood->topology, sender) : sender;

    return !entry || (sender->number && !lets_pass(flood, sender, sender)) ||
           cross_switch(flood, entry, 0);
}

bool flood_from(const struct topology *topology, const struct port *sender, unsigned mlid,
                unsigned *copies)
{
    return flood_run(&(struct flood){topology, mlid, copies}, sender);
}
