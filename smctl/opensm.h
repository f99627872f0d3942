/* Moving from OpenSM, and back. */
#pragma once

#include "smctl/command.h"

int run_observe(const struct invocation *invocation);
int run_export_opensm(const struct invocation *invocation);
