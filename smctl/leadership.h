/* Commands that decide who leads, and waiting for the outcome. */
#pragma once

#include "smctl/command.h"

extern const struct smctl_command leadership_commands[];
