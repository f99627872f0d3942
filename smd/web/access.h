/* Who may do what over HTTP, and the secrets that the server needs. */
#pragma once

#include <sys/socket.h>

#include "smd/web/web.h"

enum right { RIGHT_NONE, RIGHT_READ, RIGHT_CHANGE };

struct user {
    char name[64];
    uint8_t digest[32]; /* of NAME:PASSWORD */
    enum right right;
};

struct access {
    struct sockaddr_storage address;
    bool is_loopback;
    bool has_changers;
    char *url;               /* this member's, as an Origin header would give it */
    char *certificate, *key; /* NULL without TLS */
    VECTOR(struct user) users;
};

/* Reads the files. The caller frees the result, which is NULL on failure. */
struct access *access_new(const struct settings *settings, struct error *error);
/* Accepts NULL. */
void access_free(struct access *access);

/* NULL unless both are right. */
const struct user *access_find_user(const struct access *access, const char *name,
                                    const char *password);

/* Whether a request with that Host header needs no credential to read. A name that somebody else
 * has pointed at the loopback address does not pass, so their page cannot read through a browser.
 */
bool access_is_open(const struct access *access, const char *host);

/* Whether two URLs without paths name one server. */
bool same_origin(const char *a, const char *b);
