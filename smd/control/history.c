#include "smd/control/history.h"

#include "smd/control/mentions.h"
#include "smd/telemetry/cables.h"

enum { LONGEST_NOTE = 400 };

/* A text is NULL if it was not given. */
struct selection {
    struct event_history *history;
    const struct subnet *subnet;
    millis since, until;
    uint64_t before;
    const char *kind, *text, *node;
    text_list names;
    enum log_level level;
    json_t *events;
    bool has_met_kind;
};

json_t *json_text_or_null(const char *text)
{
    return text[0] ? json_printable(text) : json_null();
}

json_t *json_event(const struct event *event)
{
    return json_pack("{sI sI ss so so}", "number", (json_int_t)event->number, "time_ms",
                     (json_int_t)event->time, "level", log_level_names[event->level], "kind",
                     json_printable(event->kind), "text", json_printable(event->text));
}

const struct subnet *history_subnet(const struct history_sources *sources)
{
    const struct subnet *subnet = state_subnet(sources->state);

    return subnet ? subnet_ref(subnet) : NULL;
}

uint64_t number_or_never(json_t *arguments, const char *name)
{
    return json_object_get(arguments, name) ? (uint64_t)number_at(arguments, name) : INT64_MAX;
}

static enum log_level level_named(const char *name, enum log_level otherwise)
{
    enum log_level level = 0;

    while (name && strcmp(log_level_names[level], name) != 0)
        level++;
    return name ? level : otherwise;
}

static void select_event(void *context, const struct event *event)
{
    struct selection *selection = context;

    if (selection->kind && strcasecmp(selection->kind, event->kind) != 0)
        return;
    selection->has_met_kind = true;
    if (event->time >= selection->since && event->time <= selection->until &&
        event->number < selection->before && event->level <= selection->level &&
        (!selection->text || strcasestr(event->text, selection->text)) &&
        (!selection->node || text_mentions(event->text, &selection->names)))
        json_array_append_new(selection->events, json_event(event));
}

/* A client that follows the events, with `after`, must miss none, and so gets the oldest. */
static json_t *page_of(json_t *events, json_t *arguments, json_int_t last)
{
    size_t count = json_array_size(events), limit = (size_t)number_at(arguments, "limit");
    size_t size = limit && limit < count ? limit : count;
    bool goes_forward = json_object_get(arguments, "after");
    json_t *page = json_array(), *kinds = json_array();

    for (size_t i = 0; i < size; i++)
        json_array_append(page, json_array_get(events, goes_forward ? i : count - size + i));
    if (goes_forward && size < count)
        last = number_at(json_array_get(page, size - 1), "number");
    for (const char *const *kind = event_kinds; *kind; kind++)
        json_array_append_new(kinds, json_string(*kind));
    return json_pack("{so sI sb so}", "events", page, "last", last, "more", size < count, "kinds",
                     kinds);
}

/* A master of a later release may have written kinds that this one lacks. */
static bool check_kind(const struct selection *selection, struct failure *failure)
{
    char all[200] = "";

    if (!selection->kind || selection->has_met_kind)
        return true;
    for (const char *const *kind = event_kinds; *kind; kind++) {
        if (strcasecmp(*kind, selection->kind) == 0)
            return true;
        snprintf(all + strlen(all), sizeof(all) - strlen(all), "%s%s", all[0] ? ", " : "", *kind);
    }
    fail_with(failure, OUTCOME_INVALID, "no event is of the kind '%.40s'; the kinds are %s",
              selection->kind, all);
    return false;
}

static json_t *build_events(void *context, json_t *arguments, struct failure *failure)
{
    struct selection *selection = context;

    if (selection->node)
        selection->names = names_of_node(selection->subnet, selection->node);
    event_history_each(selection->history, select_event, selection);
    json_t *page = check_kind(selection, failure)
                       ? page_of(selection->events, arguments, (json_int_t)selection->history->last)
                       : NULL;
    json_decref(selection->events);
    text_list_clear(&selection->names);
    subnet_unref(selection->subnet);
    event_history_free(selection->history);
    free(selection);
    return page;
}

void serve_events(void *context, struct call *call, json_t *arguments)
{
    const struct history_sources *sources = context;
    struct selection selection = {
        .history = events_since(sources->events, (uint64_t)number_at(arguments, "after")),
        .subnet = history_subnet(sources),
        .since = (millis)number_at(arguments, "since_ms"),
        .until = number_or_never(arguments, "until_ms"),
        .before = number_or_never(arguments, "before"),
        .kind = string_at(arguments, "kind"),
        .text = string_at(arguments, "text"),
        .node = string_at(arguments, "node"),
        .level = level_named(string_at(arguments, "level"), LEVEL_DEBUG),
        .events = json_array(),
    };

    call_answer_on_worker(call, build_events, xmemdup(&selection, sizeof(selection)));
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
    call_succeed(call, json_pack("{sI sb}", "number", (json_int_t)events_last(sources->events),
                                 "changed", true));
}

void serve_forget_cables(void *context, struct call *call, json_t *arguments)
{
    const struct history_sources *sources = context;
    size_t count = cables_forget(sources->replica, 0);

    cables_forget(sources->replica, NEVER);
    events_add(sources->events, LEVEL_INFO, "operator",
               "%s: forgot the cables that went down (%zu)", call_origin(call), count);
    call_succeed(call, json_pack("{sI sb}", "forgotten", (json_int_t)count, "changed", count > 0));
}

void serve_log_level(void *context, struct call *call, json_t *arguments)
{
    const struct history_sources *sources = context;
    enum log_level level = level_named(string_at(arguments, "level"), log_get_level());
    bool changed = level != log_get_level();

    if (changed) {
        log_set_level(level);
        events_add(sources->events, LEVEL_INFO, "operator", "%s: %s logs at level %s",
                   call_origin(call), sources->member_name, log_level_names[level]);
    }
    call_succeed(call, json_pack("{ss sb}", "level", log_level_names[level], "changed", changed));
}
