/* HOST:PORT, as operators write it. An IPv6 address goes in brackets. */
#pragma once

#include <netdb.h>

#include "base/error.h"

struct address {
    char host[256];
    char port[8];
};

bool address_parse(const char *text, struct address *address, struct error *error);
bool address_check(const char *text, struct error *error);
/* For listening, at start-up: it blocks on the resolver. */
bool address_resolve(const char *text, struct sockaddr_storage *resolved, struct error *error);

/* Connects to a Unix socket. Returns the descriptor, which the caller closes, or -1 with errno. */
int address_connect_local(const char *path);
