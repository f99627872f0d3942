#include "smctl/routing.h"

const struct smctl_command routing_commands[] = {
    {0},
};
