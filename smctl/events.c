/* The commands "events" and "annotate". */
#include <unistd.h>

#include "base/alloc.h"
#include "smctl/times.h"

enum { FOLLOW_POLL_US = 250000 };

static void show_events(json_t *result)
{
    size_t index;
    json_t *event;

    json_array_foreach(json_object_get(result, "events"), index, event)
        print_event(event);
}

static void show_page(json_t *result)
{
    show_events(result);
    print_way_to_earlier(result, "events");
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
        json_object_del(arguments, "limit");
        json_decref(result);
        usleep(FOLLOW_POLL_US);
    }
    return EXIT_FAILURE;
}

int run_events(const struct invocation *invocation)
{
    int status = take_period(invocation);

    if (status)
        return status;
    if (flag_at(invocation->options, "follow"))
        return follow(invocation);
    return ask_and_show(invocation, show_page);
}

void show_nothing(json_t *result)
{
}
