/* The routes that are not as in a baseline. A route, from one switch to one LID, is as it was if
 * the port that has the LID, each entry on the way and each link that those use are all the same.
 * A link is the same if it leads to the same switch, and still goes up the order, or down.
 * Private to routing/. */
#pragma once

#include "routing/baseline.h"

struct route {
    uint16_t lid, from;
};

struct difference {
    const struct graph *graph;
    const struct baseline *baseline;
    uint16_t *old_index;         /* by switch: its number in the baseline */
    uint16_t *new_index;         /* the reverse; NO_SWITCH for one that has gone */
    VECTOR(uint32_t) exits;      /* those whose link is not the same */
    VECTOR(struct route) routes; /* by LID */
};

/* Compares the switches and the links. `old_rank` is by the baseline's switch. False if a switch is
 * new. The caller clears `difference` in any case. */
bool difference_of_links(struct difference *difference, const struct graph *graph,
                         const uint32_t *rank, const struct baseline *baseline,
                         const uint32_t *old_rank);
/* Then lists the routes. False if so many differ that a walk of every route is quicker. */
bool difference_of_routes(struct difference *difference, struct blob *const *tables);
void difference_clear(struct difference *difference);

/* The most routes that are worth following one by one. */
size_t difference_limit(const struct graph *graph);
