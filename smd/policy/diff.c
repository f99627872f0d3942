#include "smd/policy/diff.h"

#include <inttypes.h>

#include "base/scan.h"

enum { MOST_LINES = 200 };

struct diff {
    text_list lines;
    size_t count;
};

#define SAY(diff, ...)                                                                             \
    do {                                                                                           \
        if ((diff)->count++ < MOST_LINES)                                                          \
            PUSH((diff)->lines, xasprintf(__VA_ARGS__));                                           \
    } while (0)

static void list_lacking(struct diff *diff, char sign, const char *settings, const char *others)
{
    for (struct span rest = span_of(settings); rest.length;) {
        struct span line = span_take(&rest, "\n"), other = {""};

        for (struct span more = span_of(others);
             more.length &&
             (other.length != line.length || memcmp(other.at, line.at, line.length) != 0);)
            other = span_take(&more, "\n");
        if (other.length != line.length || memcmp(other.at, line.at, line.length) != 0)
            SAY(diff, "%c %.*s", sign, (int)line.length, line.at);
    }
}

static void compare_setting(struct diff *diff, const Smd__SettingValue *old,
                            const Smd__SettingValue *new)
{
    if (old ? old->digest == new->digest : new->is_default)
        return;
    char *before = old ? setting_value_text(old) : NULL, *after = setting_value_text(new);

    if (!old)
        SAY(diff, "+ %s = %s;", new->name, after);
    else if (strcmp(before, after) == 0)
        SAY(diff, "~ %s: the contents of %s", new->name, after);
    else
        SAY(diff, "~ %s = %s, not %s", new->name, after, before);
    free(before);
    free(after);
}

/* Each identity's last line, which is the one that counts. */
static struct guid_map index_members(const struct partition *partition)
{
    struct guid_map index = {0};

    EACH(member, partition->members)
        guid_map_put(&index, member_identity(member),
                     (uint32_t)(member - partition->members.items));
    return index;
}

static void list_members(struct diff *diff, char sign, const struct partition *these,
                         const struct partition *others)
{
    struct guid_map own = index_members(these), theirs = index_members(others);

    EACH(member, these->members) {
        uint32_t at = guid_map_get(&theirs, member_identity(member));
        char guid[24];

        if (member != &these->members.items[guid_map_get(&own, member_identity(member))] ||
            (at != NONE && others->members.items[at].membership == member->membership &&
             others->members.items[at].index0 == member->index0))
            continue;
        snprintf(guid, sizeof(guid), "0x%016" PRIx64, member->guid);
        SAY(diff, "%c 0x%04x: %s=%s%s", sign, these->pkey,
            member->set ? port_set_names[member->set] : guid, membership_names[member->membership],
            member->index0 ? ", at index 0" : "");
    }
    guid_map_clear(&own);
    guid_map_clear(&theirs);
}

static void compare_partition(struct diff *diff, const struct partition *old,
                              const struct partition *new)
{
    if (old->pkey && old->sl != new->sl)
        SAY(diff, "~ 0x%04x: SL %u, not %u", new->pkey, new->sl, old->sl);
    if (old->pkey && !partition_same_groups(old, new))
        SAY(diff, "~ 0x%04x: its multicast groups", new->pkey);
    list_members(diff, '-', old, new);
    list_members(diff, '+', new, old);
}

static void compare_partitions(struct diff *diff, const struct partitions *before,
                               const struct partitions *after)
{
    EACH(old, before->list)
        if (!partitions_find(after, old->pkey))
            SAY(diff, "- partition 0x%04x %s", old->pkey, old->name);
    EACH(new, after->list) {
        const struct partition *old = partitions_find(before, new->pkey);

        if (!old)
            SAY(diff, "+ partition 0x%04x %s", new->pkey, new->name);
        compare_partition(diff, old ? old : &(struct partition){0}, new);
    }
}

static void compare_tenants(struct diff *diff, const struct policy *before,
                            const struct policy *after)
{
    EACH_CHANGED_KEY(pkey, before->tenants, after->tenants) {
        const struct partition *old = tenants_find(before->tenants, pkey);
        const struct partition *new = tenants_find(after->tenants, pkey);
        bool in_file = partitions_find(&after->partitions, pkey);
        struct partition nothing = {.pkey = in_file ? (uint16_t)pkey : 0};

        if (!in_file && !old != !new)
            SAY(diff, "%c partition 0x%04x %s", new ? '+' : '-', pkey, (new ? new : old)->name);
        if (new || in_file)
            compare_partition(diff, old ? old : &nothing, new ? new : &nothing);
    }
}

static text_list finish(struct diff *diff)
{
    if (diff->count > MOST_LINES)
        PUSH(diff->lines, xasprintf("~ and %zu more", diff->count - MOST_LINES));
    return diff->lines;
}

static void compare_file(struct diff *diff, const char *what, const char *old_path,
                         const char *old_text, const char *path, const char *text)
{
    if (!*old_path != !*path)
        SAY(diff, "%c the %s file %s", *path ? '+' : '-', what, *path ? path : old_path);
    else if (strcmp(old_text, text) != 0)
        SAY(diff, "~ the %s file %s", what, path);
}

text_list policy_diff(struct compiled_version before, struct compiled_version after)
{
    const Smd__PolicyFiles *old = before.version->files, *new = after.version->files;
    struct diff diff = {0};

    list_lacking(&diff, '-', old->settings, new->settings);
    list_lacking(&diff, '+', new->settings, old->settings);
    EACH_VALUE(value, after.version->settings)
        compare_setting(&diff, setting_value_named(before.version->settings, (*value)->name),
                        *value);
    if (strcmp(before.policy->routing_engine, after.policy->routing_engine) != 0)
        SAY(&diff, "~ routing by %s, not %s", after.policy->routing_engine,
            before.policy->routing_engine);
    if (old->m_key != new->m_key)
        SAY(&diff, "~ m_key");
    if (old->sm_key != new->sm_key)
        SAY(&diff, "~ sm_key");
    if (old->sa_key != new->sa_key)
        SAY(&diff, "~ sa_key");
    compare_file(&diff, "QoS", old->qos_path, old->qos, new->qos_path, new->qos);
    compare_file(&diff, "root", old->roots_path, old->roots, new->roots_path, new->roots);
    compare_file(&diff, "partition", old->partitions_path, old->partitions, new->partitions_path,
                 new->partitions);
    compare_partitions(&diff, &before.policy->partitions, &after.policy->partitions);
    compare_tenants(&diff, before.policy, after.policy);
    return finish(&diff);
}

text_list policy_diff_tenants(const struct policy *before, const struct policy *after)
{
    struct diff diff = {0};

    compare_tenants(&diff, before, after);
    return finish(&diff);
}
