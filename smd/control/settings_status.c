/* The status of the settings: whose files differ from what is in force, and in what. */
#include "smd/control/policy_internal.h"
#include "smd/policy/drift.h"

struct comparison {
    const struct policy_manager *manager;
    uint64_t files;                    /* the digest of those in force */
    const Smd__SettingsNote *in_force; /* may be NULL */
    json_t *status, *differing, *members;
};

/* As many as fit in a line. The JSON has them all. */
static struct error join(text_list names)
{
    enum { MOST_NAMED = 8 };
    struct error line = {""};

    for (size_t i = 0; i < names.count && i <= MOST_NAMED; i++) {
        size_t used = strlen(line.text);

        if (i < MOST_NAMED)
            snprintf(line.text + used, sizeof(line.text) - used, "%s%s", i ? ", " : "",
                     names.items[i]);
        else
            snprintf(line.text + used, sizeof(line.text) - used, " and %zu more", names.count - i);
    }
    return line;
}

static json_t *json_names(text_list names)
{
    json_t *array = json_array();

    EACH(name, names)
        json_array_append_new(array, json_printable(*name));
    return array;
}

/* `said` is NULL for a member of release 0.1, which tells only the digest of all its files. */
static void compare_member(struct comparison *comparison, const char *name, uint64_t files,
                           const Smd__SettingsNote *said)
{
    text_list differing = drift_between(said, comparison->in_force), waiting = {0};

    for (size_t i = 0; said && i < said->n_not_reloaded; i++)
        PUSH(differing, xstrdup(said->not_reloaded[i]));
    if (said)
        waiting = (text_list){.items = said->needs_restart, .count = said->n_needs_restart};
    if (differing.count || files != comparison->files) {
        json_array_append_new(comparison->differing, json_printable(name));
        status_warn(comparison->status,
                    "%s's files differ from the policy in force%s%s; `smctl reload --dry-run` "
                    "there shows how",
                    name, differing.count ? ", in " : "", join(differing).text);
    }
    if (waiting.count)
        status_warn(comparison->status, "%s must restart to apply %s", name, join(waiting).text);
    if (differing.count || waiting.count)
        json_array_append_new(comparison->members,
                              json_pack("{so so so}", "name", json_printable(name), "differing",
                                        json_names(differing), "needs_restart",
                                        json_names(waiting)));
    text_list_clear(&differing);
}

static void compare_members(struct comparison *comparison)
{
    const struct policy_manager *manager = comparison->manager;
    struct cluster_report report = cluster_report(manager->parts.cluster);
    uint64_t files;

    if (!policy_head(manager->stores.versions)->number && report.master &&
        policy_peer_files(manager->peers, report.master->guid, &files)) {
        comparison->files = files;
        comparison->in_force = policy_peer_settings(manager->peers, report.master->guid);
    }
    EACH(sm, report.sms)
        if (sm->is_self)
            compare_member(comparison, sm->name, policy_peers_own_files(manager->peers),
                           policy_peers_own_settings(manager->peers));
        else if (policy_peer_files(manager->peers, sm->guid, &files))
            compare_member(comparison, sm->name, files,
                           policy_peer_settings(manager->peers, sm->guid));
    free(report.sms.items);
}

json_t *settings_add_status(struct policy_manager *manager, json_t *status)
{
    struct comparison comparison = {manager,
                                    policy_versions_compiled(manager->stores.versions).files_digest,
                                    policy_manager_digests(manager),
                                    status,
                                    json_array(),
                                    json_array()};
    text_list unusable = manager->settings.unusable;

    compare_members(&comparison);
    json_object_set_new(
        status, "settings",
        json_pack("{so so}", "members", comparison.members, "unusable", json_names(unusable)));
    if (unusable.count)
        status_warn(status,
                    "this member cannot follow the cluster's %s; it needs a later release of smd, "
                    "or a copy of the file",
                    join(unusable).text);
    return comparison.differing;
}
