/* A total order of switches, in which "up" means "earlier". Every switch but the first has an
 * earlier neighbour, so any two are joined by a path that goes up and then down. */
#pragma once

#include "routing/graph.h"

/* Each returns every switch's rank, from 0, which the caller frees. */

/* Keeps nearly all the shortest paths of a tree legal, however uneven the tree is. */
uint32_t *order_by_height(const struct graph *graph);
/* As close to a saved order as the cabling allows, so that routes need not move. */
uint32_t *order_restore(const struct graph *graph, const struct blob *saved);

struct blob *order_save(const struct graph *graph, const uint32_t *rank);
