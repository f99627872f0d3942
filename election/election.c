/* Works out which signal of transitions.def has occurred. */
#include "election/election.h"

#include <sys/param.h>

#include "election/remote_sms.h"
#include "election/timers.h"
#include "election/transitions.h"

enum {
    /* OpenSM stops listening to a trap that keeps repeating within 5 s (trap_rcv_process_request,
       in osm_trap_rcv.c). */
    TRAP_144_MS = 6000,
    RETAKING_MS = 60000,
};

void election_init(struct election *election, uint64_t guid, struct election_timing timing,
                   millis now)
{
    *election = (struct election){.guid = guid,
                                  .timing = timing,
                                  .now = now,
                                  .role = ROLE_DISCOVERING,
                                  .role_since = now,
                                  .cause = CAUSE_STARTED};
}

/* The others may already go by a shorter time, so a lease is cut to it. A gap between ticks that
 * was normal by the old time is no stall by the new. */
void election_retime(struct election *election, struct election_timing timing, millis now)
{
    if (now <= election->now + election->timing.poll)
        election->now = now;
    election->timing = timing;
    election->lease_until = MIN(election->lease_until, now + timing.lease);
    EACH(sm, election->remote_sms)
        sm->next_poll = MIN(sm->next_poll, now);
}

void election_clear(struct election *election)
{
    free(election->remote_sms.items);
}

enum sm_state election_state(const struct election *election)
{
    static const enum sm_state states[] = {
        [ROLE_NOT_ACTIVE] = SM_NOT_ACTIVE, [ROLE_DISCOVERING] = SM_DISCOVERING,
        [ROLE_STANDBY] = SM_STANDBY,       [ROLE_MASTER] = SM_MASTER,
        [ROLE_PAUSED] = SM_STANDBY,        [ROLE_DRAINING] = SM_MASTER,
    };

    return states[election->role];
}

enum sm_state election_answer(const struct election *election)
{
    return election->claiming ? SM_MASTER : election_state(election);
}

static bool beats(const struct remote_sm *remote, const struct remote_sm *other)
{
    return !other || outranks(remote->priority, remote->guid, other->priority, other->guid);
}

static bool outranks_us(const struct election *election, const struct remote_sm *remote)
{
    return outranks(remote->priority, remote->guid, election->self.priority, election->guid);
}

const struct remote_sm *election_master(const struct election *election)
{
    const struct remote_sm *best = NULL;

    EACH(remote, election->remote_sms)
        if (remote_sm_counts(remote) && remote->state == SM_MASTER && beats(remote, best))
            best = remote;
    return best;
}

bool election_may_write(const struct election *election, millis now)
{
    return election_state(election) == SM_MASTER && now < election->lease_until &&
           !election->confirming && !election->contender && !remote_sms_any_unknown(election);
}

static millis master_last_seen_active(const struct election *election)
{
    const struct remote_sm *master = election_remote_sm(election, election->master);

    if (election->master_stopped_at)
        return election->master_stopped_at;
    if (!master || !master->missed_since)
        return election->now;
    /* The first polls to go unanswered may only have been lost. */
    return MIN(election->now, master->missed_since + LOST_POLLS * election->timing.poll);
}

/* While this member stalled, a master could have come and gone. */
millis election_master_last_active(const struct election *election)
{
    return MAX(master_last_seen_active(election), election->awake_since);
}

static void follow(struct election *election, const struct remote_sm *master)
{
    election->master = master->guid;
    election->vacant_since = election->master_stopped_at = 0;
}

static bool can_be_handed(const struct remote_sm *remote)
{
    return remote_sm_counts(remote) &&
           (remote->state == SM_STANDBY || remote->state == SM_DISCOVERING);
}

static bool is_ready(const struct remote_sm *remote)
{
    return remote_sm_counts(remote) && remote->state == SM_STANDBY && !remote->misses &&
           !remote->standing.unwilling;
}

/* Who gets the fabric if this member resigns. */
static const struct remote_sm *best_successor(const struct election *election)
{
    const struct remote_sm *best = NULL;

    EACH(remote, election->remote_sms) {
        int fresher = best ? remote->standing.in_sync - best->standing.in_sync : 1;

        if (is_ready(remote) && (fresher > 0 || (fresher == 0 && beats(remote, best))))
            best = remote;
    }
    return best;
}

/* The best SM that outranks this master and can take the fabric without harm. */
static const struct remote_sm *rightful_master(const struct election *election)
{
    const struct remote_sm *chosen = election_remote_sm(election, election->self.chosen);
    bool choice_holds = election->self.chosen == election->guid || (chosen && is_ready(chosen));
    const struct remote_sm *best = NULL;

    EACH(remote, election->remote_sms) {
        /* A foreign SM gains nothing by waiting. A member is known as one before it raises IsSM. */
        bool can_take = remote->standing.member ? is_ready(remote) && remote->standing.in_sync &&
                                                      (!choice_holds || remote == chosen)
                                                : can_be_handed(remote);

        if (can_take && outranks_us(election, remote) && beats(remote, best))
            best = remote;
    }
    return best;
}

/* At a vacancy, members let newer state go first; it hands over once they have it too. */
static bool goes_before_us(const struct election *election, const struct remote_sm *remote)
{
    uint64_t theirs = remote->standing.freshness, ours = election->self.freshness;

    if (election->self.unwilling != remote->standing.unwilling)
        return election->self.unwilling;
    return theirs && theirs != ours ? theirs > ours : outranks_us(election, remote);
}

static const struct remote_sm *better_candidate(const struct election *election)
{
    millis vacant = election->now - election->vacant_since, unit = election->timing.takeover;

    EACH(remote, election->remote_sms) {
        bool waits = remote->state == SM_STANDBY;

        if (!remote_sm_counts(remote))
            continue;
        /* The last master is only pausing, or its HANDOVER to another is still on the way. */
        if (remote->guid == election->master &&
            vacant < (waits ? unit : SETTLING_POLLS * election->timing.poll))
            return remote;
        if (remote->state != SM_NOT_ACTIVE && goes_before_us(election, remote) &&
            vacant < unit * (waits ? WAIT_FOR_STANDBY : WAIT_FOR_DISCOVERY))
            return remote;
    }
    return NULL;
}

static enum cause why_vacant(const struct election *election)
{
    const struct remote_sm *last = election_remote_sm(election, election->master);

    if (!last)
        return CAUSE_NO_MASTER;
    if (last->contact == CONTACT_ANSWERING)
        return CAUSE_MASTER_STEPPED_DOWN;
    return last->contact == CONTACT_GONE ? CAUSE_MASTER_GONE : CAUSE_MASTER_SILENT;
}

static void note_vacancy(struct election *election)
{
    if (election->vacant_since)
        return;
    election->master_stopped_at = election_master_last_active(election);
    election->vacant_since = election->now;
    remote_sms_ask_afresh(election);
}

/* Saying Master first, and asking the others after, means that of two who take over together at
 * least one sees the other before it leads. */
static void claim(struct election *election, bool was_claiming, election_actions *actions)
{
    if (!was_claiming)
        remote_sms_ask_everyone(election);
    if (remote_sms_all_heard(election, election->vacant_since))
        transition(election,
                   election->role == ROLE_STANDBY ? SIGNAL_TAKEOVER : SIGNAL_DISCOVERY_COMPLETED,
                   why_vacant(election), election->master, actions);
    else
        election->claiming = true;
}

/* The same for a member that has become master without a claim: another may just have made one. */
static void confirm(struct election *election)
{
    election->confirming = true;
    remote_sms_ask_everyone(election);
}

static void decide_as_candidate(struct election *election, election_actions *actions)
{
    const struct remote_sm *master = election_master(election);
    bool discovering = election->role == ROLE_DISCOVERING, was_claiming = election->claiming;

    election->claiming = false;
    if (master) {
        follow(election, master);
        if (!discovering)
            transition(election, SIGNAL_ELIGIBILITY, CAUSE_FITNESS, master->guid, actions);
        else if (election->discovered)
            transition(election, SIGNAL_MASTER_DETECTED, CAUSE_MASTER_FOUND, master->guid, actions);
        return;
    }
    if (discovering && !election->discovered)
        return;
    note_vacancy(election);
    if (!is_eligible(election) || election->role == ROLE_NOT_ACTIVE) {
        transition(election, SIGNAL_ELIGIBILITY, CAUSE_FITNESS, 0, actions);
        return;
    }
    if (!remote_sms_all_heard(election, election->vacant_since)) {
        election->claiming = was_claiming;
        return;
    }
    /* Those who have seen a claim wait for this member, so it must not wait for them in turn. */
    const struct remote_sm *better = was_claiming ? NULL : better_candidate(election);
    if (better)
        transition(election, SIGNAL_HIGHER_SM_DETECTED, CAUSE_BETTER_CANDIDATE, better->guid,
                   actions);
    else if (!discovering && !election->self.has_mirror)
        transition(election, SIGNAL_POLLING_TIMEOUT, why_vacant(election), election->master,
                   actions);
    else if (election->now < election->lease_until && election->now >= election->claims_from)
        claim(election, was_claiming, actions);
}

static void send_trap_144(struct election *election, uint64_t master, election_actions *actions)
{
    if (election->now < election->next_trap_144)
        return;
    election->next_trap_144 = election->now + TRAP_144_MS;
    PUSH(*actions, (struct election_action){ACTION_TRAP_144, .guid = master});
}

/* A master with another key never gives way. The two must not rewrite the fabric flat out. */
static void take_fabric_back(struct election *election, election_actions *actions)
{
    bool is_fought_over = false;

    EACH(remote, election->remote_sms)
        is_fought_over |=
            remote->contact == CONTACT_ANSWERING && remote->wrong_key && remote->state == SM_MASTER;
    if (election->contender || (is_fought_over && election->now < election->next_retaking))
        return;
    election->next_retaking = election->now + RETAKING_MS;
    transition(election, SIGNAL_OVERWRITTEN, CAUSE_OVERWRITTEN, 0, actions);
}

/* By then, the others have seen this member in its role. */
static millis settled_at(const struct election *election)
{
    return election->role_since + SETTLING_POLLS * election->timing.poll;
}

static void decide_on_handover(struct election *election, election_actions *actions)
{
    bool leaving = !is_eligible(election) || election->self.unwilling;
    const struct remote_sm *next = leaving ? best_successor(election) : rightful_master(election);

    if (!next) {
        transition(election, SIGNAL_ELIGIBILITY, CAUSE_RESIGNED, 0, actions);
        return;
    }
    /* An SM that never saw this one lead would take the handover's gap for a vacancy. */
    if (election->now < settled_at(election))
        return;
    election->successor = next->guid;
    if (leaving)
        transition(election, SIGNAL_RESIGN, CAUSE_RESIGNED, next->guid, actions);
    else
        transition(election, SIGNAL_HIGHER_SM_DETECTED, CAUSE_OUTRANKED, next->guid, actions);
}

static void decide_as_master(struct election *election, election_actions *actions)
{
    const struct remote_sm *other = election_master(election);

    election->confirming &= !remote_sms_all_heard(election, 0);
    if (election->now >= election->lease_until) {
        transition(election, SIGNAL_LEASE_EXPIRED, CAUSE_STALLED, 0, actions);
    } else if (other && outranks_us(election, other)) {
        transition(election, SIGNAL_HIGHER_MASTER, CAUSE_OTHER_MASTER_WON, other->guid, actions);
    } else if (other) {
        election->contender = other->guid;
        send_trap_144(election, other->guid, actions);
    } else if (election->contender) {
        transition(election, SIGNAL_LOWER_MASTER_LEFT, CAUSE_OTHER_MASTER_LEFT, election->contender,
                   actions);
    } else if (election->role == ROLE_MASTER) {
        decide_on_handover(election, actions);
    }
}

/* A standby may be giving this member up just as it wakes. Two poll intervals later that standby
 * has either heard from it or taken over, and only then are the answers worth anything. */
static void decide_as_paused(struct election *election, election_actions *actions)
{
    const struct remote_sm *other = election_master(election);

    if (other) {
        transition(election, SIGNAL_MASTER_DETECTED, CAUSE_STALLED, other->guid, actions);
        follow(election, other);
    } else if (election->now >= settled_at(election) && election->now < election->lease_until &&
               remote_sms_all_heard(election, settled_at(election))) {
        bool has_lost_one = remote_sms_any_lost(election, election->role_since);

        transition(election, SIGNAL_LEASE_RENEWED, CAUSE_RESUMED, 0, actions);
        confirm(election);
        /* It cannot be asked whether it led meanwhile. */
        if (has_lost_one)
            transition(election, SIGNAL_OVERWRITTEN, CAUSE_OVERWRITTEN, 0, actions);
    }
}

static void decide(struct election *election, election_actions *actions)
{
    millis longest_pause = election->timing.takeover - election->timing.lease;

    if (!election->port_good) {
        election->discovered = election->claiming = false;
        transition(election, SIGNAL_PORT_DOWN, CAUSE_PORT_LOST, 0, actions);
    } else if (role_leads(election->role) &&
               election->now >= election->lease_until + longest_pause) {
        /* Long enough for another master to have come and gone. */
        transition(election, SIGNAL_LONG_STALL, CAUSE_STALLED, 0, actions);
    } else if (election->role == ROLE_PAUSED) {
        decide_as_paused(election, actions);
    } else if (role_leads(election->role)) {
        decide_as_master(election, actions);
    } else {
        decide_as_candidate(election, actions);
    }
}

static bool accept_handover(struct election *election, const struct election_event *event,
                            election_actions *actions)
{
    bool was_leading = role_leads(election->role);
    /* Until the sender has answered a poll, it may have led again, and be handing over anew. */
    bool is_repeat = election->cause == CAUSE_HANDED_TO_US && election->cause_guid == event->guid &&
                     !election->confirming &&
                     election->now < election->role_since + election->timing.takeover;

    if (!election->port_good ||
        !transition(election, is_repeat ? SIGNAL_HANDOVER_REPEATED : SIGNAL_HANDOVER,
                    was_leading ? CAUSE_OTHER_MASTER_LEFT : CAUSE_HANDED_TO_US, event->guid,
                    actions))
        return false;
    remote_sms_note_handover(election, event->guid);
    if (!was_leading) {
        confirm(election);
        election->master = event->guid;
        election->master_stopped_at = election->now;
    }
    return true;
}

static bool accept_control(struct election *election, const struct election_event *event,
                           election_actions *actions)
{
    if (event->control == SM_ACKNOWLEDGE)
        return true;
    if (event->state != SM_MASTER || !event->guid || event->guid == election->guid)
        return false;
    if (event->control == SM_HANDOVER)
        return accept_handover(election, event, actions);
    if (event->control == SM_DISCOVER)
        return transition(election, SIGNAL_DISCOVER, CAUSE_ORDERED, event->guid, actions);
    if (event->control == SM_GO_STANDBY && election->disabled) {
        election->disabled = false;
        return transition(election, SIGNAL_STANDBY, CAUSE_ORDERED, event->guid, actions);
    }
    if (event->control != SM_DISABLE ||
        !transition(election, SIGNAL_DISABLE, CAUSE_ORDERED, event->guid, actions))
        return false;
    election->disabled = true;
    return true;
}

static void finish_draining(struct election *election, election_actions *actions)
{
    const struct remote_sm *successor = election_remote_sm(election, election->successor);

    if (election->role != ROLE_DRAINING)
        return;
    if (can_be_handed(successor))
        transition(election, SIGNAL_DRAINED, election->cause, successor->guid, actions);
    else
        transition(election, SIGNAL_SUCCESSOR_LOST, CAUSE_SUCCESSOR_LOST, successor->guid, actions);
}

/* A master that was cut off has come within reach again, and died before it could be asked. It may
 * have been writing to this side meanwhile. */
static void distrust_after_unseen_master(struct election *election, election_actions *actions)
{
    EACH(remote, election->remote_sms) {
        if (!remote->cut_off || remote->contact != CONTACT_GONE || !role_leads(election->role))
            continue;
        remote->cut_off = false;
        transition(election, SIGNAL_OVERWRITTEN, CAUSE_OVERWRITTEN, 0, actions);
    }
}

/* The others may have given up a member that was away, and would take over without asking it. So it
 * lets them go first. */
static void hear_own_port(struct election *election, const struct election_event *event)
{
    if (election->lease_until && (!election->port_good || election->now >= election->lease_until))
        election->claims_from = election->now + SETTLING_POLLS * election->timing.poll;
    election->port_good = event->good;
    election->lease_until = MAX(election->lease_until, event->sent_at + election->timing.lease);
}

void election_step(struct election *election, const struct election_event *event,
                   election_actions *actions)
{
    remote_sms_advance_to(election, event->now);
    election->self = event->self;
    /* A lapse must be acted on before a late answer from the port can hide it. */
    if (role_leads(election->role) && election->now >= election->lease_until)
        decide(election, actions);

    if (event->kind == EVENT_OWN_PORT) {
        hear_own_port(election, event);
    } else if (event->kind == EVENT_DISCOVERED) {
        election->discovered = true;
        remote_sms_ask_afresh(election); /* a search can take long, and shows each port as it was */
    } else if (event->kind == EVENT_SM_MISSED) {
        election->discovered = false;
    } else if (event->kind == EVENT_OVERWRITTEN) {
        take_fabric_back(election, actions);
    } else if (event->kind == EVENT_DRAINED) {
        finish_draining(election, actions);
    } else if (event->kind == EVENT_CONTROL && !accept_control(election, event, actions)) {
        PUSH(*actions, (struct election_action){.kind = ACTION_REFUSE});
    }
    remote_sms_observe(election, event);
    distrust_after_unseen_master(election, actions);
    decide(election, actions);

    const struct remote_sm *master = election_master(election);
    if (election->role == ROLE_STANDBY && master && !master->standing.member &&
        !outranks_us(election, master) && !election->self.unwilling)
        send_trap_144(election, master->guid, actions);
    remote_sms_poll_due(election, actions);
}
