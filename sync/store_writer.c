#include "sync/store_writer.h"

#include "base/log.h"

enum { RETRY_MS = 2000 };

typedef VECTOR(struct unsaved) unsaved_list;

struct store_writer {
    struct loop *loop;
    struct store *store;
    callback *written; /* NULL once its owner has let go */
    void *context;
    struct timer flush;
    unsaved_list queue; /* oldest first */
    uint64_t queued, attempted, done;
    bool writing, failing;
    struct error fault;
    struct {
        unsaved_list taken;
        struct unsaved left; /* by attempts that failed */
        bool good;
        struct error error;
    } job; /* the worker's, while `writing` */
};

void unsaved_add(struct unsaved *unsaved, const char *key, struct blob *value)
{
    struct blob *nothing = value ? NULL : blob_filled(0, 0);

    records_apply(&unsaved->puts, &(struct change){(char *)key, value, true});
    records_apply(&unsaved->erasures, &(struct change){(char *)key, nothing, true});
    blob_unref(nothing);
}

void unsaved_clear(struct unsaved *unsaved)
{
    records_clear(&unsaved->puts);
    records_clear(&unsaved->erasures);
}

static struct batch *batch_of(const struct unsaved *unsaved)
{
    struct batch *batch = records_snapshot(&unsaved->puts);

    for (const struct record *gone = unsaved->erasures.head; gone; gone = gone->hh.next)
        batch_add(batch, gone->key, NULL, true);
    return batch;
}

/* Empties the list. */
static void merge(struct unsaved *into, unsaved_list *list)
{
    EACH(each, *list) {
        struct batch *batch = batch_of(each);

        unsaved_clear(each);
        EACH(change, batch->changes)
            unsaved_add(into, change->key, change->value);
        batch_unref(batch);
    }
    free(list->items);
    *list = (unsaved_list){0};
}

static void write_batch(void *context)
{
    struct store_writer *writer = context;

    merge(&writer->job.left, &writer->job.taken);
    struct batch *batch = batch_of(&writer->job.left);
    writer->job.good = store_write(writer->store, batch, &writer->job.error);
    batch_unref(batch);
    if (writer->job.good)
        unsaved_clear(&writer->job.left);
}

static void take_outcome(struct store_writer *writer)
{
    if (writer->job.good) {
        if (writer->failing)
            log_info("the store can be written again");
        writer->done = writer->attempted;
    } else {
        if (!writer->failing)
            log_error("%s; carrying on from memory", writer->job.error.text);
        writer->fault = writer->job.error;
    }
    writer->failing = !writer->job.good;
    writer->writing = false;
}

static void flush(void *context);

static void wind_up(struct store_writer *writer)
{
    if (!writer->failing)
        flush(writer);
    if (writer->writing)
        return;
    EACH(each, writer->queue)
        unsaved_clear(each);
    free(writer->queue.items);
    unsaved_clear(&writer->job.left);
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
    writer->writing = true;
    writer->job.taken = writer->queue;
    writer->queue = (unsaved_list){0};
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

static void count_change(struct store_writer *writer)
{
    writer->queued++;
    if (!timer_running(&writer->flush))
        timer_start(&writer->flush, 0);
}

void store_writer_queue(struct store_writer *writer, const char *key, struct blob *value)
{
    if (!writer->queue.count)
        PUSH(writer->queue, (struct unsaved){0});
    unsaved_add(&writer->queue.items[writer->queue.count - 1], key, value);
    count_change(writer);
}

void store_writer_queue_all(struct store_writer *writer, struct unsaved *changes)
{
    if (!changes->puts.head && !changes->erasures.head)
        return;
    PUSH(writer->queue, *changes);
    *changes = (struct unsaved){0};
    count_change(writer);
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
