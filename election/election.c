#include "election/election.h"

#include <sys/param.h>

#include "election/rivals.h"

enum {
    /* In takeover times: how long a better candidate may leave the fabric without a master. */
    WAIT_FOR_STANDBY = 2,
    WAIT_FOR_DISCOVERY = 30,
    /* OpenSM stops listening to a trap that repeats within 5 s. */
    PROD_MS = 6000,
    RETAKING_MS = 60000,
    LOST_POLLS = 4,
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

void election_clear(struct election *election)
{
    free(election->rivals.items);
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

static bool beats(const struct rival *rival, const struct rival *other)
{
    return !other || outranks(rival->priority, rival->guid, other->priority, other->guid);
}

static bool outranks_us(const struct election *election, const struct rival *rival)
{
    return outranks(rival->priority, rival->guid, election->self.priority, election->guid);
}

const struct rival *election_master(const struct election *election)
{
    const struct rival *best = NULL;

    EACH(rival, election->rivals)
        if (rival_counts(rival) && rival->state == SM_MASTER && beats(rival, best))
            best = rival;
    return best;
}

bool election_may_write(const struct election *election, millis now)
{
    return election_state(election) == SM_MASTER && now < election->lease_until &&
           !election->contender && !rivals_any_unknown(election);
}

static millis master_last_seen_active(const struct election *election)
{
    const struct rival *master = election_rival(election, election->master);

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

static void become(struct election *election, enum role role, enum cause cause, uint64_t other,
                   election_actions *actions)
{
    if (role == election->role)
        return;
    PUSH(*actions, (struct election_action){ACTION_ROLE, .from = election->role, .to = role});
    if (role_leads(election->role) && !role_leads(role)) {
        election->master = election->master_stopped_at = election->vacant_since = 0;
        election->contender = 0;
    }
    election->role = role;
    election->role_since = election->now;
    election->cause = cause;
    election->cause_guid = other;
    election->discovered = election->claiming = false;
}

static bool may_lead(const struct election *election)
{
    return election->self.eligible && !election->disabled;
}

static void stand_by(struct election *election, enum cause cause, uint64_t other,
                     election_actions *actions)
{
    become(election, may_lead(election) ? ROLE_STANDBY : ROLE_NOT_ACTIVE, cause, other, actions);
}

static void follow(struct election *election, const struct rival *master)
{
    election->master = master->guid;
    election->vacant_since = election->master_stopped_at = 0;
}

/* The role changes first: a member that has sent HANDOVER must not write again. */
static void hand_over(struct election *election, uint64_t to, enum cause cause,
                      election_actions *actions)
{
    stand_by(election, cause, to, actions);
    election->master = to;
    PUSH(*actions, (struct election_action){ACTION_CONTROL, .guid = to, .control = SM_HANDOVER,
                                            .state = SM_MASTER});
}

static bool can_be_handed(const struct rival *rival)
{
    return rival_counts(rival) && (rival->state == SM_STANDBY || rival->state == SM_DISCOVERING);
}

static bool is_ready(const struct rival *rival)
{
    return rival_counts(rival) && rival->state == SM_STANDBY && !rival->misses &&
           !rival->standing.unwilling;
}

/* Who gets the fabric if this member resigns. */
static const struct rival *heir(const struct election *election)
{
    const struct rival *best = NULL;

    EACH(rival, election->rivals) {
        int fresher = best ? rival->standing.in_sync - best->standing.in_sync : 1;

        if (is_ready(rival) && (fresher > 0 || (fresher == 0 && beats(rival, best))))
            best = rival;
    }
    return best;
}

/* The best SM that outranks this master and can take the fabric without harm. */
static const struct rival *rightful_master(const struct election *election)
{
    const struct rival *chosen = election_rival(election, election->self.chosen);
    bool choice_holds = election->self.chosen == election->guid || (chosen && is_ready(chosen));
    const struct rival *best = NULL;

    EACH(rival, election->rivals) {
        /* A foreign SM gains nothing by waiting. A member is known as one before it raises IsSM. */
        bool can_take = rival->standing.member ? is_ready(rival) && rival->standing.in_sync &&
                                                     (!choice_holds || rival == chosen)
                                               : can_be_handed(rival);

        if (can_take && outranks_us(election, rival) && beats(rival, best))
            best = rival;
    }
    return best;
}

/* At a vacancy, members let newer state go first; it hands over once they have it too. */
static bool goes_before_us(const struct election *election, const struct rival *rival)
{
    uint64_t theirs = rival->standing.freshness, ours = election->self.freshness;

    if (election->self.unwilling != rival->standing.unwilling)
        return election->self.unwilling;
    return theirs && theirs != ours ? theirs > ours : outranks_us(election, rival);
}

static const struct rival *better_candidate(const struct election *election)
{
    millis vacant = election->now - election->vacant_since, unit = election->timing.takeover;

    EACH(rival, election->rivals) {
        bool waits = rival->state == SM_STANDBY;

        if (!rival_counts(rival))
            continue;
        /* The last master is only pausing, or its HANDOVER to another is still on the way. */
        if (rival->guid == election->master && vacant < (waits ? unit : 2 * election->timing.poll))
            return rival;
        if (rival->state != SM_NOT_ACTIVE && goes_before_us(election, rival) &&
            vacant < unit * (waits ? WAIT_FOR_STANDBY : WAIT_FOR_DISCOVERY))
            return rival;
    }
    return NULL;
}

static enum cause why_vacant(const struct election *election)
{
    const struct rival *last = election_rival(election, election->master);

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
    rivals_ask_afresh(election);
}

/* Saying Master first, and asking the others after, means that of two who take over together at
 * least one sees the other before it leads. */
static void claim(struct election *election, bool was_claiming, election_actions *actions)
{
    if (!was_claiming)
        rivals_ask_afresh(election);
    if (rivals_all_heard(election, election->vacant_since))
        become(election, ROLE_MASTER, why_vacant(election), election->master, actions);
    else
        election->claiming = true;
}

static void decide_as_candidate(struct election *election, election_actions *actions)
{
    const struct rival *master = election_master(election);
    bool discovering = election->role == ROLE_DISCOVERING, was_claiming = election->claiming;

    election->claiming = false;
    if (master) {
        follow(election, master);
        if (!discovering || election->discovered)
            stand_by(election, discovering ? CAUSE_MASTER_FOUND : CAUSE_FITNESS, master->guid,
                     actions);
        return;
    }
    if (discovering && !election->discovered)
        return;
    note_vacancy(election);
    if (!may_lead(election) || election->role == ROLE_NOT_ACTIVE) {
        stand_by(election, CAUSE_FITNESS, 0, actions);
        return;
    }
    if (!rivals_all_heard(election, election->vacant_since)) {
        election->claiming = was_claiming;
        return;
    }
    const struct rival *better = better_candidate(election);
    if (better)
        stand_by(election, CAUSE_BETTER_CANDIDATE, better->guid, actions);
    else if (!discovering && !election->self.has_mirror)
        become(election, ROLE_DISCOVERING, why_vacant(election), election->master, actions);
    else if (election->now < election->lease_until)
        claim(election, was_claiming, actions);
}

static void prod(struct election *election, uint64_t master, election_actions *actions)
{
    if (election->now < election->next_prod)
        return;
    election->next_prod = election->now + PROD_MS;
    PUSH(*actions, (struct election_action){ACTION_PROD, .guid = master});
}

static void restart(struct election *election, uint64_t other, election_actions *actions)
{
    election->contender = 0;
    election->cause = other ? CAUSE_OTHER_MASTER_LEFT : CAUSE_OVERWRITTEN;
    election->cause_guid = other;
    PUSH(*actions, (struct election_action){.kind = ACTION_RESTART});
}

/* A master with another key never gives way. The two must not rewrite the fabric flat out. */
static void take_fabric_back(struct election *election, election_actions *actions)
{
    bool is_fought_over = false;

    EACH(rival, election->rivals)
        is_fought_over |=
            rival->contact == CONTACT_ANSWERING && rival->wrong_key && rival->state == SM_MASTER;
    if (election->contender || (is_fought_over && election->now < election->next_retaking))
        return;
    election->next_retaking = election->now + RETAKING_MS;
    restart(election, 0, actions);
}

static void decide_on_handover(struct election *election, election_actions *actions)
{
    bool leaving = !may_lead(election) || election->self.unwilling;
    const struct rival *next = leaving ? heir(election) : rightful_master(election);

    if (next) {
        election->successor = next->guid;
        become(election, ROLE_DRAINING, leaving ? CAUSE_RESIGNED : CAUSE_OUTRANKED, next->guid,
               actions);
    } else if (!may_lead(election)) {
        stand_by(election, CAUSE_RESIGNED, 0, actions);
    }
}

static void decide_as_master(struct election *election, election_actions *actions)
{
    const struct rival *other = election_master(election);

    if (election->now >= election->lease_until) {
        become(election, ROLE_PAUSED, CAUSE_STALLED, 0, actions);
    } else if (other && outranks_us(election, other)) {
        hand_over(election, other->guid, CAUSE_OTHER_MASTER_WON, actions);
    } else if (other) {
        election->contender = other->guid;
        prod(election, other->guid, actions);
    } else if (election->contender) {
        restart(election, election->contender, actions);
    } else if (election->role == ROLE_MASTER) {
        decide_on_handover(election, actions);
    }
}

/* A standby may be giving this member up just as it wakes. Two poll intervals later that standby
 * has either heard from it or taken over, and only then are the answers worth anything. */
static void decide_as_paused(struct election *election, election_actions *actions)
{
    const struct rival *other = election_master(election);
    millis settled_at = election->role_since + 2 * election->timing.poll;

    if (other) {
        stand_by(election, CAUSE_STALLED, other->guid, actions);
        follow(election, other);
    } else if (election->now >= settled_at && election->now < election->lease_until &&
               rivals_all_heard(election, settled_at)) {
        bool has_lost_one = rivals_any_lost(election, election->role_since);

        become(election, ROLE_MASTER, CAUSE_RESUMED, 0, actions);
        /* It cannot be asked whether it led meanwhile. */
        if (has_lost_one)
            restart(election, 0, actions);
    }
}

static void decide(struct election *election, election_actions *actions)
{
    millis longest_pause = election->timing.takeover - election->timing.lease;

    if (!election->port_good) {
        election->discovered = election->claiming = false;
        become(election, ROLE_DISCOVERING, CAUSE_PORT_LOST, 0, actions);
    } else if (role_leads(election->role) &&
               election->now >= election->lease_until + longest_pause) {
        /* Long enough for another master to have come and gone. */
        become(election, ROLE_DISCOVERING, CAUSE_STALLED, 0, actions);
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
    bool is_repeat = election->cause == CAUSE_HANDED_TO_US && election->cause_guid == event->guid &&
                     election->now < election->role_since + election->timing.takeover;

    if (!may_lead(election) || !election->port_good || election->role == ROLE_PAUSED)
        return false;
    rivals_assume(election, event->guid, SM_STANDBY);
    if (!role_leads(election->role)) {
        election->master = event->guid;
        election->master_stopped_at = election->now;
        become(election, ROLE_MASTER, CAUSE_HANDED_TO_US, event->guid, actions);
    } else if (!is_repeat) {
        restart(election, event->guid, actions);
    }
    PUSH(*actions, (struct election_action){ACTION_CONTROL, .guid = event->guid,
                                            .control = SM_ACKNOWLEDGE, .state = SM_STANDBY});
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
    if (event->control == SM_GO_STANDBY && election->disabled) {
        election->disabled = false;
        stand_by(election, CAUSE_ORDERED, event->guid, actions);
        return true;
    }
    if (election->role != ROLE_STANDBY)
        return false;
    if (event->control == SM_DISABLE) {
        election->disabled = true;
        stand_by(election, CAUSE_ORDERED, event->guid, actions);
    } else if (event->control == SM_DISCOVER) {
        become(election, ROLE_DISCOVERING, CAUSE_ORDERED, event->guid, actions);
    }
    return election->role != ROLE_STANDBY;
}

static void finish_draining(struct election *election, election_actions *actions)
{
    const struct rival *successor = election_rival(election, election->successor);

    if (election->role != ROLE_DRAINING)
        return;
    if (can_be_handed(successor))
        hand_over(election, successor->guid, election->cause, actions);
    else
        become(election, ROLE_MASTER, CAUSE_SUCCESSOR_LOST, successor->guid, actions);
}

/* A master that was cut off has come within reach again, and died before it could be asked. It may
 * have been writing to this side meanwhile. */
static void distrust_after_unseen_master(struct election *election, election_actions *actions)
{
    EACH(rival, election->rivals) {
        if (!rival->cut_off || rival->contact != CONTACT_GONE || !role_leads(election->role))
            continue;
        rival->cut_off = false;
        restart(election, 0, actions);
    }
}

void election_step(struct election *election, const struct election_event *event,
                   election_actions *actions)
{
    rivals_advance_to(election, event->now);
    election->self = event->self;
    /* A lapse must be acted on before a late answer from the port can hide it. */
    if (role_leads(election->role) && election->now >= election->lease_until)
        decide(election, actions);

    if (event->kind == EVENT_OWN_PORT) {
        election->port_good = event->good;
        election->lease_until = MAX(election->lease_until, event->sent_at + election->timing.lease);
    } else if (event->kind == EVENT_DISCOVERED) {
        election->discovered = true;
        rivals_ask_afresh(election); /* a search can take long, and shows each port as it was */
    } else if (event->kind == EVENT_OVERWRITTEN) {
        take_fabric_back(election, actions);
    } else if (event->kind == EVENT_DRAINED) {
        finish_draining(election, actions);
    } else if (event->kind == EVENT_CONTROL && !accept_control(election, event, actions)) {
        PUSH(*actions, (struct election_action){.kind = ACTION_REFUSE});
    }
    rivals_observe(election, event);
    distrust_after_unseen_master(election, actions);
    decide(election, actions);

    const struct rival *master = election_master(election);
    if (election->role == ROLE_STANDBY && master && !master->standing.member &&
        !outranks_us(election, master) && !election->self.unwilling)
        prod(election, master->guid, actions);
    rivals_poll_due(election, actions);
}
