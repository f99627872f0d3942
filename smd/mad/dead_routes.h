/* Which cables of the directed routes have stopped passing SMPs. A dead spine silences every node
 * behind it, and the kernel has no room to give each of them all its tries. Private to smp.c. */
#pragma once

#include "base/alloc.h"
#include "base/guid_map.h"
#include "base/loop.h"
#include "fabric/directed.h"

/* Empty when zeroed. */
struct dead_routes {
    struct guid_map by_route; /* every beginning of a route that has lost an SMP */
    VECTOR(struct route_silence) silences;
};

void dead_routes_clear(struct dead_routes *routes);
void dead_routes_answered(struct dead_routes *routes, const struct dr_path *path);
void dead_routes_missed(struct dead_routes *routes, const struct dr_path *path, millis sent_at);
/* Since when some part of this route has lost every one of many SMPs; NEVER if none has. */
millis dead_routes_since(const struct dead_routes *routes, const struct dr_path *path);

/* A nonzero key for the first `hops` of a route. Two routes seldom share one. */
uint64_t route_key(const struct dr_path *path, unsigned hops);
