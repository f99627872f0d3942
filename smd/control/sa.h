/* The commands "groups", "path" and "sa-stats". */
#pragma once

#include "smd/control/control.h"
#include "smd/sa/sa.h"

/* The context of sa_control_commands. All borrowed. */
struct sa_sources {
    struct sa *sa;
    const struct state *state;
    struct registry *registry;
};

extern const struct command sa_control_commands[];
