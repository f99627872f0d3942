/* One TCP connection under TLS, carrying frames for a replica. Private to sync/. */
#pragma once

#include "base/loop_uv.h"
#include "sync/keyring.h"
#include "sync/peers.h"

struct connection;

enum ending { ENDED_QUIETLY, ENDED_IN_FAULT, ENDED_AT_SELF };

struct connection_setup {
    struct loop *loop;
    struct replica *replica;
    struct keyring *keyring;
    /* Called once, never from inside the calls below. The connection is freed afterwards. */
    void (*ended)(void *context, struct connection *connection, enum ending how, const char *why);
    void *context;
};

struct connection *connection_dial(const struct connection_setup *setup,
                                   const struct sockaddr *address);
struct connection *connection_accept(const struct connection_setup *setup, uv_stream_t *listener);
/* Detaches it from the replica now. `ended` is not called. */
void connection_abandon(struct connection *connection);

bool connection_is_trusted(const struct connection *connection);
/* Whether it carried more than a greeting, which a peer that refuses this member also sends. */
bool connection_has_lasted(const struct connection *connection);
const char *connection_host(const struct connection *connection);
