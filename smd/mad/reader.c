#include "smd/mad/reader.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/loop_uv.h"

enum {
    LARGEST_MAD = 16 << 10, /* a MultiPathRecord with every GID that it can name fits */
    STOP_CHECK_MS = 150,
    TURN_MS = 4, /* then the rest of the loop has its turn */
    /* Once MADs come in a stream, waiting a moment for the next is cheaper than being woken. */
    STREAK_TO_LINGER = 8,
    LINGER_MS = 1,
};

struct reader {
    uv_async_t wake;
    struct reader_parts parts;
    pthread_t watcher;
    uv_sem_t drained; /* the watcher waits here while the loop reads */
    atomic_bool stopping;
    unsigned streak; /* MADs read since the watcher last had the queue */
    _Alignas(8) uint8_t buffer[sizeof(ib_user_mad_t) + LARGEST_MAD];
};

static void *watch(void *context)
{
    struct reader *reader = context;

    while (!reader->stopping) {
        if (umad_poll(reader->parts.descriptor, STOP_CHECK_MS) == -ETIMEDOUT)
            continue;
        uv_async_send(&reader->wake);
        uv_sem_wait(&reader->drained);
    }
    return NULL;
}

static void deliver(struct reader *reader, ib_user_mad_t *umad, size_t size)
{
    uint8_t *bytes = umad_get_mad(umad);

    if (size < MAD_SIZE)
        memset(bytes + size, 0, MAD_SIZE - size);
    mad_port_deliver(reader->parts.port, &(struct mad){umad->addr, (int)umad->status, size, bytes});
}

/* Any host can send a long message, and it stays at the head of the queue until it is read (Linux,
 * ib_umad_read in core/user_mad.c). */
static void discard(struct reader *reader, int size)
{
    void *umad = xcalloc(1, umad_size() + (size_t)size);

    umad_recv(reader->parts.descriptor, umad, &size, 0);
    reader->parts.port->dropped++;
    free(umad);
}

/* Returns 0, or why nothing was read. */
static int read_one(struct reader *reader, bool lingers)
{
    ib_user_mad_t *umad = (ib_user_mad_t *)reader->buffer;
    int size = LARGEST_MAD;

    errno = 0;
    int result = umad_recv(reader->parts.descriptor, umad, &size, lingers ? LINGER_MS : 0);
    if (result >= 0)
        deliver(reader, umad, (size_t)MIN(MAX(size, 0), LARGEST_MAD));
    else if (result == -ENOSPC)
        discard(reader, size);
    else
        return result == -ETIMEDOUT || errno == EINTR || errno == EAGAIN ? EAGAIN : EIO;
    reader->streak++;
    return 0;
}

static void on_wake(uv_async_t *wake)
{
    struct reader *reader = wake->data;
    millis end = loop_now(reader->parts.loop) + TURN_MS;
    bool lingers = false;
    int cause = 0;

    for (bool first = true; !cause && !reader->stopping && loop_now(reader->parts.loop) < end;
         first = false) {
        lingers = reader->streak >= STREAK_TO_LINGER && (first || reader->parts.acts_at_once);
        cause = read_one(reader, lingers);
    }
    if (reader->stopping)
        return;
    if (!cause || (cause == EAGAIN && !lingers && reader->streak >= STREAK_TO_LINGER)) {
        uv_async_send(wake);
    } else if (cause == EAGAIN) {
        reader->streak = 0;
        uv_sem_post(&reader->drained);
    } else {
        reader->parts.lost(reader->parts.context);
    }
}

struct reader *reader_start(struct reader_parts parts)
{
    struct reader *reader = NEW(struct reader);

    reader->parts = parts;
    uv_async_init(loop_uv_raw(parts.loop), &reader->wake, on_wake);
    reader->wake.data = reader;
    if (uv_sem_init(&reader->drained, 0) != 0 ||
        pthread_create(&reader->watcher, NULL, watch, reader) != 0)
        abort();
    return reader;
}

void reader_stop(struct reader *reader)
{
    if (!reader)
        return;
    reader->stopping = true;
    uv_sem_post(&reader->drained);
    pthread_join(reader->watcher, NULL);
    uv_sem_destroy(&reader->drained);
    uv_close((uv_handle_t *)&reader->wake, loop_uv_free_data);
}
