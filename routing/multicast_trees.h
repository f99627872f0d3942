/* The spanning trees that multicast uses. Private to routing/. */
#pragma once

#include "routing/planned.h"

/* MLIDs take them in turn, so that no one spine carries every group. */
enum { MULTICAST_TREES = 8 };

/* By switch. */
struct branch {
    uint32_t parent;  /* NONE at the root */
    uint32_t mbps;    /* of the slowest link on the way to the root */
    uint8_t up, down; /* the cable to the parent: its port here, and there */
};

/* By switch, the hops to the farthest switch that has hosts. The caller frees all results. */
uint16_t *multicast_eccentricities(const struct graph *graph);
/* By shortest paths from a most central switch. */
struct branch *multicast_tree(const struct graph *graph, const uint16_t *eccentricities,
                              unsigned number);
/* As near to that as it can be if every parent is earlier in the order, so that no packet goes up
 * after it has gone down. */
struct branch *multicast_tree_in_order(const struct graph *graph, const uint16_t *eccentricities,
                                       const uint32_t *rank, unsigned number);
/* The unicast routes to one switch. Under dimension order that is a comb, which makes the forbidden
 * turn along one line only, and a loop needs two. */
struct branch *multicast_tree_of_routes(const struct graph *graph,
                                        const struct routing_result *routing, uint32_t root);
