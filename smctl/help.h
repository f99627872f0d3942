/* What smctl says about its commands, all of it from commands.def. */
#pragma once

#include "smctl/command.h"

struct option_name {
    char text[32];
};

/* Without the two dashes in front. */
struct option_name option_name(const struct argument *argument);

/* Such as "drain LINK|SWITCH [--force]", and a newline. */
void print_usage(FILE *out, const struct smctl_command *command);
/* Lists the commands whose first word is `group`, or all of them. Returns how many. */
int print_commands(FILE *out, const char *group);
