/* Verifying tables that differ little from verified ones, at a cost in proportion to the
 * difference.
 *
 * A LID's routes are as they were if its entries, the cables that those use, and the port that has
 * it are all the same. The other LIDs are followed, and their waits join the earlier ones. Those
 * may include some that have gone, so they can hide no loop, but can show one that is not there. */
#pragma once

#include "routing/routing.h"
#include "routing/verify.h"

/* For tables on one VL. False if it cannot tell, and then only a walk of every route can. Otherwise
 * it gives the verdict of verify_keeping_waits with STOP_AT_A_LOSS. */
bool recheck_routes(const struct graph *graph, struct blob *const *tables,
                    const struct verified_routes *verified, struct verdict *verdict,
                    struct blob **waits);
