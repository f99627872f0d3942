/* Filling and repairing tables by load. Each LID takes the legal shortest path with the least load
 * summed to its destination, and then adds the hosts' flows to that path. A slow link counts its
 * load several times. `rank` is as in next_hops.h. */
#pragma once

#include "routing/baseline.h"

/* Gives new tables. Each round after the first takes up every route, and lays it again. */
struct blob **balance_routes(const struct graph *graph, const uint32_t *rank, unsigned rounds);
/* The same, but the routes to a switch with many hosts and few links keep to as few paths as it has
 * links. They can use no more, and the other paths are left free. */
struct blob **balance_in_bundles(const struct graph *graph, const uint32_t *rank);
/* Whether a few of the switches are like that. */
bool balance_can_bundle(const struct graph *graph);
/* As many rounds as the size of the fabric allows. */
unsigned balance_usual_rounds(const struct graph *graph);

/* Changes only the entries whose route does not arrive, or makes an illegal turn. `baseline` may be
 * NULL: it saves work, and changes nothing else. Returns how many routes were followed to find
 * them. */
size_t balance_repair(const struct graph *graph, const uint32_t *rank, struct blob **tables,
                      const struct baseline *baseline);
