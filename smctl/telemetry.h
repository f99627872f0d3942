/* Commands that watch the fabric: listings, events, health and metrics. */
#pragma once

#include "smctl/command.h"

extern const struct smctl_command telemetry_commands[];
