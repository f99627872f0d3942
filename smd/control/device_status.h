/* The devices' part of the status. It comes from the published subnet, so every member shows it. */
#pragma once

#include <jansson.h>

#include "fabric/subnet.h"

/* `subnet` may be NULL. */
void device_status_add(const struct subnet *subnet, bool is_master, json_t *status);
