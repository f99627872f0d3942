/* The uplinks that each switch of a tree would have if no cable were missing. Switches of one level
 * that are joined above it are taken to be cabled alike, so each has a place for every uplink that
 * any of them has, and counterparts have the same place. */
#pragma once

#include "routing/graph.h"

struct uplinks {
    uint32_t *place;   /* by exit; NONE if it does not lead up */
    uint32_t *places;  /* by switch */
    uint32_t *parents; /* by switch: the switches that those places lead to */
    size_t present, missing;
};

struct uplinks uplinks_find(const struct graph *graph, const uint16_t *height);
void uplinks_clear(struct uplinks *uplinks);

/* How many earlier cables join the same two switches. */
unsigned parallel_index(const struct graph *graph, const struct link *link);
