/* Who sent a request. Virtual ports may share a LID, so the GRH's source GID tells them apart; the
 * adapter fills that in, from the function's own GUID table. */
#include "smd/sa/internal.h"

static bool is_own_guid(struct sa *sa, const struct port *port, uint64_t guid)
{
    const struct alias *alias =
        guid == port->guid ? NULL : registry_alias(sa->parts.registry, guid);

    return guid == port->guid || (alias && alias->port == port->guid);
}

const struct port *sa_find_requester(struct sa *sa, const struct subnet *subnet,
                                     const ib_mad_addr_t *address)
{
    unsigned lid = be16toh(address->lid);
    const struct port *owner = subnet_end_by_lid(subnet, lid);

    if (!owner || !address->grh_present || !port_has_vports_enabled(subnet->topology, owner))
        return owner;
    uint64_t guid = gid_read(address->gid).guid;
    const struct port *vport = vports_find(&subnet->vports, guid);
    if (vport)
        return vport->lid && (vport->lid == lid || port_physical(subnet->topology, vport) == owner)
                   ? vport
                   : NULL;
    /* A function that smd does not know must not pass for the port whose LID it uses. */
    return is_own_guid(sa, owner, guid) ? owner : NULL;
}

/* Those that share a LID are spread over the numbers that no unicast LID has. */
uint16_t sa_line_of(const struct subnet *subnet, const struct port *requester,
                    const ib_mad_addr_t *address)
{
    unsigned lid = be16toh(address->lid);

    /* Most come from a port's first LID. To see that here saves a wait for the port's memory. */
    if (subnet_end_by_lid(subnet, lid) == requester &&
        subnet_end_by_lid(subnet, lid - 1) != requester)
        return (uint16_t)lid;
    if (!requester->vport || subnet_end_by_lid(subnet, requester->lid) == requester)
        return requester->lid;
    return (uint16_t)(FIRST_MLID + (size_t)(requester - subnet->vports.list.items) % MLID_COUNT);
}
