#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <locale.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/param.h>
#include <wchar.h>
#include <wctype.h>

#include "base/alloc.h"

static locale_t utf8;

static void load_utf8(void)
{
    utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
}

static bool reorders_text(wchar_t character)
{
    return (character >= 0x202a && character <= 0x202e) ||
           (character >= 0x2066 && character <= 0x2069);
}

void text_make_printable(char *text)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    while (*text >= ' ' && *text <= '~')
        text++;
    if (!*text)
        return;
    pthread_once(&once, load_utf8);
    locale_t previous = uselocale(utf8);
    for (size_t left = strlen(text); left;) {
        mbstate_t state = {0};
        wchar_t character = 0;
        size_t length = mbrtowc(&character, text, left, &state);

        if (length > left || !iswprint((wint_t)character) || reorders_text(character)) {
            *text = '?';
            length = 1;
        }
        text += length;
        left -= length;
    }
    uselocale(previous);
}

void text_copy(char *to, size_t size, const char *from)
{
    size_t length = strnlen(from, size - 1);

    memmove(to, from, length);
    to[length] = '\0';
    text_make_printable(to);
}

void text_vformat(char *to, size_t size, const char *format, va_list arguments)
{
    vsnprintf(to, size, format, arguments);
    text_make_printable(to);
}

static bool has_hex_prefix(const char *text)
{
    return text[0] == '0' && (text[1] == 'x' || text[1] == 'X');
}

bool text_to_number(const char *text, uint64_t *number)
{
    char *end;

    errno = 0;
    *number = strtoull(text, &end, has_hex_prefix(text) ? 16 : 10);
    return isdigit((unsigned char)*text) && !*end && !errno;
}

bool text_to_guid(const char *text, uint64_t *guid)
{
    char digits[17] = "";
    size_t count = 0;

    for (text += has_hex_prefix(text) ? 2 : 0; *text; text++) {
        if (*text == ':')
            continue;
        if (count == 16 || !isxdigit((unsigned char)*text))
            return false;
        digits[count++] = *text;
    }
    *guid = strtoull(digits, NULL, 16);
    return count > 0;
}

size_t text_distance(const char *a, const char *b)
{
    size_t width = strlen(b);
    size_t *row = NEW_ARRAY(size_t, width + 1);

    for (size_t j = 0; j <= width; j++)
        row[j] = j;
    for (; *a; a++) {
        size_t diagonal = row[0]++;

        for (size_t j = 1; j <= width; j++) {
            size_t swap = diagonal + (strncasecmp(a, &b[j - 1], 1) != 0);

            diagonal = row[j];
            row[j] = MIN(swap, MIN(row[j], row[j - 1]) + 1);
        }
    }
    size_t distance = row[width];
    free(row);
    return distance;
}

static void normalise(char *text)
{
    const char *from = text + (strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0);
    bool cr_ends_lines = !strchr(text, '\n');

    for (; *from; from++)
        if (*from == '\r' && cr_ends_lines)
            *text++ = '\n';
        else if (from[0] != '\r' || from[1] != '\n')
            *text++ = *from;
    *text = '\0';
}

char *text_read_file(const char *path, size_t limit, struct error *error)
{
    FILE *file = fopen(path, "re");

    if (!file) {
        fail(error, "cannot read %s: %s", path, strerror(errno));
        return NULL;
    }
    char *text = xrealloc(NULL, limit + 2, 1);
    size_t size = fread(text, 1, limit + 1, file);
    bool good = true;

    text[size] = '\0';
    if (ferror(file))
        good = fail(error, "cannot read %s: %s", path, strerror(errno));
    else if (size > limit)
        good = fail(error, "%s is larger than the limit of %zu KiB", path, limit / 1024);
    else if (strlen(text) < size)
        good = fail(error, "%s holds NUL bytes; save it as UTF-8 text, not UTF-16", path);
    fclose(file);
    if (!good) {
        free(text);
        return NULL;
    }
    normalise(text);
    return xrealloc(text, size + 1, 1);
}

void text_list_clear(text_list *list)
{
    EACH(text, *list)
        free(*text);
    free(list->items);
    *list = (text_list){0};
}
