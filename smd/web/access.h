/* Where HTTP is served, who may read there without a credential, and the server's secrets. */
#pragma once

#include <sys/socket.h>

#include "smd/config/settings.h"

struct access {
    struct sockaddr_storage address;
    bool is_loopback;
    char *url;               /* this member's, as an Origin header would give it */
    char *certificate, *key; /* NULL without TLS */
};

/* The files of the settings have been read. The caller frees the result, which is NULL on failure.
 */
struct access *access_new(const struct settings *settings, struct error *error);
/* Accepts NULL. */
void access_free(struct access *access);

/* Whether a request with that Host header needs no credential to read. A name that somebody else
 * has pointed at the loopback address does not pass, so their page cannot read through a browser.
 */
bool access_is_open(const struct access *access, const char *host);

/* Whether two URLs without paths name one server. */
bool same_origin(const char *a, const char *b);
