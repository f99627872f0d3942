#include "sync/keeper.h"

#include "base/log.h"

enum { RETRY_MS = 2000 };

struct keeper {
    struct loop *loop;
    struct store *store;
    callback *written; /* NULL once its owner has let go */
    void *context;
    struct timer flush;
    struct records puts, erasures; /* by key, so that a full disk cannot make the queue grow */
    struct batch *writing;
    uint64_t queued, attempted, done;
    bool failing;
    struct error fault;
    struct {
        bool good;
        struct error error;
    } outcome; /* the worker's, while `writing` */
};

static void enqueue(struct keeper *keeper, const char *key, struct blob *value)
{
    struct blob *nothing = blob_filled(0, 0);

    records_apply(&keeper->puts, &(struct change){(char *)key, value, true});
    records_apply(&keeper->erasures, &(struct change){(char *)key, value ? NULL : nothing, true});
    blob_unref(nothing);
}

static void write_batch(void *context)
{
    struct keeper *keeper = context;

    keeper->outcome.good = store_write(keeper->store, keeper->writing, &keeper->outcome.error);
}

static void take_outcome(struct keeper *keeper)
{
    if (keeper->outcome.good) {
        if (keeper->failing)
            log_info("the store can be written again");
        keeper->done = keeper->attempted;
    } else {
        if (!keeper->failing)
            log_error("%s; carrying on from memory", keeper->outcome.error.text);
        keeper->fault = keeper->outcome.error;
        EACH(change, keeper->writing->changes)
            if (!records_find(&keeper->puts, change->key) &&
                !records_find(&keeper->erasures, change->key))
                enqueue(keeper, change->key, change->value);
    }
    keeper->failing = !keeper->outcome.good;
    batch_unref(keeper->writing);
    keeper->writing = NULL;
}

static void flush(void *context);

static void wind_up(struct keeper *keeper)
{
    if (!keeper->failing)
        flush(keeper);
    if (keeper->writing)
        return;
    records_clear(&keeper->puts);
    records_clear(&keeper->erasures);
    free(keeper);
}

static void on_written(void *context)
{
    struct keeper *keeper = context;

    take_outcome(keeper);
    if (!keeper->written) {
        wind_up(keeper);
        return;
    }
    timer_start(&keeper->flush, keeper->failing ? RETRY_MS : 0);
    keeper->written(keeper->context);
}

static void flush(void *context)
{
    struct keeper *keeper = context;

    if (keeper->writing || keeper->done == keeper->queued)
        return;
    keeper->writing = records_snapshot(&keeper->puts);
    for (const struct record *gone = keeper->erasures.head; gone; gone = gone->hh.next)
        batch_add(keeper->writing, gone->key, NULL, true);
    records_clear(&keeper->puts);
    records_clear(&keeper->erasures);
    keeper->attempted = keeper->queued;
    loop_offload(keeper->loop, write_batch, on_written, keeper);
}

struct keeper *keeper_new(struct loop *loop, struct store *store, callback *written, void *context)
{
    struct keeper *keeper = NEW(struct keeper);

    *keeper = (struct keeper){.loop = loop, .store = store, .written = written, .context = context};
    timer_init(&keeper->flush, loop, flush, keeper);
    return keeper;
}

void keeper_free(struct keeper *keeper)
{
    timer_stop(&keeper->flush);
    keeper->written = NULL;
    wind_up(keeper);
}

void keeper_queue(struct keeper *keeper, const char *key, struct blob *value)
{
    enqueue(keeper, key, value);
    keeper->queued++;
    if (!timer_running(&keeper->flush))
        timer_start(&keeper->flush, 0);
}

uint64_t keeper_queued(const struct keeper *keeper)
{
    return keeper->queued;
}

uint64_t keeper_written(const struct keeper *keeper)
{
    return keeper->done;
}

const char *keeper_fault(const struct keeper *keeper)
{
    return keeper->failing ? keeper->fault.text : NULL;
}
