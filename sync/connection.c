#include "sync/connection.h"

#include <endian.h>
#include <sys/param.h>

#include <openssl/err.h>

enum {
    HANDSHAKE_MS = 3000,
    READ_SIZE = 64 << 10,
    PIECE_SIZE = 256 << 10,
    NEARLY_DRAINED = 16 << 10
};

struct connection {
    uv_tcp_t tcp;
    uv_connect_t dialling;
    struct connection_setup setup;
    SSL *tls;
    struct channel *channel; /* NULL until the other end has shown the key */
    struct frame_reader reader;
    size_t frames;
    size_t unconfirmed;   /* bytes whose writes have not called back */
    millis reading_since; /* 0 unless the last read filled the buffer */
    struct timer handshake_deadline, read_on;
    enum ending how;
    struct error why;
    char host[INET6_ADDRSTRLEN];
    char buffer[READ_SIZE];
};

struct write {
    uv_write_t request;
    size_t size;
    char bytes[];
};

static uv_stream_t *stream_of(struct connection *connection)
{
    return (uv_stream_t *)&connection->tcp;
}

static bool is_closing(struct connection *connection)
{
    return uv_is_closing((uv_handle_t *)&connection->tcp);
}

static void on_closed(uv_handle_t *handle)
{
    struct connection *connection = handle->data;

    if (connection->channel)
        channel_detach(connection->channel);
    if (connection->setup.ended)
        connection->setup.ended(connection->setup.context, connection, connection->how,
                                connection->why.text);
    frame_reader_clear(&connection->reader);
    SSL_free(connection->tls);
    free(connection);
}

static void end(struct connection *connection, enum ending how, const char *why)
{
    if (is_closing(connection))
        return;
    connection->how = how;
    fail(&connection->why, "%s", why);
    timer_stop(&connection->handshake_deadline);
    timer_stop(&connection->read_on);
    uv_close((uv_handle_t *)&connection->tcp, on_closed);
}

static void on_written(uv_write_t *request, int status)
{
    struct connection *connection = request->handle->data;

    connection->unconfirmed -= ((struct write *)request)->size;
    free(request);
    if (status < 0)
        end(connection, ENDED_QUIETLY, uv_strerror(status));
    else if (connection->channel && !is_closing(connection) &&
             connection->unconfirmed < NEARLY_DRAINED)
        channel_drained(connection->channel);
}

static void flush(struct connection *connection)
{
    BIO *output = SSL_get_wbio(connection->tls);
    size_t size = BIO_ctrl_pending(output);

    if (!size || is_closing(connection))
        return;
    struct write *write = xrealloc(NULL, 1, sizeof(*write) + size);
    uv_buf_t buffer = uv_buf_init(write->bytes, (unsigned)size);
    BIO_read(output, write->bytes, (int)size);
    write->size = size;
    connection->unconfirmed += size;
    int status = uv_write(&write->request, stream_of(connection), &buffer, 1, on_written);
    if (status < 0) {
        free(write);
        end(connection, ENDED_QUIETLY, uv_strerror(status));
    }
}

/* Otherwise a message of many MiB would be copied twice more, into fresh memory. */
static void send_in_pieces(struct connection *connection, const struct blob *message)
{
    uint32_t length = htobe32((uint32_t)message->size);

    SSL_write(connection->tls, &length, sizeof(length));
    for (size_t sent = 0; sent < message->size && !is_closing(connection); sent += PIECE_SIZE) {
        SSL_write(connection->tls, message->bytes + sent,
                  (int)MIN(message->size - sent, PIECE_SIZE));
        flush(connection);
    }
}

static void send_message(void *context, const struct blob *message)
{
    struct connection *connection = context;

    if (message->size > PIECE_SIZE) {
        send_in_pieces(connection, message);
        return;
    }
    struct blob *frame = frame_wrap(message);
    SSL_write(connection->tls, frame->bytes, (int)frame->size);
    blob_unref(frame);
    flush(connection);
}

/* What the kernel took at once counts until its callback, which limits what one turn sends. */
static size_t backlog(void *context)
{
    return ((const struct connection *)context)->unconfirmed;
}

static void refuse(void *context, const char *why)
{
    end(context, why ? ENDED_IN_FAULT : ENDED_AT_SELF, why ? why : "it is this member");
}

/* Ends the connection unless the last TLS call only ran out of input. */
static void judge_tls(struct connection *connection, int result)
{
    int problem = SSL_get_error(connection->tls, result);
    const char *reason = ERR_reason_error_string(ERR_peek_error());
    struct error why;

    flush(connection);
    if (problem == SSL_ERROR_WANT_READ)
        return;
    fail(&why, "%s (TLS: %s)",
         connection->channel ? "the stream broke" : "it has another key, or is no smd",
         reason ? reason : "closed");
    end(connection, ENDED_IN_FAULT, why.text);
}

static void deliver(struct connection *connection, const uint8_t *bytes, size_t size)
{
    while (size && !is_closing(connection)) {
        struct blob *frame;
        enum frame_status status = frame_read(&connection->reader, &bytes, &size, &frame);

        if (status == FRAME_TOO_LARGE)
            end(connection, ENDED_IN_FAULT, "it sent a frame over the limit of 32 MiB");
        if (status == FRAME_READY) {
            connection->frames++;
            channel_receive(connection->channel, frame->bytes, frame->size);
            blob_unref(frame);
        }
    }
}

static void advance(struct connection *connection)
{
    static const struct channel_ops ops = {send_message, backlog, refuse};
    int result = 1;

    ERR_clear_error();
    if (!connection->channel && (result = SSL_do_handshake(connection->tls)) == 1) {
        timer_stop(&connection->handshake_deadline);
        connection->channel = channel_attach(connection->setup.replica, &ops, connection);
    }
    while (result > 0 && (result = SSL_read(connection->tls, connection->buffer, READ_SIZE)) > 0)
        deliver(connection, (const uint8_t *)connection->buffer, (size_t)result);
    judge_tls(connection, result);
}

static void lend_buffer(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer)
{
    *buffer = uv_buf_init(((struct connection *)handle->data)->buffer, READ_SIZE);
}

/* libuv goes on reading for as long as the buffer comes back full, up to 32 times (uv__read). */
static void pace_reading(struct connection *connection, millis began, bool is_full)
{
    millis since = connection->reading_since ? connection->reading_since : began;
    bool pauses = is_full && loop_now(connection->setup.loop) - since >= FULL_TURN_MS;

    connection->reading_since = is_full && !pauses ? since : 0;
    if (pauses && !is_closing(connection)) {
        uv_read_stop(stream_of(connection));
        timer_start(&connection->read_on, 0);
    }
}

static void on_read(uv_stream_t *stream, ssize_t size, const uv_buf_t *buffer)
{
    struct connection *connection = stream->data;
    millis began = loop_now(connection->setup.loop);

    if (size < 0)
        end(connection, ENDED_QUIETLY, size == UV_EOF ? "closed" : uv_strerror((int)size));
    if (size > 0) {
        BIO_write(SSL_get_rbio(connection->tls), buffer->base, (int)size);
        advance(connection);
    }
    pace_reading(connection, began, size == READ_SIZE);
}

static void start_reading(void *connection)
{
    uv_read_start(stream_of(connection), lend_buffer, on_read);
}

static void begin(struct connection *connection, int status)
{
    struct sockaddr_storage address;
    int size = sizeof(address);

    if (status == 0)
        status = uv_tcp_getpeername(&connection->tcp, (struct sockaddr *)&address, &size);
    if (status < 0) {
        end(connection, ENDED_QUIETLY, uv_strerror(status));
        return;
    }
    uv_ip_name((struct sockaddr *)&address, connection->host, sizeof(connection->host));
    uv_tcp_nodelay(&connection->tcp, true);
    start_reading(connection);
    advance(connection);
}

static void on_too_slow(void *context)
{
    end(context, ENDED_QUIETLY, "no answer");
}

static struct connection *create(const struct connection_setup *setup, bool dialling)
{
    struct connection *connection = NEW(struct connection);

    connection->setup = *setup;
    connection->tls = keyring_session(setup->keyring, dialling);
    connection->reader.limit = MAX_FRAME_SIZE;
    uv_tcp_init(loop_uv_raw(setup->loop), &connection->tcp);
    connection->tcp.data = connection;
    timer_init(&connection->handshake_deadline, setup->loop, on_too_slow, connection);
    timer_init(&connection->read_on, setup->loop, start_reading, connection);
    timer_start(&connection->handshake_deadline, HANDSHAKE_MS);
    return connection;
}

static void on_connected(uv_connect_t *request, int status)
{
    begin(request->handle->data, status);
}

struct connection *connection_dial(const struct connection_setup *setup,
                                   const struct sockaddr *address)
{
    struct connection *connection = create(setup, true);
    int status = uv_tcp_connect(&connection->dialling, &connection->tcp, address, on_connected);

    if (status < 0)
        begin(connection, status);
    return connection;
}

struct connection *connection_accept(const struct connection_setup *setup, uv_stream_t *listener)
{
    struct connection *connection = create(setup, false);

    begin(connection, uv_accept(listener, stream_of(connection)));
    return connection;
}

void connection_abandon(struct connection *connection)
{
    connection->setup.ended = NULL;
    end(connection, ENDED_QUIETLY, "stopping");
    if (connection->channel)
        channel_detach(connection->channel);
    connection->channel = NULL;
}

bool connection_is_trusted(const struct connection *connection)
{
    return connection->channel != NULL;
}

const char *connection_host(const struct connection *connection)
{
    return connection->host;
}

bool connection_has_lasted(const struct connection *connection)
{
    return connection->frames > 1;
}
