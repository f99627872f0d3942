/* Keeps another cluster's state away from this one. Nothing passes between two members until each
 * has said whose records it holds. A member that finds its own to be foreign, by the ports on the
 * fabric or by a peer's better claim, ends, so that its process can set the store aside and start
 * it again with nothing. */
#include "proto/policy.pb-c.h"
#include "smd/cluster/internal.h"
#include "smd/state/damage.h"
#include "smd/state/origin.h"
#include "sync/peers.h"

struct acquaintance {
    uint64_t guid;
    uint64_t instance;   /* of the process that sent `origin` */
    Smd__Origin *origin; /* NULL until it has spoken */
    uint64_t told;       /* the digest of what it was last sent */
    uint64_t told_cluster;
    bool is_admitted, was_named;
};

struct identity {
    struct cluster *cluster;
    struct replica *replica;
    VECTOR(struct acquaintance) peers;
    millis started_at;  /* since 1970 */
    uint64_t filled_by; /* the cluster whose policy it was offered while it had no identity */
    bool is_own, fits_fabric;
    bool is_doubted;   /* a peer has a better claim */
    bool has_mirrored; /* it has led or followed since it started */
    struct error foreign;
    struct timer review;
};

static struct acquaintance *find(const struct identity *identity, uint64_t guid)
{
    EACH(peer, identity->peers)
        if (peer->guid == guid)
            return peer;
    return NULL;
}

/* NULL unless it is heard from. */
static const Smd__Origin *claim_of(const struct identity *identity, const struct acquaintance *peer)
{
    return replica_peer(identity->replica, peer->guid).linked ? peer->origin : NULL;
}

static bool is_released(const struct identity *identity, uint64_t guid)
{
    return replica_peer(identity->replica, guid).version == 1;
}

uint64_t cluster_id(const struct cluster *cluster)
{
    Smd__ClusterRecord *record = record_read(cluster->parts.replica, record_only(RECORD_CLUSTER));
    uint64_t id = record ? record->id : 0;

    message_free(record);
    return id;
}

static void note_time(void *time, const struct event *event)
{
    *(uint64_t *)time = event->time;
}

static Smd__Origin *own_claim(const struct identity *identity)
{
    const struct cluster *cluster = identity->cluster;
    Smd__Origin *own = origin_of_replica(identity->replica);

    events_each(cluster->parts.events, events_last(cluster->parts.events) - 1, note_time,
                &own->last_event_ms);
    own->saw_birth = own->born_ms >= identity->started_at;
    own->is_own = identity->is_own;
    own->fits_fabric = identity->fits_fabric;
    own->leads = role_leads(cluster->election.role) || roles_mirror_is_current(cluster);
    own->in_force = own->leads && !policy_current(cluster->parts.policy)->may_be_stale;
    EACH(peer, identity->peers)
        own->has_ally |=
            own->cluster && claim_of(identity, peer) && peer->origin->cluster == own->cluster;
    return own;
}

static void tell(struct identity *identity, struct acquaintance *peer, Smd__Origin *own)
{
    own->knows_you = record_packed(identity->replica, record_key(RECORD_LID, peer->guid)) != NULL;
    uint64_t digest = message_digest(&own->base);
    if (digest != peer->told &&
        replica_send_note(identity->replica, peer->guid, "origin", &own->base)) {
        peer->told = digest;
        peer->told_cluster = own->cluster;
    }
}

static void give_way(struct identity *identity, const char *reason)
{
    if (identity->cluster->ended)
        return;
    fail(&identity->foreign, "%s", reason);
    log_warning("this member's store %s, so it starts again without it", reason);
    cluster_end(identity->cluster, NULL);
}

static void give_way_to(struct identity *identity, uint64_t guid)
{
    struct error reason;

    fail(&reason, "belongs to another cluster than %s's",
         members_name(identity->cluster, guid).text);
    give_way(identity, reason.text);
}

/* Members of two fabrics whose streams have been joined by mistake must both carry on. One that has
 * seen no fabric yet, or may not see all of it for want of the M_Key, takes the peer's word. */
static bool shares_the_fabric(const struct identity *identity, const Smd__Origin *theirs)
{
    const struct remote_sm *remote =
        election_remote_sm(&identity->cluster->election, theirs->member);

    if (identity->cluster->own.has_other_m_key && theirs->knows_you &&
        policy_current(identity->cluster->parts.policy)->may_be_stale)
        return true;
    return identity->fits_fabric ? remote && remote->contact == CONTACT_ANSWERING
                                 : theirs->knows_you;
}

static void contest(struct identity *identity, struct acquaintance *peer, const Smd__Origin *own)
{
    const Smd__Origin *theirs = peer->origin;
    /* A standby leaves the matter to its master. */
    bool follows = own->leads && !role_leads(identity->cluster->election.role);

    if (!peer->was_named)
        log_warning("%s holds another cluster's state, and nothing is taken from it",
                    members_name(identity->cluster, peer->guid).text);
    peer->was_named = true;
    if (follows || origin_prevails(own, theirs))
        return;
    identity->is_doubted = true;
    if (theirs->fits_fabric && shares_the_fabric(identity, theirs))
        give_way_to(identity, peer->guid);
}

/* An empty member would pass on whatever it was given. */
static bool may_fill_us(const struct identity *identity, const Smd__Origin *theirs)
{
    EACH(other, identity->peers)
        if (claim_of(identity, other) && !origins_are_related(theirs, other->origin) &&
            !origin_prevails(theirs, other->origin))
            return false;
    return origin_is_empty(theirs) || theirs->fits_fabric || theirs->knows_you;
}

static bool all_agree(struct identity *identity)
{
    uint64_t id = cluster_id(identity->cluster);

    EACH(peer, identity->peers) {
        if (is_released(identity, peer->guid) ||
            !replica_peer(identity->replica, peer->guid).linked)
            continue;
        if (!id || !peer->origin || peer->origin->cluster != id || peer->told_cluster != id)
            return false;
        peer->is_admitted = true;
    }
    return true;
}

/* A peer's claim may be older than the policy that it has just passed on. */
static bool is_related_to(const struct identity *identity, const Smd__Origin *own,
                          const Smd__Origin *theirs)
{
    return origins_are_related(own, theirs) ||
           (!own->cluster && identity->filled_by && theirs->cluster == identity->filled_by);
}

static void review(void *context)
{
    struct identity *identity = context;

    timer_start_on_beat(&identity->review, identity->cluster->parts.settings->poll_ms);
    identity->is_doubted = false;
    if (identity->cluster->ended || all_agree(identity))
        return;
    Smd__Origin *own = own_claim(identity);
    EACH(peer, identity->peers) {
        if (!is_released(identity, peer->guid))
            tell(identity, peer, own);
        if (!claim_of(identity, peer))
            continue;
        bool is_related = is_related_to(identity, own, peer->origin);
        peer->is_admitted = origin_is_empty(own) ? may_fill_us(identity, peer->origin) : is_related;
        if (!is_related)
            contest(identity, peer, own);
    }
    message_free(own);
}

static void on_origin(void *context, uint64_t from, const ProtobufCMessage *body)
{
    struct identity *identity = context;
    struct acquaintance *peer = find(identity, from);

    message_free(peer->origin);
    peer->origin = message_copy(body);
    peer->origin->member = from;
    review(identity);
}

static void on_greeting(void *context, uint64_t guid, uint64_t instance)
{
    struct identity *identity = context;

    if (!find(identity, guid))
        PUSH(identity->peers, (struct acquaintance){guid});
    struct acquaintance *peer = find(identity, guid);
    if (peer->instance != instance) {
        message_free(peer->origin);
        *peer = (struct acquaintance){guid, instance};
    }
    peer->told = peer->told_cluster = 0;
    review(identity);
}

/* A line that does not reach back to ours may be ours, far ahead. */
static bool is_foreign_offer(const struct identity *identity, const Smd__PolicyHeads *offer)
{
    Smd__Origin *own = own_claim(identity);
    bool is_foreign = own->n_policies;

    for (size_t i = 0; is_foreign && i < offer->n_versions; i++) {
        const Smd__PolicyVersion *version = offer->versions[i];

        is_foreign = !origin_knows_policy(own, version->id) &&
                     (own->in_force || version->number <= version->n_ancestors + 1);
        for (size_t j = 0; is_foreign && j < version->n_ancestors; j++)
            is_foreign = !origin_knows_policy(own, version->ancestors[j]);
    }
    message_free(own);
    return is_foreign;
}

bool identity_admits(const struct cluster *cluster, uint64_t guid)
{
    const struct acquaintance *peer = find(cluster->identity, guid);

    return peer && (peer->is_admitted || is_released(cluster->identity, guid));
}

static bool may_follow(void *context, uint64_t leader)
{
    const struct identity *identity = context;

    return !identity->foreign.text[0] && identity_admits(identity->cluster, leader);
}

/* A member of stream version 1 says nothing of its origin, and takes any policy that it is offered.
 */
static bool may_pass(void *context, uint64_t guid, const char *topic, const ProtobufCMessage *body,
                     bool is_incoming)
{
    struct identity *identity = context;

    if (strcmp(topic, "origin") == 0)
        return true;
    if (!may_follow(context, guid))
        return false;
    if (body->descriptor != &smd__policy_heads__descriptor)
        return true;
    if (!is_released(identity, guid)) {
        if (is_incoming && !cluster_id(identity->cluster))
            identity->filled_by = find(identity, guid)->origin->cluster;
        return true;
    }
    return is_incoming ? !is_foreign_offer(identity, (const Smd__PolicyHeads *)body)
                       : identity->has_mirrored;
}

/* If that master has merely lost its store, it is offered the policy once this member follows. */
static bool is_foreign_to(const struct identity *identity, uint64_t leader,
                          const struct records *snapshot)
{
    Smd__Origin *own = origin_of_replica(identity->replica),
                *theirs = origin_of_snapshot(snapshot, leader);
    bool is_foreign =
        !origins_are_related(own, theirs) && (theirs->has_policy || !origin_names(own, leader));

    message_free(own);
    message_free(theirs);
    return is_foreign;
}

static bool may_replace(void *context, uint64_t leader, const struct records *snapshot)
{
    struct identity *identity = context;

    if (is_released(identity, leader) && is_foreign_to(identity, leader, snapshot)) {
        give_way_to(identity, leader);
        return false;
    }
    if (!is_released(identity, leader) && damage_mend_leader(identity->replica, leader, snapshot))
        return false;
    identity->is_own = identity->fits_fabric = identity->has_mirrored = true;
    return true;
}

void identity_see_fabric(struct cluster *cluster, const struct topology *topology,
                         bool is_discovery)
{
    struct identity *identity = cluster->identity;

    if (identity->fits_fabric && !is_discovery)
        return;
    enum fit fit = origin_fit(identity->replica, topology);
    identity->fits_fabric = fit == FIT_THIS_FABRIC;
    if (fit == FIT_ANOTHER_FABRIC)
        give_way(identity, "describes the ports of another fabric");
    else
        review(identity);
}

/* A member that starts empty on the far side of a split fabric is of its peers' cluster. */
static void christen(const struct identity *identity, Smd__ClusterRecord *record)
{
    millis now = loop_wall_clock(identity->review.loop);

    record->id = replica_id(identity->replica);
    record->born_ms = now;
    record->id = message_digest(&record->base) | 1;
    record->born_ms = records_exist(identity->replica, RECORD_MEMBER) ? 0 : now;
    EACH(peer, identity->peers)
        if (peer->is_admitted && claim_of(identity, peer) && peer->origin->cluster) {
            record->id = peer->origin->cluster;
            record->born_ms = peer->origin->born_ms;
        }
}

void identity_lead(struct cluster *cluster)
{
    struct identity *identity = cluster->identity;
    Smd__ClusterRecord *stored = record_read(identity->replica, record_only(RECORD_CLUSTER));
    Smd__ClusterRecord record = stored ? *stored : (Smd__ClusterRecord)SMD__CLUSTER_RECORD__INIT;

    if (!stored)
        christen(identity, &record);
    record.name = cluster->parts.settings->cluster;
    record_put(identity->replica, record_only(RECORD_CLUSTER), &record.base);
    message_free(stored);
    identity->has_mirrored = true;
}

uint64_t identity_epoch(const struct cluster *cluster)
{
    uint64_t epoch = replica_stamp(cluster->parts.replica).epoch;

    if (cluster->identity->is_doubted)
        return 0;
    return epoch - (epoch && record_packed(cluster->parts.replica, record_only(RECORD_DAMAGE)));
}

bool identity_differs(const struct cluster *cluster, uint64_t guid)
{
    const struct acquaintance *peer = find(cluster->identity, guid);

    return peer && claim_of(cluster->identity, peer) && peer->was_named && !peer->is_admitted;
}

const char *cluster_foreign_store(const struct cluster *cluster)
{
    return cluster->identity->foreign.text[0] ? cluster->identity->foreign.text : NULL;
}

static bool store_is_own(const struct cluster *cluster)
{
    const struct replica *replica = cluster->parts.replica;
    Smd__ClusterRecord *record = record_read(replica, record_only(RECORD_CLUSTER));
    bool has_the_name = !record || strcmp(record->name, cluster->parts.settings->cluster) == 0;

    message_free(record);
    return has_the_name && (members_is_on_record(replica, replica_id(replica)) ||
                            !records_exist(replica, RECORD_MEMBER));
}

void identity_start(struct cluster *cluster)
{
    static const struct replica_gate gate = {on_greeting, may_pass, may_follow, may_replace};
    struct identity *identity = cluster->identity = NEW(struct identity);

    *identity = (struct identity){cluster, cluster->parts.replica,
                                  .started_at = loop_wall_clock(cluster->parts.loop),
                                  .is_own = store_is_own(cluster)};
    timer_init(&identity->review, cluster->parts.loop, review, identity);
    replica_set_gate(identity->replica, &gate, identity);
    replica_on_note(identity->replica, "origin", &smd__origin__descriptor, on_origin, identity);
}

void identity_stop(struct cluster *cluster)
{
    struct identity *identity = cluster->identity;

    replica_set_gate(identity->replica, NULL, NULL);
    timer_stop(&identity->review);
    EACH(peer, identity->peers)
        message_free(peer->origin);
    free(identity->peers.items);
    free(identity);
}
