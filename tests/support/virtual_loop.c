#include "tests/support/virtual_loop.h"

#include <sys/param.h>

#include "base/alloc.h"
#include "tests/support/fabrics.h"

#define START_OF_2026 1767225600000U

struct job {
    callback *work, *done;
    void *context;
    millis due;
};

typedef VECTOR(struct job) jobs;

struct virtual_loop {
    struct loop loop;
    millis *clock;
    jobs jobs;
    millis jobs_due; /* the soonest */
    bool hung;
    unsigned slowest_ms;
    uint64_t *dice;
};

static millis now(struct loop *loop)
{
    return *((struct virtual_loop *)loop)->clock;
}

static millis wall_clock(struct loop *loop)
{
    return START_OF_2026 + now(loop);
}

static void add_job(struct virtual_loop *self, struct job job)
{
    self->jobs_due = self->jobs.count ? MIN(self->jobs_due, job.due) : job.due;
    PUSH(self->jobs, job);
}

static void offload(struct loop *loop, callback *work, callback *done, void *context)
{
    struct virtual_loop *self = (struct virtual_loop *)loop;

    if (self->slowest_ms && !test_random(self->dice, 3))
        add_job(self, (struct job){work, done, context,
                                   now(loop) + 1 + test_random(self->dice, self->slowest_ms)});
    else
        add_job(self, (struct job){work, done, context, now(loop) + 1});
}

static void wake_at(struct loop *loop, millis due)
{
}

struct loop *virtual_loop_new(millis *clock)
{
    static const struct loop_ops ops = {now, wall_clock, offload, wake_at};
    struct virtual_loop *self = NEW(struct virtual_loop);

    self->loop.ops = &ops;
    self->clock = clock;
    return &self->loop;
}

static void finish_jobs(struct virtual_loop *self, millis until)
{
    jobs due = self->jobs;

    self->jobs = (jobs){0};
    EACH(job, due) {
        if (job->due > until) {
            add_job(self, *job);
            continue;
        }
        job->work(job->context);
        job->done(job->context);
    }
    free(due.items);
}

void virtual_loop_free(struct loop *loop)
{
    struct virtual_loop *self = (struct virtual_loop *)loop;

    while (self->jobs.count)
        finish_jobs(self, NEVER);
    free(self);
}

millis virtual_loop_next(const struct loop *loop)
{
    const struct virtual_loop *self = (const struct virtual_loop *)loop;

    return MIN(loop->timers ? loop->timers->due : NEVER,
               self->jobs.count && !self->hung ? self->jobs_due : NEVER);
}

void virtual_loop_turn(struct loop *loop)
{
    struct virtual_loop *self = (struct virtual_loop *)loop;

    if (self->jobs.count && !self->hung && self->jobs_due <= now(loop))
        finish_jobs(self, self->slowest_ms ? now(loop) : NEVER);
    loop_fire_timers(loop);
}

void virtual_loop_run(struct loop *loop, millis duration)
{
    millis *clock = ((struct virtual_loop *)loop)->clock, end = *clock + duration;

    for (millis next; (next = virtual_loop_next(loop)) <= end;) {
        *clock = MAX(*clock, next);
        virtual_loop_turn(loop);
    }
    *clock = end;
}

void virtual_loop_hang_workers(struct loop *loop, bool hung)
{
    ((struct virtual_loop *)loop)->hung = hung;
}

void virtual_loop_slow_workers(struct loop *loop, unsigned slowest_ms, uint64_t *dice)
{
    ((struct virtual_loop *)loop)->slowest_ms = slowest_ms;
    ((struct virtual_loop *)loop)->dice = dice;
}
