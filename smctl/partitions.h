/* Commands that list and edit partitions. */
#pragma once

#include "smctl/command.h"

extern const struct smctl_command partition_commands[];
