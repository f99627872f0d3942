/* The command "observe": what a takeover would do to the fabric. */
#pragma once

#include "smd/control/control.h"

/* A status section, for an observer. */
void observe_add_status(void *observer, json_t *status);
