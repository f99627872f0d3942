/* The pre-shared keys of the stream, and the TLS 1.3 sessions that they protect.
 *
 * A member dials with the first key in its file and accepts any, so keys can be changed one member
 * at a time. */
#pragma once

#include <openssl/ssl.h>

#include "base/error.h"

enum { STREAM_KEY_SIZE = 32, MAX_STREAM_KEYS = 4 };

struct keyring;

/* The file holds 64 hex digits a line; blank lines and # comments are skipped. */
struct keyring *keyring_load(const char *path, struct error *error);
void keyring_free(struct keyring *keyring);

/* A session over two memory BIOs, which the caller frees before the keyring. */
SSL *keyring_session(struct keyring *keyring, bool dialling);
