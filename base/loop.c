#include "base/loop.h"

#include <stddef.h>
#include <sys/param.h>

#include <utlist.h>

void timer_init(struct timer *timer, struct loop *loop, callback *fire, void *context)
{
    *timer = (struct timer){.loop = loop, .fire = fire, .context = context};
}

bool timer_running(const struct timer *timer)
{
    return timer->prev != NULL;
}

void timer_stop(struct timer *timer)
{
    if (!timer_running(timer))
        return;
    DL_DELETE(timer->loop->timers, timer);
    timer->prev = timer->next = NULL;
}

static int goes_first(const struct timer *queued, const struct timer *added)
{
    return queued->due <= added->due ? -1 : 1;
}

static void start_at(struct timer *timer, millis due)
{
    struct loop *loop = timer->loop;

    timer_stop(timer);
    timer->due = due;
    timer->round = loop->round;
    DL_INSERT_INORDER(loop->timers, timer, goes_first);
    if (loop->timers == timer)
        loop->ops->wake_at(loop, timer->due);
}

void timer_start(struct timer *timer, millis delay)
{
    start_at(timer, loop_now(timer->loop) + delay);
}

void timer_start_within(struct timer *timer, millis delay)
{
    millis due = loop_now(timer->loop) + delay;

    if (!timer_running(timer) || due < timer->due)
        start_at(timer, due);
}

void timer_start_on_beat(struct timer *timer, millis period)
{
    struct loop *loop = timer->loop;
    millis now = loop_now(loop);

    loop->first_beat = loop->first_beat ?: now;
    start_at(timer, now + period - (now - loop->first_beat) % period);
}

void loop_fire_timers(struct loop *loop)
{
    millis now = loop_now(loop);

    loop->round++;
    while (loop->timers && loop->timers->due <= now && loop->timers->round != loop->round) {
        struct timer *timer = loop->timers;

        timer_stop(timer);
        timer->fire(timer->context);
        if (loop_now(loop) - now > FULL_TURN_MS)
            break;
    }
    if (loop->timers)
        loop->ops->wake_at(loop, loop->timers->due);
}

static struct turn_length longer(struct turn_length a, struct turn_length b)
{
    return (struct turn_length){MAX(a.wall, b.wall), MAX(a.cpu, b.cpu)};
}

void loop_note_turn(struct loop *loop, struct turn_length turn)
{
    uint64_t second = loop_now(loop) / 1000;
    __typeof__(*loop->recent) *slot = &loop->recent[second % RECENT_SECONDS];

    slot->longest = slot->second == second ? longer(slot->longest, turn) : turn;
    slot->second = second;
    loop->longest_turn = longer(loop->longest_turn, turn);
}

struct turn_length loop_longest_recent_turn(struct loop *loop)
{
    uint64_t second = loop_now(loop) / 1000;
    struct turn_length longest = {0};

    for (size_t i = 0; i < RECENT_SECONDS; i++)
        if (second - loop->recent[i].second < RECENT_SECONDS)
            longest = longer(longest, loop->recent[i].longest);
    return longest;
}
