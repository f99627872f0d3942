/* What the master makes of the fabric. Give every member the same values. */
#pragma once

#include "base/setting.h"

struct sweep_settings {
    char *lfts_file;
    bool allow_credit_loops, keep_found_routes;
    unsigned hold_down_ms, flap_limit, flap_quiet_ms;
    unsigned lmc;
    unsigned sweep_interval_ms;
    unsigned subnet_timeout, packet_life, hoq_life, leaf_hoq_life, vl_stall_count;
    unsigned error_threshold;
};

extern const struct setting sweep_setting_table[];
