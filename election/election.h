/* The SMInfo election: events and time in, actions out. It does no I/O and reads no clock.
 *
 * The fabric alone decides who is master. What members learn over their stream only breaks ties
 * and delays handovers. Callers may read `struct election`, but change it only through these calls.
 */
#pragma once

#include "base/alloc.h"
#include "base/loop.h"

/* As on the wire. */
enum sm_state { SM_NOT_ACTIVE, SM_DISCOVERING, SM_STANDBY, SM_MASTER };
enum sm_control { SM_HANDOVER = 1, SM_ACKNOWLEDGE, SM_DISABLE, SM_GO_STANDBY, SM_DISCOVER };

enum role {
    ROLE_NOT_ACTIVE,
    ROLE_DISCOVERING,
    ROLE_STANDBY,
    ROLE_MASTER,
    ROLE_PAUSED,   /* a master whose lease ran out; it says Standby until it knows more */
    ROLE_DRAINING, /* a master that is finishing its work before it hands over */
};

/* What changes a role. transitions.def says what each means. */
enum election_signal {
#define SIGNAL(name, meaning) SIGNAL_##name,
#define TRANSITION(...)
#include "election/transitions.def"
};

enum contact {
    CONTACT_UNKNOWN,   /* being asked; until then it might be a master */
    CONTACT_ANSWERING, /* within the takeover time */
    CONTACT_SILENT,    /* given up, although its port may still say IsSM */
    CONTACT_GONE,      /* its port says that no SM runs there */
};

/* Why the role last changed. `cause_guid` is the other SM concerned. */
enum cause {
    CAUSE_STARTED,
    CAUSE_NO_MASTER,
    CAUSE_MASTER_FOUND,
    CAUSE_BETTER_CANDIDATE,
    CAUSE_MASTER_GONE,
    CAUSE_MASTER_SILENT,
    CAUSE_MASTER_STEPPED_DOWN,
    CAUSE_HANDED_TO_US,
    CAUSE_OUTRANKED,
    CAUSE_OTHER_MASTER_WON,
    CAUSE_OTHER_MASTER_LEFT,
    CAUSE_OVERWRITTEN,
    CAUSE_STALLED,
    CAUSE_RESUMED,
    CAUSE_PORT_LOST,
    CAUSE_RESIGNED,
    CAUSE_FITNESS,
    CAUSE_ORDERED,
    CAUSE_SUCCESSOR_LOST,
};

/* What the stream says of another SM. All false and 0 for a foreign one. */
struct standing {
    bool member;
    bool in_sync;       /* with this member, as its master */
    bool unwilling;     /* it leads only if nobody else can */
    uint64_t freshness; /* higher is newer state; 0 if not known */
};

/* Another SM on the fabric, whether or not it is a member. */
struct remote_sm {
    uint64_t guid;
    uint8_t priority;
    enum sm_state state;
    bool wrong_key;
    enum contact contact;
    struct standing standing;
    millis found_at, given_up_at;
    millis heard_at;       /* when the last poll that it answered was sent */
    millis handed_over_at; /* when its last HANDOVER came */
    millis missed_since;   /* when the first poll after that was sent, if it went unanswered */
    unsigned port_answers; /* to the misses: how often its port answered although it did not */
    bool cut_off;          /* it was given up as master, and its port was out of reach too */
    unsigned misses, misses_allowed;
    bool awaited;         /* it has yet to answer a poll sent since `asked_at` */
    millis gone_at;       /* when its port, which is still on the fabric, last said so; or 0 */
    unsigned checks_left; /* polls to miss before it counts as still gone */
    millis next_poll;
};

/* This member's own circumstances, handed in with every event. */
struct election_self {
    uint8_t priority;   /* to advertise */
    bool eligible;      /* false: give the fabric up, and stay NotActive */
    bool unwilling;     /* lead only if nobody else can */
    bool has_mirror;    /* can take over without discovering */
    uint64_t freshness; /* as in `struct standing` */
    uint64_t chosen;    /* the member that should lead whatever the priorities, or 0 */
};

struct election_timing {
    millis poll;
    millis lease;    /* a master stops writing this long after it last heard its own port */
    millis takeover; /* a master is given up after this long; longer than the lease */
};

enum event_kind {
    EVENT_TICK,
    EVENT_OWN_PORT,    /* `sent_at`, `good`: its link is up and it says IsSM */
    EVENT_DISCOVERED,  /* the whole fabric has been searched, and every SM reported */
    EVENT_SM_SEEN,     /* `guid`; `good`: ask again even if it was given up */
    EVENT_SM_GONE,     /* `guid` */
    EVENT_SM_MUTE,     /* `guid`: its port still answers, and says IsSM */
    EVENT_SM_UNSEEN,   /* `guid`: it is no longer on the fabric as last searched */
    EVENT_STANDING,    /* `guid`, `standing` */
    EVENT_HINT,        /* `guid`: poll it now */
    EVENT_ANSWER,      /* `guid`, `sent_at`, `priority`, `state`, `good`: it has our SM_Key */
    EVENT_MISS,        /* `guid`, `sent_at` */
    EVENT_CONTROL,     /* `guid`, `control`, `priority`, `state`: an SMInfo Set with our key */
    EVENT_OVERWRITTEN, /* a port that this master had set up names another SM */
    EVENT_DRAINED,     /* the master's work has stopped, and the successor has its state */
    EVENT_SM_MISSED,   /* the search has missed an SM, and starts again */
};

struct election_event {
    enum event_kind kind;
    millis now, sent_at;
    struct election_self self;
    uint64_t guid;
    uint8_t priority;
    enum sm_state state;
    enum sm_control control;
    struct standing standing;
    bool good;
};

enum action_kind {
    ACTION_TRANSITION,  /* a row was applied: `from`, `to`, `signal`, and `guid` or 0 */
    ACTION_RECONFIGURE, /* another master has been writing: start again, and trust nothing */
    ACTION_POLL,        /* `guid`; `misses` so far, for choosing a route */
    ACTION_CONTROL,     /* `guid`, `control`; `state` is what the message says of its sender */
    ACTION_TRAP_144,    /* `guid`: a master that should hand over, and may not have noticed */
    ACTION_REFUSE,      /* the control event is refused */
};

struct election_action {
    enum action_kind kind;
    enum role from, to;
    enum election_signal signal;
    uint64_t guid;
    unsigned misses;
    enum sm_control control;
    enum sm_state state;
};

/* To be carried out in order. Its owner frees `items`. */
typedef VECTOR(struct election_action) election_actions;

struct election {
    uint64_t guid;
    struct election_timing timing;
    struct election_self self;
    millis now, awake_since;
    millis asked_at; /* no answer to an earlier poll lets this member start to lead */
    VECTOR(struct remote_sm) remote_sms;

    enum role role;
    millis role_since;
    enum cause cause;
    uint64_t cause_guid;

    bool port_good, discovered, disabled;
    bool claiming;   /* it says Master, and leads once no other does */
    bool confirming; /* it leads without a claim, and writes once no other says Master */
    millis claims_from;
    millis lease_until;
    uint64_t master;     /* the last other master that was seen, or handed to */
    millis vacant_since; /* 0 while there is a master */
    millis master_stopped_at;
    uint64_t successor;
    uint64_t contender; /* a lower-ranked master that has yet to hand over */
    millis next_trap_144, next_retaking;
};

void election_init(struct election *election, uint64_t guid, struct election_timing timing,
                   millis now);
void election_retime(struct election *election, struct election_timing timing, millis now);
void election_clear(struct election *election);

/* Advances by one event, and appends what must be done. Tick at least twice in each poll interval,
 * and before answering SMInfo. */
void election_step(struct election *election, const struct election_event *event,
                   election_actions *actions);

/* The write fence. It takes the time because a stall may have come since the last event. */
bool election_may_write(const struct election *election, millis now);
enum sm_state election_state(const struct election *election);
/* What SMInfo says: the same, but for a claim. */
enum sm_state election_answer(const struct election *election);
/* The other SM that is master now, or NULL. */
const struct remote_sm *election_master(const struct election *election);
/* The last moment at which the last master may have written; now, if it still answers. */
millis election_master_last_active(const struct election *election);
struct remote_sm *election_remote_sm(const struct election *election, uint64_t guid);

/* As transitions.def spells them. */
const char *election_role_name(enum role role);
const char *election_signal_name(enum election_signal signal);

static inline bool role_leads(enum role role)
{
    return role >= ROLE_MASTER;
}

static inline bool outranks(unsigned priority, uint64_t guid, unsigned other_priority,
                            uint64_t other_guid)
{
    return priority != other_priority ? priority > other_priority : guid < other_guid;
}

static inline bool remote_sm_counts(const struct remote_sm *remote)
{
    return remote->contact == CONTACT_ANSWERING && !remote->wrong_key;
}
