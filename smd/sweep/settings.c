#include "smd/sweep/settings.h"

#include "routing/routing.h"

#define AT(member) offsetof(struct sweep_settings, member)

const struct setting sweep_setting_table[] = {
    {"routing_engine", SETTING_TEXT, AT(routing_engine), "auto",
     "Engines to try in turn, with commas between. auto always follows.",
     .check = routing_check_chain},
    {"lfts_file", SETTING_PATH, AT(lfts_file), NULL,
     "For the engine `file`: tables as OpenSM or dump_fts dumps them."},
    {"allow_credit_loops", SETTING_SWITCH, AT(allow_credit_loops), "false",
     "Let an engine route although its tables can deadlock."},
    {"keep_found_routes", SETTING_SWITCH, AT(keep_found_routes), "false",
     "Keep the tables that another SM has left, if they verify."},
    {"hold_down_ms", SETTING_NUMBER, AT(hold_down_ms), "60000",
     "How long after the last link came up the routes are rebalanced.", 0, 86400000},
    {"flap_limit", SETTING_NUMBER, AT(flap_limit), "5",
     "A link between switches that goes down this often is put in quarantine. 0 is never.", 0, 255},
    {"flap_quiet_ms", SETTING_NUMBER, AT(flap_quiet_ms), "300000",
     "That count starts again when the link has not gone down for this long.", 100, 86400000},
    {"lmc", SETTING_NUMBER, AT(lmc), "0", "Each adapter port gets 2^lmc LIDs.", 0, 7},
    {"subnet_prefix", SETTING_GUID, AT(subnet_prefix), "0xfe80000000000000",
     "The upper half of every GID."},
    {"sweep_interval_ms", SETTING_NUMBER, AT(sweep_interval_ms), "10000",
     "How often to look for changes whose traps were lost.", 100, 3600000},
    {"subnet_timeout", SETTING_NUMBER, AT(subnet_timeout), "18",
     "The longest that a packet may take, as 4.096 us x 2^n. Hosts base their timeouts on it.", 0,
     31},
    {"packet_life", SETTING_NUMBER, AT(packet_life), "18",
     "How long a packet may stay in a switch, as 4.096 us x 2^n. 20 is for ever.", 0, 20},
    {"hoq_life", SETTING_NUMBER, AT(hoq_life), "18",
     "How long a packet may wait at the head of a queue between switches, in the same unit.", 0,
     20},
    {"leaf_hoq_life", SETTING_NUMBER, AT(leaf_hoq_life), "16",
     "The same, on a link to an adapter or a router.", 0, 20},
    {"vl_stall_count", SETTING_NUMBER, AT(vl_stall_count), "7",
     "Packets dropped in a row before a switch stalls the VL.", 1, 7},
    {"error_threshold", SETTING_NUMBER, AT(error_threshold), "8",
     "Physical errors, or overruns, before a port sends a trap.", 0, 15},
    {0},
};
