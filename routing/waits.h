/* Which channels wait for which. A channel is one VL of one exit; a packet that holds it waits for
 * a channel of the switch beyond. A cycle here is a credit loop. */
#pragma once

#include "base/error.h"
#include "routing/graph.h"

/* Its owner frees `bits`. */
struct waits {
    const struct graph *graph;
    unsigned vls;
    size_t words; /* for each channel */
    uint64_t *bits;
};

struct waits waits_new(const struct graph *graph, unsigned vls);

/* `held` is exit * vls + VL, and `wanted` is port * vls + VL. */
static inline uint64_t *waits_word(const struct waits *waits, size_t held, unsigned wanted)
{
    return &waits->bits[held * waits->words + wanted / 64];
}

static inline void waits_add(const struct waits *waits, size_t held, unsigned wanted)
{
    *waits_word(waits, held, wanted) |= 1ULL << wanted % 64;
}

static inline void waits_remove(const struct waits *waits, size_t held, unsigned wanted)
{
    *waits_word(waits, held, wanted) &= ~(1ULL << wanted % 64);
}

static inline bool waits_has(const struct waits *waits, size_t held, unsigned wanted)
{
    return *waits_word(waits, held, wanted) >> wanted % 64 & 1;
}

/* The next channel for which `held` waits, or NONE. `cursor` starts at 0. */
uint32_t waits_next(const struct waits *waits, size_t held, unsigned *cursor);
void waits_merge(struct waits *into, const struct waits *from);
/* Fails, and names the links, if there is a cycle. */
bool waits_check(const struct waits *waits, struct error *error);

/* Waits as a blob, to be kept. They fit any graph of the same switches. */
struct blob *waits_save(const struct waits *waits);
struct waits waits_restore(const struct graph *graph, unsigned vls, const struct blob *saved);
/* As waits_check, but it searches only from what was added to `saved`, which holds no cycle. */
bool waits_check_added(const struct waits *waits, const struct blob *saved, struct error *error);
