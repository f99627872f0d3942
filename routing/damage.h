/* The routes that a repair must mend, since they do not arrive or make an illegal turn, and the
 * load of all the others. Private to routing/. */
#pragma once

#include "routing/difference.h"
#include "routing/flow.h"

struct damage {
    const uint32_t *rank;
    bool *broken;  /* by LID */
    int64_t *load; /* by exit: the pairs of hosts whose route leaves by it, and arrives */
    size_t routes_followed;

    /* Only a baseline gives a list. A walk of every route may find too many to keep. */
    bool is_listed;
    VECTOR(struct route) lost; /* by LID */
    struct flow flow;
};

/* `rank` is as in next_hops.h, and borrowed. `baseline` may be NULL: it saves work, and changes
 * nothing else. */
struct damage damage_find(const struct graph *graph, const uint32_t *rank,
                          struct blob *const *tables, const struct baseline *baseline);
void damage_clear(struct damage *damage);

/* Lists the switches whose route to a broken LID is lost, in no set order, and returns how many.
 * The LID's entries must still be as they were found. */
size_t damage_list(struct damage *damage, struct blob *const *tables, unsigned lid, uint16_t *lost);
