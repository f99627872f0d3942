/* Directed routes: the exit ports that take an SMP from one end port to any other port. They work
 * before any LID or table exists. */
#pragma once

#include "fabric/topology.h"

enum { MAX_HOPS = 63 };

struct dr_path {
    uint8_t hops;
    uint8_t exits[MAX_HOPS];
};

/* False if the path is full. */
bool dr_path_extend(struct dr_path *path, unsigned exit);

/* Shortest routes from one origin. It borrows the topology, whose cabling must not change. */
struct dr_tree {
    const struct topology *topology;
    uint32_t origin;
    uint32_t *via; /* by port: the port that sends the last hop, or NONE */
};

/* The hops of a path from `first` up to, but without, `end`. */
struct dr_stretch {
    const struct dr_path *path;
    unsigned first, end;
};

/* Links that are PORT_AVOIDED are a last resort. */
struct dr_tree *dr_tree_new(const struct topology *topology, const struct port *origin);
/* So are the cables of those stretches, whose paths start at the same origin. */
struct dr_tree *dr_tree_avoiding(const struct topology *topology, const struct port *origin,
                                 const struct dr_stretch *avoid, size_t count);
void dr_tree_free(struct dr_tree *tree);

/* The route to an adapter's port, or to the switch that a port is on. False if there is none. */
bool dr_tree_path(const struct dr_tree *tree, const struct port *port, struct dr_path *path);
/* The port that sends the last hop of that route; NULL at the origin, or without a route. */
const struct port *dr_tree_parent(const struct dr_tree *tree, const struct port *port);
