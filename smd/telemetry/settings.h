/* How counters are polled, and what counts as trouble. */
#pragma once

#include "base/setting.h"

struct telemetry_settings {
    unsigned interval_ms, query_rate;
    bool reset_counters;
    unsigned error_limit, discard_limit, flap_limit, wait_limit;
    char *node_name_map;
};

extern const struct setting telemetry_setting_table[];

/* Whether the node-name map can be read. */
bool telemetry_settings_check(const struct telemetry_settings *settings, struct error *error);
