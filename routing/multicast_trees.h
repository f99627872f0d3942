/* The spanning trees that multicast uses. Private to routing/. */
#pragma once

#include "routing/graph.h"

/* MLIDs take them in turn, so that no one spine carries every group. */
enum { MULTICAST_TREES = 8 };

/* By switch. */
struct branch {
    uint32_t parent;  /* NONE at the root */
    uint32_t mbps;    /* of the slowest link on the way to the root */
    uint8_t up, down; /* the cable to the parent: its port here, and there */
};

/* By switch, the hops to the farthest switch that has hosts. The caller frees both results. */
uint16_t *multicast_eccentricities(const struct graph *graph);
struct branch *multicast_tree(const struct graph *graph, const uint16_t *eccentricities,
                              unsigned number);
