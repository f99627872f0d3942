/* Hosts that keep themselves in the broadcast group as Linux does: each joins when its link comes
 * up or it is told to reregister, asks until it is answered, and otherwise stays quiet. */
#pragma once

#include "tests/support/world.h"

struct ipoib_host {
    const struct port *port;
    unsigned events; /* how many it has acted on */
    bool joined;
    uint64_t tid;
};

/* Its owner frees `items`. */
typedef VECTOR(struct ipoib_host) ipoib_hosts;

/* Takes over the world's `host_receives`. */
void ipoib_hosts_add(ipoib_hosts *hosts, struct world *world, const char *node);
/* Runs the world, with the hosts in it. */
void ipoib_hosts_run(ipoib_hosts *hosts, struct world *world, millis duration);
bool ipoib_hosts_all_joined(ipoib_hosts *hosts, struct world *world);
/* Whether a broadcast from each reaches every other exactly once. */
bool ipoib_hosts_hear_each_other(const ipoib_hosts *hosts, const struct world *world,
                                 struct error *why);
