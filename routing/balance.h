/* Fills tables from the next hops that an engine allows. Each LID takes the path with the least
 * load summed to its destination, and then adds the hosts' flows to that path. */
#pragma once

#include "routing/engine.h"

/* The way to one destination switch. A link is allowed if it leads one step closer, and, from a
 * switch that is `descending`, only if it goes down to another that is. */
struct approach {
    uint16_t *distance;
    bool *descending;
    const uint32_t *rank; /* "down" is towards a higher rank; NULL where links have no direction */
};

/* Finds `approach` filled with UNREACHABLE and false. */
typedef void approach_finder(const struct graph *graph, uint32_t destination,
                             struct approach *approach);

void balance_routes(struct engine_job *job, approach_finder *find, const uint32_t *rank);
