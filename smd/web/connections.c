#include "smd/web/connections.h"

#include <utlist.h>

#include "base/alloc.h"
#include "base/log.h"

/* A client gets this long to send its request, or its next one, however crowded it is. */
enum { GRACE_MS = 1000, REVIEW_MS = 100 };

struct http_connection {
    int socket;
    bool is_closing;
    millis idle_since; /* 0 unless it is listed as idle */
    struct http_connection *prev, *next;
};

static void set_idle(struct connections *connections, struct http_connection *own, bool is_idle)
{
    if (own->idle_since)
        DL_DELETE(connections->idle, own);
    own->idle_since = is_idle && !own->is_closing ? loop_now(connections->review.loop) : 0;
    if (own->idle_since)
        DL_APPEND(connections->idle, own);
}

/* The library sees the end of the stream, and closes the connection itself. */
static void make_room(void *context)
{
    struct connections *connections = context;
    millis now = loop_now(connections->review.loop);

    while (connections->count > connections->limit && connections->idle &&
           now - connections->idle->idle_since >= GRACE_MS) {
        struct http_connection *longest = connections->idle;

        log_debug("closing an idle HTTP connection, since %u are open", connections->count);
        shutdown(longest->socket, SHUT_RDWR);
        longest->is_closing = true;
        set_idle(connections, longest, false);
        connections->count--;
    }
    if (connections->count > connections->limit)
        timer_start_within(&connections->review, REVIEW_MS);
}

void connections_add(struct connections *connections, struct MHD_Connection *connection, void **own)
{
    struct http_connection *added = *own = NEW(struct http_connection);

    added->socket =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    set_idle(connections, added, true);
    if (++connections->count > connections->limit)
        timer_start_within(&connections->review, 0);
}

void connections_remove(struct connections *connections, void *own)
{
    struct http_connection *removed = own;

    set_idle(connections, removed, false);
    connections->count -= !removed->is_closing;
    free(removed);
}

void connections_set_idle(struct connections *connections, struct MHD_Connection *connection,
                          bool is_idle)
{
    set_idle(
        connections,
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context,
        is_idle);
}

void connections_init(struct connections *connections, struct loop *loop, unsigned limit)
{
    *connections = (struct connections){limit};
    timer_init(&connections->review, loop, make_room, connections);
}

void connections_clear(struct connections *connections)
{
    timer_stop(&connections->review);
}
