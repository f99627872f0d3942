/* The policy's part of the status. */
#include "smd/control/policy_internal.h"
#include "smd/control/status.h"

static json_t *list_differing(const struct policy_manager *manager, json_t *status)
{
    struct cluster_report report = cluster_report(manager->parts.cluster);
    const Smd__PolicyVersion *head = policy_head(manager->versions);
    uint64_t in_force = policy_versions_files_digest(manager->versions), digest;
    json_t *names = json_array();

    if (!head->number && report.master &&
        policy_peer_files(manager->peers, report.master->guid, &digest))
        in_force = digest;
    EACH(sm, report.sms) {
        bool is_known = policy_peer_files(manager->peers, sm->guid, &digest) || sm->is_self;

        if (!is_known ||
            in_force == (sm->is_self ? policy_peers_own_files(manager->peers) : digest))
            continue;
        json_array_append_new(names, json_printable(sm->name));
        status_warn(status,
                    "%s's files differ from the policy in force; `smctl reload "
                    "--dry-run` there shows how",
                    sm->name);
    }
    free(report.sms.items);
    return names;
}

static void warn_of_master(const struct policy_manager *manager, json_t *status)
{
    const Smd__PolicyVersion *head = policy_head(manager->versions);
    struct label laggard;

    if (!policy_is_confirmed(manager->versions) &&
        (head->number || !policy_files_are_default(head->files)))
        status_warn(status, "no peer has confirmed the policy, so ports in use keep their keys as "
                            "they are; start a peer, or run `smctl policy confirm`");
    if (version_has_next_keys(head) && policy_manager_count_laggards(manager, &laggard))
        status_warn(status,
                    "the new keys wait until %s has stored them; start it, retire it, "
                    "or run `smctl policy confirm --keys`",
                    laggard.text);
    for (unsigned kind = 0; kind < POLICY_WARNINGS; kind++)
        if (*policy_warning(manager->parts.policy, kind))
            status_warn(status, "%s", policy_warning(manager->parts.policy, kind));
}

void policy_manager_add_status(void *context, json_t *status)
{
    const struct policy_manager *manager = context;
    const Smd__PolicyVersion *head = policy_head(manager->versions);
    bool forked = policy_heads(manager->versions).n_versions > 1;

    json_object_set_new(status, "policy",
                        json_pack("{sI so sb sb sb so}", "version", (json_int_t)head->number, "id",
                                  json_version_id(head), "confirmed",
                                  policy_is_confirmed(manager->versions), "forked", forked,
                                  "changing_keys",
                                  version_has_next_keys(head) || !head->keys_settled, "differing",
                                  list_differing(manager, status)));
    if (forked)
        status_warn(status, "a split has left rival policies, and only memberships in all of them "
                            "apply; see `smctl policy history`, then `smctl policy confirm ID`");
    if (manager->bad_files.text[0])
        status_warn(status, "this member's files are bad: %s", manager->bad_files.text);
    if (policy_versions_fault(manager->versions))
        status_warn(status, "this member cannot use the cluster's policy: %s",
                    policy_versions_fault(manager->versions));
    if (replica_leads(manager->parts.replica))
        warn_of_master(manager, status);
}
