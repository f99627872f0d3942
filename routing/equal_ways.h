/* The ports that could take the place of one entry in up/down tables, whatever else is exchanged.
 *
 * Such a port goes the same way, up or down, by a route that is as long and makes no illegal turn.
 * Exchanges therefore change no route's length or direction, so that any mixture of old and new
 * entries is free of forwarding loops and of credit loops. */
#pragma once

#include "routing/graph.h"

struct equal_ways {
    const struct graph *graph;
    const uint32_t *rank;       /* borrowed; as in next_hops.h */
    struct blob *const *tables; /* borrowed; every route in them must arrive */
    const struct destination *destination;
    struct known_route *known;
};

/* Its owner frees `known`, and sets `destination` before each series of calls. */
struct equal_ways equal_ways_new(const struct graph *graph, const uint32_t *rank,
                                 struct blob *const *tables);

static inline uint32_t equal_ways_exit(const struct equal_ways *ways, uint32_t at)
{
    return graph_exit(ways->graph, at, ways->tables[at]->bytes[ways->destination->lid]);
}

/* The length of the route from that switch. */
unsigned equal_ways_hops(struct equal_ways *ways, uint32_t at);
/* Fills in the other ports of a switch that is not the destination's own. Returns how many. */
size_t equal_ways_list(struct equal_ways *ways, uint32_t at, uint8_t ports[UINT8_MAX]);
