#include "smd/config/policy_settings.h"

#define QOS_TABLES(prefix)                                                                         \
    prefix "max_vls", prefix "high_limit", prefix "vlarb_high", prefix "vlarb_low", prefix "sl2vl"

/* clang-format off */
static const char *const names[] = {
    "routing_engine", "root_guid_file", "subnet_prefix",
    "partitions", "partition_enforcement", "allow_both_pkeys", "ipoib_mtu", "ipoib_rate",
    "max_vls", "qos", "qos_policy", QOS_TABLES("qos_"),
    QOS_TABLES("qos_ca_"), QOS_TABLES("qos_rtr_"), QOS_TABLES("qos_sw0_"), QOS_TABLES("qos_swe_"),
    "m_key", "m_key_protection", "m_key_lease_s", "sm_key", "sa_key", "allowed_sm",
};
/* clang-format on */

bool setting_is_in_policy_files(const struct setting *setting)
{
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (*names[i] == *setting->name && strcmp(names[i], setting->name) == 0)
            return true;
    return false;
}

char *policy_settings_text(const struct settings *settings)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const struct setting *setting = setting_named(names[i]);

        if (setting->type != SETTING_KEY && setting->type != SETTING_PATH &&
            !setting_is_default(settings, setting))
            setting_print_line(out, settings, setting);
    }
    fclose(out);
    return text;
}
