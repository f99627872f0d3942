#include "smctl/policy.h"

const struct smctl_command policy_commands[] = {
    {0},
};
