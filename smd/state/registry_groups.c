/* Multicast groups, their MLIDs and their members. */
#include <inttypes.h>
#include <sys/param.h>

#include "fabric/pkeys.h"
#include "proto/registry.pb-c.h"
#include "smd/state/records.h"
#include "smd/state/registry_index.h"

#define GROUP_KEY "%016" PRIx64 "%016" PRIx64
#define MEMBER_KEY GROUP_KEY "/%016" PRIx64

static bool is_mlid(unsigned lid)
{
    return lid - FIRST_MLID < MLID_COUNT;
}

/* Groups of different partitions never share an MLID. */
static uint32_t share_of(const struct group_parameters *parameters)
{
    return mgid_is_solicited_node(parameters->mgid) ? parameters->pkey | PKEY_FULL : 0;
}

static struct mlid_use *use_of(struct registry *registry, unsigned mlid)
{
    while (registry->mlids.count <= mlid - FIRST_MLID)
        PUSH(registry->mlids, (struct mlid_use){0});
    return &registry->mlids.items[mlid - FIRST_MLID];
}

uint16_t registry_choose_mlid(struct registry *registry, const struct group_parameters *parameters,
                              unsigned capacity, unsigned shared)
{
    bool is_default = mgid_is_ipoib_broadcast(parameters->mgid) &&
                      (parameters->pkey & ~PKEY_FULL) == PKEY_DEFAULT;
    unsigned first_free = 0, emptiest = 0, sharing = 0, fewest = UINT32_MAX;
    uint32_t share = share_of(parameters);

    registry_read(registry);
    capacity = MIN(MIN(capacity, MLID_COUNT), (unsigned)registry->mlids.count + 2);
    for (unsigned mlid = FIRST_MLID + !is_default; mlid < FIRST_MLID + capacity; mlid++) {
        struct mlid_use use = mlid - FIRST_MLID < registry->mlids.count ? *use_of(registry, mlid)
                                                                        : (struct mlid_use){0};

        if (!use.groups && !first_free)
            first_free = mlid;
        if (!use.groups || !share || use.share != share)
            continue;
        sharing++;
        if (use.groups < fewest) {
            fewest = use.groups;
            emptiest = mlid;
        }
    }
    return (uint16_t)(emptiest && (sharing >= shared || !first_free) ? emptiest : first_free);
}

unsigned registry_mlid_span(struct registry *registry)
{
    registry_read(registry);
    while (registry->mlids.count && !registry->mlids.items[registry->mlids.count - 1].groups)
        registry->mlids.count--;
    return (unsigned)registry->mlids.count;
}

unsigned registry_mlids_used(struct registry *registry)
{
    unsigned used = 0;

    registry_read(registry);
    EACH(use, registry->mlids)
        used += use->groups != 0;
    return used;
}

static void changed(struct registry *registry)
{
    registry->index.revision++;
    registry_tables_changed(registry);
}

static void announce(const struct registry *registry, const struct group *group, bool created)
{
    if (registry->listener.group)
        registry->listener.group(registry->listener.context, group, created);
}

static struct group *find_group(const struct registry *registry, struct gid mgid)
{
    struct group *group;

    HASH_FIND(hh, registry->index.groups, &mgid, sizeof(mgid), group);
    return group;
}

const struct group *registry_group(struct registry *registry, struct gid mgid)
{
    registry_read(registry);
    return find_group(registry, mgid);
}

/* Where the member is, or where it would go. */
static size_t place_of(const struct group *group, uint64_t guid)
{
    return FIRST_NOT(member, group->members, member->guid < guid);
}

const struct group_member *group_find_member(const struct group *group, uint64_t guid)
{
    size_t place = place_of(group, guid);

    return place < group->members.count && group->members.items[place].guid == guid
               ? &group->members.items[place]
               : NULL;
}

static struct group *index_group(struct registry *registry,
                                 const struct group_parameters *parameters, uint16_t mlid,
                                 bool preconfigured)
{
    struct group *group = find_group(registry, parameters->mgid);

    if (group) {
        use_of(registry, group->mlid)->groups--;
    } else {
        group = xmemdup(&(struct group){*parameters}, sizeof(*group));
        HASH_ADD(hh, registry->index.groups, parameters.mgid, sizeof(struct gid), group);
    }
    group->parameters = *parameters;
    group->mlid = mlid;
    group->preconfigured = preconfigured;
    use_of(registry, mlid)->groups++;
    use_of(registry, mlid)->share = share_of(parameters);
    return group;
}

static bool same_parameters(const struct group_parameters *a, const struct group_parameters *b)
{
    return a->qkey == b->qkey && a->flow_label == b->flow_label && a->pkey == b->pkey &&
           a->mtu == b->mtu && a->rate == b->rate && a->lifetime == b->lifetime && a->sl == b->sl &&
           a->traffic_class == b->traffic_class && a->hop_limit == b->hop_limit;
}

const struct group *registry_put_group(struct registry *registry,
                                       const struct group_parameters *parameters, uint16_t mlid,
                                       bool preconfigured)
{
    const struct group *old = registry_group(registry, parameters->mgid);
    Smd__GroupRecord record = SMD__GROUP_RECORD__INIT;

    if (old && old->mlid == mlid && old->preconfigured == preconfigured &&
        same_parameters(&old->parameters, parameters))
        return old;
    record.mgid_high = parameters->mgid.prefix;
    record.mgid_low = parameters->mgid.guid;
    record.mlid = mlid;
    record.preconfigured = preconfigured;
    record.qkey = parameters->qkey;
    record.pkey = parameters->pkey;
    record.mtu = parameters->mtu;
    record.rate = parameters->rate;
    record.lifetime = parameters->lifetime;
    record.sl = parameters->sl;
    record.traffic_class = parameters->traffic_class;
    record.flow_label = parameters->flow_label;
    record.hop_limit = parameters->hop_limit;
    registry_write(registry,
                   record_named(RECORD_GROUP, GROUP_KEY, record.mgid_high, record.mgid_low),
                   &record.base);
    const struct group *group = index_group(registry, parameters, mlid, preconfigured);
    changed(registry);
    if (old)
        return group;
    announce(registry, group, true);
    registry_recheck_orphans(registry);
    return group;
}

static void count_member(struct registry *registry, struct group *group,
                         const struct group_member *member, int step)
{
    struct holder *holder = registry_edit_holder(registry, member->port);

    holder->groups += (size_t)step;
    group->full_members += member->state & JOIN_ANY_FULL ? (size_t)step : 0;
    registry_release_holder(registry, holder);
}

static struct record_key member_key(const struct group *group, uint64_t guid)
{
    struct gid mgid = group->parameters.mgid;

    return record_named(RECORD_GROUP_MEMBER, MEMBER_KEY, mgid.prefix, mgid.guid, guid);
}

static void write_member(struct registry *registry, const struct group *group,
                         struct group_member member)
{
    Smd__GroupMemberRecord record = SMD__GROUP_MEMBER_RECORD__INIT;

    record.mgid_high = group->parameters.mgid.prefix;
    record.mgid_low = group->parameters.mgid.guid;
    record.guid = member.guid;
    record.port = member.port;
    record.join_state = member.state;
    record.proxy = member.proxy;
    registry_write(registry, member_key(group, member.guid), member.state ? &record.base : NULL);
}

void registry_drop_group(struct registry *registry, const struct group *group)
{
    struct group *owned = (struct group *)group;

    EACH(member, owned->members) {
        write_member(registry, group, (struct group_member){member->guid});
        count_member(registry, owned, member, -1);
    }
    registry_write(registry,
                   record_named(RECORD_GROUP, GROUP_KEY, group->parameters.mgid.prefix,
                                group->parameters.mgid.guid),
                   NULL);
    use_of(registry, group->mlid)->groups--;
    HASH_DEL(registry->index.groups, owned);
    changed(registry);
    announce(registry, group, false);
    free(owned->members.items);
    free(owned);
}

static void index_member(struct registry *registry, struct group *group, struct group_member member)
{
    size_t place = place_of(group, member.guid);
    bool known = group_find_member(group, member.guid);

    if (known)
        count_member(registry, group, &group->members.items[place], -1);
    else
        PUSH(group->members, member);
    struct group_member *slot = &group->members.items[place];
    size_t beyond = (group->members.count - place - 1) * sizeof(member);
    if (!member.state) {
        memmove(slot, slot + 1, beyond);
        group->members.count--;
        return;
    }
    if (!known)
        memmove(slot + 1, slot, beyond);
    *slot = member;
    count_member(registry, group, slot, 1);
}

bool registry_put_member(struct registry *registry, const struct group *group,
                         struct group_member member)
{
    const struct group_member *old = group_find_member(group, member.guid);
    bool was_full = old && old->state & JOIN_ANY_FULL;

    if (old ? old->state == member.state && old->port == member.port && old->proxy == member.proxy
            : !member.state)
        return true;
    write_member(registry, group, member);
    index_member(registry, (struct group *)group, member);
    changed(registry);
    if (!was_full || group->full_members || group->preconfigured)
        return true;
    registry_drop_group(registry, group);
    return false;
}

/* Moves past the 16 digits of one number in a key, and the slash that may follow. */
static uint64_t take_number(const char **text)
{
    char digits[17] = "";
    size_t length = strnlen(*text, sizeof(digits) - 1);

    memcpy(digits, *text, length);
    *text += length + ((*text)[length] == '/');
    return strtoull(digits, NULL, 16);
}

static struct gid take_mgid(const char **text)
{
    uint64_t prefix = take_number(text);

    return (struct gid){prefix, take_number(text)};
}

static void unindex_group(struct registry *registry, struct group *group)
{
    EACH(member, group->members) {
        count_member(registry, group, member, -1);
        registry_recheck_member(registry, member_key(group, member->guid).text);
    }
    use_of(registry, group->mlid)->groups--;
    HASH_DEL(registry->index.groups, group);
    free(group->members.items);
    free(group);
}

void registry_load_group(struct registry *registry, const char *key)
{
    Smd__GroupRecord *record = record_unpack(RECORD_GROUP, replica_get(registry->replica, key));
    const char *name = key + strlen(record_rows[RECORD_GROUP].key);
    struct gid mgid = take_mgid(&name);
    struct group *old = find_group(registry, mgid);

    if (record && is_mlid(record->mlid))
        index_group(registry,
                    &(struct group_parameters){mgid, record->qkey, record->flow_label, record->pkey,
                                               record->mtu, record->rate, record->lifetime,
                                               record->sl, record->traffic_class,
                                               record->hop_limit},
                    record->mlid, record->preconfigured);
    else if (old)
        unindex_group(registry, old);
    message_free(record);
}

bool registry_load_member(struct registry *registry, const char *key)
{
    Smd__GroupMemberRecord *record =
        record_unpack(RECORD_GROUP_MEMBER, replica_get(registry->replica, key));
    const char *name = key + strlen(record_rows[RECORD_GROUP_MEMBER].key);
    struct group *group = find_group(registry, take_mgid(&name));
    struct group_member member = {take_number(&name)};
    bool is_settled = group || !record;

    if (record)
        member =
            (struct group_member){member.guid, record->port, record->join_state, record->proxy};
    if (group)
        index_member(registry, group, member);
    message_free(record);
    return is_settled;
}

void registry_clear_groups(struct registry *registry)
{
    struct group *groups = registry->index.groups;

    HASH_CLEAR(hh, registry->index.groups);
    EACH_ENTRY(group, groups) {
        free(group->members.items);
        free(group);
    }
    registry->mlids.count = 0;
}

void registry_seed_group(struct registry *registry, const struct group_parameters *parameters,
                         uint16_t mlid)
{
    struct group_seed seed = {*parameters, mlid};

    if (!is_mlid(mlid) || !gid_is_multicast(parameters->mgid))
        return;
    EACH(old, registry->seeds)
        if (gid_equal(old->parameters.mgid, parameters->mgid)) {
            *old = seed;
            return;
        }
    PUSH(registry->seeds, seed);
}

bool registry_has_seeds(const struct registry *registry)
{
    return registry->seeds.count;
}

static bool is_seeded(const struct registry *registry, const struct group *group)
{
    EACH(seed, registry->seeds)
        if (gid_equal(seed->parameters.mgid, group->parameters.mgid))
            return true;
    return false;
}

void registry_plant_seeds(struct registry *registry)
{
    bool *seeded = NEW_ARRAY(bool, MLID_COUNT);

    EACH(seed, registry->seeds)
        seeded[seed->mlid - FIRST_MLID] = true;
    EACH_ENTRY(group, registry_read(registry)->groups)
        if (seeded[group->mlid - FIRST_MLID] && !is_seeded(registry, group))
            registry_drop_group(registry, group);
    EACH(seed, registry->seeds)
        registry_put_group(registry, &seed->parameters, seed->mlid,
                           mgid_is_ipoib_broadcast(seed->parameters.mgid));
    registry->seeds.count = 0;
    free(seeded);
}
