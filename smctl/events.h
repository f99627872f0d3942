/* The commands "events" and "annotate". */
#pragma once

#include "smctl/command.h"

int run_events(const struct invocation *invocation);
int run_annotate(const struct invocation *invocation);
