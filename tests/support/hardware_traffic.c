#include "tests/support/hardware_traffic.h"

#include "fabric/pkeys.h"
#include "fabric/trace.h"
#include "tests/support/flood.h"

enum { FIRST_MULTICAST_LID = MAX_UNICAST_LID + 1 };

struct port *hardware_forward(const struct hardware *hardware, const struct port *from,
                              unsigned lid, bool is_smp)
{
    struct trace trace;

    if (!trace_route(hardware->fabric, from, lid, &trace) &&
        !(trace.end == TRACE_ASTRAY && hardware->has_virtual_lid &&
          hardware->has_virtual_lid(trace.last, lid)))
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

static bool crosses_link(const struct topology *fabric, const struct data_packet *packet,
                         const struct port *entry, const struct port *exit)
{
    return exit->state == PORT_ACTIVE && packet->size <= mtu_code_to_bytes(exit->mtu) &&
           has_vl(fabric, entry->number, exit, packet->sl) &&
           !is_filtered(fabric, exit, IB_PORT_PART_EN_OUTB_F, packet->pkey) &&
           !is_filtered(fabric, port_peer(fabric, exit), IB_PORT_PART_EN_INB_F, packet->pkey);
}

static bool accepts(const struct topology *fabric, const struct port *end, uint16_t pkey)
{
    return port_membership(fabric, end, pkey) >= (pkey & PKEY_FULL ? LIMITED_MEMBER : FULL_MEMBER);
}

static struct port *carry(const struct hardware *hardware, const struct port *from,
                          const struct data_packet *packet)
{
    const struct topology *fabric = hardware->fabric;
    struct port *to = hardware_forward(hardware, from, packet->lid, false);
    const struct port *entry = from;
    struct trace trace;

    if (!to || to == from)
        return to;
    trace_route(fabric, from, packet->lid, &trace);
    for (unsigned hop = 0; hop < trace.hops; hop++) {
        if (!crosses_link(fabric, packet, entry, trace.exits[hop]))
            return NULL;
        entry = port_peer(fabric, trace.exits[hop]);
    }
    return accepts(fabric, to, packet->pkey) ? to : NULL;
}

struct port *hardware_carry(const struct hardware *hardware, const struct port *from, unsigned lid,
                            uint16_t pkey, unsigned sl)
{
    return carry(hardware, from, &(struct data_packet){lid, pkey, sl});
}

static bool floods_link(const struct flood *flood, const struct port *entry,
                        const struct port *exit)
{
    const struct data_packet *packet = flood->context;
    const struct port *next = port_peer(flood->topology, exit);

    return crosses_link(flood->topology, packet, entry, exit) &&
           (!port_is_end(next) || accepts(flood->topology, next, packet->pkey));
}

void hardware_send(struct hardware *hardware, const struct port *from,
                   const struct data_packet *packet, unsigned *copies)
{
    struct flood flood = {hardware->fabric, packet->lid, copies, floods_link, packet};

    if (packet->lid < FIRST_MULTICAST_LID) {
        const struct port *to = carry(hardware, from, packet);

        if (to)
            copies[port_index(hardware->fabric, to)]++;
    } else if (!flood_run(&flood, from)) {
        hardware_note_misuse(hardware, "a multicast tree with a loop");
    }
}
