#include "smd/state/origin.h"

#include <sys/param.h>

#include "proto/policy.pb-c.h"

enum { MOST_POLICIES = 4096 };

struct gathering {
    Smd__Origin origin;
    guid_list members, policies;
    bool has_heads; /* which name every ancestor, so the versions need not be unpacked */
};

static void add_lineage(struct gathering *gathering, const Smd__PolicyVersion *version)
{
    for (size_t i = 0; version && i <= version->n_ancestors; i++)
        PUSH(gathering->policies, i ? version->ancestors[i - 1] : version->id);
}

static void gather(void *context, const char *key, const struct blob *value)
{
    struct gathering *gathering = context;
    enum record_type type = record_type_of(key);

    if (type == RECORD_MEMBER) {
        PUSH(gathering->members, record_key_guid(key));
    } else if (type == RECORD_POLICY && !gathering->has_heads) {
        Smd__PolicyVersion *version = record_unpack(type, value);

        add_lineage(gathering, version);
        message_free(version);
    } else if (type == RECORD_CLUSTER) {
        Smd__ClusterRecord *cluster = record_unpack(type, value);

        gathering->origin.cluster = cluster ? cluster->id : 0;
        gathering->origin.born_ms = cluster ? cluster->born_ms : 0;
        message_free(cluster);
    }
    gathering->origin.has_policy |=
        type < RECORD_TYPES && record_rows[type].keeping == RECORD_VITAL;
}

static Smd__Origin *finish(struct gathering *gathering, uint64_t member)
{
    Smd__Origin *origin = &gathering->origin;

    origin->member = member;
    origin->members = gathering->members.items;
    origin->n_members = gathering->members.count;
    origin->policies = gathering->policies.items;
    origin->n_policies = MIN(gathering->policies.count, (size_t)MOST_POLICIES);
    origin->has_policy |= origin->n_policies > 0;
    origin = message_copy(&origin->base);
    free(gathering->members.items);
    free(gathering->policies.items);
    return origin;
}

Smd__Origin *origin_of_replica(const struct replica *replica)
{
    Smd__PolicyHeads *heads = record_read(replica, record_only(RECORD_POLICY_HEADS));
    struct gathering gathering = {SMD__ORIGIN__INIT, .has_heads = heads};
    struct record_key cluster = record_only(RECORD_CLUSTER);

    for (size_t i = 0; heads && i < heads->n_versions; i++)
        add_lineage(&gathering, heads->versions[i]);
    message_free(heads);
    gather(&gathering, cluster.text, record_packed(replica, cluster));
    record_each_packed(replica, RECORD_MEMBER, gather, &gathering);
    record_each_packed(replica, RECORD_POLICY, gather, &gathering);
    for (enum record_type type = 0; type < RECORD_TYPES; type++)
        gathering.origin.has_policy |=
            record_rows[type].keeping == RECORD_VITAL && records_exist(replica, type);
    return finish(&gathering, replica_id(replica));
}

Smd__Origin *origin_of_snapshot(const struct records *snapshot, uint64_t leader)
{
    struct gathering gathering = {SMD__ORIGIN__INIT};

    for (enum record_type type = 0; type < RECORD_TYPES; type++) {
        if (type != RECORD_CLUSTER && type != RECORD_MEMBER &&
            record_rows[type].keeping != RECORD_VITAL)
            continue;
        for (const struct record *each = records_family(snapshot, record_rows[type].key); each;
             each = each->next)
            gather(&gathering, each->key, each->value);
    }
    return finish(&gathering, leader);
}

static bool includes(const uint64_t *list, size_t count, uint64_t wanted)
{
    for (size_t i = 0; i < count; i++)
        if (list[i] == wanted)
            return true;
    return false;
}

static size_t count_shared(const uint64_t *a, size_t a_count, const uint64_t *b, size_t b_count)
{
    struct guid_map in_a = {0};
    size_t shared = 0;

    for (size_t i = 0; i < a_count; i++)
        if (a[i])
            guid_map_put(&in_a, a[i], 0);
    for (size_t i = 0; i < b_count; i++)
        shared += b[i] && guid_map_get(&in_a, b[i]) != NONE;
    guid_map_clear(&in_a);
    return shared;
}

bool origin_is_empty(const Smd__Origin *origin)
{
    return !origin->cluster && !origin->n_members && !origin->has_policy;
}

bool origin_names(const Smd__Origin *origin, uint64_t member)
{
    return includes(origin->members, origin->n_members, member);
}

bool origin_knows_policy(const Smd__Origin *origin, uint64_t id)
{
    return includes(origin->policies, origin->n_policies, id);
}

/* Stores from before identities have none, and two masters may each have given theirs one. So a
 * common past counts too: a version of the policy or, failing those, two members. */
bool origins_are_related(const Smd__Origin *a, const Smd__Origin *b)
{
    if (origin_is_empty(a) || origin_is_empty(b) || (a->cluster && a->cluster == b->cluster))
        return true;
    /* Started together, on two sides of a split fabric. */
    if (a->saw_birth && b->saw_birth)
        return true;
    if (a->n_policies && b->n_policies)
        return count_shared(a->policies, a->n_policies, b->policies, b->n_policies);
    return !a->born_ms && !b->born_ms &&
           count_shared(a->members, a->n_members, b->members, b->n_members) >= 2;
}

/* The other was a member, and has begun again from nothing since. */
static bool outlived(const Smd__Origin *origin, const Smd__Origin *other)
{
    return origin->has_policy && !other->has_policy && origin_names(origin, other->member) &&
           other->born_ms > origin->last_event_ms;
}

/* The strongest evidence comes first. */
static unsigned weigh(const Smd__Origin *origin, const Smd__Origin *other)
{
    const bool evidence[] = {
        outlived(origin, other),
        origin->in_force,
        origin->is_own,
        origin_names(origin, other->member),
        origin->has_ally,
        origin->has_policy,
        origin->leads,
        origin->last_event_ms > other->last_event_ms,
        origin->member < other->member,
    };
    unsigned weight = 0;

    for (size_t i = 0; i < COUNT_OF(evidence); i++)
        weight = weight << 1 | evidence[i];
    return weight;
}

bool origin_prevails(const Smd__Origin *origin, const Smd__Origin *other)
{
    return weigh(origin, other) > weigh(other, origin);
}

struct port_count {
    const struct topology *topology;
    uint64_t own;
    size_t on_record, found;
};

static void count_port(void *context, const char *key, const struct blob *value)
{
    struct port_count *count = context;
    uint64_t guid = record_key_guid(key);

    count->on_record += guid != count->own;
    count->found += guid != count->own && topology_find_port(count->topology, guid);
}

/* A few hosts may have moved along with this one. One strange switch alone proves nothing: it may
 * be a spare whose other cables are not in yet. */
enum fit origin_fit(const struct replica *replica, const struct topology *topology)
{
    struct port_count count = {topology, replica_id(replica)};
    size_t seen = 0;

    record_each_packed(replica, RECORD_LID, count_port, &count);
    EACH_PORT(port, topology)
        seen += port_is_end(port) && port->guid && port->guid != count.own;
    if (seen && 4 * count.found >= MIN(seen, count.on_record))
        return FIT_THIS_FABRIC;
    return seen > 1 ? FIT_ANOTHER_FABRIC : FIT_UNKNOWN;
}
