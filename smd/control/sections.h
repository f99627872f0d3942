/* The status sections of parts that have no commands of their own. */
#pragma once

#include "smd/control/status.h"

void poller_add_status(void *poller, json_t *status);
void events_add_status(void *events, json_t *status);
/* Its context is the `struct damage`. */
void damage_add_status(void *damage, json_t *status);
