/* The commands "groups", "path" and "sa-stats". */
#pragma once

#include "smd/control/control.h"
#include "smd/sa/sa.h"

/* Their context. All borrowed. */
struct sa_sources {
    struct sa *sa;
    const struct state *state;
    struct registry *registry;
    const struct policy_state *policy;
};

/* Where the argument "pkey" is a partition's name, puts its P_Key there. If no one partition has
 * that name, it ends the call and returns false. */
bool call_resolve_partition(struct call *call, json_t *arguments,
                            const struct policy_state *policy);

/* The answer to "sa-stats", which the caller owns. */
json_t *sa_describe_statistics(const struct sa_sources *sources);
