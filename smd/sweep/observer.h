/* Looks at a fabric that another SM runs, and rehearses a takeover. No Set leaves the port. */
#pragma once

#include "smd/sweep/sweeper.h"

enum write_kind {
    WRITE_PORT_INFO,
    WRITE_SWITCH_INFO,
    WRITE_UNICAST,
    WRITE_MULTICAST,
    WRITE_PKEYS,
    WRITE_QOS,
    WRITE_ADAPTIVE,
    WRITE_OTHER,
    WRITE_KINDS
};

struct observation {
    const struct subnet *found;   /* as the other SM has left it */
    const struct subnet *planned; /* what a takeover would leave; if NULL, `problem` says why */
    bool host_routes_loop;        /* whether those between hosts hold a credit loop by themselves */
    bool routes_verify;
    struct error routes_fault, problem;
    size_t writes[WRITE_KINDS], nodes[WRITE_KINDS];
};

struct observer;

/* Copies `parts`, whose replica must never lead. From now on their `smps` send no Set. It publishes
 * the fabric as it finds it. A watcher points at it: free it when the loop has ended. */
struct observer *observer_new(const struct sweep_parts *parts);
void observer_free(struct observer *observer);

/* Reads the fabric afresh, and rehearses. `done` is called once, and borrows the observation. */
typedef void observation_ready(void *context, const struct observation *observation);
void observer_rehearse(struct observer *observer, observation_ready *done, void *context);
/* The fabric as it was last read, or NULL. */
const struct subnet *observer_subnet(const struct observer *observer);
const struct settings *observer_settings(const struct observer *observer);
