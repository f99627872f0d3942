/* The names by which a plan of the cables may call the nodes of a topology, in any case:
 *
 *     a node's description, or its name in the node-name map
 *     row1-leaf3        for MF0;row1-leaf3:MQM8700/U1
 *     core/L06/U2       for MF0;core:MCS8500/L06/U2
 *     gpu1 mlx5_0       also without the host's domain, and gpu1 for each of its adapters */
#pragma once

#include "fabric/cable_plan.h"

struct plan_alias {
    struct label name;
    uint32_t node;
};

/* In order of name. The caller frees `items`. */
typedef VECTOR(struct plan_alias) plan_names;
plan_names plan_names_index(const struct topology *topology);
void plan_names_sort(plan_names *names);
/* How many nodes have the name. `first` is the place of the first among the items. */
size_t plan_names_find(const plan_names *names, const char *name, size_t *first);

/* What an installer would call it. */
struct label plan_name_of(const struct node *node);
/* Whether a plan would list the port's cable. It would not list a link inside a director, or one
 * to an aggregation node. */
bool port_has_outer_cable(const struct topology *topology, const struct port *port);

/* The cables as they are. A node whose name will not do goes by its GUID. The caller frees it. */
struct cable_plan *cable_plan_from(const struct topology *topology);
