/* The command "topology". */
#pragma once

#include "smctl/command.h"

int run_topology(const struct invocation *invocation);

/* Prints a result's "text" as it is. */
void show_text(json_t *result);
