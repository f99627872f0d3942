/* What next_hops_measure finds, for many homes at once: each has one bit of a word. This suits a
 * caller that asks about a few switches for each home. */
#pragma once

#include "routing/next_hops.h"

enum { HOMES_AT_ONCE = 64 };

struct distances {
    const struct oriented_graph *oriented;
    unsigned digits;      /* binary digits of the longest distance */
    uint64_t *distance;   /* by digit and switch */
    uint64_t *reached;    /* by switch */
    uint64_t *descending; /* by switch */
};

/* For up to HOMES_AT_ONCE homes. The calls below know each by its index in `homes`. */
struct distances distances_measure(const struct oriented_graph *oriented, const uint16_t *homes,
                                   size_t count);
void distances_clear(struct distances *distances);

/* UNREACHABLE if the switch has no way there. */
unsigned distance_of(const struct distances *distances, unsigned home, uint16_t at);
/* As next_hops_of. */
uint32_t distances_ways(const struct distances *distances, unsigned home, uint16_t at,
                        struct way *ways);
