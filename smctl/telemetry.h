#pragma once

#include "smctl/command.h"

extern const struct smctl_command telemetry_commands[];
