#include "fabric/subnet.h"

#include <sys/param.h>

#include "fabric/adaptive.h"
#include "fabric/lids.h"

void routing_memo_copy(struct routing_memo *to, const struct routing_memo *from)
{
    struct blob *notes = to->notes, *vl_map = to->vl_map;

    *to = *from;
    blob_ref(to->notes);
    blob_ref(to->vl_map);
    blob_unref(notes);
    blob_unref(vl_map);
}

void routing_memo_clear(struct routing_memo *memo)
{
    routing_memo_copy(memo, &(struct routing_memo){0});
}

/* A function that is not Active yet may still show the LID of its last user. */
static void index_virtual_lids(struct subnet *subnet, bool of_active)
{
    EACH(vport, subnet->vports.list) {
        if (!vport->lid || (vport->state == PORT_ACTIVE) != of_active)
            continue;
        if (subnet->port_by_lid[vport->lid] == NONE)
            subnet->port_by_lid[vport->lid] = (uint32_t)subnet_place_of(subnet, vport);
        else
            vport->lid = 0;
    }
}

struct subnet *subnet_new(struct topology *topology, const struct routing_memo *routing)
{
    struct subnet *subnet = NEW(struct subnet);

    atomic_init(&subnet->references, 1);
    subnet->topology = topology;
    routing_memo_copy(&subnet->routing, routing);
    subnet->top_lid = lids_top(topology);
    subnet->vports = vports_list(topology);
    EACH(vport, subnet->vports.list)
        subnet->top_lid = MAX(subnet->top_lid, vport->lid);
    subnet->port_by_lid = NEW_ARRAY(uint32_t, subnet->top_lid + 1);
    memset(subnet->port_by_lid, 0xff, (subnet->top_lid + 1) * sizeof(uint32_t));
    subnet->has_foreign_adaptive = count_foreign_adaptive(topology, &(struct error){0});
    subnet->census = topology_census(topology);
    EACH_PORT(port, topology) {
        subnet->port_flags |= port->flags;
        for (unsigned offset = 0; port->lid && offset < 1U << port->lmc; offset++)
            subnet->port_by_lid[port->lid + offset] = port_index(topology, port);
    }
    index_virtual_lids(subnet, true);
    index_virtual_lids(subnet, false);
    vports_share_lids(&subnet->vports, topology);
    return subnet;
}

const struct subnet *subnet_ref(const struct subnet *subnet)
{
    if (subnet)
        atomic_fetch_add(&((struct subnet *)subnet)->references, 1);
    return subnet;
}

void subnet_unref(const struct subnet *subnet)
{
    struct subnet *owned = (struct subnet *)subnet;

    if (!owned || atomic_fetch_sub(&owned->references, 1) > 1)
        return;
    topology_free(owned->topology);
    routing_memo_clear(&owned->routing);
    free(owned->port_by_lid);
    vports_clear(&owned->vports);
    free(owned);
}

const struct port *subnet_port_by_lid(const struct subnet *subnet, unsigned lid)
{
    uint32_t index = lid <= subnet->top_lid ? subnet->port_by_lid[lid] : NONE;

    return index < subnet->topology->ports.count ? &subnet->topology->ports.items[index] : NULL;
}

const struct port *subnet_end_by_lid(const struct subnet *subnet, unsigned lid)
{
    uint32_t index = lid <= subnet->top_lid ? subnet->port_by_lid[lid] : NONE;

    return index == NONE ? NULL : subnet_port_at(subnet, index);
}

const struct port *subnet_find_end(const struct subnet *subnet, uint64_t guid)
{
    return topology_find_port(subnet->topology, guid) ?: vports_find(&subnet->vports, guid);
}
