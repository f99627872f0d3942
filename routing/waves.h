/* The order in which to change tables under traffic. However the writes of one wave interleave, no
 * mixture of old and new entries forms a forwarding loop. */
#pragma once

#include "fabric/topology.h"

struct waves {
    size_t count, nodes;
    struct blob **tables; /* by wave and node */
};

/* From the topology's `lft`s to `wanted`, which is by node. There is at least one wave. */
struct waves waves_plan(const struct topology *topology, struct blob *const *wanted);
void waves_clear(struct waves *waves);

/* What the node is to hold once the wave has been written; NULL if it has no part in the wave. */
static inline struct blob *waves_table(const struct waves *waves, size_t wave, uint32_t node)
{
    return wave < waves->count ? waves->tables[wave * waves->nodes + node] : NULL;
}

/* The blocks of `wanted` that differ from `installed`, which may be NULL. */
size_t table_blocks_changed(const struct blob *installed, const struct blob *wanted);
bool table_block_differs(const struct blob *installed, const struct blob *wanted, size_t block);
