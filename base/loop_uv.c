#include "base/loop_uv.h"

#include <time.h>

#include "base/alloc.h"

/* Routing, SA, the store, the policy's files and the clients each use only one or two at a time, so
 * with this many none of them waits for another. */
#define WORKERS "8"

struct posted {
    callback *run;
    void *context;
};

typedef VECTOR(struct posted) posted_list;

struct real_loop {
    struct loop loop;
    uv_loop_t uv;
    uv_timer_t alarm;
    uv_idle_t at_once; /* libuv would rerun a zero timer without polling for I/O in between */
    uv_async_t inbox_filled;
    uv_mutex_t inbox_lock;
    posted_list inbox;
    uv_prepare_t turn_ended;
    struct turn_length busy_so_far;
    bool timers_have_waited;
};

struct job {
    uv_work_t request;
    callback *work, *done;
    void *context;
};

static uint64_t read_microseconds(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

static millis now(struct loop *loop)
{
    return read_microseconds(CLOCK_BOOTTIME) / 1000;
}

static millis wall_clock(struct loop *loop)
{
    return read_microseconds(CLOCK_REALTIME) / 1000;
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

/* Wall time in microseconds, less what libuv counts as idle. */
static uint64_t busy_time(struct real_loop *real)
{
    return (uv_hrtime() - uv_metrics_idle_time(&real->uv)) / 1000;
}

/* Timers never wait twice, or a flood of MADs would stop them. */
static void on_idle(uv_idle_t *idle)
{
    struct real_loop *real = idle->loop->data;

    real->timers_have_waited = !real->timers_have_waited &&
                               busy_time(real) - real->busy_so_far.wall > FULL_TURN_MS * 1000UL;
    if (real->timers_have_waited)
        return;
    uv_idle_stop(idle);
    loop_fire_timers(&real->loop);
}

static void on_alarm(uv_timer_t *alarm)
{
    uv_idle_start(&((struct real_loop *)alarm->loop->data)->at_once, on_idle);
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

void loop_uv_post(struct loop *loop, callback *run, void *context)
{
    struct real_loop *real = (struct real_loop *)loop;

    uv_mutex_lock(&real->inbox_lock);
    PUSH(real->inbox, (struct posted){run, context});
    uv_mutex_unlock(&real->inbox_lock);
    uv_async_send(&real->inbox_filled);
}

size_t loop_uv_run_posted(struct loop *loop)
{
    struct real_loop *real = (struct real_loop *)loop;

    uv_mutex_lock(&real->inbox_lock);
    posted_list taken = real->inbox;
    real->inbox = (posted_list){0};
    uv_mutex_unlock(&real->inbox_lock);
    EACH(posted, taken)
        posted->run(posted->context);
    free(taken.items);
    return taken.count;
}

static void on_posted(uv_async_t *async)
{
    loop_uv_run_posted(async->loop->data);
}

/* libuv calls this just before it polls. It runs I/O callbacks from inside the poll, so a turn is
 * the busy time from one call to the next. */
static void on_turn_ended(uv_prepare_t *prepare)
{
    struct real_loop *real = prepare->loop->data;
    struct turn_length before = real->busy_so_far;
    struct turn_length busy = {busy_time(real), read_microseconds(CLOCK_THREAD_CPUTIME_ID)};

    real->busy_so_far = busy;
    if (before.wall)
        loop_note_turn(&real->loop,
                       (struct turn_length){busy.wall - before.wall, busy.cpu - before.cpu});
}

struct loop *loop_uv_new(void)
{
    static const struct loop_ops ops = {now, wall_clock, offload, wake_at};
    struct real_loop *real = NEW(struct real_loop);

    real->loop.ops = &ops;
    setenv("UV_THREADPOOL_SIZE", WORKERS, false);
    if (uv_loop_init(&real->uv) < 0 || uv_loop_configure(&real->uv, UV_METRICS_IDLE_TIME) < 0 ||
        uv_async_init(&real->uv, &real->inbox_filled, on_posted) < 0 ||
        uv_mutex_init(&real->inbox_lock) < 0)
        abort();
    real->uv.data = real;
    uv_timer_init(&real->uv, &real->alarm);
    uv_idle_init(&real->uv, &real->at_once);
    uv_prepare_init(&real->uv, &real->turn_ended);
    uv_prepare_start(&real->turn_ended, on_turn_ended);
    uv_unref((uv_handle_t *)&real->turn_ended);
    uv_unref((uv_handle_t *)&real->inbox_filled);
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
    uv_close((uv_handle_t *)&real->inbox_filled, NULL);
    uv_close((uv_handle_t *)&real->turn_ended, NULL);
    uv_run(&real->uv, UV_RUN_DEFAULT);
    uv_loop_close(&real->uv);
    uv_mutex_destroy(&real->inbox_lock);
    free(real->inbox.items);
    free(real);
}

void loop_uv_free_data(uv_handle_t *handle)
{
    free(handle->data);
}
