#include "smd/state/events.h"

#include <stdarg.h>
#include <sys/param.h>

#include "base/text.h"
#include "proto/subnet.pb-c.h"
#include "smd/state/records.h"

struct events {
    struct loop *loop;
    struct replica *replica;
    uint64_t last; /* 0 until the records have been searched for it */
    uint64_t last_old;
};

const char *const event_kinds[] = {"device",   "election",  "health", "job",   "lid",     "link",
                                   "operator", "partition", "policy", "qos",   "routing", "sa",
                                   "store",    "sweep",     "trap",   "vport", "webhook", NULL};

static void note_highest(void *highest, const char *key, const struct blob *value)
{
    *(uint64_t *)highest = MAX(*(uint64_t *)highest, record_key_guid(key));
}

uint64_t events_last(const struct events *events)
{
    uint64_t *last = (uint64_t *)&events->last;

    if (!*last)
        record_each_packed(events->replica, RECORD_EVENT, note_highest, last);
    return *last;
}

/* Another master's history may be shorter than ours was. */
static void on_record(void *context, const char *key, const struct blob *value)
{
    struct events *events = context;

    events->last = events->last_old = 0;
}

struct events *events_new(struct loop *loop, struct replica *replica)
{
    struct events *events = NEW(struct events);

    *events = (struct events){loop, replica, 0};
    record_watch(replica, RECORD_EVENT, on_record, events);
    return events;
}

void events_free(struct events *events)
{
    free(events);
}

bool event_is_routine(const char *kind, enum log_level level)
{
    return level >= LEVEL_INFO && (strcmp(kind, "job") == 0 || strcmp(kind, "partition") == 0);
}

static enum log_level level_of(const Smd__EventRecord *record)
{
    return record->severity - 1 <= LEVEL_DEBUG ? record->severity - 1 : LEVEL_INFO;
}

static void retire(struct events *events, uint64_t number)
{
    Smd__EventRecord *record = record_read(events->replica, record_key(RECORD_EVENT, number));

    record_delete(events->replica, record_key(RECORD_EVENT, number));
    if (record && !event_is_routine(record->kind, level_of(record))) {
        if (!events->last_old)
            record_each_packed(events->replica, RECORD_OLD_EVENT, note_highest, &events->last_old);
        record->number = number;
        record_put(events->replica, record_key(RECORD_OLD_EVENT, ++events->last_old),
                   &record->base);
        if (events->last_old > OLD_EVENTS_KEPT)
            record_delete(events->replica,
                          record_key(RECORD_OLD_EVENT, events->last_old - OLD_EVENTS_KEPT));
    }
    message_free(record);
}

void events_add(struct events *events, enum log_level level, const char *kind, const char *format,
                ...)
{
    Smd__EventRecord record = SMD__EVENT_RECORD__INIT;
    char text[768];
    va_list arguments;

    va_start(arguments, format);
    text_vformat(text, sizeof(text), format, arguments);
    va_end(arguments);
    log_at(level, "%s", text);
    if (!replica_leads(events->replica))
        return;
    record.time_ms = loop_wall_clock(events->loop);
    record.kind = (char *)kind;
    record.text = text;
    record.severity = level + 1;
    events->last = events_last(events) + 1;
    record_put(events->replica, record_key(RECORD_EVENT, events->last), &record.base);
    if (events->last > EVENTS_KEPT)
        retire(events, events->last - EVENTS_KEPT);
}

static void hold_old(void *history, const char *key, const struct blob *value)
{
    PUSH(((struct event_history *)history)->old, blob_ref((struct blob *)value));
}

struct event_history *events_since(const struct events *events, uint64_t after)
{
    struct event_history *history = NEW(struct event_history);
    uint64_t last = history->last = events_last(events);

    history->after = after;
    if (after < last - MIN(last, EVENTS_KEPT))
        record_each_packed(events->replica, RECORD_OLD_EVENT, hold_old, history);
    for (uint64_t seen = MAX(after, last - MIN(last, EVENTS_KEPT)); seen < last; seen++)
        PUSH(history->records, blob_ref((struct blob *)record_packed(
                                   events->replica, record_key(RECORD_EVENT, seen + 1))));
    return history;
}

static int by_number(const void *left, const void *right)
{
    return COMPARE((*(Smd__EventRecord *const *)left)->number,
                   (*(Smd__EventRecord *const *)right)->number);
}

static void visit_old(const struct event_history *history,
                      void (*visit)(void *context, const struct event *event), void *context)
{
    VECTOR(Smd__EventRecord *) records = {0};

    EACH(packed, history->old) {
        Smd__EventRecord *record = record_unpack(RECORD_OLD_EVENT, *packed);

        if (record)
            PUSH(records, record);
    }
    SORT(records, by_number);
    EACH(each, records) {
        Smd__EventRecord *record = *each;

        if (record->number > history->after)
            visit(context, &(struct event){record->number, record->time_ms, record->kind,
                                           record->text, level_of(record)});
        message_free(record);
    }
    free(records.items);
}

void event_history_each(const struct event_history *history,
                        void (*visit)(void *context, const struct event *event), void *context)
{
    uint64_t number = history->last - history->records.count;

    visit_old(history, visit, context);
    EACH(packed, history->records) {
        Smd__EventRecord *record = record_unpack(RECORD_EVENT, *packed);

        number++;
        if (record)
            visit(context, &(struct event){number, record->time_ms, record->kind, record->text,
                                           level_of(record)});
        message_free(record);
    }
}

void event_history_free(struct event_history *history)
{
    EACH(packed, history->records)
        blob_unref(*packed);
    EACH(packed, history->old)
        blob_unref(*packed);
    free(history->old.items);
    free(history->records.items);
    free(history);
}

void events_each(const struct events *events, uint64_t after,
                 void (*visit)(void *context, const struct event *event), void *context)
{
    struct event_history *history = events_since(events, after);

    event_history_each(history, visit, context);
    event_history_free(history);
}
