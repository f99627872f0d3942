/* The commands "events" and "annotate". */
#include <ctype.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/alloc.h"
#include "smctl/command.h"

enum { FOLLOW_POLL_US = 250000 };

static const struct {
    const char *name;
    unsigned seconds;
} units[] = {{"seconds", 1}, {"minutes", 60}, {"hours", 3600}, {"days", 86400}, {"weeks", 604800}};

/* "90s", "10 min" or "2 hours ago". */
static bool read_age(const char *text, time_t *when)
{
    char *rest;
    unsigned long count = strtoul(text, &rest, 10);

    rest += strspn(rest, " ");
    size_t length = strcspn(rest, " ");
    if (!isdigit((unsigned char)*text) || count > 1000000 || !length ||
        (rest[length] && strcasecmp(rest + length, " ago") != 0))
        return false;
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (strncasecmp(rest, units[i].name, length) == 0) {
            *when = time(NULL) - (time_t)(count * units[i].seconds);
            return true;
        }
    return false;
}

static bool read_date(const char *text, time_t *when)
{
    static const char *const formats[] = {"%F %T", "%FT%T", "%F %R", "%FT%R", "%F", "%T", "%R"};
    time_t now = time(NULL);

    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        struct tm date = *localtime(&now);

        date.tm_hour = date.tm_min = date.tm_sec = 0;
        date.tm_isdst = -1;
        const char *rest = strptime(text, formats[i], &date);
        if (rest && (!*rest || strcmp(rest, "Z") == 0)) {
            *when = *rest ? timegm(&date) : mktime(&date);
            return true;
        }
    }
    return false;
}

static void print_event(FILE *out, json_t *event)
{
    time_t when = number_at(event, "time_ms") / 1000;
    char stamp[40];

    strftime(stamp, sizeof(stamp), "%F %T", localtime(&when));
    fprintf(out, "%s.%03lld  %-7s  %-9s  %s\n", stamp, number_at(event, "time_ms") % 1000,
            text_at(event, "level"), text_at(event, "kind"), text_at(event, "text"));
}

static void show_events(json_t *result)
{
    size_t index;
    json_t *event;

    json_array_foreach(json_object_get(result, "events"), index, event)
        print_event(stdout, event);
}

static void show_json_lines(json_t *result)
{
    size_t index;
    json_t *event;

    json_array_foreach(json_object_get(result, "events"), index, event) {
        json_dumpf(event, stdout, JSON_COMPACT);
        putchar('\n');
    }
}

/* It waits for a daemon that goes away. A new master's history may be shorter than the old one's,
 * and is then taken up again by time. */
static int follow(const struct invocation *invocation)
{
    json_t *arguments = invocation->options;
    json_int_t latest_ms = number_at(arguments, "since_ms") - 1;
    struct error error;

    for (bool first = true, lost = false; fflush(stdout) == 0; first = false) {
        json_t *result = ask_daemon(invocation->socket, "events", arguments, &error);
        json_t *events = json_object_get(result, "events");

        if (!result && !lost)
            complain("%s", error.text);
        if ((lost = !result) && first)
            break;
        (invocation->json ? show_json_lines : show_events)(result);
        if (json_array_size(events))
            latest_ms = number_at(json_array_get(events, json_array_size(events) - 1), "time_ms");
        if (number_at(result, "last") < number_at(arguments, "after")) {
            json_object_del(arguments, "after");
            json_object_set_new(arguments, "since_ms", json_integer(latest_ms + 1));
        } else if (result) {
            json_object_set(arguments, "after", json_object_get(result, "last"));
        }
        json_decref(result);
        usleep(FOLLOW_POLL_US);
    }
    return EXIT_FAILURE;
}

int run_events(const struct invocation *invocation)
{
    const char *since = string_at(invocation->options, "since");
    time_t when = 0;

    if (since && !read_age(since, &when) && !read_date(since, &when))
        return misused(invocation, "--since takes an age such as 10m, 2h or 1d, or a time such as "
                                   "'2030-01-31 14:00'");
    json_object_set_new(invocation->options, "since_ms", json_integer(when > 0 ? when * 1000 : 0));
    if (flag_at(invocation->options, "follow"))
        return follow(invocation);
    return ask_and_show(invocation, show_events);
}

void show_nothing(json_t *result)
{
}
