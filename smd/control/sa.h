/* The commands "groups", "path" and "sa-stats". */
#pragma once

#include "smd/control/control.h"
#include "smd/sa/sa.h"

/* Their context. All borrowed. */
struct sa_sources {
    struct sa *sa;
    const struct state *state;
    struct registry *registry;
};

/* The answer to "sa-stats", which the caller owns. */
json_t *sa_describe_statistics(const struct sa_sources *sources);
