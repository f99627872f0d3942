/* Commands that show and change the cluster's policy. */
#pragma once

#include "smctl/command.h"

extern const struct smctl_command policy_commands[];

/* Prints the answer of any command that changes the policy. */
void show_policy_change(json_t *result);
