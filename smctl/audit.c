/* The command "audit". */
#include "base/text.h"
#include "smctl/times.h"

static void print_value(json_t *value)
{
    const char *text = json_string_value(value);
    size_t index;
    json_t *item;

    if (text && text[0] && !strpbrk(text, " \""))
        fputs(text, stdout);
    else if (!json_is_array(value))
        json_dumpf(value, stdout, JSON_ENCODE_ANY);
    json_array_foreach(value, index, item) {
        fputs(index ? "," : "", stdout);
        json_is_string(item) ? fputs(json_string_value(item), stdout)
                             : json_dumpf(item, stdout, JSON_ENCODE_ANY);
    }
}

/* The API takes a time as NAME_ms, where the person typed --NAME. */
static void print_argument(const char *name, json_t *value)
{
    const char *unit = strrchr(name, '_');
    json_int_t ms = json_integer_value(value);

    if (unit && strcmp(unit, "_ms") == 0 && json_is_integer(value)) {
        printf(" %.*s=\"%s\"", (int)(unit - name), name, ms ? time_label(ms).text : "never");
        return;
    }
    printf(" %s=", name);
    print_value(value);
}

static void print_entry(json_t *entry)
{
    const char *name, *front = text_at(entry, "front");
    json_t *value;

    printf("%s  %-7s  %s", time_label(number_at(entry, "time_ms")).text, text_at(entry, "result"),
           string_at(entry, "person") ? string_at(entry, "person") : "someone");
    if (string_at(entry, "address"))
        printf(" %s %s", strcmp(front, "http") == 0 ? "from" : "on", text_at(entry, "address"));
    if (string_at(entry, "token"))
        printf(" with token %s", text_at(entry, "token"));
    printf(": %s", text_at(entry, "command"));
    json_object_foreach(json_object_get(entry, "arguments"), name, value)
        print_argument(name, value);
    if (json_array_size(json_object_get(entry, "touched"))) {
        fputs(" -> ", stdout);
        print_value(json_object_get(entry, "touched"));
    }
    if (string_at(entry, "error"))
        printf(" (%s)", text_at(entry, "error"));
    if (number_at(entry, "repeats"))
        printf(", and %lld more of theirs in that minute", number_at(entry, "repeats"));
    putchar('\n');
}

static void show_audit(json_t *result)
{
    size_t index;
    json_t *entry;

    json_array_foreach(json_object_get(result, "entries"), index, entry)
        print_entry(entry);
    print_way_to_earlier(result, "entries");
}

int run_audit(const struct invocation *invocation)
{
    int status = take_period(invocation);

    return status ? status : ask_and_show(invocation, show_audit);
}
