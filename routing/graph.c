#include "routing/graph.h"

#include "fabric/lids.h"

static void add_destinations(struct graph *graph, const struct port *end, unsigned exit,
                             bool is_host)
{
    for (unsigned offset = 0; end->lid && offset < 1U << end->lmc; offset++)
        PUSH(graph->destinations,
             (struct destination){(uint16_t)(end->lid + offset), (uint8_t)exit, is_host});
}

static void add_cables(struct graph *graph, uint32_t from, const uint32_t *switch_by_node)
{
    const struct topology *topology = graph->topology;
    struct vertex *vertex = &graph->switches.items[from];

    vertex->first_link = (uint32_t)graph->links.count;
    vertex->first_destination = (uint32_t)graph->destinations.count;
    EACH_PORT_OF(port, topology, vertex->node) {
        const struct port *peer = port_peer(topology, port);

        if (!peer || peer->node == port->node)
            continue;
        if (node_is_switch(port_node(topology, peer))) {
            graph->link_by_port[port_index(topology, port)] = (uint32_t)graph->links.count;
            PUSH(graph->links, (struct link){from, switch_by_node[peer->node], port->number});
        } else {
            bool is_host = !node_is_aggregator(port_node(topology, peer));

            vertex->hosts += is_host;
            add_destinations(graph, peer, port->number, is_host);
        }
    }
    add_destinations(graph, node_port(topology, vertex->node, 0), 0, false);
    vertex->end_link = (uint32_t)graph->links.count;
    vertex->end_destination = (uint32_t)graph->destinations.count;
}

struct graph *graph_new(const struct topology *topology)
{
    struct graph *graph = NEW(struct graph);
    uint32_t *switch_by_node = NEW_ARRAY(uint32_t, topology->nodes.count);

    graph->topology = topology;
    graph->table_size = ((size_t)lids_top(topology) / BLOCK_SIZE + 1) * BLOCK_SIZE;
    graph->link_by_port = NEW_ARRAY(uint32_t, topology->ports.count);
    memset(graph->link_by_port, 0xff, topology->ports.count * sizeof(uint32_t));
    EACH_NODE(node, topology)
        if (node_is_switch(node)) {
            switch_by_node[node_index(topology, node)] = (uint32_t)graph->switches.count;
            PUSH(graph->switches, (struct vertex){.node = node});
        }
    for (uint32_t from = 0; from < graph->switches.count; from++)
        add_cables(graph, from, switch_by_node);
    free(switch_by_node);
    return graph;
}

void graph_free(struct graph *graph)
{
    free(graph->switches.items);
    free(graph->links.items);
    free(graph->destinations.items);
    free(graph->link_by_port);
    free(graph);
}

void graph_spread(const struct graph *graph, uint16_t *distance)
{
    uint32_t *queue = NEW_ARRAY(uint32_t, graph->switches.count);
    size_t queued = 0;

    for (uint32_t at = 0; at < graph->switches.count; at++)
        if (distance[at] == 0)
            queue[queued++] = at;
    for (size_t next = 0; next < queued; next++) {
        const struct vertex *vertex = &graph->switches.items[queue[next]];

        for (uint32_t link = vertex->first_link; link < vertex->end_link; link++) {
            uint32_t to = graph->links.items[link].to;

            if (distance[to] == UNREACHABLE) {
                distance[to] = distance[queue[next]] + 1;
                queue[queued++] = to;
            }
        }
    }
    free(queue);
}
