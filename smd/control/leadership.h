/* The commands "handover", "maintenance" and "retire". Their context is the cluster. */
#pragma once

#include "smd/control/control.h"

extern const struct command leadership_commands[];
