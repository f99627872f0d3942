/* Making one sample of the history, from the counters at its start and at its end. */
#pragma once

#include "smd/state/job_records.h"
#include "smd/telemetry/link_list.h"
#include "smd/telemetry/snapshot.h"

enum { ROUTINGS_KEPT = 4 };

/* The routes as they stood at one time. */
struct routing_then {
    const struct subnet *subnet;
    millis time;
};

/* It owns all of these. The loop fills it in, and hands it to one worker. */
struct sampling {
    struct snapshot *start, *end;
    /* Oldest first: at the start, just before links were lost or drained, and at the end. */
    struct routing_then routings[ROUTINGS_KEPT];
    size_t routing_count;
    struct job_history *jobs;
    millis round_ms;
};

/* Accepts NULL. */
void sampling_free(struct sampling *sampling);

/* Returns a packed LinkSample, which the caller owns. `*list` is the latest list or NULL, and is
 * replaced if the sample needs another, whose time is then the sample's. */
struct blob *sampling_run(struct sampling *sampling, struct link_list **list);
