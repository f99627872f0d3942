/* The order in which to change tables under traffic. However the writes of one wave interleave, no
 * mixture of old and new entries forms a forwarding loop; nor a credit loop, unless `loop` says so.
 */
#pragma once

#include "routing/graph.h"
#include "routing/routing.h"

struct waves {
    size_t count, nodes;
    struct blob **tables; /* by wave and node */
    struct error loop;    /* a credit loop that a mixture may hold; empty if none can */
    size_t routes_followed;
};

/* From the topology's `lft`s to the result's, which may gain `waits`. There is at least one wave.
 */
struct waves waves_plan(const struct topology *topology, struct routing_result *routing);
void waves_clear(struct waves *waves);

/* What the node is to hold once the wave has been written; NULL if it has no part in the wave. */
static inline struct blob *waves_table(const struct waves *waves, size_t wave, uint32_t node)
{
    return wave < waves->count ? waves->tables[wave * waves->nodes + node] : NULL;
}
