/* What the checks that come after unicast routing need to know of its result. */
#pragma once

#include "routing/routing.h"
#include "routing/waits.h"

/* The table that a switch is to hold: the result's, or else the installed one. */
const struct blob *planned_table(const struct graph *graph, const struct routing_result *routing,
                                 uint32_t at);
/* A copy of the waits of those tables. A result that has none gets them, by a walk of every route.
 */
struct waits planned_waits(const struct graph *graph, struct routing_result *routing);
/* Whether the engine routes up and then down, and has its order of switches in its notes. */
bool planned_by_order(const struct routing_memo *memo);
