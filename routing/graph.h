/* The switches of a topology, as engines see them. It borrows the topology. */
#pragma once

#include "fabric/topology.h"

enum { UNREACHABLE = UINT16_MAX };

/* One direction of a cable between switches. */
struct link {
    uint32_t from, to;
    uint8_t port;
};

struct destination {
    uint16_t lid;
    uint8_t port; /* where the last switch sends it */
    bool is_host; /* switches and aggregation nodes carry no load that is worth balancing */
};

struct vertex {
    const struct node *node;
    unsigned hosts;
    uint32_t first_link, end_link;
    uint32_t first_destination, end_destination;
};

struct graph {
    const struct topology *topology;
    VECTOR(struct vertex) switches; /* by GUID */
    VECTOR(struct link) links;
    VECTOR(struct destination) destinations;
    uint32_t *link_by_port; /* by the topology's port index; NONE where no switch is beyond */
    size_t table_size;
};

struct graph *graph_new(const struct topology *topology);
void graph_free(struct graph *graph);

/* The link that leaves a switch by that port, or NONE. */
static inline uint32_t graph_link_at(const struct graph *graph, uint32_t from, unsigned port)
{
    const struct node *node = graph->switches.items[from].node;

    return port > node->last_port ? NONE : graph->link_by_port[node->first_port + port];
}

/* Extends `distance`, which is 0 at the sources and UNREACHABLE elsewhere, to every switch. */
void graph_spread(const struct graph *graph, uint16_t *distance);
