/* The command "backup". Its context is the replica. */
#pragma once

#include "smd/control/control.h"

extern const struct command backup_commands[];
