/* The master's round of the port counters. It asks a few nodes at a time, one query to each, at a
 * limited rate, and only while the subnet manager has nothing else to do. It also notes each cable
 * that a sweep finds gone. */
#pragma once

#include "smd/config/settings.h"
#include "smd/mad/port.h"
#include "smd/state/events.h"
#include "smd/state/state.h"

/* All borrowed. */
struct poller_parts {
    struct loop *loop;
    struct mad_port *port;
    struct replica *replica;
    struct state *state;
    struct events *events;
    const struct settings *settings;
    /* Whether the fabric is this member's, and no sweep is under way or due. */
    bool (*may_poll)(void *context);
    void *context;
};

struct poller;

struct poller *poller_new(const struct poller_parts *parts);
void poller_free(struct poller *poller);
void poller_serve(struct poller *poller, bool serving);
/* Takes counter_interval_ms from the settings again. */
void poller_retime(struct poller *poller);

struct poller_counts {
    uint64_t rounds, queries, timeouts, resets;
    millis last_round;
};

struct poller_counts poller_counts(const struct poller *poller);
