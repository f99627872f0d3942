/* Clients take turns. Each has a queue for each command, and the queues are served in rotation, so
 * a probe is answered promptly even if its proxy has also asked for 500 listings. A call gives up
 * its turn as soon as it waits for something, so any number of changes can share one sweep. */
#include <sys/param.h>

#include <utlist.h>

#include "smd/control/call.h"

enum {
    MOST_CALLS = 1024,
    /* After either of these the loop reads its MADs, and fires its timers. */
    TURN_MS = 2,
    CALLS_IN_A_TURN = 16,
    LONGEST_REST_MS = 100,
    SUBNET_CHECK_MS = 5,
    /* A large reply from the master shares the stream with the records. */
    MOST_LARGE_FORWARDS = 2,
};

static bool can_go(const struct call *call)
{
    unsigned flags = call->binding->command->flags;

    if (call->has_started)
        return true;
    if (call_lacks_subnet(call))
        return false;
    if (flags & COMMAND_ONE_AT_A_TIME && call->binding->running)
        return false;
    if (!(flags & COMMAND_ON_WORKER))
        return true;
    return call_is_forwarded(call) ? call->binding->running < MOST_LARGE_FORWARDS
                                   : !workers_are_busy(call->control);
}

static void start_waiting(struct call *call)
{
    struct queue *queue = call->queue;

    if (!queue->waiting)
        DL_APPEND(call->control->in_line, queue);
    if (call->has_started)
        DL_PREPEND2(queue->waiting, call, prev_waiting, next_waiting);
    else
        DL_APPEND2(queue->waiting, call, prev_waiting, next_waiting);
    turns_review(call->control);
}

/* Its queue goes to the back of the line. */
static void stop_waiting(struct call *call)
{
    struct queue *queue = call->queue;

    DL_DELETE2(queue->waiting, call, prev_waiting, next_waiting);
    DL_DELETE(call->control->in_line, queue);
    if (queue->waiting)
        DL_APPEND(call->control->in_line, queue);
}

/* A queue that cannot go keeps its place at the front. */
static struct call *next_call(const struct control *control)
{
    const struct queue *queue;

    DL_FOREACH(control->in_line, queue)
        if (can_go(queue->waiting))
            return queue->waiting;
    return NULL;
}

static bool any_lacks_subnet(const struct control *control)
{
    const struct queue *queue;

    DL_FOREACH(control->in_line, queue)
        if (call_lacks_subnet(queue->waiting))
            return true;
    return false;
}

static void serve(struct call *call)
{
    callback *step = call->step;

    stop_waiting(call);
    call->step = NULL;
    if (step)
        step(call->step_context);
    else
        call_start(call);
}

/* Half of the loop is the fabric's. A sweep takes very many short turns, so while it has one due,
 * it is not enough to alternate with it. */
static millis rest_after(const struct control *control, millis took)
{
    const struct timer *next = control->loop->timers;
    bool others_wait = next && next->due <= loop_now(control->loop);

    return took > TURN_MS || others_wait ? MIN(took, LONGEST_REST_MS) : 0;
}

static void take_turn(void *context)
{
    struct control *control = context;
    millis began = loop_now(control->loop), took = 0;
    unsigned served = 0;

    for (struct call *call;
         took < TURN_MS && served < CALLS_IN_A_TURN && (call = next_call(control)); served++) {
        serve(call);
        took = loop_now(control->loop) - began;
    }
    timer_stop(&control->turn);
    control->rests_until = began + took + rest_after(control, took);
    if (served)
        turns_review(control);
    else if (any_lacks_subnet(control))
        timer_start(&control->turn, SUBNET_CHECK_MS);
}

void turns_review(struct control *control)
{
    millis now = loop_now(control->loop);

    if (control->in_line)
        timer_start_within(&control->turn, MAX(control->rests_until, now) - now);
}

static struct queue *queue_for(const struct call *call)
{
    char *key = xasprintf("%s %s", call->binding->command->name, call->origin);
    size_t length = strlen(key);
    struct queue *queue;

    HASH_FIND_STR(call->control->queues, key, queue);
    if (!queue) {
        queue = xcalloc(1, sizeof(*queue) + length + 1);
        memcpy(queue->key, key, length);
        HASH_ADD_KEYPTR(hh, call->control->queues, queue->key, length, queue);
    }
    free(key);
    return queue;
}

/* Whoever has filled the queues is refused, and somebody with one question is not. */
bool turns_join(struct call *call)
{
    struct control *control = call->control;
    struct queue *queue = queue_for(call);

    if (control->client_calls >= MOST_CALLS && queue->calls)
        return false;
    call->queue = queue;
    queue->calls++;
    control->client_calls++;
    start_waiting(call);
    return true;
}

void turns_leave(struct call *call)
{
    struct control *control = call->control;

    if (!call->queue)
        return;
    if (!call->has_started || call->step)
        stop_waiting(call);
    control->client_calls--;
    if (!--call->queue->calls) {
        HASH_DEL(control->queues, call->queue);
        free(call->queue);
    }
    call->queue = NULL;
}

void call_continue(struct call *call, callback *step, void *context)
{
    if (!call->queue) {
        step(context);
        return;
    }
    call->step = step;
    call->step_context = context;
    start_waiting(call);
}

void turns_init(struct control *control)
{
    timer_init(&control->turn, control->loop, take_turn, control);
}

static struct call *next_with_step(const struct control *control)
{
    const struct queue *queue;

    DL_FOREACH(control->in_line, queue)
        if (queue->waiting->step)
            return queue->waiting;
    return NULL;
}

void turns_stop(struct control *control)
{
    for (struct call *call; (call = next_with_step(control));)
        serve(call);
}

void control_add_status(void *context, json_t *status)
{
    const struct control *control = context;
    struct turn_length ever = control->loop->longest_turn;

    json_object_set_new(
        status, "loop",
        json_pack("{sI sI sI si sI}", "longest_turn_us", (json_int_t)ever.wall,
                  "longest_turn_cpu_us", (json_int_t)ever.cpu, "longest_recent_turn_us",
                  (json_int_t)loop_longest_recent_turn(control->loop).wall, "commands",
                  control->client_calls, "refused", (json_int_t)control->refused_calls));
}
