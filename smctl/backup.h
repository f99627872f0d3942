/* Saving a member's stored state to a file, and making a store from that file. */
#pragma once

#include "smctl/command.h"

extern const struct smctl_command backup_commands[];
