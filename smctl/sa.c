#include "smctl/sa.h"

const struct smctl_command sa_commands[] = {
    {0},
};
