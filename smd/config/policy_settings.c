#include "smd/config/policy_settings.h"

#include "base/scan.h"
#include "base/text.h"
#include "routing/routing.h"

static bool read_number(struct span span, unsigned least, unsigned most, unsigned *number,
                        struct error *error)
{
    char *text = span_copy(span);
    uint64_t wide = 0;
    bool good = text_to_number(text, &wide) && wide >= least && wide <= most;

    free(text);
    *number = (unsigned)wide;
    return good ||
           fail(error, "'%.*s' is not a whole number from %u to %u", SPAN(span), least, most);
}

static bool read_arbitration(const char *text, struct arbitration *table, struct error *error)
{
    *table = (struct arbitration){0};
    for (struct span rest = span_of(text); span_trim(rest).length; table->count++) {
        struct span pair = span_take(&rest, ",");
        unsigned vl, weight;

        if (table->count == MAX_ARBITRATION_ENTRIES)
            return fail(error, "a table holds at most %d entries", MAX_ARBITRATION_ENTRIES);
        if (!read_number(span_take(&pair, ":"), 0, DROP_VL - 1, &vl, error) ||
            !read_number(span_trim(pair), 0, 255, &weight, error))
            return fail_within(error, "entry %u is not VL:WEIGHT", table->count + 1);
        table->entries[table->count].vl = (uint8_t)vl;
        table->entries[table->count].weight = (uint8_t)weight;
    }
    return true;
}

static bool read_sl2vl(const char *text, uint8_t *map, struct error *error)
{
    unsigned sl = 0, vl;

    memset(map, 0, SL_COUNT);
    for (struct span rest = span_of(text); span_trim(rest).length; map[sl++] = (uint8_t)vl) {
        if (sl == SL_COUNT)
            return fail(error, "there are only %d SLs", SL_COUNT);
        if (!read_number(span_take(&rest, ","), 0, DROP_VL, &vl, error))
            return false;
    }
    return true;
}

static bool check_max_vls(const char *text, struct error *error)
{
    return !*text || read_number(span_of(text), 1, DROP_VL, &(unsigned){0}, error);
}

static bool check_high_limit(const char *text, struct error *error)
{
    return !*text || read_number(span_of(text), 0, 255, &(unsigned){0}, error);
}

static bool check_arbitration(const char *text, struct error *error)
{
    return read_arbitration(text, &(struct arbitration){0}, error);
}

static bool check_sl2vl(const char *text, struct error *error)
{
    return read_sl2vl(text, (uint8_t[SL_COUNT]){0}, error);
}

static bool check_guid(const char *text, struct error *error)
{
    return text_to_guid(text, &(uint64_t){0}) || fail(error, "'%s' is not a port GUID", text);
}

static const char *const enforcements[] = {"off", "in", "out", "both", NULL};

#define AT(member) offsetof(struct policy_settings, member)

/* clang-format off */
#define QOS_FOR(prefix, type, ports)                                                               \
    {prefix "max_vls", SETTING_TEXT, AT(qos_by_type[type].max_vls), NULL,                          \
     "qos_max_vls, for " ports ".", .check = check_max_vls},                                       \
    {prefix "high_limit", SETTING_TEXT, AT(qos_by_type[type].high_limit), NULL,                    \
     "qos_high_limit, for " ports ".", .check = check_high_limit},                                 \
    {prefix "vlarb_high", SETTING_TEXT, AT(qos_by_type[type].vlarb_high), NULL,                    \
     "qos_vlarb_high, for " ports ".", .check = check_arbitration},                                \
    {prefix "vlarb_low", SETTING_TEXT, AT(qos_by_type[type].vlarb_low), NULL,                      \
     "qos_vlarb_low, for " ports ".", .check = check_arbitration},                                 \
    {prefix "sl2vl", SETTING_TEXT, AT(qos_by_type[type].sl2vl), NULL,                              \
     "qos_sl2vl, for " ports ".", .check = check_sl2vl}
/* clang-format on */

const struct setting policy_setting_table[] = {
    {"routing_engine", SETTING_TEXT, AT(routing_engine), "auto",
     "Engines to try in turn, with commas between. auto always follows.",
     .check = routing_check_chain},
    {"root_guid_file", SETTING_PATH, AT(root_guid_file), NULL,
     "The GUIDs of the top switches, one to a line, for engines that would otherwise choose."},
    {"subnet_prefix", SETTING_GUID, AT(subnet_prefix), "0xfe80000000000000",
     "The upper half of every GID."},
    {"partitions", SETTING_PATH, AT(partitions), NULL,
     "A partitions.conf, as OpenSM reads it. Without one, ports keep the keys that they hold."},
    {"partition_enforcement", SETTING_CHOICE, AT(enforcement), "both",
     "Which way the switch port in front of a host drops packets with other keys: both, in, out or "
     "off.",
     .choices = enforcements},
    {"allow_both_pkeys", SETTING_SWITCH, AT(allow_both_pkeys), "false",
     "Let a port hold a key as a full and as a limited member. Otherwise 'both' means full."},
    {"ipoib_mtu", SETTING_NUMBER, AT(ipoib_mtu), "4",
     "The MTU code of IPoIB broadcast groups that name none: 4 is 2048 bytes, and 5 is 4096.", 1,
     5},
    {"ipoib_rate", SETTING_NUMBER, AT(ipoib_rate), "3",
     "Their rate code: 3 is 10 Gb/s, 7 is 40, 16 is 100 and 17 is 200. A slower port cannot join.",
     2, 24},
    {"max_vls", SETTING_NUMBER, AT(max_vls), "15",
     "The most data VLs on a link. A link that is up keeps those that it has.", 1, 15},
    {"qos", SETTING_SWITCH, AT(qos), "false", "Write SL2VL and VL arbitration tables."},
    {"qos_policy", SETTING_PATH, AT(qos_policy), NULL,
     "A qos-policy.conf, as OpenSM reads it. Naming one turns qos on."},
    {"qos_max_vls", SETTING_TEXT, AT(qos_any.max_vls), "15", "Lowers max_vls while qos is on.",
     .check = check_max_vls},
    {"qos_high_limit", SETTING_TEXT, AT(qos_any.high_limit), "0",
     "How much of the high table is sent before the low one gets a turn, in 4 KiB: 0 is one "
     "packet, and 255 has no limit.",
     .check = check_high_limit},
    {"qos_vlarb_high", SETTING_TEXT, AT(qos_any.vlarb_high),
     "0:4,1:0,2:0,3:0,4:0,5:0,6:0,7:0,8:0,9:0,10:0,11:0,12:0,13:0,14:0",
     "The high-priority arbitration table: VL:WEIGHT pairs, a weight being 64 bytes.",
     .check = check_arbitration},
    {"qos_vlarb_low", SETTING_TEXT, AT(qos_any.vlarb_low),
     "0:0,1:4,2:4,3:4,4:4,5:4,6:4,7:4,8:4,9:4,10:4,11:4,12:4,13:4,14:4", "The low-priority table.",
     .check = check_arbitration},
    {"qos_sl2vl", SETTING_TEXT, AT(qos_any.sl2vl), NULL,
     "The VL of each SL from 0, with commas between; 15 drops. By default each SL has the VL of "
     "its number, and SL 15 has VL 7.",
     .check = check_sl2vl},
    QOS_FOR("qos_ca_", QOS_ADAPTER, "adapters"),
    QOS_FOR("qos_rtr_", QOS_ROUTER, "routers"),
    QOS_FOR("qos_sw0_", QOS_SWITCH_PORT_0, "a switch's enhanced port 0"),
    QOS_FOR("qos_swe_", QOS_SWITCH_PORT, "a switch's external ports"),
    {"m_key", SETTING_KEY, AT(m_key), "0", "Ports take a Set only with this key. 0 is no key."},
    {"m_key_protection", SETTING_NUMBER, AT(m_key_protection), "0",
     "What a Get without the M_Key sees: 0 everything, the key too; 1 all but the key; 2 or 3 "
     "nothing.",
     0, 3},
    {"m_key_lease_s", SETTING_NUMBER, AT(m_key_lease_s), "60",
     "After a wrong M_Key, a port that hears no right one for this long drops its protection. 0 is "
     "never, so that a lost key needs a power cycle.",
     0, 65535},
    {"sm_key", SETTING_KEY, AT(sm_key), "1", "SMs elect only among those with the same key."},
    {"sa_key", SETTING_KEY, AT(sa_key), "1", "The key that marks an SA request as trusted."},
    {"allowed_sm", SETTING_LIST, AT(allowed_sms), NULL,
     "The port GUID of each SM that may take part in the election, members included. By default "
     "any may.",
     .check = check_guid},
    {0},
};

static const char *first_set(const char *special, const char *general, const char *usual)
{
    return special ? special : general ? general : usual;
}

struct qos_tables policy_settings_tables(const struct policy_settings *settings,
                                         enum qos_port_type type)
{
    const struct qos_settings *own = &settings->qos_by_type[type], *any = &settings->qos_any;
    struct qos_tables tables = {.sl2vl_given = own->sl2vl || any->sl2vl};
    struct error unused;

    read_number(span_of(first_set(own->max_vls, any->max_vls, "15")), 1, DROP_VL, &tables.max_vls,
                &unused);
    read_number(span_of(first_set(own->high_limit, any->high_limit, "0")), 0, 255,
                &tables.high_limit, &unused);
    read_arbitration(first_set(own->vlarb_high, any->vlarb_high, ""), &tables.high, &unused);
    read_arbitration(first_set(own->vlarb_low, any->vlarb_low, ""), &tables.low, &unused);
    read_sl2vl(first_set(own->sl2vl, any->sl2vl, "0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,7"),
               tables.sl2vl, &unused);
    return tables;
}
