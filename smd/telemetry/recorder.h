/* Keeps the history of the links. The master makes a sample on a worker, as often as the history's
 * size allows. Every member remembers the counters as they were at the last sample, so that it can
 * tell of the time since, and a new master's first sample begins where the old one's last ended. */
#pragma once

#include "smd/telemetry/link_history.h"
#include "smd/telemetry/poller.h"

/* All borrowed. */
struct recorder_parts {
    struct loop *loop;
    struct replica *replica;
    struct state *state;
    const struct settings *settings;
    const struct poller *poller;
};

struct recorder;

/* The replica's and the state's watchers point at it: free the replica first. */
struct recorder *recorder_new(const struct recorder_parts *parts);
/* Accepts NULL. */
void recorder_free(struct recorder *recorder);

/* The history up to this moment. The caller owns it. */
struct link_history *recorder_history(const struct recorder *recorder);
