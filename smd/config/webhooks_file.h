/* The file that the setting `webhooks` names. */
#pragma once

#include "base/blob.h"
#include "base/error.h"

enum { MOST_WEBHOOKS = 8 };

/* A packed Webhooks, which the caller owns, from URL SECRET lines; or NULL. */
struct blob *webhooks_read(const char *path, struct error *error);
/* The same from the file's text, which it cuts up. */
struct blob *webhooks_parse(char *text, struct error *error);
