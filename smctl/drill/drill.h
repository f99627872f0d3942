/* `smctl drill`: rehearsing faults on a simulated copy of a fabric. */
#pragma once

#include "smctl/command.h"

extern const struct smctl_command drill_commands[];

/* The hidden command that a drill runs under ibsim, to see the fabric without asking any SM. It
 * prints {"faults": [...], "masters": [GUID], "lids": {GUID: LID}, "tables": DIGEST}. */
int probe_run(const struct invocation *invocation);
