/* Why something failed, in words for the operator. The caller provides the storage. */
#pragma once

#include <stdbool.h>

struct error {
    char text[768];
};

/* Both return false, so that a function can `return fail(...)`. */
bool fail(struct error *error, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Puts "CONTEXT: " before what `error` already says. */
bool fail_within(struct error *error, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

enum { EXIT_USAGE = 2 };
