/* The commands "events", "audit", "annotate", "forget-cables" and "log-level". */
#pragma once

#include "smd/control/control.h"
#include "smd/state/audit_trail.h"
#include "smd/state/events.h"
#include "smd/state/state.h"

/* Their context. All borrowed. */
struct history_sources {
    struct events *events;
    struct replica *replica;
    const char *member_name;
    struct audit_trail *audit;
    struct state *state;
};

json_t *json_event(const struct event *event);
/* Null for an empty text. */
json_t *json_text_or_null(const char *text);

/* A reference that the caller owns, or NULL. */
const struct subnet *history_subnet(const struct history_sources *sources);
/* An upper bound among the arguments. Without it, one that nothing reaches. */
uint64_t number_or_never(json_t *arguments, const char *name);
