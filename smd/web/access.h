/* Who may do what over HTTP, and the secrets that the server needs. */
#pragma once

#include <sys/socket.h>

#include "smd/config/http_files.h"
#include "smd/web/web.h"

struct user {
    char name[USER_NAME_SIZE];
    uint8_t digest[USER_DIGEST_SIZE]; /* of NAME:PASSWORD */
    enum user_role role;
};

typedef VECTOR(struct user) user_list;

struct access {
    struct sockaddr_storage address;
    bool is_loopback;
    bool has_changers;
    char *url;               /* this member's, as an Origin header would give it */
    char *certificate, *key; /* NULL without TLS */
    user_list users;
};

/* The files of the settings have been read. The caller frees the result, which is NULL on failure.
 */
struct access *access_new(const struct settings *settings, struct error *error);
/* Accepts NULL. */
void access_free(struct access *access);

/* Those who may change come first. access_set_users takes the list over. */
user_list access_list_users(const struct settings *settings);
void access_set_users(struct access *access, user_list users);

/* NULL unless both are right. */
const struct user *access_find_user(const struct access *access, const char *name,
                                    const char *password);

/* Whether a request with that Host header needs no credential to read. A name that somebody else
 * has pointed at the loopback address does not pass, so their page cannot read through a browser.
 */
bool access_is_open(const struct access *access, const char *host);

/* Whether two URLs without paths name one server. */
bool same_origin(const char *a, const char *b);
