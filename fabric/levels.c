#include "fabric/levels.h"

#include <sys/param.h>

static unsigned count_hosts(const struct topology *topology, const struct node *node)
{
    unsigned hosts = 0;

    EACH_PORT_OF(port, topology, node) {
        const struct node *far =
            port->peer == NONE ? NULL : port_node(topology, port_peer(topology, port));

        hosts += far && !node_is_switch(far) && !node_is_aggregator(far);
    }
    return hosts;
}

uint8_t *levels_find(const struct topology *topology)
{
    uint8_t *levels = NEW_ARRAY(uint8_t, topology->nodes.count);
    VECTOR(const struct node *) queue = {0};

    EACH_NODE(node, topology)
        if (node_is_switch(node) && count_hosts(topology, node)) {
            levels[node_index(topology, node)] = 1;
            PUSH(queue, node);
        }
    for (size_t next = 0; next < queue.count; next++) {
        const struct node *node = queue.items[next];

        EACH_PORT_OF(port, topology, node) {
            const struct port *peer = port_peer(topology, port);

            if (!peer || levels[peer->node] || !node_is_switch(port_node(topology, peer)))
                continue;
            levels[peer->node] = MIN(levels[port->node] + 1, UINT8_MAX);
            PUSH(queue, port_node(topology, peer));
        }
    }
    EACH_NODE(node, topology)
        if (node_is_switch(node) && !levels[node_index(topology, node)])
            levels[node_index(topology, node)] = 1;
    free(queue.items);
    return levels;
}
