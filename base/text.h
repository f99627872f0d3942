/* Text from users and from the fabric. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/alloc.h"
#include "base/error.h"

typedef VECTOR(char *) text_list;

/* Frees the texts, and leaves the list empty. */
void text_list_clear(text_list *list);

/* Replaces control characters and invalid UTF-8 with '?', in place, so that the text can steer no
 * terminal and forge no log line. */
void text_make_printable(char *text);

/* Copies as much as fits, and makes it printable. */
void text_copy(char *to, size_t size, const char *from);

/* The same, from a format. */
void text_vformat(char *to, size_t size, const char *format, va_list arguments);

/* A whole decimal or 0x number, with nothing after it. A leading zero does not mean octal. */
bool text_to_number(const char *text, uint64_t *number);

/* Up to 16 hex digits, with or without 0x, and with or without colons as sysfs prints them. */
bool text_to_guid(const char *text, uint64_t *guid);

/* The edits that turn one word into the other, case aside: for "did you mean". */
size_t text_distance(const char *a, const char *b);

/* Reads a text file of at most `limit` bytes, less any UTF-8 byte order mark, and with LF for its
 * line ends. The caller frees the result, which is NULL on failure. */
char *text_read_file(const char *path, size_t limit, struct error *error);
