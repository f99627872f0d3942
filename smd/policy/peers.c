#include "smd/policy/peers.h"

#include "sync/peers.h"

enum { CHECK_MS = 50, REPEAT_MS = 1000 };

struct policy_peer {
    uint64_t id;
    Smd__PolicyNote *said; /* NULL while it is not heard from */
    uint64_t told;         /* the digest of the last note sent to it */
    millis told_at;
};

struct policy_peers {
    struct replica *replica;
    struct policy_versions *versions;
    uint64_t files;
    VECTOR(struct policy_peer) list;
    struct timer check;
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
    EACH(peer, peers->list)
        if (said_by(peers, peer->id) && knows_no_more(peers, peer->said))
            return true;
    return false;
}

static void tell(struct policy_peers *peers, uint64_t id, const Smd__PolicyNote *note,
                 uint64_t digest)
{
    struct policy_peer *peer = meet(peers, id);
    millis now = loop_now(peers->check.loop);

    if (!replica_peer(peers->replica, id).linked) {
        message_free(peer->said);
        *peer = (struct policy_peer){id};
    } else if ((peer->told != digest || now - peer->told_at >= REPEAT_MS) &&
               replica_send_note(peers->replica, id, "policy", &note->base)) {
        peer->told = digest;
        peer->told_at = now;
    }
}

static void on_check(void *context)
{
    struct policy_peers *peers = context;
    Smd__PolicyHeads heads = policy_heads(peers->versions);
    Smd__PolicyNote note = SMD__POLICY_NOTE__INIT;

    timer_start(&peers->check, CHECK_MS);
    if (!replica_peer_count(peers->replica))
        return;
    note.heads = NEW_ARRAY(uint64_t, heads.n_versions);
    for (; note.n_heads < heads.n_versions; note.n_heads++)
        note.heads[note.n_heads] = heads.versions[note.n_heads]->id;
    note.number = policy_head(peers->versions)->number;
    note.stored = policy_versions_are_stored(peers->versions);
    note.files = peers->files;
    uint64_t digest = message_digest(&note.base);
    for (size_t i = 0; i < replica_peer_count(peers->replica); i++)
        tell(peers, replica_peer_at(peers->replica, i).id, &note, digest);
    free(note.heads);
    if (policy_peers_agree(peers))
        policy_set_confirmed(peers->versions, true);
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
    }
    message_free(peer->said);
    peer->said = message_copy(body);
    if (!has_every_head(peers, peer->said) &&
        peer->said->number <= policy_head(peers->versions)->number)
        replica_send_note(peers->replica, from, "policy-offer", &heads.base);
}

static void on_offer(void *context, uint64_t from, const ProtobufCMessage *body)
{
    struct policy_peers *peers = context;
    const Smd__PolicyHeads *offer = (const Smd__PolicyHeads *)body;

    for (size_t i = 0; i < offer->n_versions; i++)
        policy_versions_consider(peers->versions, offer->versions[i]);
    timer_start(&peers->check, 0);
}

struct policy_peers *policy_peers_new(struct loop *loop, struct replica *replica,
                                      struct policy_versions *versions)
{
    struct policy_peers *peers = NEW(struct policy_peers);

    *peers = (struct policy_peers){replica, versions};
    timer_init(&peers->check, loop, on_check, peers);
    timer_start(&peers->check, 0);
    replica_on_note(replica, "policy", &smd__policy_note__descriptor, on_note, peers);
    replica_on_note(replica, "policy-offer", &smd__policy_heads__descriptor, on_offer, peers);
    return peers;
}

void policy_peers_free(struct policy_peers *peers)
{
    if (!peers)
        return;
    timer_stop(&peers->check);
    EACH(peer, peers->list)
        message_free(peer->said);
    free(peers->list.items);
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
