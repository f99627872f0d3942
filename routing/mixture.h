/* One LID's entries while the switches go from old tables to new ones. Private to routing/. */
#pragma once

#include "fabric/vl_map.h"
#include "routing/switch_set.h"
#include "routing/waits.h"

enum age { BEFORE, AFTER, AGES };

/* At one switch. */
struct entry {
    uint32_t exit[AGES];
    uint16_t next[AGES]; /* the switch beyond, or NO_SWITCH */
    uint32_t wave;       /* in which it changes; NONE if it may change in any */
    uint32_t feeders;    /* for waves.c */
};

static inline bool entry_changes(const struct entry *entry)
{
    return entry->exit[BEFORE] != entry->exit[AFTER];
}

struct mixture {
    struct waits *waits; /* borrowed */
    const struct vl_map *vl_map;
    const uint32_t *in_vl_map;   /* by switch */
    const struct entry *entries; /* by switch; only those of `involved` are read */
    /* All whose routes, old or new, pass an entry that changes, and all that those routes pass. */
    const struct switch_set *involved;
    unsigned lid;
};

/* Adds the waits of every route that the entries can form, however each wave's writes interleave,
 * unless the new tables have them. */
void mixture_add_waits(const struct mixture *mixture);
