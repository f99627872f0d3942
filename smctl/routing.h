#pragma once

#include "smctl/command.h"

extern const struct smctl_command routing_commands[];
