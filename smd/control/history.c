#include "smd/control/history.h"

#include "smd/telemetry/cables.h"

enum { LONGEST_NOTE = 400 };

struct selection {
    json_t *events;
    millis since;
    const char *kind;
};

static void select_event(void *context, const struct event *event)
{
    struct selection *selection = context;

    if (event->time >= selection->since &&
        (!selection->kind || strcasecmp(selection->kind, event->kind) == 0))
        json_array_append_new(
            selection->events,
            json_pack("{sI sI ss so so}", "number", (json_int_t)event->number, "time_ms",
                      (json_int_t)event->time, "level", log_level_names[event->level], "kind",
                      json_printable(event->kind), "text", json_printable(event->text)));
}

static bool read_count(json_t *arguments, const char *name, uint64_t *count)
{
    json_t *value = json_object_get(arguments, name);

    *count = (uint64_t)json_integer_value(value);
    return !value || (json_is_integer(value) && json_integer_value(value) >= 0);
}

static void run_events(void *context, struct call *call, json_t *arguments)
{
    const struct history_sources *sources = context;
    struct selection selection = {.kind = json_string_value(json_object_get(arguments, "kind"))};
    uint64_t after;

    if (!read_count(arguments, "after", &after) ||
        !read_count(arguments, "since_ms", &selection.since)) {
        call_fail(call, OUTCOME_INVALID, "'after' and 'since_ms' must be whole numbers");
        return;
    }
    selection.events = json_array();
    events_each(sources->events, after, select_event, &selection);
    call_succeed(call, json_pack("{so sI}", "events", selection.events, "last",
                                 (json_int_t)events_last(sources->events)));
}

static void run_annotate(void *context, struct call *call, json_t *arguments)
{
    const struct history_sources *sources = context;
    const char *text = json_string_value(json_object_get(arguments, "text"));

    if (!text || !text[0] || strlen(text) > LONGEST_NOTE) {
        call_fail(call, OUTCOME_INVALID, "give a text of up to %d bytes", LONGEST_NOTE);
        return;
    }
    events_add(sources->events, LEVEL_INFO, "operator", "%s: %s", call_origin(call), text);
    call_succeed(call, json_pack("{sI}", "number", (json_int_t)events_last(sources->events)));
}

static void run_forget_cables(void *context, struct call *call, json_t *arguments)
{
    const struct history_sources *sources = context;
    size_t count = cables_forget(sources->replica, 0);

    cables_forget(sources->replica, NEVER);
    events_add(sources->events, LEVEL_INFO, "operator",
               "%s: forgot the cables that went down (%zu)", call_origin(call), count);
    call_succeed(call, json_pack("{sI}", "forgotten", (json_int_t)count));
}

static void run_log_level(void *context, struct call *call, json_t *arguments)
{
    const struct history_sources *sources = context;
    json_t *given = json_object_get(arguments, "level");
    const char *wanted = json_is_string(given) ? json_string_value(given) : "";
    enum log_level level = 0;

    while (log_level_names[level] && strcasecmp(log_level_names[level], wanted) != 0)
        level++;
    if (given && !log_level_names[level]) {
        call_fail(call, OUTCOME_INVALID, "the level must be error, warning, info or debug");
        return;
    }
    if (given && level != log_get_level()) {
        log_set_level(level);
        events_add(sources->events, LEVEL_INFO, "operator", "%s: %s logs at level %s",
                   call_origin(call), sources->member_name, log_level_names[level]);
    }
    call_succeed(call, json_pack("{ss}", "level", log_level_names[log_get_level()]));
}

const struct command history_commands[] = {
    {"events", 0, run_events},
    {"annotate", COMMAND_CHANGES | COMMAND_ON_MASTER, run_annotate},
    {"forget-cables", COMMAND_CHANGES | COMMAND_ON_MASTER, run_forget_cables},
    {"log-level", COMMAND_CHANGES, run_log_level},
    {0},
};
