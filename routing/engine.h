/* What a routing engine is given, and what it must fill in. Private to routing/. */
#pragma once

#include "base/error.h"
#include "routing/graph.h"

struct engine_job {
    const struct graph *graph;
    bool repair;                 /* keep the installed entries that are still legal */
    const struct blob *previous; /* this engine's notes from last time, or NULL */
    struct blob **tables;        /* by switch, filled with NO_ROUTE */
    struct blob *notes;          /* for next time; the job's owner releases it */
};

/* An engine that cannot route this fabric returns false, and says why. */
bool route_auto(struct engine_job *job, struct error *why);
bool route_minhop(struct engine_job *job, struct error *why);
