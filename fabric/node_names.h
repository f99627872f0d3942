/* A node-name map, as infiniband-diags reads it: a node GUID and a quoted name on each line. It is
 * kept, stored and sent as one blob that needs no parsing: for each node, in the order of GUIDs,
 * the GUID in 8 big-endian bytes and the name in 64, padded with zeros. */
#pragma once

#include "base/error.h"
#include "fabric/topology.h"

/* The caller owns the result, which is NULL on failure. */
struct blob *node_names_parse(const char *text, struct error *error);
struct blob *node_names_read(const char *path, struct error *error);

/* Names the nodes that are in the map, and takes the names of the others. `names` may be NULL. */
void node_names_apply(const struct blob *names, struct topology *topology);
