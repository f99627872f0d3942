/* Judging a model fabric by what its devices hold. */
#include "fabric/pkeys.h"
#include "tests/support/hardware.h"

static bool port_is_sound(const struct hardware *hardware, const struct topology *island,
                          const struct port *port, unsigned sm_lid, struct error *why)
{
    const struct port *peer = port_peer(island, port);
    const struct node *node = port_node(island, port);
    const char *flaw = NULL;

    if ((peer || (!port->number && node_has_enhanced_port0(node))) && port->state != PORT_ACTIVE)
        flaw = "is not Active";
    else if (peer &&
             (port->mtu != peer->mtu || port->mtu < 4 ||
              field(port->info, IB_PORT_OPER_VLS_F) != field(peer->info, IB_PORT_OPER_VLS_F)))
        flaw = "has the wrong MTU or VLs";
    else if (!port_is_end(port))
        return true;
    else if (!port->lid || field(port->info, IB_PORT_SMLID_F) != sm_lid)
        flaw = "has no LID, or another SM";
    else if (field(port->info, IB_PORT_SMSL_F) == 15 || !field(port->info, IB_PORT_SUBN_TIMEOUT_F))
        flaw = "has no SL for SA, or no subnet timeout";
    else if (port->number &&
             hardware->ports[guid_map_get(&hardware->fabric->port_by_guid, port->guid)].sa_lid !=
                 sm_lid)
        flaw = "was not told to reregister";
    else if (!port_membership(island, port, PKEY_DEFAULT))
        flaw = "cannot reach SA's partition";
    return !flaw || fail(why, "%s %s", port_label(island, port).text, flaw);
}

static bool reaches_all(const struct hardware *hardware, const struct topology *island,
                        const struct port *port, struct error *why)
{
    const struct port *from = topology_find_port(hardware->fabric, port->guid);

    EACH_PORT(to, island)
        if (port_is_end(to) && (from->number || to->number) &&
            hardware_forward(hardware, from, to->lid, false) !=
                topology_find_port(hardware->fabric, to->guid))
            return fail(why, "%s cannot reach %s", port_label(island, port).text,
                        port_label(island, to).text);
    return true;
}

bool hardware_is_whole(const struct hardware *hardware, const struct port *sm, struct error *why)
{
    struct topology *island = topology_copy(hardware->fabric);
    bool good = true;

    topology_finish(island, sm->guid);
    EACH_PORT(port, island)
        good = good && port_is_sound(hardware, island, port, sm->lid, why);
    EACH_PORT(port, island)
        good = good && (!port_is_end(port) || reaches_all(hardware, island, port, why));
    topology_free(island);
    return good;
}
