#include "smd/config/qos_settings.h"

#include "base/scan.h"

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

bool check_max_vls(const char *text, struct error *error)
{
    return !*text || read_number(span_of(text), 1, DROP_VL, &(unsigned){0}, error);
}

bool check_high_limit(const char *text, struct error *error)
{
    return !*text || read_number(span_of(text), 0, 255, &(unsigned){0}, error);
}

bool check_arbitration(const char *text, struct error *error)
{
    return read_arbitration(text, &(struct arbitration){0}, error);
}

bool check_sl2vl(const char *text, struct error *error)
{
    return read_sl2vl(text, (uint8_t[SL_COUNT]){0}, error);
}

static const char *text_of(const struct settings *settings, const char *prefix, const char *table)
{
    char name[32];

    snprintf(name, sizeof(name), "%s%s", prefix, table);
    return *(char **)setting_field(settings, setting_named(name));
}

/* The setting for that type of port, or else the one for all. */
static const char *first_set(const struct settings *settings, enum qos_port_type type,
                             const char *table, const char *usual)
{
    static const char *const prefixes[] = {[QOS_ADAPTER] = "qos_ca_",
                                           [QOS_ROUTER] = "qos_rtr_",
                                           [QOS_SWITCH_PORT_0] = "qos_sw0_",
                                           [QOS_SWITCH_PORT] = "qos_swe_"};

    return text_of(settings, prefixes[type], table) ?: text_of(settings, "qos_", table) ?: usual;
}

struct qos_tables qos_settings_tables(const struct settings *settings, enum qos_port_type type)
{
    struct qos_tables tables = {.sl2vl_given = first_set(settings, type, "sl2vl", NULL)};
    struct error unused;

    read_number(span_of(first_set(settings, type, "max_vls", "15")), 1, DROP_VL, &tables.max_vls,
                &unused);
    read_number(span_of(first_set(settings, type, "high_limit", "0")), 0, 255, &tables.high_limit,
                &unused);
    read_arbitration(first_set(settings, type, "vlarb_high", ""), &tables.high, &unused);
    read_arbitration(first_set(settings, type, "vlarb_low", ""), &tables.low, &unused);
    read_sl2vl(first_set(settings, type, "sl2vl", "0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,7"),
               tables.sl2vl, &unused);
    return tables;
}
