/* Password hashes, by libcrypt. Hashing is slow on purpose, so no loop does it. */
#pragma once

#include <stdbool.h>

/* Whether the text is a whole yescrypt, bcrypt or SHA-crypt hash. This one is quick. */
bool password_is_hash(const char *text);

/* By libcrypt's preferred method, with a new salt. The caller frees the result, which is NULL if
 * the password is too long. */
char *password_hash(const char *password);
bool password_matches(const char *password, const char *hash);
