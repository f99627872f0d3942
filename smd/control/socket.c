#include "smd/control/socket.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include <utlist.h>

#include "base/address.h"
#include "base/loop_uv.h"
#include "smd/control/peer.h"

enum {
    REQUEST_LIMIT = 16 << 20,
    MAX_CLIENTS = 256,
    PATIENCE_MS = 15000, /* for a client to send its request, and again to take the reply */
};

struct client {
    uv_pipe_t pipe;
    uv_write_t write;
    struct control_socket *server; /* NULL once the client is closing */
    struct frame_reader reader;
    Smd__Request *request; /* until its caller is known */
    struct blob *reply;
    uint64_t request_id;
    size_t request_held, reply_held;
    bool only_reads;
    struct timer too_slow;
    unsigned holders; /* the handle, and a call under way */
    struct client *prev, *next;
    char buffer[16 << 10];
};

struct control_socket {
    uv_pipe_t listener;
    struct client_thread *thread;
    const struct accounts *accounts;
    struct errands *lookups;
    char *member_name;
    struct client *clients;
    size_t client_count;
};

static void release(struct client *client)
{
    if (--client->holders)
        return;
    frame_reader_clear(&client->reader);
    message_free(client->request);
    blob_unref(client->reply);
    free(client);
}

static void on_closed(uv_handle_t *handle)
{
    release(handle->data);
}

static void hang_up(void *context)
{
    struct client *client = context;

    if (!client->server)
        return;
    timer_stop(&client->too_slow);
    client_memory_hold(client->server->thread, HELD_REQUESTS, &client->request_held, 0);
    client_memory_hold(client->server->thread, HELD_ANSWERS, &client->reply_held, 0);
    DL_DELETE(client->server->clients, client);
    client->server->client_count--;
    client->server = NULL;
    uv_close((uv_handle_t *)&client->pipe, on_closed);
}

static void on_sent(uv_write_t *write, int status)
{
    hang_up(write->handle->data);
}

static void reply(struct client *client, enum outcome outcome, const char *text)
{
    Smd__Reply message = SMD__REPLY__INIT;

    message.id = client->request_id;
    message.outcome = (Smd__Reply__Outcome)outcome;
    *(outcome == OUTCOME_OK ? &message.result : &message.error) = (char *)text;
    struct blob *packed = message_pack(&message.base);
    client->reply = frame_wrap(packed);
    blob_unref(packed);
    client_memory_hold(client->server->thread, HELD_ANSWERS, &client->reply_held,
                       client->reply->size);
    uv_read_stop((uv_stream_t *)&client->pipe);
    timer_start(&client->too_slow, PATIENCE_MS);
    uv_buf_t buffer = uv_buf_init((char *)client->reply->bytes, (unsigned)client->reply->size);
    if (uv_write(&client->write, (uv_stream_t *)&client->pipe, &buffer, 1, on_sent) < 0)
        hang_up(client);
}

static void on_answer(void *context, enum outcome outcome, char *text, size_t size)
{
    struct client *client = context;

    if (client->server && client->only_reads &&
        !client_memory_has_room(client->server->thread, HELD_ANSWERS, size))
        reply(client, OUTCOME_UNAVAILABLE, "other clients are slow to read; try again");
    else if (client->server)
        reply(client, outcome, text);
    free(text);
    release(client);
}

static void submit(void *context, const struct caller *caller)
{
    struct client *client = context;
    const Smd__Request *request = client->request;

    if (!caller || !client->server) {
        release(client);
        return;
    }
    json_t *arguments = request->arguments[0]
                            ? json_loads(request->arguments, JSON_REJECT_DUPLICATES, NULL)
                            : json_object();
    struct submission submission = {request->command, arguments ? arguments : json_null(),
                                    .done = on_answer, .context = client, .caller = *caller};
    text_copy(submission.caller.address, sizeof(caller->address), client->server->member_name);
    timer_stop(&client->too_slow);
    client_submit(client->server->thread, &submission);
    message_free(client->request);
    client->request = NULL;
}

/* It takes the request over. */
static void run(struct client *client, Smd__Request *request)
{
    const struct command *command = command_find(request->command);
    uv_os_fd_t descriptor = -1;

    uv_read_stop((uv_stream_t *)&client->pipe);
    client->holders++;
    client->request = request;
    client->request_id = request->id;
    client->only_reads = command && !(command->flags & COMMAND_CHANGES);
    uv_fileno((uv_handle_t *)&client->pipe, &descriptor);
    peer_identify(descriptor, request->login, client->server->accounts, client->server->lookups,
                  submit, client);
}

/* The reader has just learnt how long the request is. */
static void make_room(struct client *client, size_t size)
{
    if (client_memory_has_room(client->server->thread, HELD_REQUESTS, size)) {
        client_memory_hold(client->server->thread, HELD_REQUESTS, &client->request_held, size);
    } else {
        frame_reader_clear(&client->reader);
        reply(client, OUTCOME_UNAVAILABLE, "too many large requests are waiting; try again");
    }
}

static void lend_buffer(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer)
{
    struct client *client = handle->data;

    *buffer = uv_buf_init(client->buffer, sizeof(client->buffer));
}

static void on_read(uv_stream_t *stream, ssize_t count, const uv_buf_t *buffer)
{
    struct client *client = stream->data;
    const uint8_t *bytes = (const uint8_t *)buffer->base;
    size_t size = (size_t)count;
    struct blob *frame = NULL;

    if (count == 0)
        return;
    if (count > 0 && frame_read(&client->reader, &bytes, &size, &frame) == FRAME_INCOMPLETE) {
        if (client->reader.body && !client->request_held)
            make_room(client, client->reader.body->size);
        return;
    }
    Smd__Request *request = message_unpack(&smd__request__descriptor, frame);
    if (request)
        run(client, request);
    else
        hang_up(client);
    blob_unref(frame);
}

static void on_connection(uv_stream_t *listener, int status)
{
    struct control_socket *server = listener->data;
    struct client *client = NEW(struct client);

    client->server = server;
    client->holders = 1;
    client->reader.limit = REQUEST_LIMIT;
    uv_pipe_init(listener->loop, &client->pipe, false);
    client->pipe.data = client;
    DL_APPEND(server->clients, client);
    server->client_count++;
    timer_init(&client->too_slow, client_thread_loop(server->thread), hang_up, client);
    timer_start(&client->too_slow, PATIENCE_MS);
    if (status < 0 || uv_accept(listener, (uv_stream_t *)&client->pipe) < 0)
        hang_up(client);
    else if (server->client_count > MAX_CLIENTS)
        reply(client, OUTCOME_UNAVAILABLE, "too many clients are connected; try again");
    else
        uv_read_start((uv_stream_t *)&client->pipe, lend_buffer, on_read);
}

static bool clear_the_way(const char *path, struct error *error)
{
    struct stat status;
    int other = address_connect_local(path);

    if (other >= 0) {
        close(other);
        return fail(error, "another smd is using %s; give each its own --socket", path);
    }
    if (errno == ENAMETOOLONG)
        return fail(error, "%s is too long for a socket, whose limit is 107 bytes", path);
    if (lstat(path, &status) < 0)
        return true;
    if (!S_ISSOCK(status.st_mode))
        return fail(error, "%s exists, and is not a socket", path);
    unlink(path);
    return true;
}

struct control_socket *control_socket_open(struct client_thread *thread,
                                           const struct accounts *accounts, const char *path,
                                           const char *member_name, struct error *error)
{
    if (!clear_the_way(path, error))
        return NULL;
    struct control_socket *server = NEW(struct control_socket);
    server->thread = thread;
    server->accounts = accounts;
    server->lookups = errands_new(client_thread_loop(thread));
    server->member_name = xstrdup(member_name);
    uv_pipe_init(loop_uv_raw(client_thread_loop(thread)), &server->listener, false);
    server->listener.data = server;
    int status = uv_pipe_bind(&server->listener, path);
    /* Nobody can connect before the listen, so there is no gap. */
    if (status == 0 && chmod(path, 0660) < 0)
        status = -errno;
    if (status == 0)
        status = uv_listen((uv_stream_t *)&server->listener, SOMAXCONN, on_connection);
    if (status == 0)
        return server;
    fail(error, "cannot listen on %s: %s. Run smd as root, or give it another --socket", path,
         uv_strerror(status));
    control_socket_close(server);
    return NULL;
}

void control_socket_close(struct control_socket *server)
{
    if (!server)
        return;
    while (server->clients)
        hang_up(server->clients);
    errands_free(server->lookups);
    free(server->member_name);
    uv_close((uv_handle_t *)&server->listener, loop_uv_free_data);
}
