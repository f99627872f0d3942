#include "base/loop_uv.h"

#include <time.h>

#include "base/alloc.h"

struct real_loop {
    struct loop loop;
    uv_loop_t uv;
    uv_timer_t alarm;
    uv_idle_t at_once; /* libuv would rerun a zero timer without polling for I/O in between */
};

struct job {
    uv_work_t request;
    callback *work, *done;
    void *context;
};

static millis read_clock(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (millis)now.tv_sec * 1000 + (millis)now.tv_nsec / 1000000;
}

static millis now(struct loop *loop)
{
    return read_clock(CLOCK_BOOTTIME);
}

static millis wall_clock(struct loop *loop)
{
    return read_clock(CLOCK_REALTIME);
}

static void run_job(uv_work_t *request)
{
    struct job *job = (struct job *)request;

    job->work(job->context);
}

static void finish_job(uv_work_t *request, int status)
{
    struct job *job = (struct job *)request;

    job->done(job->context);
    free(job);
}

static void offload(struct loop *loop, callback *work, callback *done, void *context)
{
    struct job *job = NEW(struct job);

    *job = (struct job){.work = work, .done = done, .context = context};
    uv_queue_work(loop_uv_raw(loop), &job->request, run_job, finish_job);
}

static void on_alarm(uv_timer_t *alarm)
{
    loop_fire_timers(alarm->loop->data);
}

static void on_idle(uv_idle_t *idle)
{
    uv_idle_stop(idle);
    loop_fire_timers(idle->loop->data);
}

static void wake_at(struct loop *loop, millis due)
{
    struct real_loop *real = (struct real_loop *)loop;
    millis present = now(loop);

    if (due <= present) {
        uv_idle_start(&real->at_once, on_idle);
        return;
    }
    uv_update_time(&real->uv);
    uv_timer_start(&real->alarm, on_alarm, due - present, 0);
}

struct loop *loop_uv_new(void)
{
    static const struct loop_ops ops = {now, wall_clock, offload, wake_at};
    struct real_loop *real = NEW(struct real_loop);

    real->loop.ops = &ops;
    if (uv_loop_init(&real->uv) < 0)
        abort();
    real->uv.data = real;
    uv_timer_init(&real->uv, &real->alarm);
    uv_idle_init(&real->uv, &real->at_once);
    return &real->loop;
}

uv_loop_t *loop_uv_raw(struct loop *loop)
{
    return &((struct real_loop *)loop)->uv;
}

void loop_uv_free(struct loop *loop)
{
    struct real_loop *real = (struct real_loop *)loop;

    uv_close((uv_handle_t *)&real->alarm, NULL);
    uv_close((uv_handle_t *)&real->at_once, NULL);
    uv_run(&real->uv, UV_RUN_DEFAULT);
    uv_loop_close(&real->uv);
    free(real);
}

void loop_uv_free_data(uv_handle_t *handle)
{
    free(handle->data);
}
