/* The lines on adaptive routing in `smctl plan` and `smctl routing`. Each prints nothing if the
 * answer does not have its part. */
#pragma once

#include <jansson.h>

void show_adaptive(json_t *answer);
void show_port_groups(json_t *answer);
