/* smd's command line. Every setting is also a flag, and flags win over the file. */
#pragma once

#include "base/setting.h"

#define DEFAULT_CONFIG "/etc/smd/smd.conf"

/* Options that are not settings. Strings point into argv. */
struct invocation {
    const char *config; /* the file that was read, or NULL */
    const char *import_opensm, *output, *accept_loss;
    bool observe, once, check, simulated, print_config, without_store, help, version;
};

/* Fills `groups` from their defaults, the file and the flags. Returns 0, or the status to exit
 * with: EXIT_USAGE for a wrong flag, and EXIT_FAILURE for a wrong file. It can be called again. */
int command_line_read(int argc, char **argv, const struct setting_group *groups,
                      struct invocation *invocation, struct error *error);

extern const char command_line_help[];
