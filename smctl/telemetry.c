#include "smctl/telemetry.h"

const struct smctl_command telemetry_commands[] = {
    {0},
};
