/* The settings of the process itself: its port, its files and its addresses. */
#pragma once

#include "base/setting.h"

struct daemon_settings {
    uint64_t guid;
    char *state_dir, *socket, *guid2lid;
    char *listen, *key_file;
    text_list peers;
    unsigned log_level;
    char *log_file;
};

extern const struct setting daemon_setting_table[];

/* Fills in the paths that were not given, and checks the settings against each other. */
bool daemon_settings_finish(struct daemon_settings *settings, bool simulated, struct error *error);
