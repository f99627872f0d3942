#include "routing/avoid.h"

bool port_joins_switches(const struct topology *topology, const struct port *port)
{
    const struct port *peer = port_peer(topology, port);

    return peer && peer->node != port->node && node_is_switch(port_node(topology, port)) &&
           node_is_switch(port_node(topology, peer));
}

void avoid_flag(struct topology *topology, struct port *port, unsigned flags)
{
    EACH_PORT_OF(each, topology, port_node(topology, port))
        if ((each == port || !port->number) && port_joins_switches(topology, each)) {
            each->flags |= flags;
            port_peer(topology, each)->flags |= flags;
        }
}

void avoid_unplug(struct topology *topology, struct port *port)
{
    EACH_PORT_OF(each, topology, port_node(topology, port))
        if (each == port || !port->number)
            topology_disconnect(topology, each);
}

static uint32_t island_of(uint32_t *parent, uint32_t node)
{
    while (parent[node] != node)
        node = parent[node] = parent[parent[node]];
    return node;
}

/* A drained link may be about to be unplugged, so even a flapping one is preferred. */
static unsigned reluctance(const struct port *port)
{
    return port->flags & PORT_DRAINED ? 2 : port->flags & PORT_FLAPPING ? 1 : 0;
}

void avoid_links(struct topology *topology)
{
    uint32_t *parent = NEW_ARRAY(uint32_t, topology->nodes.count);
    unsigned most = 0;

    for (uint32_t node = 0; node < topology->nodes.count; node++)
        parent[node] = node;
    EACH_PORT(port, topology) {
        port->flags &= ~PORT_AVOIDED;
        most = reluctance(port) > most ? reluctance(port) : most;
    }
    for (unsigned level = 0; most && level <= most; level++)
        EACH_PORT(port, topology) {
            const struct port *peer = port_peer(topology, port);

            if (reluctance(port) != level || !port_joins_switches(topology, port) || peer < port)
                continue;
            uint32_t near = island_of(parent, port->node), far = island_of(parent, peer->node);
            if (level && near == far)
                avoid_flag(topology, port, PORT_AVOIDED);
            parent[near] = far;
        }
    free(parent);
}
