/* The files that HTTP needs. Each reader returns a blob that the caller owns, or NULL. */
#pragma once

#include "smd/config/settings.h"

enum { USER_NAME_SIZE = 64, USER_DIGEST_SIZE = 32 };

/* A packed HttpUsers, from NAME:PASSWORD lines. */
struct blob *users_read(const char *path, struct error *error);
void user_digest(const char *name, const char *password, uint8_t digest[USER_DIGEST_SIZE]);

/* The text, with its NUL. */
struct blob *certificate_read(const char *path, struct error *error);
struct blob *private_key_read(const char *path, struct error *error);

extern const char *const socket_role_names[];

bool serves_http(const struct settings *settings);
