/* The commands "events", "annotate", "forget-cables" and "log-level". */
#pragma once

#include "smd/control/control.h"
#include "smd/state/events.h"

/* Their context. All borrowed. */
struct history_sources {
    struct events *events;
    struct replica *replica;
    const char *member_name;
};

json_t *json_event(const struct event *event);
