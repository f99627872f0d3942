/* The routes that are not as in a baseline. A route, from one switch to one LID, is as it was if
 * the port that has the LID, each entry on the way and each cable that those use are all the same.
 * Private to routing/. */
#pragma once

#include "routing/baseline.h"

struct route {
    uint16_t lid, from;
};

struct difference {
    uint16_t *old_index;         /* by switch: its number in the baseline */
    uint16_t *new_index;         /* the reverse; NO_SWITCH for one that has gone */
    bool *same_cable;            /* by exit */
    VECTOR(struct route) routes; /* by LID */
};

/* False, with nothing to clear, if `baseline` is NULL, if a switch is new, or if so much differs
 * that a walk of every route is quicker. */
bool difference_find(struct difference *difference, const struct graph *graph,
                     struct blob *const *tables, const struct baseline *baseline);
void difference_clear(struct difference *difference);

/* The most routes that are worth following one by one. */
size_t difference_limit(const struct graph *graph);
