/* The plan of the cables that the cluster keeps. Its records are replicated and stored. */
#pragma once

#include "fabric/cable_plan.h"
#include "proto/cabling.pb-c.h"
#include "sync/replica.h"

/* NULL if none is kept. Borrowed; take a reference to give it to a worker. */
struct blob *kept_plan_packed(const struct replica *replica);
/* On any thread. The caller frees the result, which is NULL if `packed` is. */
struct cable_plan *kept_plan_open(const struct blob *packed);
bool kept_plan_is_enforced(const struct replica *replica);

/* For the master. Both return whether anything changed. */
bool kept_plan_put(struct replica *replica, const char *csv, const Smd__CablePlanTerms *terms);
bool kept_plan_drop(struct replica *replica);
