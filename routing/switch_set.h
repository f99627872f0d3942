/* A few of a graph's switches, at a cost in proportion to their number. Private to routing/. */
#pragma once

#include "routing/graph.h"

struct switch_set {
    const struct graph *graph;
    uint16_t *items; /* in the order in which they were added */
    size_t count;
    bool *has; /* by switch */
};

struct switch_set switch_set_new(const struct graph *graph);
void switch_set_clear(struct switch_set *set);
void switch_set_empty(struct switch_set *set);

/* Ignores NO_SWITCH. */
static inline void switch_set_add(struct switch_set *set, uint16_t at)
{
    if (at != NO_SWITCH && !set->has[at]) {
        set->has[at] = true;
        set->items[set->count++] = at;
    }
}

void switch_set_add_all(struct switch_set *set);
/* Adds every switch whose route to the LID passes a member. */
void switch_set_add_upstream(struct switch_set *set, struct blob *const *tables, unsigned lid);
