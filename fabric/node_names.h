/* A node-name map, as infiniband-diags reads it: a node GUID and a quoted name on each line. */
#pragma once

#include "base/error.h"
#include "fabric/topology.h"

struct node_names;

/* The caller frees the result, which is NULL on failure. */
struct node_names *node_names_parse(const char *text, struct error *error);
struct node_names *node_names_read(const char *path, struct error *error);
/* Accepts NULL. */
void node_names_free(struct node_names *names);

/* Names the nodes that are in the map, and takes the names of the others. `names` may be NULL. */
void node_names_apply(const struct node_names *names, struct topology *topology);
