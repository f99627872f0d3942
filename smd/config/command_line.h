/* smd's command line. Every setting is also a flag, and flags win over the file. */
#pragma once

#include "smd/config/settings.h"

#define DEFAULT_CONFIG "/etc/smd/smd.conf"

/* Options that are not settings. Strings point into argv. */
struct invocation {
    const char *config; /* the file that was read, or NULL */
    const char *import_opensm, *output, *accept_loss;
    bool observe, once, check, simulated, print_config, without_store, help, version;
};

/* Fills `settings`, which is uninitialised, from the defaults, the file and the flags. Clear it in
 * any case. Returns 0, or the status to exit with: EXIT_USAGE for a wrong flag, and EXIT_FAILURE
 * for a wrong file. Any thread may call it. */
int command_line_read(int argc, char **argv, struct settings *settings,
                      struct invocation *invocation, struct error *error);

extern const char command_line_help[];
