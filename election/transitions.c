#include "election/transitions.h"

enum guard { GUARD_ALWAYS, GUARD_ELIGIBLE, GUARD_INELIGIBLE };

enum effects {
    EFFECT_NONE = 0,
    EFFECT_SEND_HANDOVER = 1,
    EFFECT_SEND_ACKNOWLEDGE = 2,
    EFFECT_RECONFIGURE = 4,
    EFFECT_RECONFIGURE_AND_ACKNOWLEDGE = EFFECT_RECONFIGURE | EFFECT_SEND_ACKNOWLEDGE,
};

static const struct row {
    enum role from;
    enum election_signal signal;
    enum guard guard;
    enum role to;
    enum effects effects;
} rows[] = {
#define SIGNAL(name, meaning)
#define TRANSITION(from, signal, guard, to, effect)                                                \
    {ROLE_##from, SIGNAL_##signal, GUARD_##guard, ROLE_##to, EFFECT_##effect},
#include "election/transitions.def"
};

const char *election_signal_name(enum election_signal signal)
{
    static const char *const names[] = {
#define SIGNAL(name, meaning) #name,
#define TRANSITION(...)
#include "election/transitions.def"
    };

    return names[signal];
}

const char *election_role_name(enum role role)
{
    static const char *const names[] = {
        [ROLE_NOT_ACTIVE] = "NOT_ACTIVE", [ROLE_DISCOVERING] = "DISCOVERING",
        [ROLE_STANDBY] = "STANDBY",       [ROLE_MASTER] = "MASTER",
        [ROLE_PAUSED] = "PAUSED",         [ROLE_DRAINING] = "DRAINING",
    };

    return names[role];
}

static const struct row *find_row(const struct election *election, enum election_signal signal)
{
    enum guard holds = is_eligible(election) ? GUARD_ELIGIBLE : GUARD_INELIGIBLE;

    for (const struct row *row = rows; row < rows + COUNT_OF(rows); row++)
        if (row->from == election->role && row->signal == signal &&
            (row->guard == GUARD_ALWAYS || row->guard == holds))
            return row;
    return NULL;
}

static void enter_role(struct election *election, enum role role)
{
    if (role_leads(election->role) && !role_leads(role)) {
        election->master = election->master_stopped_at = election->vacant_since = 0;
        election->contender = 0;
        election->confirming = false;
    }
    election->role = role;
    election->role_since = election->now;
    election->discovered = election->claiming = false;
}

/* The role changes first: a member that has sent HANDOVER must not write again. */
bool transition(struct election *election, enum election_signal signal, enum cause cause,
                uint64_t other, election_actions *actions)
{
    const struct row *row = find_row(election, signal);

    if (!row)
        return false;
    PUSH(*actions, (struct election_action){ACTION_TRANSITION, row->from, row->to, signal, other});
    if (row->to != row->from)
        enter_role(election, row->to);
    if (row->to != row->from || row->effects & EFFECT_RECONFIGURE) {
        election->cause = cause;
        election->cause_guid = other;
    }
    if (row->effects & EFFECT_RECONFIGURE) {
        election->contender = 0;
        PUSH(*actions, (struct election_action){.kind = ACTION_RECONFIGURE});
    }
    if (row->effects & EFFECT_SEND_HANDOVER) {
        election->master = other;
        PUSH(*actions, (struct election_action){ACTION_CONTROL, .guid = other,
                                                .control = SM_HANDOVER, .state = SM_MASTER});
    }
    /* OpenSM takes an ACKNOWLEDGE only from a sender that says Standby (osm_sminfo_rcv.c). */
    if (row->effects & EFFECT_SEND_ACKNOWLEDGE)
        PUSH(*actions, (struct election_action){ACTION_CONTROL, .guid = other,
                                                .control = SM_ACKNOWLEDGE, .state = SM_STANDBY});
    return true;
}
