#include "smd/control/client_thread.h"

#include <pthread.h>

#include "base/loop_uv.h"

enum { ALWAYS_FITS = 64 << 10 };

static const size_t memory_limits[] = {[HELD_REQUESTS] = 32 << 20, [HELD_ANSWERS] = 256 << 20};

struct client_thread {
    struct loop *member_loop, *loop;
    struct control *control; /* NULL once that is gone */
    pthread_t thread;
    bool is_running;
    size_t held[COUNT_OF(memory_limits)];
};

/* A submission on its way to the member's loop, and its answer on the way back. */
struct crossing {
    struct client_thread *thread;
    struct submission submission;
    enum outcome outcome;
    char *text;
    size_t size;
};

static void deliver(void *context)
{
    struct crossing *crossing = context;

    crossing->submission.done(crossing->submission.context, crossing->outcome, crossing->text,
                              crossing->size);
    free((char *)crossing->submission.command);
    free(crossing);
}

static void send_back(void *context, enum outcome outcome, char *text, size_t size)
{
    struct crossing *crossing = context;

    crossing->outcome = outcome;
    crossing->text = text;
    crossing->size = size;
    loop_uv_post(crossing->thread->loop, deliver, crossing);
}

static void submit(void *context)
{
    static const char stopping[] = "smd is stopping";
    struct crossing *crossing = context;
    struct submission submission = crossing->submission;

    submission.done = send_back;
    submission.context = crossing;
    if (crossing->thread->control) {
        control_submit(crossing->thread->control, &submission);
    } else {
        json_decref(submission.arguments);
        send_back(crossing, OUTCOME_UNAVAILABLE, xstrdup(stopping), strlen(stopping));
    }
}

void client_submit(struct client_thread *thread, const struct submission *submission)
{
    struct crossing *crossing = NEW(struct crossing);

    *crossing = (struct crossing){thread, *submission};
    crossing->submission.command = xstrdup(submission->command);
    loop_uv_post(thread->member_loop, submit, crossing);
}

bool client_memory_has_room(const struct client_thread *thread, enum held_for what, size_t size)
{
    return size <= ALWAYS_FITS || !thread->held[what] ||
           thread->held[what] + size <= memory_limits[what];
}

void client_memory_hold(struct client_thread *thread, enum held_for what, size_t *held, size_t size)
{
    thread->held[what] += size - *held;
    *held = size;
}

struct client_thread *client_thread_new(struct loop *loop, struct control *control)
{
    struct client_thread *thread = NEW(struct client_thread);

    *thread = (struct client_thread){loop, loop_uv_new(), control};
    return thread;
}

struct loop *client_thread_loop(const struct client_thread *thread)
{
    return thread->loop;
}

static void *serve(void *loop)
{
    pthread_setname_np(pthread_self(), "smd-clients");
    uv_run(loop_uv_raw(loop), UV_RUN_DEFAULT);
    return NULL;
}

void client_thread_start(struct client_thread *thread)
{
    if (pthread_create(&thread->thread, NULL, serve, thread->loop) != 0)
        abort();
    thread->is_running = true;
}

static void stop_loop(void *loop)
{
    uv_stop(loop_uv_raw(loop));
}

void client_thread_stop(struct client_thread *thread)
{
    if (!thread || !thread->is_running)
        return;
    loop_uv_post(thread->loop, stop_loop, thread->loop);
    pthread_join(thread->thread, NULL);
}

void client_thread_finish(struct client_thread *thread)
{
    if (!thread)
        return;
    thread->control = NULL;
    /* An answer may lead a route to ask another question. */
    while (loop_uv_run_posted(thread->member_loop) + loop_uv_run_posted(thread->loop))
        continue;
}

void client_thread_free(struct client_thread *thread)
{
    if (!thread)
        return;
    loop_uv_free(thread->loop);
    free(thread);
}
