/* Named moments at which a drill can have smd kill itself. A kill that is timed from outside misses
 * a moment that lasts a millisecond. Nothing can arm a point unless smd runs with --simulated. */
#pragma once

#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>

enum crash_point {
    CRASH_NOWHERE,
    CRASH_IN_SWEEP,        /* a switch has just taken a block of its forwarding table */
    CRASH_IN_SNAPSHOT,     /* a standby has been sent all of a snapshot but its last part */
    CRASH_BEFORE_HANDOVER, /* this master has stepped down, and has not sent HANDOVER */
    CRASH_AFTER_HANDOVER,  /* it has just sent it */
    CRASH_POINTS,
};

/* Ended by NULL. */
extern const char *const crash_point_names[CRASH_POINTS + 1];

/* Queue this signal, with the point as its value. smd answers in its log, with the first of these
 * lines at once, and with the second as it dies. Each takes its process ID. */
#define CRASH_POINT_SIGNAL SIGUSR2
#define CRASH_POINT_ARMED "process %d has armed a crash point"
#define CRASH_POINT_REACHED "process %d has reached its crash point"

void crash_points_allow(void);

extern atomic_int armed_crash_point;
_Noreturn void crash_now(void);

static inline bool crash_point_is_armed(enum crash_point point)
{
    return atomic_load_explicit(&armed_crash_point, memory_order_relaxed) == (int)point;
}

static inline void crash_point(enum crash_point point)
{
    if (crash_point_is_armed(point))
        crash_now();
}
