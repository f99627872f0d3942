/* The command "observe": what a takeover would do to the fabric. */
#pragma once

#include "smd/control/control.h"

/* Its context is the observer, or NULL on a member that takes part in the election. */
extern const struct command observe_commands[];

/* A status section, for an observer. */
void observe_add_status(void *observer, json_t *status);
