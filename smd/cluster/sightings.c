/* Tells when another SM comes, goes, or enters maintenance. Every member logs that, and the master
 * also adds it to the events. */
#include "smd/cluster/internal.h"

static enum sighted classify(const struct remote_sm *remote)
{
    if (remote->standing.member)
        return remote->contact == CONTACT_ANSWERING ? SIGHTED_MEMBER : SIGHTED_MEMBER_LOST;
    if (remote->contact == CONTACT_ANSWERING)
        return SIGHTED_FOREIGN;
    return remote->contact == CONTACT_SILENT ? SIGHTED_SILENT : SIGHTED_NOTHING;
}

static void tell(struct cluster *cluster, const struct remote_sm *remote, enum sighted before,
                 enum sighted now)
{
    struct events *events = cluster->parts.events;
    struct label name = members_name(cluster, remote->guid);

    if (now == SIGHTED_MEMBER_LOST)
        events_add(events, LEVEL_WARNING, "election", "member %s is lost: %s", name.text,
                   remote->contact == CONTACT_GONE ? "its SM has ended, or its port is gone"
                                                   : "it does not answer on the fabric");
    else if (now == SIGHTED_MEMBER && before == SIGHTED_MEMBER_LOST)
        events_add(events, LEVEL_INFO, "election", "member %s is back", name.text);
    else if (now == SIGHTED_FOREIGN)
        events_add(events, LEVEL_WARNING, "election",
                   "%s (0x%016jx) is a foreign SM, in state %s with priority %u%s", name.text,
                   (uintmax_t)remote->guid, sm_state_name(remote->state), remote->priority,
                   remote->wrong_key ? "; it has another SM_Key, or allowed_sm does not list it"
                                     : "");
    else if (now == SIGHTED_SILENT)
        events_add(events, LEVEL_WARNING, "election",
                   "%s (0x%016jx) is a silent SM: its port says IsSM, but nothing answers",
                   name.text, (uintmax_t)remote->guid);
    else if (now == SIGHTED_NOTHING && before >= SIGHTED_FOREIGN)
        events_add(events, LEVEL_INFO, "election", "the SM on %s has gone", name.text);
}

/* A member looks foreign until its stream is up, and lost until it has first been polled. So only
 * the loss and the return of a member that was seen are told at once, and the time for the rest
 * runs from the end of discovery. */
static void review_contact(struct cluster *cluster, const struct remote_sm *remote,
                           struct sighting *sighting)
{
    enum sighted now = classify(remote);
    millis time = loop_now(cluster->parts.loop);

    if (now != sighting->latest || cluster->election.role == ROLE_DISCOVERING)
        sighting->latest_since = time;
    sighting->latest = now;
    bool is_sure =
        now == SIGHTED_MEMBER || (now == SIGHTED_MEMBER_LOST && sighting->told == SIGHTED_MEMBER) ||
        time - sighting->latest_since >= (millis)2 * cluster->parts.settings->takeover_ms;
    if (now == sighting->told || !is_sure)
        return;
    tell(cluster, remote, sighting->told, now);
    sighting->told = now;
}

/* A master records its own step into maintenance, before it hands over. */
static void review_maintenance(struct cluster *cluster, struct sighting *sighting)
{
    Smd__Presence *presence = members_presence(cluster, sighting->guid);

    if (presence && strcmp(presence->blocker, BLOCKER_STOPPING) != 0) {
        bool is_on = strcmp(presence->blocker, BLOCKER_MAINTENANCE) == 0;

        if (sighting->has_announced && is_on != sighting->in_maintenance && !sighting->was_master)
            events_add(cluster->parts.events, LEVEL_INFO, "election", "%s %s maintenance",
                       members_name(cluster, sighting->guid).text, is_on ? "enters" : "leaves");
        sighting->has_announced = true;
        sighting->in_maintenance = is_on;
        sighting->was_master = presence->state == SM_MASTER;
    }
    message_free(presence);
}

static struct sighting *sighting_of(struct cluster *cluster, uint64_t guid)
{
    EACH(sighting, cluster->sightings)
        if (sighting->guid == guid)
            return sighting;
    PUSH(cluster->sightings, (struct sighting){guid});
    return &cluster->sightings.items[cluster->sightings.count - 1];
}

void sightings_review(struct cluster *cluster)
{
    EACH(remote, cluster->election.remote_sms) {
        struct sighting *sighting = sighting_of(cluster, remote->guid);

        review_contact(cluster, remote, sighting);
        review_maintenance(cluster, sighting);
    }
}
