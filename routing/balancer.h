/* What balance.c, which fills tables by load, shares with mend.c. Private to those two. */
#pragma once

#include "routing/flow.h"
#include "routing/next_hops.h"

struct balancer {
    const struct graph *graph;
    struct blob **tables;
    struct oriented_graph oriented;
    struct next_hops next_hops;
    bool bundles;
    struct flow flow;  /* the LID in hand */
    int64_t *load;     /* by exit; borrowed */
    int64_t *slowness; /* by exit */
    int64_t *cost;     /* by switch, to the home */
};

void balancer_start(struct balancer *work, const struct graph *graph, const uint32_t *rank,
                    struct blob **tables, int64_t *load);
void balancer_finish(struct balancer *work);

static inline int64_t balancer_link_cost(const struct balancer *work, uint32_t exit)
{
    return (work->load[exit] + 1) * work->slowness[exit];
}

/* Of the ways from `way` up to `end`. `cost` must be known for the switches that they lead to. */
const struct way *balancer_cheapest(const struct balancer *work, uint16_t at, const struct way *way,
                                    const struct way *end, const struct destination *destination);
/* Gives every switch that can reach the destination a new entry for it, and adds the load. */
void balancer_route_afresh(struct balancer *work, const struct destination *destination);
