/* `smctl plan` and `smctl verify`. */
#pragma once

#include "smctl/command.h"

int run_plan(const struct invocation *invocation);
int run_verify(const struct invocation *invocation);
