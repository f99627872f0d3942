/* Writes that left after the fence had closed. Whoever is master must read those nodes again, so
 * they are named until a master has taken them on. */
#include "proto/cluster.pb-c.h"
#include "smd/cluster/internal.h"
#include "sync/peers.h"

enum { REPEAT_MS = 500 };

static void name_to(struct cluster *cluster, uint64_t master, const guid_list *escaped)
{
    Smd__EscapedNote note = SMD__ESCAPED_NOTE__INIT;
    millis now = loop_now(cluster->parts.loop);

    note.nodes = escaped->items;
    note.n_nodes = escaped->count;
    if (now >= cluster->escapes_named_at + REPEAT_MS &&
        replica_send_note(cluster->parts.replica, master, "escaped", &note.base))
        cluster->escapes_named_at = now;
}

void escapes_review(struct cluster *cluster)
{
    const struct election *election = &cluster->election;
    guid_list *escaped = smps_escaped(cluster->parts.smps);

    if (!escaped->count)
        return;
    if (election->role == ROLE_MASTER) {
        EACH(guid, *escaped)
            if (election->cause != CAUSE_RESUMED)
                sweeper_doubt(cluster->parts.sweeper, *guid);
        escaped->count = 0;
    } else if (!role_leads(election->role) && election_master(election)) {
        name_to(cluster, election_master(election)->guid, escaped);
    }
}

static void on_named(void *context, uint64_t from, const ProtobufCMessage *body)
{
    struct cluster *cluster = context;
    const Smd__EscapedNote *note = (const Smd__EscapedNote *)body;

    if (cluster->election.role != ROLE_MASTER ||
        loop_now(cluster->parts.loop) >= cluster->election.lease_until)
        return;
    events_add(cluster->parts.events, LEVEL_WARNING, "election",
               "%s stalled with %zu writes under way; reading those nodes again",
               members_name(cluster, from).text, note->n_nodes);
    for (size_t i = 0; i < note->n_nodes; i++)
        sweeper_doubt(cluster->parts.sweeper, note->nodes[i]);
    replica_send_note(cluster->parts.replica, from, "escaped-taken", body);
}

static void on_taken(void *context, uint64_t from, const ProtobufCMessage *body)
{
    guid_list *escaped = smps_escaped(((struct cluster *)context)->parts.smps);

    /* The list only grows, so one that is as long as the note is the same. */
    if (escaped->count == ((const Smd__EscapedNote *)body)->n_nodes)
        escaped->count = 0;
}

void escapes_listen(struct cluster *cluster)
{
    struct replica *replica = cluster->parts.replica;

    replica_on_note(replica, "escaped", &smd__escaped_note__descriptor, on_named, cluster);
    replica_on_note(replica, "escaped-taken", &smd__escaped_note__descriptor, on_taken, cluster);
}
