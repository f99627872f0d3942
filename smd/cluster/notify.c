#include "smd/cluster/notify.h"

#include <unistd.h>

#include <utlist.h>

#include "base/loop_uv.h"

enum { QUEUE_LIMIT = 64 };

struct run {
    uv_process_t process;
    struct notifier *notifier;
    char *arguments[5]; /* the script, the state, the member's name, the reason */
    struct run *prev, *next;
};

struct notifier {
    uv_timer_t deadline;             /* libuv's own, since it must outlast the member */
    const struct settings *settings; /* the member's, so gone once `let_go` is set */
    unsigned timeout_ms;
    struct run *queue; /* the first is running */
    size_t queued;
    bool let_go;
};

static void free_run(struct notifier *notifier, struct run *run)
{
    DL_DELETE(notifier->queue, run);
    notifier->queued--;
    for (char **argument = run->arguments; *argument; argument++)
        free(*argument);
    free(run);
}

static void start_next(struct notifier *notifier);

static void on_closed(uv_handle_t *handle)
{
    struct notifier *notifier = ((struct run *)handle)->notifier;

    free_run(notifier, (struct run *)handle);
    start_next(notifier);
}

static void on_exit_of(uv_process_t *process, int64_t status, int signal)
{
    struct run *run = (struct run *)process;

    if (status || (signal && signal != SIGKILL))
        log_warning("%s %s failed with %s %d", run->arguments[0], run->arguments[1],
                    signal ? "signal" : "status", signal ? signal : (int)status);
    uv_timer_stop(&run->notifier->deadline);
    uv_close((uv_handle_t *)process, on_closed);
}

static void on_deadline(uv_timer_t *deadline)
{
    const struct notifier *notifier = deadline->data;
    const struct run *run = notifier->queue;

    log_warning("%s %s ran for more than %u ms, and was killed", run->arguments[0],
                run->arguments[1], notifier->timeout_ms);
    kill(-run->process.pid, SIGKILL);
}

static void start_next(struct notifier *notifier)
{
    struct run *run = notifier->queue;
    uv_stdio_container_t streams[] = {{UV_IGNORE},
                                      {UV_INHERIT_FD, .data.fd = STDERR_FILENO},
                                      {UV_INHERIT_FD, .data.fd = STDERR_FILENO}};

    if (!run) {
        if (notifier->let_go)
            uv_close((uv_handle_t *)&notifier->deadline, loop_uv_free_data);
        return;
    }
    /* Detached, so that a timeout can end its children with it. */
    int status =
        uv_spawn(notifier->deadline.loop, &run->process,
                 &(uv_process_options_t){on_exit_of, run->arguments[0], run->arguments,
                                         .flags = UV_PROCESS_DETACHED,
                                         .stdio_count = COUNT_OF(streams), .stdio = streams});
    if (status == 0) {
        uv_timer_start(&notifier->deadline, on_deadline, notifier->timeout_ms, 0);
        return;
    }
    log_warning("cannot run %s: %s", run->arguments[0], uv_strerror(status));
    uv_close((uv_handle_t *)&run->process, on_closed);
}

static void enqueue(struct notifier *notifier, const char *state, const char *reason)
{
    notifier->timeout_ms = notifier->settings->notify_timeout_ms;
    EACH(script, notifier->settings->notify) {
        struct run *run = NEW(struct run);

        *run = (struct run){.notifier = notifier,
                            .arguments = {xstrdup(*script), xstrdup(state),
                                          xstrdup(notifier->settings->name), xstrdup(reason)}};
        DL_APPEND(notifier->queue, run);
        if (!notifier->queued++)
            start_next(notifier);
    }
    /* The latest state is the one that a script must not miss. */
    for (struct run *waiting = notifier->queue ? notifier->queue->next : NULL, *next;
         waiting && notifier->queued > QUEUE_LIMIT; waiting = next) {
        log_warning("notify scripts are falling behind; one run is skipped");
        next = waiting->next;
        free_run(notifier, waiting);
    }
}

static void on_state(void *context, enum sm_state state, const char *reason)
{
    enqueue(context, sm_state_name(state), reason);
}

struct notifier *notifier_new(struct loop *loop, struct cluster *cluster,
                              const struct settings *settings)
{
    if (!settings->notify.count)
        return NULL;
    struct notifier *notifier = NEW(struct notifier);
    notifier->settings = settings;
    uv_timer_init(loop_uv_raw(loop), &notifier->deadline);
    notifier->deadline.data = notifier;
    cluster_on_state(cluster, on_state, notifier);
    return notifier;
}

void notifier_free(struct notifier *notifier)
{
    if (!notifier)
        return;
    enqueue(notifier, "stopped", "it is stopping");
    notifier->let_go = true;
}
