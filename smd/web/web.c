/* libmicrohttpd on the clients' thread, and the life of a request. */
#include "smd/web/web.h"

#include <errno.h>
#include <netdb.h>
#include <unistd.h>

#include <utlist.h>

#include "base/log.h"
#include "base/loop_uv.h"
#include "base/text.h"
#include "smd/web/connections.h"
#include "smd/web/request.h"

enum {
    CONNECTION_LIMIT = 512,
    HEADER_LIMIT = 32 << 10,
    IDLE_LIMIT_S = 15,
};

struct server {
    uv_poll_t poll;
    struct MHD_Daemon *daemon;
    struct connections connections;
    struct timer turn;
    bool is_stopping;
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
    struct web *web = request->web;

    DL_DELETE(web->requests, request);
    web->request_count--;
    client_memory_hold(web->thread, HELD_REQUESTS, &request->body_held, 0);
    client_memory_hold(web->thread, HELD_ANSWERS, &request->response_held, 0);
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

static void on_connection(void *context, struct MHD_Connection *connection, void **own,
                          enum MHD_ConnectionNotificationCode what)
{
    struct server *server = context;

    if (what == MHD_CONNECTION_NOTIFY_STARTED) {
        connections_add(&server->connections, connection, own);
    } else {
        connections_remove(&server->connections, *own);
        /* At its limit the library stops listening, and starts again only when it next runs. */
        timer_start_within(&server->turn, 0);
    }
}

static void on_completed(void *context, struct MHD_Connection *connection, void **own,
                         enum MHD_RequestTerminationCode why)
{
    struct request *request = *own;

    *own = NULL;
    connections_set_idle(&((struct web *)context)->server->connections, connection, true);
    if (request)
        request->connection = NULL;
    if (request && !request->is_running)
        free_request(request);
}

static unsigned count_from_same_address(const struct request *request)
{
    const struct request *other;
    unsigned count = 0;

    DL_FOREACH(request->web->requests, other)
        count += strcmp(other->caller.address, request->caller.address) == 0;
    return count;
}

/* A busy member is not a dead one, so the probes and Prometheus may use the spare connections. */
static void refuse_if_crowded(struct request *request)
{
    const struct web *web = request->web;
    unsigned limit = web->server->connections.limit;

    if (route_is_probe(request->path) || strcmp(request->path, "/metrics") == 0)
        limit += SPARE_CONNECTIONS / 2;
    if (web->request_count > limit)
        reply_error(request, MHD_HTTP_SERVICE_UNAVAILABLE,
                    "too many requests are under way; try again");
    /* On loopback every client, and any proxy, has the same address. */
    else if (!web->access->is_loopback && count_from_same_address(request) > (limit + 1) / 2)
        reply_error(request, MHD_HTTP_TOO_MANY_REQUESTS,
                    "too many requests from this address are under way; try again");
}

static struct request *begin(struct web *web, struct MHD_Connection *connection, const char *path,
                             const char *method)
{
    struct request *request = NEW(struct request);

    *request = (struct request){web, connection, method, path};
    DL_APPEND(web->requests, request);
    web->request_count++;
    connections_set_idle(&web->server->connections, connection, false);
    request->caller.front = FRONT_HTTP;
    getnameinfo(
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr,
        sizeof(struct sockaddr_in6), request->caller.address, sizeof(request->caller.address), NULL,
        0, NI_NUMERICHOST);
    return request;
}

/* The body of a refused request is still read. To close on unread bytes would reset the
 * connection, and the client might never see why it was refused. */
static bool take_body(struct request *request, const char *bytes, size_t size)
{
    struct client_thread *thread = request->web->thread;
    size_t before = request->body_size;

    if ((request->body_size += size) > BODY_LIMIT)
        return false;
    if (!request->response && !client_memory_has_room(thread, HELD_REQUESTS, request->body_size))
        reply_error(request, MHD_HTTP_SERVICE_UNAVAILABLE,
                    "too many large requests are waiting; try again");
    client_memory_hold(thread, HELD_REQUESTS, &request->body_held,
                       request->response ? 0 : request->body_size);
    if (request->response) {
        free(request->body);
        request->body = NULL;
    } else {
        request->body = xrealloc(request->body, 1, request->body_size);
        memcpy(request->body + before, bytes, size);
    }
    return true;
}

static enum MHD_Result on_headers(struct request *request)
{
    const char *length = request_header(request, "Content-Length");
    uint64_t size;

    if (length && text_to_number(length, &size) && size > BODY_LIMIT) {
        reply_error(request, MHD_HTTP_CONTENT_TOO_LARGE, "a body can be at most 1 MiB");
        return MHD_queue_response(request->connection, request->status, request->response);
    }
    refuse_if_crowded(request);
    return MHD_YES;
}

/* Called for the headers, for each piece of the body, at its end, and after each resumption. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
                                  const char *path, const char *method, const char *version,
                                  const char *bytes, size_t *size, void **own)
{
    struct request *request = *own;

    if (!request)
        return on_headers(*own = begin(context, connection, path, method));
    if (*size) {
        bool fits = take_body(request, bytes, *size);

        *size = 0;
        return fits ? MHD_YES : MHD_NO;
    }
    if (!request->response && request->web->server->is_stopping)
        reply_error(request, MHD_HTTP_SERVICE_UNAVAILABLE, "smd is stopping");
    if (!request->response && !request->is_running)
        identify_and_route(request);
    if (request->response)
        return MHD_queue_response(connection, request->status, request->response);
    request->is_suspended = true;
    MHD_suspend_connection(connection);
    return MHD_YES;
}

/* The library would not say why it cannot listen. */
static int listen_on(const struct sockaddr_storage *address)
{
    int listener = socket(address->ss_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (listener < 0 ||
        (setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
         bind(listener, (const struct sockaddr *)address, sizeof(*address)) == 0 &&
         listen(listener, SOMAXCONN) == 0))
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
        {MHD_OPTION_CONNECTION_LIMIT, web->server->connections.limit + SPARE_CONNECTIONS},
        {MHD_OPTION_NOTIFY_CONNECTION, (intptr_t)on_connection, web->server},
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
                            on_completed, web, MHD_OPTION_ARRAY, options, MHD_OPTION_END);
}

static bool serve(struct web *web, const struct settings *settings, struct error *error)
{
    int listener = listen_on(&web->access->address);

    if (listener < 0)
        return fail(error, "cannot serve HTTP on %s: %s", settings->http, strerror(errno));
    struct loop *loop = client_thread_loop(web->thread);
    struct server *server = web->server = NEW(struct server);
    timer_init(&server->turn, loop, take_turn, server);
    connections_init(&server->connections, loop, CONNECTION_LIMIT);
    struct MHD_Daemon *daemon = server->daemon = start_daemon(web, listener);
    if (!daemon)
        return fail(error, "cannot serve HTTP on %s%s", settings->http,
                    web->access->key ? ": is http_key the certificate's key, with no passphrase?"
                                     : "");
    uv_poll_init(loop_uv_raw(loop), &server->poll,
                 MHD_get_daemon_info(daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd);
    server->poll.data = server;
    uv_poll_start(&server->poll, UV_READABLE, on_readable);
    log_info("serving the page at %s", web->access->url);
    if (!web->access->is_loopback && !accounts_highest_role(web->accounts))
        log_warning("%s is not a loopback address, so even reading needs a credential: make a "
                    "user with `smctl user set`",
                    settings->http);
    if (!web->access->is_loopback && !web->access->key)
        log_warning("passwords reach %s in the clear; set http_certificate and http_key",
                    settings->http);
    return true;
}

struct web *web_open(struct client_thread *thread, struct accounts *accounts, struct sites *sites,
                     const struct settings *settings, struct error *error)
{
    struct web *web = NEW(struct web);

    *web = (struct web){thread, accounts, brake_new(client_thread_loop(thread), accounts)};
    if (!settings->http)
        return web;
    if (!(web->access = access_new(settings, error)) || !serve(web, settings, error)) {
        web_close(web);
        return NULL;
    }
    sites_set_own_url(sites, web->access->url);
    return web;
}

/* Every command has been answered, so no connection is suspended. One more run sends what it can.
 */
static void stop_serving(struct server *server)
{
    server->is_stopping = true;
    MHD_run(server->daemon);
    uv_close((uv_handle_t *)&server->poll, loop_uv_free_data);
    MHD_stop_daemon(server->daemon);
    connections_clear(&server->connections);
    timer_stop(&server->turn);
}

void web_close(struct web *web)
{
    if (!web)
        return;
    brake_free(web->brake);
    if (web->server && web->server->daemon)
        stop_serving(web->server);
    else
        free(web->server);
    access_free(web->access);
    free(web);
}
