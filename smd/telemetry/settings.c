#include "smd/telemetry/settings.h"

#include "fabric/node_names.h"

#define AT(member) offsetof(struct telemetry_settings, member)

const struct setting telemetry_setting_table[] = {
    {"counter_interval_ms", SETTING_NUMBER, AT(interval_ms), "10000",
     "How often the master reads port counters, if counter_query_rate allows. 0 is never.", 0,
     86400000},
    {"counter_query_rate", SETTING_NUMBER, AT(query_rate), "400",
     "The most counter queries in a second. A port takes one or two.", 10, 100000},
    {"counter_reset", SETTING_SWITCH, AT(reset_counters), "true",
     "Clear a port's counter when it is three quarters full, since a full one stops counting."},
    {"link_error_limit", SETTING_NUMBER, AT(error_limit), "120",
     "Physical errors in an hour at which a link is reported.", 1, 1000000000},
    {"link_discard_limit", SETTING_NUMBER, AT(discard_limit), "1000",
     "Discarded packets in an hour at which a link is reported.", 1, 1000000000},
    {"link_flap_limit", SETTING_NUMBER, AT(flap_limit), "3",
     "Times that a link goes down in an hour at which it is reported.", 2, 1000},
    {"link_wait_limit", SETTING_NUMBER, AT(wait_limit), "1000000",
     "PortXmitWait ticks in a second at which a link counts as congested.", 1, 4000000000U},
    {"node_name_map", SETTING_PATH, AT(node_name_map), NULL,
     "A file of lines such as 0x0002c90300001234 \"leaf7\", as ibnetdiscover takes it, to name "
     "nodes that cannot name themselves."},
    {0},
};

bool telemetry_settings_check(const struct telemetry_settings *settings, struct error *error)
{
    if (!settings->node_name_map)
        return true;
    struct node_names *names = node_names_read(settings->node_name_map, error);
    bool good = names;
    node_names_free(names);
    return good;
}
