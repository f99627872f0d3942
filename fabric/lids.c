#include "fabric/lids.h"

#include <sys/param.h>

struct assignment {
    struct topology *topology;
    VECTOR(struct port *) ports;
    struct guid_map booked_lid;
    VECTOR(const struct port *) owners; /* by LID, as far as any has been taken */
    bool *booked;                       /* by LID */
    unsigned limit, taken;
};

static unsigned forwarding_limit(const struct topology *topology)
{
    unsigned limit = MAX_UNICAST_LID;

    EACH_NODE(node, topology) {
        unsigned capacity = field(node->switch_info, IB_SW_LINEAR_FDB_CAP_F);

        if (node_is_switch(node) && capacity)
            limit = MIN(limit, capacity - 1);
    }
    return limit;
}

/* Hosts come switch by switch, so that a repair near one switch touches few table blocks. */
static void list_ports(struct assignment *work)
{
    struct topology *topology = work->topology;

    EACH_PORT(port, topology) {
        struct port *peer = port_peer(topology, port);

        if (peer && port_is_end(peer))
            PUSH(work->ports, peer);
    }
    EACH_PORT(port, topology)
        if (port_is_end(port) && port->peer == NONE)
            PUSH(work->ports, port);
}

/* The LID that an idle function shows is its last user's, and gives it no right. */
static void list_vports(struct assignment *work, struct vports *vports)
{
    EACH(vport, vports->list) {
        set_field(vport->info, IB_PORT_LID_F, vport->state == PORT_ACTIVE ? vport->lid : 0);
        vport->lid = 0;
        if (vport_needs_own_lid(work->topology, vport))
            PUSH(work->ports, vport);
    }
}

static const struct port *owner_of(const struct assignment *work, unsigned lid)
{
    return lid < work->owners.count ? work->owners.items[lid] : NULL;
}

static bool take(struct assignment *work, struct port *port, unsigned lid, bool even_if_booked)
{
    unsigned span = 1U << port->lmc;

    if (port->lid || !lid || lid % span || lid + span - 1 > work->limit)
        return false;
    for (unsigned at = lid; at < lid + span; at++)
        if (owner_of(work, at) || (work->booked[at] && !even_if_booked))
            return false;
    while (work->owners.count < lid + span)
        PUSH(work->owners, NULL);
    for (unsigned at = lid; at < lid + span; at++)
        work->owners.items[at] = port;
    port->lid = (uint16_t)lid;
    work->taken += span;
    return true;
}

static unsigned found_lid(const struct port *port)
{
    return field(port->info, IB_PORT_LID_F);
}

static unsigned booked_lid(const struct assignment *work, const struct port *port)
{
    uint32_t lid = guid_map_get(&work->booked_lid, port->guid);

    return lid == NONE ? 0 : lid;
}

static void keep_known_lids(struct assignment *work)
{
    EACH(port, work->ports)
        if (found_lid(*port) == booked_lid(work, *port))
            take(work, *port, found_lid(*port), true);
    EACH(port, work->ports)
        if (!(*port)->lid && port_carries_traffic(work->topology, *port))
            take(work, *port, found_lid(*port), true);
    EACH(port, work->ports)
        take(work, *port, booked_lid(work, *port), true);
    EACH(port, work->ports)
        take(work, *port, found_lid(*port), false);
}

static void give_free_lids(struct assignment *work, bool to_vports, bool even_if_booked)
{
    unsigned next_by_lmc[8] = {0};

    EACH(port, work->ports) {
        unsigned *next = &next_by_lmc[(*port)->lmc];

        if (to_vports != ((*port)->vport != 0))
            continue;
        if (to_vports && work->taken >= work->limit - work->limit / LID_RESERVE_SHARE)
            return;
        while (!(*port)->lid && *next <= work->limit && !take(work, *port, *next, even_if_booked))
            *next += 1U << (*port)->lmc;
    }
}

static struct lid_outcome describe(const struct assignment *work)
{
    struct lid_outcome outcome = {.limit = work->limit};

    EACH(port, work->ports) {
        unsigned found = found_lid(*port);

        if (!(*port)->lid && (*port)->vport)
            outcome.unaddressed_vports++;
        else if (!(*port)->lid)
            outcome.unaddressed++;
        else if (found && found <= MAX_UNICAST_LID && found != (*port)->lid)
            PUSH(outcome.moves,
                 (struct lid_move){*port, (uint16_t)found,
                                   owner_of(work, found) == *port ? NULL : owner_of(work, found)});
    }
    return outcome;
}

struct lid_outcome lids_assign(struct topology *topology, const lid_book *book, unsigned lmc)
{
    return lids_assign_with_vports(topology, &(struct vports){0}, book, lmc);
}

struct lid_outcome lids_assign_with_vports(struct topology *topology, struct vports *vports,
                                           const lid_book *book, unsigned lmc)
{
    struct assignment work = {
        .topology = topology,
        .booked = NEW_ARRAY(bool, MAX_UNICAST_LID + 1),
        .limit = forwarding_limit(topology),
    };

    EACH(claim, *book) {
        unsigned end = MIN(claim->lid + (1U << claim->lmc), MAX_UNICAST_LID + 1U);

        guid_map_put(&work.booked_lid, claim->port_guid, claim->lid);
        for (unsigned lid = claim->lid; lid < end; lid++)
            work.booked[lid] = true;
    }
    list_ports(&work);
    EACH(port, work.ports) {
        (*port)->lid = 0;
        (*port)->lmc = (*port)->number ? (uint8_t)lmc : 0;
    }
    list_vports(&work, vports);
    EACH(claim, *book)
        if (claim->insists && topology_find_port(topology, claim->port_guid))
            take(&work, topology_find_port(topology, claim->port_guid), claim->lid, true);
    keep_known_lids(&work);
    for (unsigned to_vports = 0; to_vports < 2; to_vports++) {
        give_free_lids(&work, to_vports, false);
        give_free_lids(&work, to_vports, true);
    }
    vports_share_lids(vports, topology);

    struct lid_outcome outcome = describe(&work);
    guid_map_clear(&work.booked_lid);
    free(work.ports.items);
    free(work.owners.items);
    free(work.booked);
    return outcome;
}

unsigned lids_top(const struct topology *topology)
{
    unsigned top = 0;

    EACH_PORT(port, topology)
        if (port->lid)
            top = MAX(top, port->lid + (1U << port->lmc) - 1);
    return top;
}
