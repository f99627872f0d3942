/* Verifying tables that differ little from verified ones, at a cost in proportion to the
 * difference.
 *
 * The routes that differ are followed, and their waits join the earlier ones. Those may include
 * some that have gone, so they can hide no loop, but can show one that is not there. They are
 * carried on only between links that keep their direction in the up/down order, and so close no
 * loop with any that later checks add. */
#pragma once

#include "routing/baseline.h"
#include "routing/verify.h"

/* For tables on one VL, with their engine's notes. `baseline` may be NULL. False if it cannot tell,
 * and then only a walk of every route can. Otherwise it gives the verdict of verify_keeping_waits
 * with STOP_AT_A_LOSS, and the waits if nothing is lost. */
bool recheck_routes(const struct graph *graph, struct blob *const *tables, const struct blob *notes,
                    const struct baseline *baseline, struct verdict *verdict, struct blob **waits);
