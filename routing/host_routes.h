/* The routes from hosts to hosts that arrive, which carry the traffic of jobs. The rest of a table
 * serves only management: packets to or from switches and aggregation nodes. */
#pragma once

#include "base/error.h"
#include "routing/graph.h"

/* Fails, and names the links, if they hold a credit loop on one VL. */
bool host_routes_check(const struct graph *graph, struct blob *const *tables, struct error *error);
/* How many of the entries that they use in `before` are different in `after`. */
size_t host_routes_moved(const struct graph *graph, struct blob *const *before,
                         struct blob *const *after);
