/* libmicrohttpd on the libuv loop, and the life of a request. */
#include "smd/web/web.h"

#include <errno.h>
#include <unistd.h>

#include <utlist.h>

#include "base/log.h"
#include "base/loop_uv.h"
#include "base/text.h"
#include "smd/web/request.h"

enum {
    CONNECTION_LIMIT = 128,
    ONE_CLIENT_LIMIT = 32,
    HEADER_LIMIT = 32 << 10,
    IDLE_LIMIT_S = 15,
    BACKLOG = 128,
};

struct server {
    uv_poll_t poll;
    struct MHD_Daemon *daemon;
    struct timer turn;
};

static void take_turn(void *context)
{
    struct server *server = context;
    MHD_UNSIGNED_LONG_LONG delay;

    MHD_run(server->daemon);
    if (MHD_get_timeout(server->daemon, &delay) == MHD_YES)
        timer_start_within(&server->turn, delay);
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
    take_turn(poll->data);
}

static void free_request(struct request *request)
{
    if (request->web)
        DL_DELETE(request->web->requests, request);
    if (request->response)
        MHD_destroy_response(request->response);
    free(request->body);
    free(request);
}

void web_resume(struct request *request)
{
    if (!request->connection) {
        free_request(request);
    } else if (request->is_suspended) {
        request->is_suspended = false;
        MHD_resume_connection(request->connection);
        timer_start_within(&request->web->server->turn, 0);
    }
}

static void on_recorded(void *context, enum outcome outcome, json_t *result, const char *error)
{
    if (outcome != OUTCOME_OK)
        log_warning("a change over HTTP is missing from the events: %s", error);
}

static void record_changes(void *context)
{
    struct web *web = context;
    size_t index;
    json_t *change;

    json_array_foreach(web->changes, index, change) {
        json_t *note = json_pack("{sO}", "text", json_array_get(change, 1));

        control_run(web->control, "annotate", note, json_string_value(json_array_get(change, 0)),
                    on_recorded, NULL);
        json_decref(note);
    }
    json_array_clear(web->changes);
}

/* It waits for the loop's next turn, since a command may also end while smd is being taken apart.
 */
void web_record_change(struct request *request, const char *command)
{
    char *origin = request_origin(request);

    json_array_append_new(request->web->changes,
                          json_pack("[s o]", origin, json_sprintf("ran %s", command)));
    timer_start(&request->web->record, 0);
    free(origin);
}

static void on_completed(void *context, struct MHD_Connection *connection, void **own,
                         enum MHD_RequestTerminationCode why)
{
    struct request *request = *own;

    *own = NULL;
    if (request)
        request->connection = NULL;
    if (request && !request->is_running)
        free_request(request);
}

static struct request *begin(struct web *web, struct MHD_Connection *connection, const char *path,
                             const char *method)
{
    struct request *request = NEW(struct request);
    char *password = NULL, *name = MHD_basic_auth_get_username_password(connection, &password);
    uint64_t size;

    *request = (struct request){web, connection, method, path};
    DL_APPEND(web->requests, request);
    if (name && password)
        request->user = access_find_user(web->access, name, password);
    MHD_free(name);
    MHD_free(password);
    const char *length = request_header(request, "Content-Length");
    if (length && text_to_number(length, &size) && size > BODY_LIMIT)
        reply_error(request, MHD_HTTP_CONTENT_TOO_LARGE, "a body can be at most 1 MiB");
    return request;
}

static bool take_body(struct request *request, const char *bytes, size_t size)
{
    if (request->body_size + size > BODY_LIMIT)
        return false;
    request->body = xrealloc(request->body, 1, request->body_size + size);
    memcpy(request->body + request->body_size, bytes, size);
    request->body_size += size;
    return true;
}

/* Called for the headers, for each piece of the body, at its end, and after each resumption. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
                                  const char *path, const char *method, const char *version,
                                  const char *bytes, size_t *size, void **own)
{
    struct request *request = *own;

    if (!request) {
        request = *own = begin(context, connection, path, method);
    } else if (*size) {
        bool fits = take_body(request, bytes, *size);

        *size = 0;
        return fits ? MHD_YES : MHD_NO;
    } else if (!request->response && !request->is_running) {
        route(request);
    }
    if (request->response)
        return MHD_queue_response(connection, request->status, request->response);
    if (request->is_running) {
        request->is_suspended = true;
        MHD_suspend_connection(connection);
    }
    return MHD_YES;
}

/* The library would not say why it cannot listen. */
static int listen_on(const struct sockaddr_storage *address)
{
    int listener = socket(address->ss_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (listener < 0 ||
        (setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
         bind(listener, (const struct sockaddr *)address, sizeof(*address)) == 0 &&
         listen(listener, BACKLOG) == 0))
        return listener;
    int cause = errno;
    close(listener);
    errno = cause;
    return -1;
}

static struct MHD_Daemon *start_daemon(struct web *web, int listener)
{
    const struct access *access = web->access;
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_LISTEN_SOCKET, listener},
        {MHD_OPTION_CONNECTION_LIMIT, CONNECTION_LIMIT},
        /* On loopback every client, and any proxy, has the same address. */
        {MHD_OPTION_PER_IP_CONNECTION_LIMIT, access->is_loopback ? 0 : ONE_CLIENT_LIMIT},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, HEADER_LIMIT},
        {MHD_OPTION_CONNECTION_TIMEOUT, IDLE_LIMIT_S},
        {access->key ? MHD_OPTION_HTTPS_MEM_KEY : MHD_OPTION_END, 0, access->key},
        {MHD_OPTION_HTTPS_MEM_CERT, 0, access->certificate},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"},
        {MHD_OPTION_END},
    };

    return MHD_start_daemon(MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME |
                                (access->key ? MHD_USE_TLS : 0),
                            0, NULL, NULL, on_request, web, MHD_OPTION_NOTIFY_COMPLETED,
                            on_completed, NULL, MHD_OPTION_ARRAY, options, MHD_OPTION_END);
}

static bool serve(struct web *web, const struct web_settings *settings, struct error *error)
{
    int listener = listen_on(&web->access->address);

    if (listener < 0)
        return fail(error, "cannot serve HTTP on %s: %s", settings->http, strerror(errno));
    struct MHD_Daemon *daemon = start_daemon(web, listener);
    if (!daemon)
        return fail(error, "cannot serve HTTP on %s%s", settings->http,
                    web->access->key ? ": is http_key the certificate's key, with no passphrase?"
                                     : "");
    struct server *server = web->server = NEW(struct server);
    server->daemon = daemon;
    timer_init(&server->turn, web->loop, take_turn, server);
    uv_poll_init(loop_uv_raw(web->loop), &server->poll,
                 MHD_get_daemon_info(daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd);
    server->poll.data = server;
    uv_poll_start(&server->poll, UV_READABLE, on_readable);
    log_info("serving the page at %s", web->access->url);
    if (!web->access->is_loopback && !web->access->key)
        log_warning("passwords reach %s in the clear; set http_certificate and http_key",
                    settings->http);
    return true;
}

static void run_http_url(void *context, struct call *call, json_t *arguments)
{
    call_succeed(call, json_pack("{ss}", "url", ((struct web *)context)->access->url));
}

struct web *web_open(struct loop *loop, struct control *control,
                     const struct web_settings *settings, struct error *error)
{
    static const struct command commands[] = {{"http-url", 0, run_http_url}, {0}};
    struct web *web = NEW(struct web);

    *web = (struct web){loop, control, .changes = json_array()};
    timer_init(&web->record, loop, record_changes, web);
    if (!settings->http)
        return web;
    if (!(web->access = access_new(settings, error)) || !serve(web, settings, error)) {
        web_close(web);
        return NULL;
    }
    control_add(control, commands, web);
    return web;
}

static void stop_serving(struct web *web)
{
    struct request *request;

    DL_FOREACH(web->requests, request)
        if (request->is_suspended) {
            request->is_suspended = false;
            MHD_resume_connection(request->connection);
        }
    timer_stop(&web->server->turn);
    uv_close((uv_handle_t *)&web->server->poll, loop_uv_free_data);
    MHD_stop_daemon(web->server->daemon);
    /* What is left waits on a worker, whose end frees it. */
    DL_FOREACH(web->requests, request)
        request->web = NULL;
}

void web_close(struct web *web)
{
    if (!web)
        return;
    if (web->server)
        stop_serving(web);
    timer_stop(&web->record);
    json_decref(web->changes);
    access_free(web->access);
    free(web);
}
