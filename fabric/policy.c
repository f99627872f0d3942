#include "fabric/policy.h"

#include "fabric/subnet.h"

struct policy *policy_new(void)
{
    struct policy *policy = NEW(struct policy);

    atomic_init(&policy->references, 1);
    snprintf(policy->routing_engine, sizeof(policy->routing_engine), "auto");
    policy->subnet_prefix = LINK_LOCAL_PREFIX;
    policy->max_vls = DROP_VL;
    policy->sm_key = (struct key_ring){1, 1, 1};
    policy->sa_key = 1;
    partitions_ensure(&policy->partitions, PKEY_DEFAULT, "Default");
    return policy;
}

static int compare_grants(const void *left, const void *right)
{
    const struct grant *a = left, *b = right;

    return a->guid != b->guid ? COMPARE(a->guid, b->guid) : COMPARE(a->order, b->order);
}

void policy_finish(struct policy *policy)
{
    uint32_t order = 0;

    EACH(partition, policy->partitions.list) {
        EACH(member, partition->members)
            PUSH(policy->grants, (struct grant){member->guid, order++, partition->pkey, member->set,
                                                member->membership, member->index0});
        EACH(group, partition->groups)
            PUSH(policy->groups, *group);
    }
    SORT(policy->grants, compare_grants);
}

const struct policy *policy_ref(const struct policy *policy)
{
    if (policy)
        atomic_fetch_add(&((struct policy *)policy)->references, 1);
    return policy;
}

void policy_unref(const struct policy *policy)
{
    struct policy *owned = (struct policy *)policy;

    if (!owned || atomic_fetch_sub(&owned->references, 1) > 1)
        return;
    policy_unref(owned->rival);
    partitions_clear(&owned->partitions);
    qos_rules_clear(&owned->qos_rules);
    EACH(warning, owned->warnings)
        free(*warning);
    free(owned->warnings.items);
    free(owned->roots.items);
    free(owned->retired.items);
    free(owned->groups.items);
    free(owned->grants.items);
    free(owned->allowed_sms.items);
    free(owned);
}

bool policy_partitions_fabric(const struct policy *policy)
{
    return policy->has_partition_file || policy->partitions.list.count > 1 ||
           policy->retired.count || (policy->rival && policy_partitions_fabric(policy->rival));
}

bool policy_governs(const struct policy *policy, uint16_t pkey)
{
    pkey &= ~PKEY_FULL;
    if (policy->has_partition_file ||
        (pkey != PKEY_DEFAULT && partitions_find(&policy->partitions, pkey)))
        return true;
    EACH(retired, policy->retired)
        if (*retired == pkey)
            return true;
    return policy->rival && policy_governs(policy->rival, pkey);
}

static size_t first_grant(const struct policy *policy, uint64_t guid)
{
    return FIRST_NOT(grant, policy->grants, grant->guid < guid);
}

/* The grants of one partition come together. */
static void take_grant(const struct policy *policy, struct grant grant, port_keys *keys)
{
    struct grant *last = keys->count ? &keys->items[keys->count - 1] : NULL;

    if (grant.membership == BOTH_MEMBER && !policy->allow_both_pkeys)
        grant.membership = FULL_MEMBER;
    if (!last || last->pkey != grant.pkey) {
        PUSH(*keys, grant);
        return;
    }
    last->membership = grant.membership | (policy->allow_both_pkeys ? last->membership : 0);
    last->index0 |= grant.index0;
}

static void keep_shared(port_keys *keys, const port_keys *others)
{
    size_t kept = 0;

    EACH(key, *keys)
        EACH(other, *others)
            if (other->pkey == key->pkey) {
                key->membership &= other->membership;
                key->membership = key->membership ? key->membership : LIMITED_MEMBER;
                keys->items[kept++] = *key;
                break;
            }
    keys->count = kept;
}

void policy_port_keys(const struct policy *policy, const struct topology *topology,
                      const struct port *end, uint64_t master_guid, port_keys *keys)
{
    const struct grant *grants = policy->grants.items;
    size_t set = 0, sets_end = first_grant(policy, 1), own = first_grant(policy, end->guid);

    /* Every port must reach SA, and SA every port. */
    keys->count = 0;
    PUSH(*keys, (struct grant){.pkey = PKEY_DEFAULT, .membership = LIMITED_MEMBER});
    for (;;) {
        bool has_own = own < policy->grants.count && grants[own].guid == end->guid;

        if (has_own && (set == sets_end || grants[own].order < grants[set].order))
            take_grant(policy, grants[own++], keys);
        else if (set == sets_end)
            break;
        else if (port_set_holds(grants[set++].set, topology, end, master_guid))
            take_grant(policy, grants[set - 1], keys);
    }
    if (!policy->has_partition_file)
        keys->items[0].membership = FULL_MEMBER;
    else if (end->guid == master_guid)
        keys->items[0].membership = policy->allow_both_pkeys ? BOTH_MEMBER : FULL_MEMBER;
    if (policy->rival) {
        port_keys others = {0};

        policy_port_keys(policy->rival, topology, end, master_guid, &others);
        keep_shared(keys, &others);
        free(others.items);
    }
}

struct path_limits policy_path_limits(const struct policy *policy, const struct topology *topology,
                                      const struct path_question *question)
{
    const struct partition *partition = partitions_find(&policy->partitions, question->pkey);
    const struct qos_level *level = qos_level_for(&policy->qos_rules, topology, question);
    struct path_limits limits = {partition ? partition->sl : 0, .life = -1, .allowed = true};

    if (!level)
        return limits;
    limits.sl_is_fixed = level->sl >= 0;
    limits.sl = limits.sl_is_fixed ? (unsigned)level->sl : limits.sl;
    limits.mtu = level->mtu > 0 ? (unsigned)level->mtu : 0;
    limits.mbps = level->rate > 0 ? rate_code_to_mbps((unsigned)level->rate) : 0;
    limits.life = level->life;
    limits.allowed = !level->pkeys.count || ranges_hold(&level->pkeys, question->pkey & ~PKEY_FULL);
    return limits;
}

static bool serves_vl(const struct arbitration *table, unsigned vl)
{
    for (unsigned i = 0; i < table->count; i++)
        if (table->entries[i].vl == vl && table->entries[i].weight)
            return true;
    return false;
}

static bool leaves_bits(unsigned sl, struct vl_use vl_use, struct error *error)
{
    return sl % (1U << vl_use.sl_bits) == 0 ||
           fail(error,
                "the engine sets the lowest %u bits of the SL, so use multiples of %u, not SL %u",
                vl_use.sl_bits, 1U << vl_use.sl_bits, sl);
}

bool policy_fits_vls(const struct policy *policy, struct vl_use vl_use, struct error *error)
{
    const struct qos_tables *tables = &policy->qos_tables[QOS_SWITCH_PORT];

    if (vl_use.vls == 1)
        return true;
    EACH(level, policy->qos_rules.levels)
        if (level->sl > 0 && !leaves_bits((unsigned)level->sl, vl_use, error))
            return false;
    EACH(partition, policy->partitions.list)
        if (!leaves_bits(partition->sl, vl_use, error))
            return false;
    if (policy->qos && tables->sl2vl_given)
        return fail(error, "the engine needs an SL2VL map of its own, so qos_sl2vl cannot be set");
    for (unsigned vl = 0; policy->qos && vl < vl_use.vls; vl++)
        if (!serves_vl(&tables->high, vl) && !serves_vl(&tables->low, vl))
            return fail(error, "the engine routes on VL %u, to which arbitration gives no weight",
                        vl);
    return true;
}

bool policy_accepts_sm(const struct policy *policy, uint64_t port_guid, uint64_t sm_key)
{
    const struct key_ring *ring = &policy->sm_key;
    bool allowed = !policy->allowed_sms.count;

    EACH(guid, policy->allowed_sms)
        allowed |= *guid == port_guid;
    return (allowed && (sm_key == ring->current || sm_key == ring->next ||
                        (sm_key == ring->previous && !policy->keys_settled))) ||
           (policy->rival && policy_accepts_sm(policy->rival, port_guid, sm_key));
}

bool policy_accepts_m_key(const struct policy *policy, uint64_t m_key)
{
    const struct key_ring *ring = &policy->m_key;

    return !ring->current || m_key == ring->current ||
           (m_key && (m_key == ring->next || (m_key == ring->previous && !policy->keys_settled))) ||
           (policy->rival && m_key && policy_accepts_m_key(policy->rival, m_key));
}
