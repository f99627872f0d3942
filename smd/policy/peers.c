#include "smd/policy/peers.h"

#include "smd/policy/drift.h"
#include "sync/peers.h"

enum { CHECK_MS = 50, REPEAT_MS = 1000 };

struct policy_peer {
    uint64_t id;
    Smd__PolicyNote *said; /* NULL while it is not heard from */
    uint64_t told;         /* the digest of the last note sent to it */
    millis told_at;
    unsigned notes_owed;   /* whether or not anything has changed */
    Smd__TenantsSeen *due; /* what this member had seen when that one last spoke */
};

struct policy_peers {
    struct replica *replica;
    struct policy_versions *versions;
    struct tenant_store *tenants;
    uint64_t files;
    Smd__SettingsNote *settings;
    uint64_t settings_digest;
    VECTOR(struct policy_peer) list;
    struct timer check, *met;
};

static struct policy_peer *find(const struct policy_peers *peers, uint64_t id)
{
    EACH(peer, peers->list)
        if (peer->id == id)
            return peer;
    return NULL;
}

static struct policy_peer *meet(struct policy_peers *peers, uint64_t id)
{
    if (!find(peers, id))
        PUSH(peers->list, (struct policy_peer){id});
    return find(peers, id);
}

static void forget(struct policy_peer *peer)
{
    message_free(peer->said);
    message_free(peer->due);
    *peer = (struct policy_peer){peer->id};
}

static const Smd__PolicyNote *said_by(const struct policy_peers *peers, uint64_t id)
{
    const struct policy_peer *peer = find(peers, id);

    return peer && replica_peer(peers->replica, id).linked ? peer->said : NULL;
}

static bool has_every_head(const struct policy_peers *peers, const Smd__PolicyNote *note)
{
    Smd__PolicyHeads heads = policy_heads(peers->versions);
    size_t found = 0;

    for (size_t i = 0; i < heads.n_versions; i++)
        for (size_t j = 0; j < note->n_heads; j++)
            found += heads.versions[i]->id == note->heads[j];
    return found == heads.n_versions;
}

static bool knows_no_more(const struct policy_peers *peers, const Smd__PolicyNote *note)
{
    for (size_t i = 0; i < note->n_heads; i++)
        if (!policy_versions_know(peers->versions, note->heads[i]))
            return false;
    return true;
}

bool policy_peers_agree(const struct policy_peers *peers)
{
    bool agree = false;

    EACH(peer, peers->list) {
        if (!said_by(peers, peer->id))
            continue;
        if (!seen_includes(tenant_store_seen(peers->tenants), peer->said->tenants))
            return false;
        agree |= knows_no_more(peers, peer->said);
    }
    return agree;
}

static void tell(struct policy_peers *peers, uint64_t id, const Smd__PolicyNote *note,
                 uint64_t digest)
{
    struct policy_peer *peer = meet(peers, id);
    millis now = loop_now(peers->check.loop);

    if (!replica_peer(peers->replica, id).linked) {
        forget(peer);
    } else if ((peer->told != digest || peer->notes_owed || now - peer->told_at >= REPEAT_MS) &&
               replica_send_note(peers->replica, id, "policy", &note->base)) {
        peer->told = digest;
        peer->told_at = now;
        peer->notes_owed -= peer->notes_owed > 0;
    }
}

/* A member of stream version 1 trusts its policy once a peer names no version that it lacks. So it
 * is told of one that does not exist, for as long as the tenants that it would read are not the
 * latest. Real IDs are odd. */
static void tell_all(struct policy_peers *peers, Smd__PolicyNote *note)
{
    enum { NO_SUCH_VERSION = 2 };
    size_t heads = note->n_heads;

    note->heads[heads] = NO_SUCH_VERSION;
    for (size_t i = 0; i < replica_peer_count(peers->replica); i++) {
        struct peer_view peer = replica_peer_at(peers->replica, i);

        note->n_heads = heads + (peer.version < TENANT_RECORDS_STREAM &&
                                 !inlined_are_current((struct policy_stores){
                                     peers->replica, peers->versions, peers->tenants}));
        note->settings = NULL;
        uint64_t digest = message_digest(&note->base) ^ peers->settings_digest;
        note->settings = peers->settings;
        tell(peers, peer.id, note, digest);
    }
}

static void on_check(void *context)
{
    struct policy_peers *peers = context;
    Smd__PolicyHeads heads = policy_heads(peers->versions);
    Smd__PolicyNote note = SMD__POLICY_NOTE__INIT;

    timer_start_on_beat(&peers->check, CHECK_MS);
    if (!replica_peer_count(peers->replica))
        return;
    note.heads = NEW_ARRAY(uint64_t, heads.n_versions + 1);
    for (; note.n_heads < heads.n_versions; note.n_heads++)
        note.heads[note.n_heads] = heads.versions[note.n_heads]->id;
    note.number = policy_head(peers->versions)->number;
    note.stored = policy_versions_are_stored(peers->versions);
    note.files = peers->files;
    note.tenants = (Smd__TenantsSeen *)tenant_store_seen(peers->tenants);
    tell_all(peers, &note);
    free(note.heads);
    if (!policy_is_confirmed(peers->versions) && policy_peers_agree(peers))
        policy_set_confirmed(peers->versions, true);
}

/* A peer's note always trails a busy master's stream, so only what it has lacked since its last
 * note is worth an offer. */
static void offer_tenants(struct policy_peers *peers, struct policy_peer *peer)
{
    const Smd__TenantsSeen *seen = tenant_store_seen(peers->tenants);

    if (peer->said->tenants && !seen_includes(peer->said->tenants, peer->due ? peer->due : seen)) {
        Smd__TenantsOffer *offer = tenant_store_offer(peers->tenants, peer->said->tenants);

        replica_send_note(peers->replica, peer->id, "tenants-offer", &offer->base);
        message_free(offer);
    }
    message_free(peer->due);
    peer->due = message_copy(&seen->base);
}

/* Of two that differ, the one that is further on speaks first. */
static void on_note(void *context, uint64_t from, const ProtobufCMessage *body)
{
    struct policy_peers *peers = context;
    struct policy_peer *peer = meet(peers, from);
    Smd__PolicyHeads heads = policy_heads(peers->versions);

    if (!peer->said) {
        peer->told = 0;
        timer_start(&peers->check, 0);
        timer_start(peers->met, 0);
    }
    message_free(peer->said);
    peer->said = message_copy(body);
    /* It offers what this member lacks only in answer to a note, and tenants only to a second. */
    if (!knows_no_more(peers, peer->said) ||
        !seen_includes(tenant_store_seen(peers->tenants), peer->said->tenants))
        peer->notes_owed = 2;
    if (!has_every_head(peers, peer->said) &&
        peer->said->number <= policy_head(peers->versions)->number)
        replica_send_note(peers->replica, from, "policy-offer", &heads.base);
    if (!replica_leads(peers->replica) || !replica_peer(peers->replica, from).in_sync)
        offer_tenants(peers, peer);
}

/* A newcomer speaks before it can be in sync. The master has then made the first version before it
 * hands over, and the newcomer's own files do not become the cluster's. */
static void on_peer(void *context, uint64_t id)
{
    struct policy_peers *peers = context;

    if (!said_by(peers, id))
        timer_start(&peers->check, 0);
}

static void on_offer(void *context, uint64_t from, const ProtobufCMessage *body)
{
    struct policy_peers *peers = context;
    const Smd__PolicyHeads *offer = (const Smd__PolicyHeads *)body;

    for (size_t i = 0; i < offer->n_versions; i++)
        policy_versions_consider(peers->versions, offer->versions[i]);
    timer_start(&peers->check, 0);
}

static void on_tenants_offer(void *context, uint64_t from, const ProtobufCMessage *body)
{
    struct policy_peers *peers = context;

    tenant_store_take(peers->tenants, (const Smd__TenantsOffer *)body);
    timer_start(&peers->check, 0);
}

struct policy_peers *policy_peers_new(struct loop *loop, struct policy_stores stores,
                                      struct timer *met)
{
    struct replica *replica = stores.replica;
    struct policy_peers *peers = NEW(struct policy_peers);

    *peers = (struct policy_peers){replica, stores.versions, stores.tenants, .met = met};
    timer_init(&peers->check, loop, on_check, peers);
    timer_start(&peers->check, 0);
    replica_on_peer(replica, on_peer, peers);
    replica_on_note(replica, "policy", &smd__policy_note__descriptor, on_note, peers);
    replica_on_note(replica, "policy-offer", &smd__policy_heads__descriptor, on_offer, peers);
    replica_on_note(replica, "tenants-offer", &smd__tenants_offer__descriptor, on_tenants_offer,
                    peers);
    return peers;
}

void policy_peers_free(struct policy_peers *peers)
{
    if (!peers)
        return;
    timer_stop(&peers->check);
    EACH(peer, peers->list)
        forget(peer);
    free(peers->list.items);
    message_free(peers->settings);
    free(peers);
}

void policy_peers_set_files(struct policy_peers *peers, uint64_t digest)
{
    peers->files = digest;
}

uint64_t policy_peers_own_files(const struct policy_peers *peers)
{
    return peers->files;
}

void policy_peers_set_settings(struct policy_peers *peers, Smd__SettingsNote *settings)
{
    message_free(peers->settings);
    peers->settings = settings;
    peers->settings_digest = settings ? message_digest(&settings->base) : 0;
}

const Smd__SettingsNote *policy_peers_own_settings(const struct policy_peers *peers)
{
    return peers->settings;
}

const Smd__SettingsNote *policy_peer_settings(const struct policy_peers *peers, uint64_t id)
{
    const Smd__PolicyNote *said = said_by(peers, id);

    return said ? said->settings : NULL;
}

bool policy_peers_differ(const struct policy_peers *peers)
{
    EACH(peer, peers->list) {
        const Smd__PolicyNote *said = said_by(peers, peer->id);

        if (said && (said->files != peers->files ||
                     (said->settings && peers->settings &&
                      !setting_values_agree(said->settings->digests, peers->settings->digests))))
            return true;
    }
    return false;
}

bool policy_peer_files(const struct policy_peers *peers, uint64_t id, uint64_t *digest)
{
    const Smd__PolicyNote *said = said_by(peers, id);

    *digest = said ? said->files : 0;
    return said;
}

bool policy_peer_has_stored(const struct policy_peers *peers, uint64_t id)
{
    const Smd__PolicyNote *said = said_by(peers, id);

    return said && said->stored && has_every_head(peers, said);
}
