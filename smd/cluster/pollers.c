/* Learning of other SMs from their polls, which name the sender.
 *
 * A search misses an SM that raises IsSM behind it, or whose route dies under it. An SM that has
 * been told that this member is no master acts on that, so it must be asked before this one leads.
 */
#include "smd/cluster/internal.h"

/* A poller that can never be found must not keep the fabric without a master. */
enum { MOST_POLLERS = 32, MOST_REPEATED_SEARCHES = 3 };

/* False if the search starts again. Those who still poll are then noted anew. */
static bool meet(struct cluster *cluster, uint64_t guid)
{
    if (polling_meet(cluster, cluster->polling.discovered, guid) ||
        cluster->pollers.repeated_searches == MOST_REPEATED_SEARCHES)
        return true;
    log_info("discovering again: %s polls this member, but was not found",
             members_name(cluster, guid).text);
    cluster->pollers.repeated_searches++;
    cluster->pollers.guids.count = 0;
    cluster_step(cluster, (struct election_event){.kind = EVENT_SM_MISSED});
    sweeper_discover(cluster->parts.sweeper);
    return false;
}

static void note_while_discovering(struct cluster *cluster, uint64_t guid)
{
    EACH(noted, cluster->pollers.guids)
        if (*noted == guid)
            return;
    if (cluster->pollers.guids.count == MOST_POLLERS)
        return;
    PUSH(cluster->pollers.guids, guid);
    if (cluster->election.discovered)
        meet(cluster, guid);
}

/* An SM that the mirror lacks cannot be asked, and may be the master that has won a merge. */
static void meet_in_mirror(struct cluster *cluster, const struct topology *mirror, uint64_t guid)
{
    if (!polling_meet(cluster, mirror, guid))
        cluster->pollers.stranger_until = cluster->election.now + cluster->election.timing.lease;
}

/* Such an SM is seldom asked, or never, so it could lead unseen and outdate the mirror. */
static bool was_given_up(const struct cluster *cluster, uint64_t guid)
{
    const struct remote_sm *remote = election_remote_sm(&cluster->election, guid);

    return remote && (remote->contact == CONTACT_GONE || remote->contact == CONTACT_SILENT);
}

/* A standby without a mirror searches before it leads, and a master gets a trap. */
void pollers_note(struct cluster *cluster, uint64_t guid)
{
    const struct subnet *mirror = state_subnet(cluster->parts.state);

    if (!guid || guid == cluster->election.guid || role_leads(cluster->election.role))
        return;
    if (cluster->election.role == ROLE_DISCOVERING)
        note_while_discovering(cluster, guid);
    else if (mirror && !polling_route(cluster, guid))
        meet_in_mirror(cluster, mirror->topology, guid);
    else if (was_given_up(cluster, guid))
        cluster_step(cluster, (struct election_event){EVENT_HINT, .guid = guid});
}

bool pollers_meet_all(struct cluster *cluster)
{
    for (size_t i = 0; i < cluster->pollers.guids.count; i++)
        if (!meet(cluster, cluster->pollers.guids.items[i]))
            return false;
    return true;
}

void pollers_forget(struct cluster *cluster)
{
    cluster->pollers.guids.count = cluster->pollers.repeated_searches = 0;
}
