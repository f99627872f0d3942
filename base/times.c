#include "base/times.h"

#include <ctype.h>

#include "base/alloc.h"

enum { LONGEST_TEXT = 64, LONGEST_AGE_S = 1 << 30, DIGITS_OF_SECONDS = 10 };

static const struct {
    const char *name;
    unsigned seconds;
} units[] = {{"seconds", 1},  {"secs", 1},   {"minutes", 60}, {"mins", 60},
             {"hours", 3600}, {"hrs", 3600}, {"days", 86400}, {"weeks", 604800}};

static const char digits[] = "0123456789";

/* Each of these moves `*text` past what it has read, and past any spaces after that. */
static void advance(const char **text, size_t length)
{
    *text += length;
    *text += strspn(*text, " \t\r\n");
}

static bool take_word(const char **text, const char *word)
{
    bool is_there = strncasecmp(*text, word, strlen(word)) == 0;

    if (is_there)
        advance(text, strlen(word));
    return is_there;
}

static bool take_format(const char **text, const char *format, struct tm *date)
{
    struct tm read = *date;
    const char *rest = strptime(*text, format, &read);

    if (!rest)
        return false;
    *date = read;
    advance(text, (size_t)(rest - *text));
    return true;
}

static unsigned take_unit(const char **text)
{
    size_t length = 0;

    while (isalpha((unsigned char)(*text)[length]))
        length++;
    for (size_t i = 0; length && i < COUNT_OF(units); i++)
        if (strncasecmp(*text, units[i].name, length) == 0) {
            advance(text, length);
            return units[i].seconds;
        }
    return 0;
}

static bool read_age(const char *text, time_t now, time_t *when)
{
    bool is_from_now = take_word(&text, "now");
    double age = 0;

    if (!take_word(&text, "-") && is_from_now) {
        *when = now;
        return !*text;
    }
    do {
        char number[LONGEST_TEXT + 1] = "", *rest;
        size_t length = strspn(text, "0123456789.");
        double count = strtod(memcpy(number, text, length), &rest);

        advance(&text, length);
        unsigned unit = take_unit(&text);
        age += count * unit;
        if (!length || *rest || !unit || age > LONGEST_AGE_S)
            return false;
    } while (isdigit((unsigned char)*text));
    take_word(&text, "ago");
    *when = now - (time_t)age;
    return !*text;
}

static bool read_seconds_since_1970(const char *text, time_t *when)
{
    bool is_marked = take_word(&text, "@");
    size_t length = strspn(text, digits);

    *when = (time_t)strtoll(text, NULL, 10);
    advance(&text, length);
    return !*text &&
           (length == DIGITS_OF_SECONDS || (is_marked && length && length < DIGITS_OF_SECONDS));
}

static bool take_time_of_day(const char **text, struct tm *date)
{
    if (take_format(text, "%I:%M:%S %p", date) || take_format(text, "%I:%M %p", date) ||
        take_format(text, "%I %p", date))
        return true;
    if (!take_format(text, "%T", date))
        return take_format(text, "%R", date);
    if (take_word(text, "."))
        advance(text, strspn(*text, digits));
    return true;
}

enum day_form { NO_DAY, DAY_WITHOUT_YEAR, WHOLE_DAY, NO_SUCH_DAY };

static enum day_form take_day(const char **text, struct tm *date)
{
    enum day_form form = WHOLE_DAY;

    if (take_word(text, "today"))
        return form;
    if (take_word(text, "yesterday")) {
        date->tm_mday--;
        return form;
    }
    if (take_format(text, "%b %d", date))
        form = DAY_WITHOUT_YEAR;
    else if (!take_format(text, "%F", date) && !take_format(text, "%Y/%m/%d", date))
        return NO_DAY;
    take_word(text, "T");
    struct tm real = *date;
    timegm(&real);
    /* "31/01/30" is not in the year 31. */
    return real.tm_mday == date->tm_mday && date->tm_year >= 0 ? form : NO_SUCH_DAY;
}

static time_t seconds_at(struct tm date, bool has_zone)
{
    long offset = date.tm_gmtoff;

    date.tm_isdst = -1;
    return has_zone ? timegm(&date) - offset : mktime(&date);
}

static bool read_date(const char *text, time_t now, time_t *when)
{
    struct tm date;

    localtime_r(&now, &date);
    date.tm_hour = date.tm_min = date.tm_sec = 0;
    date.tm_gmtoff = 0;
    enum day_form day = take_day(&text, &date);
    if (day == NO_SUCH_DAY || (!take_time_of_day(&text, &date) && day == NO_DAY))
        return false;
    bool has_zone = take_word(&text, "UTC") || take_word(&text, "GMT") || take_word(&text, "Z");
    has_zone |= take_format(&text, "%z", &date);
    if (seconds_at(date, has_zone) > now) {
        date.tm_mday -= day == NO_DAY;
        date.tm_year -= day == DAY_WITHOUT_YEAR;
    }
    *when = seconds_at(date, has_zone);
    return !*text;
}

bool time_from_text(const char *text, time_t now, time_t *when)
{
    advance(&text, 0);
    return strlen(text) <= LONGEST_TEXT &&
           (read_age(text, now, when) || read_seconds_since_1970(text, when) ||
            read_date(text, now, when));
}
