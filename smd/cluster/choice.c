/* Letting the operator, or `sticky`, override the priorities. SMInfo knows only priorities, so the
 * chosen member advertises the highest among the members, and the others advertise less. */
#include <sys/param.h>

#include "proto/cluster.pb-c.h"
#include "smd/cluster/internal.h"
#include "smd/state/records.h"

struct choice choice_read(const struct cluster *cluster)
{
    Smd__ChoiceRecord *record = record_read(cluster->parts.replica, record_only(RECORD_CHOICE));
    struct choice choice = {0};

    if (record && record->priority >= 1 && record->priority <= 15)
        choice = (struct choice){record->leader, record->priority, record->by_operator};
    message_free(record);
    return choice;
}

unsigned choice_priority(const struct cluster *cluster, struct choice choice)
{
    unsigned own = cluster->parts.settings->priority;

    /* So that OpenSM, which ranks SMs by priority and GUID alone (osm_sminfo_rcv.c), does not hand
     * the fabric straight back. */
    if (fitness_is_unwilling(cluster))
        return 0;
    if (!choice.leader)
        return own;
    return choice.leader == cluster->election.guid ? choice.priority
                                                   : MIN(own, choice.priority - 1);
}

static void write_choice(struct cluster *cluster, uint64_t leader, bool by_operator)
{
    Smd__ChoiceRecord record = SMD__CHOICE_RECORD__INIT;
    unsigned highest = members_highest_priority(cluster);

    record.leader = leader;
    record.priority = MAX(highest, 1U);
    record.by_operator = by_operator;
    record_put(cluster->parts.replica, record_only(RECORD_CHOICE), leader ? &record.base : NULL);
}

void choice_review(struct cluster *cluster, uint64_t failed)
{
    struct choice choice = choice_read(cluster);

    if (choice.by_operator && choice.leader == failed)
        events_add(cluster->parts.events, LEVEL_INFO, "election",
                   "%s has failed, so the choice of it as master has ended",
                   members_name(cluster, failed).text);
    if (choice.by_operator && choice.leader != failed)
        write_choice(cluster, choice.leader, true);
    else
        write_choice(cluster, cluster->parts.settings->sticky ? cluster->election.guid : 0, false);
}

bool cluster_choose(struct cluster *cluster, uint64_t guid, struct error *error)
{
    unsigned highest = members_highest_priority(cluster);

    EACH(remote, cluster->election.remote_sms)
        if (guid && remote_sm_counts(remote) && !remote->standing.member &&
            remote->state != SM_NOT_ACTIVE &&
            outranks(remote->priority, remote->guid, MAX(highest, 1U), guid))
            return fail(error, "%s, which is no member, would outrank it and take the fabric",
                        members_name(cluster, remote->guid).text);
    write_choice(cluster, guid, guid != 0);
    choice_review(cluster, 0);
    if (guid)
        events_add(cluster->parts.events, LEVEL_INFO, "election", "the operator chose %s as master",
                   members_name(cluster, guid).text);
    else
        events_add(cluster->parts.events, LEVEL_INFO, "election",
                   "the operator left the choice of master to the priorities");
    return true;
}
