/* The history of what happened to the fabric and the cluster: bounded, mirrored and stored. */
#pragma once

#include "base/log.h"
#include "sync/replica.h"

/* The latest are all kept. Of those before them, the ones that tenants and jobs cause are not. */
enum { EVENTS_KEPT = 2000, OLD_EVENTS_KEPT = 8000 };

/* It ends with NULL. */
extern const char *const event_kinds[];

struct events;

/* Borrows the replica, whose watchers point at the history: free the replica first. */
struct events *events_new(struct loop *loop, struct replica *replica);
void events_free(struct events *events);

/* Logs it and, on the master, records it. `kind` is one of event_kinds. */
void events_add(struct events *events, enum log_level level, const char *kind, const char *format,
                ...) __attribute__((format(printf, 4, 5)));

/* Borrowed for the length of the visit. */
struct event {
    uint64_t number; /* from 1 */
    millis time;     /* since 1970 */
    const char *kind, *text;
    enum log_level level;
};

/* Whether it is of those that a busy scheduler or tenant causes all day. */
bool event_is_routine(const char *kind, enum log_level level);

/* The number of the latest; 0 if there is none. */
uint64_t events_last(const struct events *events);

/* Visits those numbered above `after`, oldest first. */
void events_each(const struct events *events, uint64_t after,
                 void (*visit)(void *context, const struct event *event), void *context);

/* The same events, still packed, for a worker to read. */
struct event_history {
    uint64_t after, last;
    VECTOR(struct blob *) old;     /* in no set order */
    VECTOR(struct blob *) records; /* the last of them is numbered `last`; NULL for a gap */
};

/* The caller frees the result, on any thread. */
struct event_history *events_since(const struct events *events, uint64_t after);
void event_history_each(const struct event_history *history,
                        void (*visit)(void *context, const struct event *event), void *context);
void event_history_free(struct event_history *history);
