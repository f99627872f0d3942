/* The clock, timers and workers, as every part sees them. The daemon backs a loop with libuv
 * (loop_uv.h); tests back it with virtual time. All of it belongs to the loop's thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef uint64_t millis;
#define NEVER UINT64_MAX

typedef void callback(void *context);

struct loop;

struct loop_ops {
    /* Never 0, never goes back, and keeps running while the machine is suspended. */
    millis (*now)(struct loop *loop);
    /* Since 1970. Only for telling people when something happened. */
    millis (*wall_clock)(struct loop *loop);
    void (*offload)(struct loop *loop, callback *work, callback *done, void *context);
    /* The first timer is now due at `due`: call loop_fire_timers then. */
    void (*wake_at)(struct loop *loop, millis due);
};

/* Embedded in its owner, which stops it before going away. */
struct timer {
    struct loop *loop;
    callback *fire;
    void *context;
    millis due;
    uint64_t round;
    struct timer *prev, *next;
};

/* A turn is all that a loop does between two looks at its descriptors. Nothing else, not even an
 * SMInfo, is answered meanwhile. In microseconds. */
struct turn_length {
    uint64_t wall, cpu;
};

enum { RECENT_SECONDS = 60 };

/* A turn that has lasted longer than this leaves the timers that are still due to the next. */
enum { FULL_TURN_MS = 3 };

struct loop {
    const struct loop_ops *ops;
    struct timer *timers; /* soonest first */
    uint64_t round;
    millis first_beat;
    struct turn_length longest_turn;
    struct {
        uint64_t second;
        struct turn_length longest;
    } recent[RECENT_SECONDS];
};

static inline millis loop_now(struct loop *loop)
{
    return loop->ops->now(loop);
}

static inline millis loop_wall_clock(struct loop *loop)
{
    return loop->ops->wall_clock(loop);
}

/* Runs `work` on a worker and then `done` on the loop. It cannot be cancelled: `context` lives
 * until `done`, and `work` reads only what nobody changes. */
static inline void loop_offload(struct loop *loop, callback *work, callback *done, void *context)
{
    loop->ops->offload(loop, work, done, context);
}

void timer_init(struct timer *timer, struct loop *loop, callback *fire, void *context);
/* Fires once, and never from inside these calls. Starting a running timer moves it. */
void timer_start(struct timer *timer, millis delay);
/* The same, except that a running timer only ever moves closer. */
void timer_start_within(struct timer *timer, millis delay);
/* For chores that repeat: fires within one period, at a time that all periods share as far as they
 * divide each other. Being woken costs an idle member more than its chores do. */
void timer_start_on_beat(struct timer *timer, millis period);
void timer_stop(struct timer *timer);
bool timer_running(const struct timer *timer);

/* The longest of the turns in the last minute, by each clock. */
struct turn_length loop_longest_recent_turn(struct loop *loop);

/* For backends that can measure a turn. */
void loop_note_turn(struct loop *loop, struct turn_length turn);
/* For backends. Timers started while this runs wait for the next call, so that I/O gets a turn. */
void loop_fire_timers(struct loop *loop);
