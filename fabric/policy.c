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

static int compare_names(const void *left, const void *right)
{
    return strcmp((*(const struct partition *const *)left)->name,
                  (*(const struct partition *const *)right)->name);
}

/* `open` is the answer if no line of the partition is about all hosts. */
static bool is_open_to_all_hosts(const struct partition *partition, bool open)
{
    EACH(member, partition->members)
        if (member->set == ALL_PORTS || member->set == ALL_ADAPTERS)
            open = member->membership & FULL_MEMBER;
    return open;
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
        PUSH(policy->by_name, partition);
    }
    SORT(policy->grants, compare_grants);
    SORT(policy->by_name, compare_names);
    policy->default_is_open = is_open_to_all_hosts(policy->partitions.list.items, false);
}

struct policy *policy_with_tenants(const struct policy *policy, const struct tenants *tenants)
{
    const size_t start = offsetof(struct policy, serial); /* other threads change what is before */
    struct policy *copy = NEW(struct policy);

    memcpy((char *)copy + start, (const char *)policy + start, sizeof(*copy) - start);
    atomic_init(&copy->references, 1);
    copy->base = policy_ref(policy->base ? policy->base : policy);
    copy->tenants = tenants_ref(tenants);
    copy->other_side = policy->other_side ? policy_with_tenants(policy->other_side, tenants) : NULL;
    return copy;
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
    policy_unref(owned->other_side);
    tenants_unref(owned->tenants);
    if (owned->base) {
        policy_unref(owned->base);
        free(owned);
        return;
    }
    partitions_clear(&owned->partitions);
    qos_rules_clear(&owned->qos_rules);
    EACH(warning, owned->warnings)
        free(*warning);
    free(owned->warnings.items);
    free(owned->roots.items);
    free(owned->by_name.items);
    free(owned->groups.items);
    free(owned->grants.items);
    free(owned->allowed_sms.items);
    free(owned);
}

bool policy_partitions_fabric(const struct policy *policy)
{
    return policy->has_partition_file || policy->partitions.list.count > 1 ||
           tenants_totals(policy->tenants)->keys || policy->is_incomplete ||
           (policy->other_side && policy_partitions_fabric(policy->other_side));
}

bool policy_governs(const struct policy *policy, uint16_t pkey)
{
    pkey &= ~PKEY_FULL;
    if (policy->has_partition_file ||
        (pkey != PKEY_DEFAULT &&
         (partitions_find(&policy->partitions, pkey) || tenants_at(policy->tenants, pkey))))
        return true;
    return policy->other_side && policy_governs(policy->other_side, pkey);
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

static int compare_tenant_grants(const void *left, const void *right)
{
    const struct grant *a = left, *b = right;

    return a->made != b->made   ? COMPARE(a->made, b->made)
           : a->pkey != b->pkey ? COMPARE(a->pkey, b->pkey)
                                : COMPARE(a->order, b->order);
}

static void take_tenants(const struct policy *policy, const struct topology *topology,
                         const struct port *end, uint64_t master_guid, port_keys *keys)
{
    size_t from_file = keys->count;
    grant_list lines = {0};

    tenants_grants(policy->tenants, 0, &lines);
    tenants_grants(policy->tenants, end->guid, &lines);
    SORT(lines, compare_tenant_grants);
    EACH(line, lines) {
        size_t at = 0;

        if (line->set && !port_set_holds(line->set, topology, end, master_guid))
            continue;
        while (at < from_file && keys->items[at].pkey != line->pkey)
            at++;
        /* A line that adds to a partition of the file counts as that partition's last. */
        take_grant(policy, *line, at < from_file ? &(port_keys){&keys->items[at], 1} : keys);
    }
    free(lines.items);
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
    take_tenants(policy, topology, end, master_guid, keys);
    if (!policy->has_partition_file)
        keys->items[0].membership = FULL_MEMBER;
    else if (end->guid == master_guid)
        keys->items[0].membership = policy->allow_both_pkeys ? BOTH_MEMBER : FULL_MEMBER;
    if (policy->other_side) {
        port_keys others = {0};

        policy_port_keys(policy->other_side, topology, end, master_guid, &others);
        keep_shared(keys, &others);
        free(others.items);
    }
}

static bool file_has_line(const struct policy *policy, uint64_t guid, uint16_t pkey, unsigned set)
{
    for (size_t at = first_grant(policy, guid);
         at < policy->grants.count && policy->grants.items[at].guid == guid; at++)
        if (policy->grants.items[at].pkey == pkey && policy->grants.items[at].set == set)
            return true;
    return false;
}

bool policy_file_grants(const struct policy *policy, uint16_t pkey,
                        const struct partition_member *member, const struct topology *topology,
                        const struct port *end, uint64_t master_guid)
{
    for (unsigned set = ALL_PORTS; end && set <= ALL_VPORTS; set++)
        if (port_set_holds(set, topology, end, master_guid) && file_has_line(policy, 0, pkey, set))
            return true;
    return file_has_line(policy, member->guid, pkey, member->set);
}

const struct partition *policy_partition(const struct policy *policy, unsigned pkey)
{
    const struct partition *partition = partitions_find(&policy->partitions, pkey);

    return partition ? partition : tenants_find(policy->tenants, pkey);
}

unsigned policy_count_named(const struct policy *policy, const char *name, uint16_t *pkey)
{
    size_t at = FIRST_NOT(each, policy->by_name, strcmp((*each)->name, name) < 0);
    unsigned count = 0;

    *pkey = 0;
    for (; count < 2 && at < policy->by_name.count &&
           strcmp(policy->by_name.items[at]->name, name) == 0;
         count++)
        *pkey = policy->by_name.items[at++]->pkey;
    for (unsigned key = 0; count < 2 && (key = tenants_next_named(policy->tenants, name, key));)
        if (!partitions_find(&policy->partitions, key) && !count++)
            *pkey = (uint16_t)key;
    return count;
}

void policy_merge_partition(const struct policy *policy, unsigned pkey, struct partitions *merged)
{
    const struct partition *first = policy_partition(policy, pkey);
    const struct partition *added = tenants_find(policy->tenants, pkey);

    if (!first)
        return;
    struct partition *partition = partitions_ensure(merged, pkey, "");
    *partition = partition_copy(first);
    partition->added = first == added;
    size_t from_file = partition->added ? 0 : partition->members.count;
    if (added && added != first) {
        EACH(group, added->groups)
            partition_add_group(partition, *group);
        EACH(member, added->members)
            PUSH(partition->members, *member);
    }
    for (size_t i = 0; i < partition->members.count; i++)
        partition->members.items[i].added = i >= from_file;
}

void policy_merge_partitions(const struct policy *policy, struct partitions *merged)
{
    tenant_list tenants = tenants_in_order(policy->tenants);

    EACH(partition, policy->partitions.list)
        policy_merge_partition(policy, partition->pkey, merged);
    EACH(tenant, tenants)
        if (!partitions_find(merged, (*tenant)->partition.pkey))
            policy_merge_partition(policy, (*tenant)->partition.pkey, merged);
    free(tenants.items);
}

/* Commands add only broadcast groups, and one in the file comes first. */
void policy_added_groups(const struct policy *policy, unsigned pkey, preset_groups *groups)
{
    const struct partition *file = partitions_find(&policy->partitions, pkey);
    const struct partition *added = tenants_find(policy->tenants, pkey);

    if (added && !(file && partition_broadcast(file)))
        EACH(group, added->groups)
            PUSH(*groups, *group);
}

static bool has_group(const struct partition *partition, struct gid mgid)
{
    if (partition)
        EACH(preset, partition->groups)
            if (gid_equal(gid_read(preset->mgid), mgid))
                return true;
    return false;
}

bool policy_has_group(const struct policy *policy, const struct group_parameters *group)
{
    return has_group(partitions_find(&policy->partitions, group->pkey), group->mgid) ||
           has_group(tenants_find(policy->tenants, group->pkey), group->mgid);
}

void policy_groups(const struct policy *policy, preset_groups *groups)
{
    tenant_list tenants = tenants_in_order(policy->tenants);

    EACH(group, policy->groups)
        PUSH(*groups, *group);
    EACH(tenant, tenants)
        policy_added_groups(policy, (*tenant)->partition.pkey, groups);
    free(tenants.items);
}

char *policy_isolation_warning(const struct policy *policy, const struct partition *partition)
{
    const struct partition *added = tenants_find(policy->tenants, PKEY_DEFAULT);
    bool open =
        !policy->has_partition_file ||
        (added ? is_open_to_all_hosts(added, policy->default_is_open) : policy->default_is_open);

    if (!open || partition->pkey == PKEY_DEFAULT || is_open_to_all_hosts(partition, false))
        return NULL;
    return xasprintf("every host is a full member of the default partition, so partition 0x%04x "
                     "isolates nothing; a partition file with 'Default=0x7fff, ipoib : "
                     "ALL=limited ;' closes it",
                     partition->pkey);
}

struct path_limits policy_path_limits(const struct policy *policy, const struct topology *topology,
                                      const struct path_question *question)
{
    const struct partition *partition = policy_partition(policy, question->pkey);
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
    for (unsigned sl = 0; sl < SL_COUNT; sl++)
        if (tenants_totals(policy->tenants)->with_sl[sl] && !leaves_bits(sl, vl_use, error))
            return false;
    if (policy->qos && tables->sl2vl_given)
        return fail(error, "the engine needs an SL2VL map of its own, so qos_sl2vl cannot be set");
    for (unsigned vl = 0; policy->qos && vl < vl_use.vls; vl++)
        if (!serves_vl(&tables->high, vl) && !serves_vl(&tables->low, vl))
            return fail(error, "the engine routes on VL %u, to which arbitration gives no weight",
                        vl);
    return true;
}

/* Once no change is under way, a key that was given up admits nobody. */
static bool is_on_sm_ring(const struct policy *policy, uint64_t key)
{
    const struct key_ring *ring = &policy->sm_key;

    EACH(dropped, policy->dropped_sm_keys)
        if (key == *dropped && (!policy->keys_settled || ring->next != ring->current))
            return true;
    return key == ring->current || key == ring->next ||
           (key == ring->previous && !policy->keys_settled);
}

bool policy_accepts_sm(const struct policy *policy, uint64_t port_guid, uint64_t sm_key)
{
    bool allowed = !policy->allowed_sms.count;

    EACH(guid, policy->allowed_sms)
        allowed |= *guid == port_guid;
    return (allowed && is_on_sm_ring(policy, sm_key)) ||
           (policy->other_side && policy_accepts_sm(policy->other_side, port_guid, sm_key));
}

bool policy_accepts_m_key(const struct policy *policy, uint64_t m_key)
{
    const struct key_ring *ring = &policy->m_key;

    return !ring->current || m_key == ring->current ||
           (m_key && (m_key == ring->next || (m_key == ring->previous && !policy->keys_settled))) ||
           (policy->other_side && m_key && policy_accepts_m_key(policy->other_side, m_key));
}
