#include "smctl/times.h"

#include <string.h>

#include "base/times.h"

int take_time_option(const struct invocation *invocation, const char *name)
{
    const char *text = string_at(invocation->options, name);
    struct timespec now;
    char key[32];
    time_t when;

    if (!text)
        return 0;
    clock_gettime(CLOCK_REALTIME, &now);
    if (!time_from_text(text, now.tv_sec, &when))
        return misused(invocation, "--%s takes " TIME_EXAMPLES, name);
    /* An end includes the whole of its second. */
    json_int_t ms = when * 1000 + (strcmp(name, "until") == 0 ? 999 : 0);
    snprintf(key, sizeof(key), "%s_ms", name);
    json_object_set_new(invocation->options, key, json_integer(ms > 0 ? ms : 0));
    return 0;
}

int take_period(const struct invocation *invocation)
{
    int status = take_time_option(invocation, "since");

    if (!status)
        status = take_time_option(invocation, "until");
    if (!status && json_object_get(invocation->options, "until_ms") &&
        number_at(invocation->options, "since_ms") > number_at(invocation->options, "until_ms"))
        return misused(invocation, "--since must be before --until");
    return status;
}

struct time_label time_label(json_int_t ms)
{
    time_t when = ms / 1000;
    struct time_label label;

    strftime(label.text, sizeof(label.text), "%F %T", localtime(&when));
    return label;
}

void print_event(json_t *event)
{
    printf("%s.%03lld  %-7s  %-9s  %s\n", time_label(number_at(event, "time_ms")).text,
           number_at(event, "time_ms") % 1000, text_at(event, "level"), text_at(event, "kind"),
           text_at(event, "text"));
}

void print_way_to_earlier(json_t *result, const char *list)
{
    fflush(stdout);
    if (flag_at(result, "more"))
        fprintf(stderr, "For earlier %s, add --before %lld\n", list,
                number_at(json_array_get(json_object_get(result, list), 0), "number"));
}
