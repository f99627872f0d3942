#include "base/scan.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>

#include "base/text.h"

enum { MOST_WARNINGS = 20 };

struct span span_of(const char *text)
{
    return (struct span){text, strlen(text)};
}

struct span span_trim(struct span span)
{
    for (; span.length && isspace((unsigned char)*span.at); span.length--)
        span.at++;
    while (span.length && isspace((unsigned char)span.at[span.length - 1]))
        span.length--;
    return span;
}

struct span span_take(struct span *rest, const char *stops)
{
    struct span taken = {rest->at, 0};

    while (taken.length < rest->length && !strchr(stops, taken.at[taken.length]))
        taken.length++;
    size_t used = taken.length + (taken.length < rest->length);
    *rest = (struct span){rest->at + used, rest->length - used};
    return span_trim(taken);
}

struct span span_take_line(struct span *rest)
{
    struct span line = span_take(rest, "\r\n");

    return span_take(&line, "#");
}

bool span_is(struct span span, const char *word)
{
    return span.length == strlen(word) && strncasecmp(span.at, word, span.length) == 0;
}

char *span_copy(struct span span)
{
    return memcpy(xcalloc(span.length + 1, 1), span.at, span.length);
}

static void describe(const struct scan *scan, const char *at, struct error *message,
                     const char *format, va_list arguments)
{
    unsigned line = 1, column = 1;

    for (const char *each = scan->text; each < at; each++) {
        bool continues_character = (*each & 0xc0) == 0x80;
        bool ends_line = *each == '\n' || *each == '\r';

        line += ends_line;
        column = ends_line ? 1 : column + !continues_character;
    }
    vsnprintf(message->text, sizeof(message->text), format, arguments);
    fail_within(message, "%s:%u:%u", scan->path, line, column);
    text_make_printable(message->text);
}

bool scan_fail(const struct scan *scan, const char *at, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    describe(scan, at, scan->error, format, arguments);
    va_end(arguments);
    return false;
}

void scan_warn(const struct scan *scan, const char *at, const char *format, ...)
{
    struct error message;
    va_list arguments;

    if (!scan->warnings || scan->warnings->count >= MOST_WARNINGS)
        return;
    va_start(arguments, format);
    describe(scan, at, &message, format, arguments);
    va_end(arguments);
    PUSH(*scan->warnings, xstrdup(message.text));
}

bool scan_number(const struct scan *scan, struct span span, const char *what, uint64_t least,
                 uint64_t most, uint64_t *number)
{
    char *text = span_copy(span);
    bool is_number = text_to_number(text, number);
    bool has_gap = strpbrk(text, " \t");
    bool may_be_octal = text[0] == '0' && isdigit((unsigned char)text[1]);

    free(text);
    for (size_t i = 0; i < span.length; i++)
        if (!isascii(span.at[i]))
            return scan_fail(scan, span.at + i,
                             "this is not %s: it holds a character that is not ASCII", what);
    if (!is_number)
        return scan_fail(scan, span.at, "'%.*s' is not %s%s", SPAN(span), what,
                         has_gap ? "; is a comma missing?" : ", in decimal or in hex after 0x");
    if (may_be_octal && *number > 7)
        return scan_fail(scan, span.at,
                         "OpenSM would read '%.*s' as octal; put 0x before it, or drop the zero",
                         SPAN(span));
    if (*number < least || *number > most)
        return scan_fail(scan, span.at, "%s is from %" PRIu64 " to %" PRIu64 ", not '%.*s'", what,
                         least, most, SPAN(span));
    return true;
}
