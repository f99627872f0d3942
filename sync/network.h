/* Keeps a replica connected to its peers: listens, dials, and dials again. */
#pragma once

#include "sync/keyring.h"
#include "sync/replica.h"

struct network;

/* `loop` is a libuv loop. The keyring and the replica are borrowed. */
struct network *network_new(struct loop *loop, struct replica *replica, struct keyring *keyring);
void network_free(struct network *network);

bool network_listen(struct network *network, const char *address, struct error *error);
/* A member may be given its own address, so that all can share one list. */
bool network_dial(struct network *network, const char *address, struct error *error);
