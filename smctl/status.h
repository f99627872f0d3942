/* The cluster's status, for people. */
#pragma once

#include "smctl/command.h"

extern const struct smctl_command status_commands[];
