/* Keeps room for whoever connects next. A proxy holds many connections open that it is not using,
 * so past a limit those that have been idle longest are closed. Private to web/. */
#pragma once

#include <microhttpd.h>

#include "base/loop.h"

/* The spare ones let a client be heard, and refused in words, while room is being made. */
enum { SPARE_CONNECTIONS = 128 };

struct connections {
    unsigned limit, count;
    struct http_connection *idle; /* longest first */
    struct timer review;
};

void connections_init(struct connections *connections, struct loop *loop, unsigned limit);
/* After the last connection has closed. */
void connections_clear(struct connections *connections);

/* `own` is the library's socket context. */
void connections_add(struct connections *connections, struct MHD_Connection *connection,
                     void **own);
void connections_remove(struct connections *connections, void *own);
/* A connection is idle until a request's headers are whole, and again once it is answered. */
void connections_set_idle(struct connections *connections, struct MHD_Connection *connection,
                          bool is_idle);
