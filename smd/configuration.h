/* What the process was started with: its flags and its file. */
#pragma once

#include "smd/config/command_line.h"

struct configuration {
    struct invocation invocation;
    struct settings settings;
    int argument_count;
    char **arguments; /* borrowed */
};

/* Returns 0, or the status to exit with. Clear its settings in any case. */
int configuration_read(struct configuration *into, int argument_count, char **arguments,
                       struct error *error);
/* Fills in what follows from the settings, and checks them against each other. A reload reads the
 * same flags and file again, so `config` must stay where it is. */
bool configuration_finish(struct configuration *config, struct error *error);
/* For --check. A daemon checks them later, when it knows whether a stored policy can stand in. */
bool configuration_check_policy(const struct configuration *config, struct error *error);
