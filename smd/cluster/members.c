/* Who the other members are, and what each says of itself over the stream. */
#include <sys/param.h>

#include "base/text.h"
#include "base/version.h"
#include "proto/cluster.pb-c.h"
#include "proto/identity.pb-c.h"
#include "smd/cluster/internal.h"
#include "smd/state/records.h"
#include "sync/peers.h"

Smd__Presence *members_presence(const struct cluster *cluster, uint64_t guid)
{
    struct peer_view view = replica_peer(cluster->parts.replica, guid);

    return message_unpack(&smd__presence__descriptor, view.linked ? view.presence : NULL);
}

bool members_is_on_record(const struct replica *replica, uint64_t guid)
{
    return record_packed(replica, record_key(RECORD_MEMBER, guid));
}

static Smd__MemberRecord *record_of(const struct cluster *cluster, uint64_t guid)
{
    return record_read(cluster->parts.replica, record_key(RECORD_MEMBER, guid));
}

static bool is_current(const struct cluster *cluster)
{
    return role_leads(cluster->election.role) || roles_mirror_is_current(cluster);
}

/* A current mirror beats any stored state; among those, a later epoch wins. */
static uint64_t freshness(uint64_t epoch, bool current)
{
    return current ? UINT64_MAX : epoch + 1;
}

uint64_t members_freshness(const struct cluster *cluster)
{
    return freshness(identity_epoch(cluster), is_current(cluster));
}

uint64_t members_highest_epoch(const struct cluster *cluster)
{
    uint64_t highest = 0;

    for (size_t i = 0; i < replica_peer_count(cluster->parts.replica); i++) {
        Smd__Presence *presence =
            members_presence(cluster, replica_peer_at(cluster->parts.replica, i).id);

        highest = MAX(highest, presence ? presence->epoch : 0);
        message_free(presence);
    }
    return highest;
}

bool members_any_master(const struct cluster *cluster)
{
    bool found = false;

    for (size_t i = 0; i < replica_peer_count(cluster->parts.replica); i++) {
        Smd__Presence *presence =
            members_presence(cluster, replica_peer_at(cluster->parts.replica, i).id);

        found |= presence && presence->state == SM_MASTER;
        message_free(presence);
    }
    return found;
}

static void announce(struct cluster *cluster)
{
    Smd__Presence presence = SMD__PRESENCE__INIT;

    presence.name = cluster->parts.settings->name;
    presence.priority = cluster->parts.settings->priority;
    presence.state = election_state(&cluster->election);
    presence.epoch = identity_epoch(cluster);
    presence.current = is_current(cluster);
    presence.converged = sweeper_status(cluster->parts.sweeper).converged;
    presence.serves = cluster->serving && sweeper_status(cluster->parts.sweeper).has_finished;
    presence.blocker = (char *)fitness_blocker(cluster);
    presence.takeover_ms = cluster->parts.settings->takeover_ms;
    presence.version = SMD_VERSION;
    replica_announce(cluster->parts.replica, &presence.base);
}

static void put_record(struct cluster *cluster, uint64_t guid, char *name, unsigned priority,
                       unsigned takeover_ms)
{
    Smd__MemberRecord record = SMD__MEMBER_RECORD__INIT;

    record.name = name;
    record.takeover_ms = takeover_ms;
    record.priority = MIN(priority, 15U);
    record.stream_version = guid == cluster->election.guid
                                ? STREAM_VERSION
                                : replica_peer(cluster->parts.replica, guid).version;
    record_put(cluster->parts.replica, record_key(RECORD_MEMBER, guid), &record.base);
}

static void refresh_standing(struct cluster *cluster, uint64_t guid)
{
    const struct remote_sm *remote = election_remote_sm(&cluster->election, guid);
    struct peer_view view = replica_peer(cluster->parts.replica, guid);
    Smd__Presence *presence = members_presence(cluster, guid);
    struct standing standing = {
        .member = view.linked || members_is_on_record(cluster->parts.replica, guid),
        .in_sync = view.in_sync,
        .unwilling = presence && presence->blocker[0],
        .freshness = presence ? freshness(presence->epoch, presence->current) : 0,
    };

    if (presence && identity_admits(cluster, guid) &&
        (remote_sm_counts(remote) || members_is_on_record(cluster->parts.replica, guid)))
        put_record(cluster, guid, presence->name, presence->priority, presence->takeover_ms);
    message_free(presence);
    if (standing.member != remote->standing.member ||
        standing.in_sync != remote->standing.in_sync ||
        standing.unwilling != remote->standing.unwilling ||
        standing.freshness != remote->standing.freshness)
        cluster_step(cluster,
                     (struct election_event){EVENT_STANDING, .guid = guid, .standing = standing});
}

void members_refresh(struct cluster *cluster)
{
    const struct settings *settings = cluster->parts.settings;

    if (!cluster->started || cluster->ended)
        return;
    for (size_t i = 0; i < cluster->election.remote_sms.count; i++)
        refresh_standing(cluster, cluster->election.remote_sms.items[i].guid);
    if (cluster->election.role == ROLE_MASTER) {
        put_record(cluster, cluster->election.guid, settings->name, settings->priority,
                   settings->takeover_ms);
        choice_review(cluster, 0);
    }
    announce(cluster);
    sightings_review(cluster);
}

/* Whatever has changed, the fabric is asked: the stream itself decides nothing. */
static void on_peer(void *context, uint64_t guid)
{
    struct cluster *cluster = context;

    if (!cluster->started || cluster->ended)
        return;
    polling_meet_member(cluster, guid);
    members_refresh(cluster);
}

void members_listen(struct cluster *cluster)
{
    replica_on_peer(cluster->parts.replica, on_peer, cluster);
}

struct label members_name(const struct cluster *cluster, uint64_t guid)
{
    Smd__Presence *presence = members_presence(cluster, guid);
    Smd__MemberRecord *record = record_of(cluster, guid);
    const struct sm_route *route = polling_route(cluster, guid);
    struct label label = route ? route->label : node_label(&(struct node){.guid = guid});

    if (guid == cluster->election.guid)
        text_copy(label.text, sizeof(label.text), cluster->parts.settings->name);
    else if (presence || record)
        text_copy(label.text, sizeof(label.text), presence ? presence->name : record->name);
    message_free(presence);
    message_free(record);
    return label;
}

int members_priority(const struct cluster *cluster, uint64_t guid)
{
    Smd__Presence *presence = members_presence(cluster, guid);
    Smd__MemberRecord *record = record_of(cluster, guid);
    int priority = record ? (int)MIN(record->priority, 15U) : -1;

    if (guid == cluster->election.guid)
        priority = (int)cluster->parts.settings->priority;
    else if (presence)
        priority = (int)MIN(presence->priority, 15U);
    message_free(presence);
    message_free(record);
    return priority;
}

millis members_takeover_time(const struct cluster *cluster, uint64_t guid)
{
    Smd__Presence *presence = members_presence(cluster, guid);
    Smd__MemberRecord *record = presence ? NULL : record_of(cluster, guid);
    millis time = presence ? presence->takeover_ms : record ? record->takeover_ms : 0;

    message_free(presence);
    message_free(record);
    return time;
}

unsigned members_highest_priority(const struct cluster *cluster)
{
    int highest = (int)cluster->parts.settings->priority;

    EACH(remote, cluster->election.remote_sms) {
        int priority = members_priority(cluster, remote->guid);

        highest = MAX(highest, priority);
    }
    return (unsigned)highest;
}

static void collect(void *list, const char *key, const struct blob *value)
{
    PUSH(*(guid_list *)list, record_key_guid(key));
}

guid_list members_list(const struct cluster *cluster)
{
    guid_list list = {0};

    record_each_packed(cluster->parts.replica, RECORD_MEMBER, collect, &list);
    return list;
}

bool cluster_has_retired_member(const struct cluster *cluster)
{
    Smd__ClusterRecord *record = record_read(cluster->parts.replica, record_only(RECORD_CLUSTER));
    bool has = record && record->retired_a_member;

    message_free(record);
    return has;
}

void cluster_retire(struct cluster *cluster, uint64_t guid)
{
    Smd__ClusterRecord *record = record_read(cluster->parts.replica, record_only(RECORD_CLUSTER));

    if (record) {
        record->retired_a_member = true;
        record_put(cluster->parts.replica, record_only(RECORD_CLUSTER), &record->base);
    }
    message_free(record);
    events_add(cluster->parts.events, LEVEL_INFO, "election", "%s is no longer a member",
               members_name(cluster, guid).text);
    record_delete(cluster->parts.replica, record_key(RECORD_MEMBER, guid));
    choice_review(cluster, guid);
    members_refresh(cluster);
}
