#include "smd/mad/reader.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/loop_uv.h"

enum {
    QUEUE_LIMIT = 16384,
    LARGEST_MAD = 16 << 10, /* a MultiPathRecord with every GID that it can name fits */
    STOP_CHECK_MS = 50,
};

struct arrival {
    struct mad mad;
    _Alignas(8) uint8_t bytes[];
};

typedef VECTOR(struct arrival *) arrivals;

struct reader {
    uv_async_t wake;
    int descriptor;
    struct mad_port *port;
    callback *lost;
    void *context;
    pthread_t thread;
    atomic_bool stopping, failed;
    atomic_uint dropped;
    pthread_mutex_t lock;
    arrivals queue; /* under `lock` */
};

static void enqueue(struct reader *reader, ib_user_mad_t *umad, size_t size)
{
    struct arrival *arrival = xcalloc(1, sizeof(*arrival) + MAX(size, MAD_SIZE));

    arrival->mad = (struct mad){umad->addr, (int)umad->status, size, arrival->bytes};
    memcpy(arrival->bytes, umad_get_mad(umad), size);
    pthread_mutex_lock(&reader->lock);
    size_t waiting = reader->queue.count;
    if (waiting < QUEUE_LIMIT)
        PUSH(reader->queue, arrival);
    pthread_mutex_unlock(&reader->lock);
    if (waiting == 0)
        uv_async_send(&reader->wake);
    if (waiting >= QUEUE_LIMIT) {
        reader->dropped++;
        free(arrival);
    }
}

/* Any host can send a long message, and it stays at the head of the queue until it is read. */
static void discard(struct reader *reader, int size)
{
    void *umad = xcalloc(1, umad_size() + (size_t)size);

    umad_recv(reader->descriptor, umad, &size, STOP_CHECK_MS);
    reader->dropped++;
    free(umad);
}

static void *run(void *context)
{
    struct reader *reader = context;
    ib_user_mad_t *umad = xcalloc(1, umad_size() + LARGEST_MAD);

    while (!reader->stopping && !reader->failed) {
        int size = LARGEST_MAD;

        errno = 0;
        int result = umad_recv(reader->descriptor, umad, &size, STOP_CHECK_MS);
        if (result >= 0)
            enqueue(reader, umad, (size_t)MIN(MAX(size, 0), LARGEST_MAD));
        else if (result == -ENOSPC)
            discard(reader, size);
        else if (result != -ETIMEDOUT && errno != EINTR && errno != EAGAIN)
            reader->failed = true;
    }
    free(umad);
    uv_async_send(&reader->wake);
    return NULL;
}

static void on_wake(uv_async_t *wake)
{
    struct reader *reader = wake->data;

    pthread_mutex_lock(&reader->lock);
    arrivals batch = reader->queue;
    reader->queue = (arrivals){0};
    pthread_mutex_unlock(&reader->lock);

    reader->port->dropped += atomic_exchange(&reader->dropped, 0);
    EACH(arrival, batch) {
        mad_port_deliver(reader->port, &(*arrival)->mad);
        free(*arrival);
    }
    free(batch.items);
    if (reader->failed)
        reader->lost(reader->context);
}

struct reader *reader_start(struct loop *loop, int descriptor, struct mad_port *port,
                            callback *lost, void *context)
{
    struct reader *reader = NEW(struct reader);

    reader->descriptor = descriptor;
    reader->port = port;
    reader->lost = lost;
    reader->context = context;
    pthread_mutex_init(&reader->lock, NULL);
    uv_async_init(loop_uv_raw(loop), &reader->wake, on_wake);
    reader->wake.data = reader;
    if (pthread_create(&reader->thread, NULL, run, reader) != 0)
        abort();
    return reader;
}

void reader_stop(struct reader *reader)
{
    if (!reader)
        return;
    reader->stopping = true;
    pthread_join(reader->thread, NULL);
    EACH(arrival, reader->queue)
        free(*arrival);
    free(reader->queue.items);
    pthread_mutex_destroy(&reader->lock);
    uv_close((uv_handle_t *)&reader->wake, loop_uv_free_data);
}
