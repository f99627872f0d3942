/* LID-routed packets on a model fabric. */
#include "fabric/pkeys.h"
#include "fabric/trace.h"
#include "tests/support/hardware.h"

struct port *hardware_forward(const struct hardware *hardware, const struct port *from,
                              unsigned lid, bool is_smp)
{
    struct trace trace;

    if (!trace_route(hardware->fabric, from, lid, &trace))
        return NULL;
    for (unsigned hop = 0; hop < trace.hops; hop++) {
        const struct node *node = port_node(hardware->fabric, trace.exits[hop]);

        if ((!is_smp && trace.exits[hop]->state != PORT_ACTIVE) ||
            (node_is_switch(node) && lid > field(node->switch_info, IB_SW_LINEAR_FDB_TOP_F)))
            return NULL;
    }
    return (struct port *)trace.last;
}

static bool is_filtered(const struct topology *fabric, const struct port *port, enum MAD_FIELDS way,
                        uint16_t pkey)
{
    return !port_is_end(port) && field(port->info, way) && !port_membership(fabric, port, pkey);
}

/* A map that was never written sends everything on VL 0. */
static bool has_vl(const struct topology *fabric, unsigned input, const struct port *exit,
                   unsigned sl)
{
    const struct node *node = port_node(fabric, exit);
    const uint8_t *map = node_block(
        node, node_is_switch(node)
                  ? (struct block_key){UMAD_SM_ATTR_SLVL_TABLE, 0, input << 8 | exit->number}
                  : (struct block_key){UMAD_SM_ATTR_SLVL_TABLE, exit->number});
    unsigned vl = map ? map[sl / 2] >> (sl % 2 ? 0 : 4) & 15 : 0;

    return vl < vl_code_to_count(field(exit->info, IB_PORT_OPER_VLS_F));
}

struct port *hardware_carry(const struct hardware *hardware, const struct port *from, unsigned lid,
                            uint16_t pkey, unsigned sl)
{
    const struct topology *fabric = hardware->fabric;
    struct port *to = hardware_forward(hardware, from, lid, false);
    const struct port *entry = from;
    struct trace trace;

    if (!to || to == from)
        return to;
    trace_route(fabric, from, lid, &trace);
    for (unsigned hop = 0; hop < trace.hops; hop++) {
        const struct port *exit = trace.exits[hop];

        if (!has_vl(fabric, entry->number, exit, sl) ||
            is_filtered(fabric, exit, IB_PORT_PART_EN_OUTB_F, pkey))
            return NULL;
        entry = port_peer(fabric, exit);
        if (is_filtered(fabric, entry, IB_PORT_PART_EN_INB_F, pkey))
            return NULL;
    }
    return port_membership(fabric, to, pkey) >= (pkey & PKEY_FULL ? LIMITED_MEMBER : FULL_MEMBER)
               ? to
               : NULL;
}
