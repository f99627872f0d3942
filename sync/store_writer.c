#include "sync/store_writer.h"

#include "base/log.h"

enum { RETRY_MS = 2000 };

struct store_writer {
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

static void enqueue(struct store_writer *writer, const char *key, struct blob *value)
{
    struct blob *nothing = blob_filled(0, 0);

    records_apply(&writer->puts, &(struct change){(char *)key, value, true});
    records_apply(&writer->erasures, &(struct change){(char *)key, value ? NULL : nothing, true});
    blob_unref(nothing);
}

static void write_batch(void *context)
{
    struct store_writer *writer = context;

    writer->outcome.good = store_write(writer->store, writer->writing, &writer->outcome.error);
}

static void take_outcome(struct store_writer *writer)
{
    if (writer->outcome.good) {
        if (writer->failing)
            log_info("the store can be written again");
        writer->done = writer->attempted;
    } else {
        if (!writer->failing)
            log_error("%s; carrying on from memory", writer->outcome.error.text);
        writer->fault = writer->outcome.error;
        EACH(change, writer->writing->changes)
            if (!records_find(&writer->puts, change->key) &&
                !records_find(&writer->erasures, change->key))
                enqueue(writer, change->key, change->value);
    }
    writer->failing = !writer->outcome.good;
    batch_unref(writer->writing);
    writer->writing = NULL;
}

static void flush(void *context);

static void wind_up(struct store_writer *writer)
{
    if (!writer->failing)
        flush(writer);
    if (writer->writing)
        return;
    records_clear(&writer->puts);
    records_clear(&writer->erasures);
    free(writer);
}

static void on_written(void *context)
{
    struct store_writer *writer = context;

    take_outcome(writer);
    if (!writer->written) {
        wind_up(writer);
        return;
    }
    timer_start(&writer->flush, writer->failing ? RETRY_MS : 0);
    writer->written(writer->context);
}

static void flush(void *context)
{
    struct store_writer *writer = context;

    if (writer->writing || writer->done == writer->queued)
        return;
    writer->writing = records_snapshot(&writer->puts);
    for (const struct record *gone = writer->erasures.head; gone; gone = gone->hh.next)
        batch_add(writer->writing, gone->key, NULL, true);
    records_clear(&writer->puts);
    records_clear(&writer->erasures);
    writer->attempted = writer->queued;
    loop_offload(writer->loop, write_batch, on_written, writer);
}

struct store_writer *store_writer_new(struct loop *loop, struct store *store, callback *written,
                                      void *context)
{
    struct store_writer *writer = NEW(struct store_writer);

    *writer =
        (struct store_writer){.loop = loop, .store = store, .written = written, .context = context};
    timer_init(&writer->flush, loop, flush, writer);
    return writer;
}

void store_writer_free(struct store_writer *writer)
{
    timer_stop(&writer->flush);
    writer->written = NULL;
    wind_up(writer);
}

void store_writer_queue(struct store_writer *writer, const char *key, struct blob *value)
{
    enqueue(writer, key, value);
    writer->queued++;
    if (!timer_running(&writer->flush))
        timer_start(&writer->flush, 0);
}

uint64_t store_writer_queued(const struct store_writer *writer)
{
    return writer->queued;
}

uint64_t store_writer_written(const struct store_writer *writer)
{
    return writer->done;
}

const char *store_writer_fault(const struct store_writer *writer)
{
    return writer->failing ? writer->fault.text : NULL;
}
