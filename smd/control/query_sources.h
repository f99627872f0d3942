/* What the commands that read the whole fabric (queries.h) answer from. */
#pragma once

#include "smd/control/sa.h"
#include "smd/control/status.h"

struct events;
struct recorder;

/* All borrowed. */
struct query_sources {
    struct loop *loop;
    struct replica *replica;
    struct state *state;
    const struct settings *settings;
    const struct status_sources *status;
    const struct sa_sources *sa;
    const struct events *events;
    const struct recorder *recorder;
};
