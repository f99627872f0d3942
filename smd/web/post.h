/* One HTTP POST to another server. It has a thread of its own, since a slow receiver must hold
 * neither the loop nor a worker. */
#pragma once

#include "base/error.h"
#include "base/text.h"

struct post;

/* Copies all three. Each header is "Name: value". */
struct post *post_start(const char *url, const text_list *headers, const char *body);
bool post_has_ended(const struct post *post);
/* Frees it, and cuts it short if it is still under way. True if the answer was 2xx. The error never
 * quotes the URL's path or password. */
bool post_end(struct post *post, struct error *error);
