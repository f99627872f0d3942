/* What becomes of the LID and the memberships of a port that is gone. */
#include <inttypes.h>

#include "smd/policy/internal.h"
#include "smd/state/last_seen.h"
#include "smd/state/lid_records.h"

static size_t count_in_file(const struct policy *policy, uint64_t guid)
{
    return FIRST_NOT(grant, policy->grants, grant->guid <= guid) -
           FIRST_NOT(grant, policy->grants, grant->guid < guid);
}

size_t policy_count_memberships(const struct policy *policy, uint64_t guid)
{
    grant_list added = {0};

    tenants_grants(policy->tenants, guid, &added);
    free(added.items);
    return count_in_file(policy, guid) + added.count;
}

/* With no successor, the memberships are dropped. */
static void pass_on_tenants(const struct policy_change *change, const struct tenants *before,
                            struct tenants *after)
{
    uint64_t old = change->old.port_guid;
    grant_list grants = {0};

    tenants_grants(before, old, &grants);
    EACH(grant, grants) {
        struct tenant tenant = tenant_copy(tenants_at(before, grant->pkey));
        size_t kept = 0;

        EACH(member, tenant.partition.members) {
            if (member->guid == old && !change->successor)
                continue;
            member->guid = member->guid == old ? change->successor : member->guid;
            tenant.partition.members.items[kept++] = *member;
        }
        tenant.partition.members.count = kept;
        tenant.contested = false;
        tenants_put(after, tenant);
    }
    free(grants.items);
}

/* The files go on naming the first of a line of ports. The caller frees `items`. */
static guid_list pass_on_files(const Smd__PolicyVersion *head, uint64_t old, uint64_t successor)
{
    guid_list pairs = {0};
    bool stands_in = false;

    for (size_t i = 0; i + 1 < head->n_replaced; i += 2) {
        uint64_t named = head->replaced[i], stand_in = head->replaced[i + 1];

        stands_in |= stand_in == old || named == old;
        stand_in = stand_in == old ? successor : stand_in;
        if (stand_in && stand_in != named) {
            PUSH(pairs, named);
            PUSH(pairs, stand_in);
        }
    }
    if (successor && !stands_in) {
        PUSH(pairs, old);
        PUSH(pairs, successor);
    }
    return pairs;
}

static bool prepare(struct policy_change *change)
{
    const struct policy *policy = policy_current(change->manager->parts.policy);
    Smd__PolicyVersion draft = *policy_head(change->manager->stores.versions);
    uint64_t old = change->old.port_guid;
    size_t in_file = count_in_file(policy, old);

    change->answer.memberships = policy_count_memberships(policy, old);
    if (!change->old.lid && !change->answer.memberships)
        return policy_refuse(&change->answer, POLICY_NOT_FOUND,
                             "port 0x%016" PRIx64 " has no LID and no membership", old);
    guid_list pairs = pass_on_files(&draft, old, change->successor);
    if (in_file || draft.n_replaced || *draft.files->qos_path || *draft.files->roots_path) {
        draft.replaced = pairs.items;
        draft.n_replaced = pairs.count;
    }
    if (in_file && !change->successor && !change->answer.warnings.count)
        PUSH(change->answer.warnings,
             xstrdup("the partition file still names it; edit that, and reload"));
    change_propose(change, &draft, "%s 0x%016" PRIx64, change->successor ? "replace" : "forget",
                   old);
    free(pairs.items);
    return true;
}

static void pass_on_lid(const struct policy_change *change)
{
    struct replica *replica = change->manager->parts.replica;

    lid_records_put(replica, (struct lid_claim){change->old.port_guid});
    last_seen_forget(replica, change->old.port_guid);
    if (change->successor && change->old.lid)
        lid_records_put(
            replica, (struct lid_claim){change->successor, change->old.lid, change->old.lmc, true});
}

void policy_replace_port(struct policy_manager *manager, struct lid_claim old, uint64_t successor,
                         struct policy_request request)
{
    static const struct change_kind kind = {prepare, .edit_tenants = pass_on_tenants,
                                            .commit = pass_on_lid};

    change_submit(manager,
                  (struct policy_change){&kind, request, .old = old, .successor = successor});
}
