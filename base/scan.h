/* What the readers of OpenSM's files share: pieces of text, and messages that point at them. */
#pragma once

#include <stdio.h>

#include "base/text.h"

/* All borrowed. `warnings` gains strings that its owner frees, and may be NULL. */
struct scan {
    const char *path, *text;
    text_list *warnings;
    struct error *error;
};

struct span {
    const char *at;
    size_t length;
};

/* For "%.*s". A message quotes only the start of a long piece. */
#define SPAN(span) (int)((span).length < 60 ? (span).length : 60), (span).at

struct span span_of(const char *text);
/* Without the white space around it. */
struct span span_trim(struct span span);
/* Takes from `rest` what comes before the first of `stops`, trimmed, and drops that stop. */
struct span span_take(struct span *rest, const char *stops);
/* Takes the next line, trimmed and without any comment. */
struct span span_take_line(struct span *rest);
/* Case does not matter. */
bool span_is(struct span span, const char *word);
char *span_copy(struct span span);

/* Both start with "path:line:column: ". */
bool scan_fail(const struct scan *scan, const char *at, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void scan_warn(const struct scan *scan, const char *at, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Decimal, or hex after 0x. `what` names it in a failure. */
bool scan_number(const struct scan *scan, struct span span, const char *what, uint64_t least,
                 uint64_t most, uint64_t *number);
