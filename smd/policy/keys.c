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

/* What a version says of its M_Keys, or of its SM_Keys. */
struct stored_ring {
    struct key_ring keys;
    const uint64_t *dropped;
    size_t dropped_count;
};

static struct stored_ring m_key_ring(const Smd__PolicyVersion *version)
{
    return (struct stored_ring){{version->previous_m_key, version->m_key, version->files->m_key},
                                version->dropped_m_keys,
                                version->n_dropped_m_keys};
}

/* Unlike the previous M_Key, the previous SM_Key leaves the ring when the change ends. */
static struct stored_ring sm_key_ring(const Smd__PolicyVersion *version)
{
    uint64_t previous = version->keys_settled ? version->sm_key : version->previous_sm_key;

    return (struct stored_ring){{previous, version->sm_key, version->files->sm_key},
                                version->dropped_sm_keys,
                                version->n_dropped_sm_keys};
}

static void note_if_dropped(struct dropped_keys *dropped, struct key_ring ring, uint64_t key)
{
    bool is_kept = !key || key == ring.previous || key == ring.current || key == ring.next;

    EACH(earlier, *dropped)
        is_kept |= key == *earlier;
    if (!is_kept && dropped->count < MOST_DROPPED_KEYS)
        dropped->items[dropped->count++] = key;
}

/* The list ends with the change, when every port that answers has the current key. */
static struct dropped_keys list_dropped(const Smd__PolicyVersion *version, Smd__PolicyHeads parents,
                                        struct stored_ring (*ring_of)(const Smd__PolicyVersion *))
{
    struct key_ring ring = ring_of(version).keys;
    struct dropped_keys dropped = {0};

    if (parents.n_versions == 1 && version->keys_settled && !parents.versions[0]->keys_settled)
        return dropped;
    for (size_t i = 0; i < parents.n_versions; i++) {
        struct stored_ring parent = ring_of(parents.versions[i]);

        note_if_dropped(&dropped, ring, parent.keys.current);
        note_if_dropped(&dropped, ring, parent.keys.next);
        if (!parents.versions[i]->keys_settled)
            note_if_dropped(&dropped, ring, parent.keys.previous);
        for (size_t j = 0; j < parent.dropped_count; j++)
            note_if_dropped(&dropped, ring, parent.dropped[j]);
    }
    return dropped;
}

void keys_list_dropped(Smd__PolicyVersion *version, Smd__PolicyHeads parents,
                       struct dropped_keys *m_keys, struct dropped_keys *sm_keys)
{
    *m_keys = list_dropped(version, parents, m_key_ring);
    *sm_keys = list_dropped(version, parents, sm_key_ring);
    version->dropped_m_keys = m_keys->items;
    version->n_dropped_m_keys = m_keys->count;
    version->dropped_sm_keys = sm_keys->items;
    version->n_dropped_sm_keys = sm_keys->count;
}

struct dropped_keys keys_dropped_sm_keys(Smd__PolicyHeads heads)
{
    struct dropped_keys dropped = {0};

    for (size_t side = 0; side < heads.n_versions; side++)
        for (size_t i = 0; i < heads.versions[side]->n_dropped_sm_keys; i++)
            note_if_dropped(&dropped, (struct key_ring){0},
                            heads.versions[side]->dropped_sm_keys[i]);
    return dropped;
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
