/* `verify` and `sweep` read the whole fabric, which takes seconds, and a change that is made
 * meanwhile must wait. So after such a sweep, others have the sweeper for as long again. */
#include "smd/control/routing.h"

/* The rest ends early once nobody else has needed a sweep for QUIET_MS. */
enum { CHECK_MS = 10, QUIET_MS = 100 };

struct readback {
    command_handler *order;
    struct call *call;
    json_t *arguments;
};

typedef VECTOR(struct readback) readback_list;

struct readbacks {
    struct routing_sources *sources;
    readback_list waiting;
    bool is_under_way;
    millis began, rests_until, quiet_from;
    struct timer check;
};

static void on_swept(void *context, const char *problem)
{
    struct readbacks *readbacks = context;
    millis now = loop_now(readbacks->sources->loop);

    readbacks->is_under_way = false;
    readbacks->rests_until = now + (now - readbacks->began);
    readbacks->quiet_from = now + QUIET_MS;
    if (readbacks->waiting.count)
        timer_start(&readbacks->check, CHECK_MS);
}

/* All that are waiting share one sweep. A member that has ceased to lead refuses them at once. */
static void start_if_due(void *context)
{
    struct readbacks *readbacks = context;
    struct routing_sources *sources = readbacks->sources;
    millis now = loop_now(sources->loop);

    if (!sweeper_status(sources->sweeper).converged)
        readbacks->quiet_from = now + QUIET_MS;
    if (replica_leads(sources->replica) && now < readbacks->rests_until &&
        now < readbacks->quiet_from) {
        timer_start(&readbacks->check, CHECK_MS);
        return;
    }
    readbacks->is_under_way = true;
    readbacks->began = now;
    readback_list taken = readbacks->waiting;
    readbacks->waiting = (readback_list){0};
    sweeper_await(sources->sweeper, on_swept, readbacks);
    EACH(readback, taken)
        readback->order(sources, readback->call, readback->arguments);
    free(taken.items);
}

void readback_queue(struct routing_sources *sources, struct call *call, json_t *arguments,
                    command_handler *order)
{
    if (!sources->readbacks) {
        sources->readbacks = xmemdup(&(struct readbacks){sources}, sizeof(struct readbacks));
        timer_init(&sources->readbacks->check, sources->loop, start_if_due, sources->readbacks);
    }
    PUSH(sources->readbacks->waiting, (struct readback){order, call, arguments});
    if (!sources->readbacks->is_under_way && !timer_running(&sources->readbacks->check))
        timer_start(&sources->readbacks->check, 0);
}

void readbacks_close(struct routing_sources *sources)
{
    struct readbacks *readbacks = sources->readbacks;

    if (!readbacks)
        return;
    timer_stop(&readbacks->check);
    EACH(readback, readbacks->waiting)
        call_fail(readback->call, OUTCOME_UNAVAILABLE, "smd is stopping");
    free(readbacks->waiting.items);
    free(readbacks);
    sources->readbacks = NULL;
}
