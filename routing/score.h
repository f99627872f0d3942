/* How well tables will carry traffic. */
#pragma once

#include "routing/graph.h"

/* The mean share of its own link that a flow gets when hosts pair off at random, estimated from the
 * same pairings on every call. A flow that does not arrive gets nothing. */
double score_bandwidth(const struct graph *graph, struct blob *const *tables);

struct adaptive_routes;
/* The same, where each switch spreads a flow evenly over its group. The routes must have verified.
 */
double score_spread_bandwidth(const struct adaptive_routes *routes);

/* By exit: the pairs of hosts whose route to the first LID leaves by it. The caller frees it. */
int64_t *score_loads(const struct graph *graph, struct blob *const *tables);
