/* The commands "history" and "diagnose". */
#include <string.h>

#include "smctl/listings.h"
#include "smctl/times.h"

enum { ROWS = 120, CAUSES_SHOWN = 10 };

static void add_gbps(struct libscols_table *table, json_t *bytes_a_second)
{
    if (json_is_null(bytes_a_second))
        table_add(table, "-");
    else
        table_add(table, "%.2f", json_number_value(bytes_a_second) * 8 / 1e9);
}

static void add_state(struct libscols_table *table, json_t *point)
{
    bool bounced = number_at(point, "downs") && strcmp(text_at(point, "state"), "down") != 0;

    table_add(table, "%s%s%s%s", text_at(point, "state"), bounced ? ",bounced" : "",
              flag_at(point, "slow") ? ",slow" : "",
              flag_at(point, "congested") ? ",congested" : "");
}

static void show_points(json_t *points)
{
    struct libscols_table *table =
        table_new((const char *[]){"UNTIL", "STATE", "RATE", ">SENT Gb/s", ">RECEIVED Gb/s",
                                   ">WAITS/s", ">ERRORS", ">PEER'S", ">DISCARDS", NULL});
    size_t index;
    json_t *point;

    json_array_foreach(points, index, point) {
        table_add(table, "%s", time_label(number_at(point, "to_ms")).text);
        add_state(table, point);
        table_add(table, "%s", string_at(point, "rate") ? string_at(point, "rate") : "-");
        add_gbps(table, json_object_get(point, "sent"));
        add_gbps(table, json_object_get(point, "received"));
        if (json_is_null(json_object_get(point, "waited")))
            table_add(table, "-");
        else
            table_add(table, "%lld", number_at(point, "waited"));
        table_add(table, "%lld", number_at(point, "errors"));
        table_add(table, "%lld", number_at(point, "peer_errors"));
        table_add(table, "%lld", number_at(point, "discards"));
    }
    table_print(table);
}

static void show_port_history(json_t *history)
{
    json_t *port = json_object_get(history, "port"), *peer = json_object_get(history, "peer");

    printf("%s[%lld]", text_at(port, "name"), number_at(port, "port"));
    if (json_is_object(peer)) {
        printf(", cabled to %s[%lld]\n\n", text_at(peer, "name"), number_at(peer, "port"));
        show_points(json_object_get(history, "points"));
    } else if (number_at(history, "history_from_ms")) {
        printf(" has no link in the history of that time. The history begins at %s.\n",
               time_label(number_at(history, "history_from_ms")).text);
    } else {
        puts(" has no history yet.");
    }
}

static int ask_about_span(const struct invocation *invocation, answer_printer *show)
{
    int status = take_time_option(invocation, "since");

    status = status ? status : take_time_option(invocation, "until");
    return status ? status : ask_and_show(invocation, show);
}

int run_history(const struct invocation *invocation)
{
    if (!json_object_get(invocation->options, "points") && !invocation->json)
        json_object_set_new(invocation->options, "points", json_integer(ROWS));
    return ask_about_span(invocation, show_port_history);
}

static void show_cause(size_t index, json_t *cause)
{
    json_t *sharers = json_object_get(cause, "shared_with"), *name;
    size_t at;

    printf("\n%2zu. %s\n    Seen from %s to %s.\n", index + 1, text_at(cause, "text"),
           time_label(number_at(cause, "from_ms")).text,
           time_label(number_at(cause, "to_ms")).text);
    json_array_foreach(sharers, at, name)
        printf("%s%s", at ? ", " : "    Jobs that shared it: ", json_string_value(name));
    if (json_array_size(sharers))
        puts(flag_at(cause, "shared_with_more") ? ", and more." : ".");
    printf("    %s\n", text_at(cause, "advice"));
}

static void show_causes(json_t *diagnosis)
{
    json_t *causes = json_object_get(diagnosis, "causes");
    size_t count = json_array_size(causes), shown = count < CAUSES_SHOWN ? count : CAUSES_SHOWN;
    json_int_t more = (json_int_t)(count - shown) + number_at(diagnosis, "causes_left_out");

    for (size_t i = 0; i < shown; i++)
        show_cause(i, json_array_get(causes, i));
    if (more)
        printf("\n%lld more links are left out; --json gives the first %zu.\n", more, count);
}

static void show_diagnosis(json_t *diagnosis)
{
    const char *verdict = text_at(diagnosis, "verdict");
    json_t *events = json_object_get(diagnosis, "events"), *each;
    size_t index;

    printf("%s%s, from %s to %s\n", string_at(diagnosis, "job") ? "Job " : "These hosts",
           text_at(diagnosis, "job"), time_label(number_at(diagnosis, "since_ms")).text,
           time_label(number_at(diagnosis, "until_ms")).text);
    puts(strcmp(verdict, "found") == 0   ? "The likeliest cause comes first."
         : strcmp(verdict, "clear") == 0 ? "Nothing that the history holds explains a slow job."
                                         : "smd cannot tell whether the fabric was at fault.");
    json_array_foreach(json_object_get(diagnosis, "notes"), index, each)
        puts(json_string_value(each));
    show_causes(diagnosis);
    if (json_array_size(events))
        puts("\nEvents in that time:");
    json_array_foreach(events, index, each)
        print_event(each);
    if (number_at(diagnosis, "events_left_out"))
        printf("%lld more are left out; see `smctl events`.\n",
               number_at(diagnosis, "events_left_out"));
}

int run_diagnose(const struct invocation *invocation)
{
    return ask_about_span(invocation, show_diagnosis);
}
