/* Commands that show what SA holds and answers: groups, paths and load. */
#pragma once

#include "smctl/command.h"

extern const struct smctl_command sa_commands[];
