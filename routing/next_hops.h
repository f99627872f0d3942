/* The shortest legal ways to one switch.
 *
 * With an order of switches, a route may never go up, to an earlier switch, once it has gone down.
 * Tables are by destination, so a switch that routes enter going down must itself go on down. */
#pragma once

#include "routing/graph.h"

struct way {
    uint32_t exit;
    uint16_t to;
    bool goes_down, comes_down; /* this direction of the cable, and the other */
};

/* Its owner frees `ways`, and may reorder those of each switch. */
struct oriented_graph {
    const struct graph *graph;
    const uint32_t *rank; /* borrowed; NULL allows every turn */
    struct way *ways;     /* by link */
};

struct oriented_graph graph_orient(const struct graph *graph, const uint32_t *rank);

struct next_hops {
    const struct oriented_graph *oriented;
    uint16_t *distance; /* by switch */
    bool *descending;   /* by switch */
    uint16_t *outwards; /* the switches that can reach the home, which is the first */
    size_t reached;
    struct way *choices; /* for outwards[i], from end_choice[i - 1] up to end_choice[i] */
    uint32_t *end_choice;
};

void next_hops_init(struct next_hops *next_hops, const struct oriented_graph *oriented);
void next_hops_clear(struct next_hops *next_hops);
/* Fills in all but the choices. The two calls after it rest on that. */
void next_hops_measure(struct next_hops *next_hops, uint32_t home);
/* The choices of one switch. Returns how many. */
uint32_t next_hops_of(const struct next_hops *next_hops, uint16_t at, struct way *ways);
/* The choices of every switch. */
void next_hops_list(struct next_hops *next_hops);

static inline unsigned way_port(const struct graph *graph, uint32_t from, const struct way *way)
{
    return way->exit - (unsigned)(from * graph->stride);
}
