#include "tests/support/virtual_loop.h"

#include <sys/param.h>

#include "base/alloc.h"

#define START_OF_2026 1767225600000U

struct job {
    callback *work, *done;
    void *context;
};

typedef VECTOR(struct job) jobs;

struct virtual_loop {
    struct loop loop;
    millis *clock;
    jobs jobs;
    millis jobs_due;
    bool hung;
};

static millis now(struct loop *loop)
{
    return *((struct virtual_loop *)loop)->clock;
}

static millis wall_clock(struct loop *loop)
{
    return START_OF_2026 + now(loop);
}

static void offload(struct loop *loop, callback *work, callback *done, void *context)
{
    struct virtual_loop *self = (struct virtual_loop *)loop;

    if (!self->jobs.count)
        self->jobs_due = now(loop) + 1;
    PUSH(self->jobs, (struct job){work, done, context});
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

static void finish_jobs(struct virtual_loop *self)
{
    jobs due = self->jobs;

    self->jobs = (jobs){0};
    EACH(job, due) {
        job->work(job->context);
        job->done(job->context);
    }
    free(due.items);
}

void virtual_loop_free(struct loop *loop)
{
    struct virtual_loop *self = (struct virtual_loop *)loop;

    while (self->jobs.count)
        finish_jobs(self);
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
        finish_jobs(self);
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
