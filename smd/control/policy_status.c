/* The policy's part of the status. */
#include "smd/control/policy_internal.h"
#include "smd/policy/keys.h"

static void warn_of_master(const struct policy_manager *manager, json_t *status)
{
    const Smd__PolicyVersion *head = policy_head(manager->stores.versions);
    struct label laggard;

    if (!policy_is_confirmed(manager->stores.versions) &&
        (head->number || !policy_files_are_default(head->files) ||
         policy_partitions_fabric(policy_current(manager->parts.policy))))
        status_warn(status, "no peer has confirmed the policy, so ports in use keep their keys as "
                            "they are; start a peer, or run `smctl policy confirm`");
    if (keys_are_waiting(head) && keys_count_laggards(manager, &laggard))
        status_warn(status,
                    "the new keys wait until %s has stored them; start it, %s"
                    "or run `smctl policy confirm --keys`",
                    laggard.text[0] ? laggard.text : "a peer",
                    laggard.text[0] ? "retire it, " : "");
    for (unsigned kind = 0; kind < POLICY_WARNINGS; kind++)
        if (*policy_warning(manager->parts.policy, kind))
            status_warn(status, "%s", policy_warning(manager->parts.policy, kind));
}

static json_t *list_contested(const struct policy_manager *manager, json_t *status)
{
    const struct tenants *tenants = policy_current(manager->parts.policy)->tenants;
    size_t count = tenants_totals(tenants)->contested;
    json_t *keys = json_array();

    if (!count)
        return keys;
    EACH_TENANT_KEY(pkey, tenants)
        if (tenants_at(tenants, pkey)->contested)
            json_array_append_new(keys, json_hex(pkey));
    status_warn(status,
                "both sides of a split changed %zu partition%s, such as %s, and only members that "
                "both had remain; add the others again, or run `smctl policy confirm`",
                count, count == 1 ? "" : "s", json_string_value(json_array_get(keys, 0)));
    return keys;
}

void policy_manager_add_status(void *context, json_t *status)
{
    const struct policy_manager *manager = context;
    const Smd__PolicyVersion *head = policy_head(manager->stores.versions);
    bool forked = policy_heads(manager->stores.versions).n_versions > 1;

    json_object_set_new(status, "policy",
                        json_pack("{sI so sb sb sb so}", "version", (json_int_t)head->number, "id",
                                  json_version_id(head), "confirmed",
                                  policy_is_confirmed(manager->stores.versions), "forked", forked,
                                  "changing_keys", keys_are_waiting(head) || !head->keys_settled,
                                  "differing", settings_add_status(context, status)));
    json_object_set_new(json_object_get(status, "policy"), "contested",
                        list_contested(manager, status));
    if (forked)
        status_warn(status,
                    "a split has left conflicting policies, and only memberships in all of them "
                    "apply; see `smctl policy history`, then `smctl policy confirm ID`");
    if (manager->bad_files.text[0])
        status_warn(status, "this member's files are bad: %s", manager->bad_files.text);
    if (policy_versions_fault(manager->stores.versions))
        status_warn(status, "this member cannot use the cluster's policy: %s",
                    policy_versions_fault(manager->stores.versions));
    if (replica_leads(manager->parts.replica))
        warn_of_master(manager, status);
}

void serve_sm_keys(void *context, struct call *call, json_t *arguments)
{
    const struct policy *policy = policy_current(((struct policy_manager *)context)->parts.policy);

    call_succeed(call, json_pack("{so sb sb sb}", "subnet_prefix", json_guid(policy->subnet_prefix),
                                 "has_m_key", policy->m_key.current != 0, "has_sm_key",
                                 policy->sm_key.current > 1, "has_sa_key", policy->sa_key > 1));
}
