#include "smd/policy/source.h"

#include <inttypes.h>

#include "base/text.h"
#include "fabric/guid_files.h"
#include "routing/routing.h"
#include "smd/config/partitions_file.h"
#include "smd/config/policy_settings.h"
#include "smd/config/qos_file.h"
#include "smd/config/qos_settings.h"

static bool read_file(char *path, size_t limit, char **path_field, char **text, struct error *error)
{
    *path_field = path ? path : "";
    *text = path ? text_read_file(path, limit, error) : xstrdup("");
    return *text;
}

Smd__PolicyFiles *policy_files_read(const struct settings *settings, struct error *error)
{
    Smd__PolicyFiles files = SMD__POLICY_FILES__INIT, *copy = NULL;

    files.partitions = files.qos = files.roots = NULL;
    files.settings = policy_settings_text(settings);
    files.m_key = settings->m_key;
    files.sm_key = settings->sm_key;
    files.sa_key = settings->sa_key;
    if (read_file(settings->partitions, PARTITIONS_FILE_LIMIT, &files.partitions_path,
                  &files.partitions, error) &&
        read_file(settings->qos_policy, QOS_FILE_LIMIT, &files.qos_path, &files.qos, error) &&
        read_file(settings->root_guid_file, GUID_FILE_LIMIT, &files.roots_path, &files.roots,
                  error))
        copy = message_copy(&files.base);
    free(files.settings);
    free(files.partitions);
    free(files.qos);
    free(files.roots);
    return copy;
}

Smd__PolicyFiles policy_files_placeless(const Smd__PolicyFiles *files)
{
    Smd__PolicyFiles placeless = *files;

    placeless.partitions_path = *files->partitions_path ? "named" : "";
    placeless.qos_path = *files->qos_path ? "named" : "";
    placeless.roots_path = *files->roots_path ? "named" : "";
    return placeless;
}

uint64_t policy_files_digest(const Smd__PolicyFiles *files)
{
    Smd__PolicyFiles placeless = policy_files_placeless(files);

    return message_digest(&placeless.base);
}

bool policy_files_are_default(const Smd__PolicyFiles *files)
{
    return !*files->settings && !*files->partitions_path && !*files->qos_path &&
           !*files->roots_path && !files->m_key && files->sm_key == 1 && files->sa_key == 1;
}

bool policy_files_settings(const Smd__PolicyFiles *files, struct settings *settings,
                           struct error *error)
{
    settings_init(settings);
    settings->m_key = files->m_key;
    settings->sm_key = files->sm_key;
    settings->sa_key = files->sa_key;
    return settings_read_text(settings, "the policy's settings", files->settings, error);
}

Smd__PolicyVersion policy_version_of(const Smd__PolicyFiles *files)
{
    Smd__PolicyVersion version = SMD__POLICY_VERSION__INIT;

    version.files = (Smd__PolicyFiles *)files;
    version.m_key = version.previous_m_key = files->m_key;
    version.sm_key = version.previous_sm_key = files->sm_key;
    version.keys_settled = true;
    return version;
}

static void take_settings(struct policy *policy, const Smd__PolicyVersion *version,
                          const struct settings *settings)
{
    const char *engine = *version->engine ? version->engine : settings->routing_engine;

    text_copy(policy->routing_engine, sizeof(policy->routing_engine), engine ? engine : "auto");
    policy->subnet_prefix = settings->subnet_prefix;
    policy->has_partition_file = *version->files->partitions_path;
    policy->allow_both_pkeys = settings->allow_both_pkeys;
    policy->ipoib_mtu = (uint8_t)settings->ipoib_mtu;
    policy->ipoib_rate = (uint8_t)settings->ipoib_rate;
    policy->enforcement = settings->partition_enforcement;
    policy->qos = settings->qos || *version->files->qos_path;
    policy->max_vls = settings->max_vls;
    for (unsigned type = 0; type < QOS_PORT_TYPES; type++)
        policy->qos_tables[type] = qos_settings_tables(settings, type);
    policy->m_key = (struct key_ring){version->previous_m_key, version->m_key, settings->m_key};
    policy->sm_key = (struct key_ring){version->previous_sm_key, version->sm_key, settings->sm_key};
    policy->keys_settled = version->keys_settled;
    policy->sa_key = settings->sa_key;
    policy->m_key_protection = settings->m_key_protection;
    policy->m_key_lease_s = settings->m_key_lease_s;
    EACH(text, settings->allowed_sm) {
        uint64_t guid = 0;

        text_to_guid(*text, &guid);
        PUSH(policy->allowed_sms, guid);
    }
}

static void apply_replacements(struct policy *policy, const Smd__PolicyVersion *version)
{
    const uint64_t *pairs = version->replaced;
    struct guid_map successor_at = {0};
    uint32_t at;

    for (at = 1; at < version->n_replaced; at += 2) {
        if (pairs[at - 1])
            guid_map_put(&successor_at, pairs[at - 1], at);
        EACH(group, policy->qos_rules.groups)
            if (ranges_hold(&group->guids, pairs[at - 1]))
                PUSH(group->guids, (struct range){pairs[at], pairs[at]});
    }
    EACH(partition, policy->partitions.list)
        EACH(member, partition->members)
            if (member->guid && (at = guid_map_get(&successor_at, member->guid)) != NONE)
                member->guid = pairs[at];
    EACH(root, policy->roots)
        if ((at = guid_map_get(&successor_at, *root)) != NONE)
            *root = pairs[at];
    guid_map_clear(&successor_at);
}

static void warn_of_open_default(struct policy *policy)
{
    char *warning = NULL;

    EACH(partition, policy->partitions.list)
        warning = warning ? warning : policy_isolation_warning(policy, partition);
    if (warning)
        PUSH(policy->warnings, warning);
}

static bool fill(struct policy *policy, const Smd__PolicyVersion *version,
                 const struct settings *settings, struct error *error)
{
    const Smd__PolicyFiles *files = version->files;
    struct scan partitions = {files->partitions_path, files->partitions, &policy->warnings, error};
    struct scan qos = {files->qos_path, files->qos, &policy->warnings, error};

    take_settings(policy, version, settings);
    struct partition_defaults defaults = {policy->ipoib_mtu, policy->ipoib_rate, policy->qos};
    if (!policy->has_partition_file) {
        partitions.text = "Default=0x7fff, ipoib : ALL=full ;";
        partitions.warnings = NULL;
    }
    /* More likely a copy that failed than a wish to cut every host off. */
    if (!span_trim(span_of(partitions.text)).length)
        return scan_fail(
            &partitions, partitions.text,
            "the file is empty; to keep all hosts apart, write 'Default=0x7fff : ALL ;'");
    if (!partitions_parse(&partitions, defaults, &policy->partitions) ||
        !qos_rules_parse(&qos, &policy->partitions, &policy->qos_rules) ||
        !roots_parse(&(struct scan){files->roots_path, files->roots, NULL, error}, &policy->roots))
        return false;
    apply_replacements(policy, version);
    policy_finish(policy);
    warn_of_open_default(policy);
    return true;
}

struct policy *policy_compile(const Smd__PolicyVersion *version, struct error *error)
{
    struct policy *policy = policy_new();
    struct settings settings;
    bool good = policy_files_settings(version->files, &settings, error) &&
                fill(policy, version, &settings, error);

    settings_clear(&settings);
    if (good)
        return policy;
    policy_unref(policy);
    return NULL;
}

bool policy_fits_engines(const struct policy *policy, struct error *error)
{
    static const struct {
        const char *name;
        struct vl_use least;
    } engines[] = {{"torus-2QoS", {2, 3}}, {"dfsssp", {2, 1}}};

    for (size_t i = 0; i < COUNT_OF(engines); i++)
        if (routing_chain_has(policy->routing_engine, engines[i].name) &&
            !policy_fits_vls(policy, engines[i].least, error))
            return fail_within(error, "QoS does not fit %s", engines[i].name);
    return true;
}

bool policy_files_check(const Smd__PolicyFiles *files, uint64_t own_guid, text_list *warnings,
                        struct error *error)
{
    Smd__PolicyVersion version = policy_version_of(files);
    struct policy *policy = policy_compile(&version, error);
    bool good = policy && policy_fits_engines(policy, error) &&
                (!own_guid || policy_accepts_sm(policy, own_guid, files->sm_key) ||
                 fail(error, "allowed_sm leaves out this member's port, 0x%016" PRIx64, own_guid));

    if (good && warnings) {
        *warnings = policy->warnings;
        policy->warnings = (text_list){0};
    }
    policy_unref(policy);
    return good;
}
