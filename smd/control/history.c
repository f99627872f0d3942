#include "smd/control/history.h"

#include "smd/telemetry/cables.h"

enum { LONGEST_NOTE = 400 };

struct selection {
    json_t *events;
    millis since;
    const char *kind;
};

json_t *json_event(const struct event *event)
{
    return json_pack("{sI sI ss so so}", "number", (json_int_t)event->number, "time_ms",
                     (json_int_t)event->time, "level", log_level_names[event->level], "kind",
                     json_printable(event->kind), "text", json_printable(event->text));
}

static void select_event(void *context, const struct event *event)
{
    struct selection *selection = context;

    if (event->time >= selection->since &&
        (!selection->kind || strcasecmp(selection->kind, event->kind) == 0))
        json_array_append_new(selection->events, json_event(event));
}

static json_t *build_events(void *history, json_t *arguments, struct failure *failure)
{
    struct selection selection = {json_array(), (millis)number_at(arguments, "since_ms"),
                                  string_at(arguments, "kind")};
    json_int_t last = (json_int_t)((struct event_history *)history)->last;

    event_history_each(history, select_event, &selection);
    event_history_free(history);
    return json_pack("{so sI}", "events", selection.events, "last", last);
}

void serve_events(void *context, struct call *call, json_t *arguments)
{
    const struct history_sources *sources = context;

    call_answer_on_worker(call, build_events,
                          events_since(sources->events, (uint64_t)number_at(arguments, "after")));
}

void serve_annotate(void *context, struct call *call, json_t *arguments)
{
    const struct history_sources *sources = context;
    const char *text = string_at(arguments, "text");

    if (!text[0] || strlen(text) > LONGEST_NOTE) {
        call_fail(call, OUTCOME_INVALID, "give a text of up to %d bytes", LONGEST_NOTE);
        return;
    }
    events_add(sources->events, LEVEL_INFO, "operator", "%s: %s", call_origin(call), text);
    call_succeed(call, json_pack("{sI}", "number", (json_int_t)events_last(sources->events)));
}

void serve_forget_cables(void *context, struct call *call, json_t *arguments)
{
    const struct history_sources *sources = context;
    size_t count = cables_forget(sources->replica, 0);

    cables_forget(sources->replica, NEVER);
    events_add(sources->events, LEVEL_INFO, "operator",
               "%s: forgot the cables that went down (%zu)", call_origin(call), count);
    call_succeed(call, json_pack("{sI}", "forgotten", (json_int_t)count));
}

void serve_log_level(void *context, struct call *call, json_t *arguments)
{
    const struct history_sources *sources = context;
    const char *given = string_at(arguments, "level");
    enum log_level level = 0;

    while (given && strcmp(log_level_names[level], given) != 0)
        level++;
    if (given && level != log_get_level()) {
        log_set_level(level);
        events_add(sources->events, LEVEL_INFO, "operator", "%s: %s logs at level %s",
                   call_origin(call), sources->member_name, log_level_names[level]);
    }
    call_succeed(call, json_pack("{ss}", "level", log_level_names[log_get_level()]));
}
