/* Commands that check and steer the routes, and the ports under them. */
#pragma once

#include "smctl/command.h"

extern const struct smctl_command routing_commands[];
