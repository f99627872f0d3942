/* Choosing trees that hold no credit loop, with each other or with unicast. Private to routing/. */
#pragma once

#include "routing/multicast_trees.h"

struct forest {
    const struct graph *graph;
    struct routing_result *routing;
    /* By switch: it has hosts, or members. A tree is judged by the part that joins all of those, so
     * that no host's join changes the choice. */
    bool *span;
    uint16_t sls[MULTICAST_TREES]; /* a bit for each SL of a tree's groups; 0 if it has none */

    uint16_t *eccentricities;
    struct branch *trees[MULTICAST_TREES]; /* those that have groups, at least */
};

/* With the switches that have hosts as its span, and no groups. */
struct forest forest_new(const struct graph *graph, struct routing_result *routing);
void forest_clear(struct forest *forest);
/* The first choice, which needs no waits. */
void forest_grow(struct forest *forest);
/* Replaces trees that close a loop. If no others will do, they stay, and it names the loop. */
bool forest_check(struct forest *forest, struct error *loop);
