/* A total order of switches, in which "up" means "earlier". Every switch but the first has an
 * earlier neighbour, so any two are joined by a path that goes up and then down. */
#pragma once

#include "base/error.h"
#include "routing/graph.h"

/* Each returns every switch's level, from 0 at the bottom, which the caller frees. */

uint16_t *heights_from_hosts(const struct graph *graph);
/* A root is a switch's GUID, or that of an adapter on it. NULL if none is on the fabric. */
uint16_t *heights_from_roots(const struct graph *graph, const uint64_t *roots, size_t count,
                             struct error *error);

/* Each returns every switch's rank, from 0, which the caller frees. */

/* Keeps nearly all the shortest paths of a tree legal, however uneven the tree is. */
uint32_t *order_by_height(const struct graph *graph, const uint16_t *height);
/* The highest first, as far as the cabling allows. */
uint32_t *order_from_top(const struct graph *graph, const uint16_t *height);
/* Breadth first; or else, if `densely`, always the switch with the most links to those placed. */
uint32_t *order_around(const struct graph *graph, uint32_t root, bool densely);
/* As close to a saved order, which may be NULL, as the cabling allows, so that routes need not
 * move.
 */
uint32_t *order_restore(const struct graph *graph, const struct blob *saved);

/* The ranks as they were saved, with NONE for a switch that has come since. */
uint32_t *order_as_saved(const struct graph *graph, const struct blob *saved);

struct blob *order_save(const struct graph *graph, const uint32_t *rank);
