/* Loopback ports for a lab. Members reach each other through relays, so that a drill can silence
 * their network, without privileges, by stopping those. */
#pragma once

#include <sys/types.h>

/* A port that nobody else will be given, yet that a member can listen on. Close `holder` after. */
struct held_port {
    int holder;
    unsigned number;
};

struct held_port hold_port(void);

/* Starts a process that carries connections to port `to`, and sets `*from` to where it listens. */
pid_t relay_start(unsigned to, unsigned *from);
