#include "smd/policy/keys.h"

#include "smd/policy/internal.h"

bool keys_are_waiting(const Smd__PolicyVersion *version)
{
    return version->m_key != version->files->m_key || version->sm_key != version->files->sm_key;
}

/* As after the loss of a store. The peers' state may prevail when they return, with its ring. */
static bool has_met_no_peer(const struct policy_manager *manager, struct cluster_report report)
{
    EACH(sm, report.sms)
        if (sm->is_member && !sm->is_self)
            return false;
    return manager->parts.settings->has_peers &&
           !cluster_has_retired_member(manager->parts.cluster);
}

size_t keys_count_laggards(const struct policy_manager *manager, struct label *name)
{
    struct cluster_report report = cluster_report(manager->parts.cluster);
    size_t count = has_met_no_peer(manager, report);

    name->text[0] = '\0';
    EACH(sm, report.sms)
        if (sm->is_self ? !policy_versions_are_stored(manager->stores.versions)
                        : sm->is_member && !policy_peer_has_stored(manager->peers, sm->guid)) {
            snprintf(name->text, sizeof(name->text), "%s", sm->name);
            count++;
        }
    free(report.sms.items);
    return count;
}

void keys_try_all(struct policy_manager *manager)
{
    const Smd__PolicyVersion *head = policy_head(manager->stores.versions);
    Smd__PolicyHeads heads = policy_heads(manager->stores.versions);
    VECTOR(uint64_t) keys = {0};

    for (const struct policy *policy = policy_current(manager->parts.policy); policy;
         policy = policy->other_side) {
        PUSH(keys, policy->m_key.current);
        PUSH(keys, policy->m_key.next);
        PUSH(keys, policy->m_key.previous);
    }
    PUSH(keys, manager->own_m_key);
    for (size_t side = 0; side < heads.n_versions; side++)
        for (size_t i = 0; i < heads.versions[side]->n_dropped_m_keys; i++)
            PUSH(keys, heads.versions[side]->dropped_m_keys[i]);
    smps_set_m_keys(manager->parts.smps, keys.items, keys.count,
                    policy_current(manager->parts.policy)->m_key_protection);
    if (head->keys_settled && head->m_key == keys.items[0])
        smps_settle_m_key(manager->parts.smps, head->m_key);
    free(keys.items);
}

static void note_if_dropped(Smd__PolicyVersion *version, uint64_t key)
{
    bool is_tried = !key || key == version->m_key || key == version->previous_m_key ||
                    key == version->files->m_key;

    for (size_t i = 0; i < version->n_dropped_m_keys; i++)
        is_tried |= key == version->dropped_m_keys[i];
    if (!is_tried && version->n_dropped_m_keys < MOST_DROPPED_KEYS)
        version->dropped_m_keys[version->n_dropped_m_keys++] = key;
}

/* The list ends with the change, when every port that answers has the current key. */
size_t keys_list_dropped(const Smd__PolicyVersion *version, Smd__PolicyHeads parents,
                         uint64_t dropped[MOST_DROPPED_KEYS])
{
    Smd__PolicyVersion child = *version;

    child.dropped_m_keys = dropped;
    child.n_dropped_m_keys = 0;
    if (parents.n_versions == 1 && child.keys_settled && !parents.versions[0]->keys_settled)
        return 0;
    for (size_t i = 0; i < parents.n_versions; i++) {
        const Smd__PolicyVersion *parent = parents.versions[i];

        note_if_dropped(&child, parent->m_key);
        note_if_dropped(&child, parent->files->m_key);
        note_if_dropped(&child, parent->keys_settled ? 0 : parent->previous_m_key);
        for (size_t j = 0; j < parent->n_dropped_m_keys; j++)
            note_if_dropped(&child, parent->dropped_m_keys[j]);
    }
    return child.n_dropped_m_keys;
}

void keys_use_next(Smd__PolicyVersion *draft)
{
    if (draft->m_key != draft->files->m_key)
        draft->previous_m_key = draft->m_key;
    draft->previous_sm_key = draft->sm_key;
    draft->m_key = draft->files->m_key;
    draft->sm_key = draft->files->sm_key;
    draft->keys_settled = false;
}

/* Each step waits until every member has stored the one before. A change of key waits for the last
 * to reach the ports, so that no port is left with a key that has dropped off the ring. */
void keys_advance(struct policy_manager *manager)
{
    Smd__PolicyVersion draft = *policy_head(manager->stores.versions);
    struct sweep_status sweep = sweeper_status(manager->parts.sweeper);

    if ((draft.keys_settled && !keys_are_waiting(&draft)) ||
        keys_count_laggards(manager, &(struct label){""}))
        return;
    if (draft.keys_settled) {
        keys_use_next(&draft);
        policy_manager_commit(manager, &draft, "start using the new keys");
    } else if (sweep.converged && !sweep.m_key_refused) {
        draft.keys_settled = true;
        policy_manager_commit(manager, &draft, "stop accepting the old keys");
    }
}

void keys_keep(Smd__PolicyVersion *draft, const Smd__PolicyVersion *head)
{
    draft->files->m_key = head->files->m_key;
    draft->files->sm_key = head->files->sm_key;
    draft->files->sa_key = head->files->sa_key;
    draft->m_key = head->m_key;
    draft->previous_m_key = head->previous_m_key;
    draft->sm_key = head->sm_key;
    draft->previous_sm_key = head->previous_sm_key;
    draft->keys_settled = head->keys_settled;
}

void keys_keep_all_sides(Smd__PolicyVersion *draft, Smd__PolicyHeads heads)
{
    for (size_t i = 0; heads.n_versions > 1 && i < heads.n_versions; i++) {
        const Smd__PolicyVersion *side = heads.versions[i];

        if (side->m_key && side->m_key != draft->m_key)
            draft->previous_m_key = side->m_key;
        if (side->sm_key != draft->sm_key)
            draft->previous_sm_key = side->sm_key;
        draft->keys_settled &= side->m_key == draft->m_key && side->sm_key == draft->sm_key;
    }
}
