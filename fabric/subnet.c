#include "fabric/subnet.h"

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

struct subnet *subnet_new(struct topology *topology, const struct routing_memo *routing)
{
    struct subnet *subnet = NEW(struct subnet);

    atomic_init(&subnet->references, 1);
    subnet->topology = topology;
    routing_memo_copy(&subnet->routing, routing);
    subnet->top_lid = lids_top(topology);
    subnet->port_by_lid = NEW_ARRAY(uint32_t, subnet->top_lid + 1);
    memset(subnet->port_by_lid, 0xff, (subnet->top_lid + 1) * sizeof(uint32_t));
    subnet->census = topology_census(topology);
    EACH_PORT(port, topology) {
        subnet->port_flags |= port->flags;
        for (unsigned offset = 0; port->lid && offset < 1U << port->lmc; offset++)
            subnet->port_by_lid[port->lid + offset] = port_index(topology, port);
    }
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
    free(owned);
}

const struct port *subnet_port_by_lid(const struct subnet *subnet, unsigned lid)
{
    uint32_t index = lid <= subnet->top_lid ? subnet->port_by_lid[lid] : NONE;

    return index == NONE ? NULL : &subnet->topology->ports.items[index];
}
