/* The waits of multicast. A packet holds the channel by which it came until each copy has left, so
 * it waits for every port of its MLID but that one. Private to routing/. */
#pragma once

#include "routing/multicast_trees.h"

/* By switch, whether the cable to its parent lies between two switches of `span`, which is by
 * switch too. NULL if the tree does not join them all. The caller frees it. */
bool *multicast_branches_used(const struct graph *graph, const struct branch *tree,
                              const bool *span);
/* Adds the waits of packets that go both ways over those cables. */
void multicast_add_tree(struct waits *waits, const struct blob *vl_map, const struct branch *tree,
                        const bool *used, unsigned sl);
/* Adds those of the tables that the switches hold, on SL 0. */
void multicast_add_installed(struct waits *waits, const struct blob *vl_map);
