#include "smd/sa/sa.h"

#define AT(member) offsetof(struct sa_settings, member)

const struct setting sa_setting_table[] = {
    {"groups_per_port", SETTING_NUMBER, AT(groups_each), "4096",
     "How many multicast groups one port may be in.", 1, 1 << 20},
    {"services_per_port", SETTING_NUMBER, AT(services_each), "256",
     "How many services one port may register.", 0, 1 << 16},
    {"subscriptions_per_port", SETTING_NUMBER, AT(subscriptions_each), "32",
     "How many event subscriptions one port may hold.", 0, 1024},
    {"solicited_node_mlids", SETTING_NUMBER, AT(solicited_mlids), "16",
     "How many MLIDs the IPv6 solicited-node groups of one partition share.", 1, MLID_COUNT},
    {"registration_grace_s", SETTING_NUMBER, AT(grace_s), "300",
     "How long a port that has vanished keeps its groups, services, subscriptions and aliases.", 0,
     86400},
    {"sa_table_mib", SETTING_NUMBER, AT(table_mib), "64",
     "The largest table that SA sends in one reply.", 1, 256},
    {0},
};
