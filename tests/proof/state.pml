/* What the members remember, and the state of the world around them. The names are those of the C
 * code. A time there is an age or a countdown here, in ticks, so that the states are finite. */

#include "election/timers.h"

#define POLLS_EACH_TICK 2
#define TAKEOVER (SHORTEST_TAKEOVER / POLLS_EACH_TICK)
#define LEASE (LEASE_WITHIN(SHORTEST_TAKEOVER) / POLLS_EACH_TICK)
#define LOST (LOST_POLLS / POLLS_EACH_TICK)
#define GAP (LONGEST_GAP / POLLS_EACH_TICK)
#define SETTLING (SETTLING_POLLS / POLLS_EACH_TICK)
#define MIRROR_LEASE TAKEOVER /* smd/member.c */
#define HANDOVER_TRIES 4      /* the default of smp_retries, and one; each takes a tick */

#if (SHORTEST_TAKEOVER | LEASE_WITHIN(SHORTEST_TAKEOVER) | LOST_POLLS | LONGEST_GAP | SETTLING_POLLS) % POLLS_EACH_TICK
#error "A time of election/timers.h is no whole number of ticks: make the tick shorter"
#endif
#if TAKEOVER > 12 || WAIT_FOR_STANDBY * TAKEOVER > 29
#error "The counters below are too narrow for these times"
#endif

/* A lower number outranks a higher one. */
#define MEMBERS 3
#define NOBODY 3
#define BIT(number) (1 << (number))

#define SM_NOT_ACTIVE 0
#define SM_DISCOVERING 1
#define SM_STANDBY 2
#define SM_MASTER 3

#define ROLE_NOT_ACTIVE 0
#define ROLE_DISCOVERING 1
#define ROLE_STANDBY 2
#define ROLE_MASTER 3
#define ROLE_PAUSED 4
#define ROLE_DRAINING 5

#define CONTACT_GONE 0
#define CONTACT_SILENT 1
#define CONTACT_UNKNOWN 2
#define CONTACT_ANSWERING 3

/* The outcome of a poll. An answer is REPLY_STATE plus the state. */
#define REPLY_MISS 1
#define REPLY_MUTE 2
#define REPLY_GONE 3
#define REPLY_STATE 4

#define SIGHTED 1
#define SIGHTED_ANEW 2
#define UNSEEN 3

#define SURVEY_OF_SWITCHES 1 /* after a takeover from the mirror; it reads no host */
#define SURVEY_OF_HOSTS 2    /* after trap 144, or as a light sweep */
#define SURVEY_OF_CABLING 3  /* it finds other cabling than it knew, or it knew none */

typedef Remote {
    unsigned contact : 2;
    unsigned state : 2;
    unsigned missed : 4; /* 0, or one more than the age of missed_since */
    unsigned asking : 4; /* until an unknown SM may be given up */
    bit awaited;
    bit checks_left;
    bit gone_at;
    bit found;
    bit mute;
    bit just_given_up;
    bit cut_off;
    bit current_when_lost;
    unsigned promised : 4; /* feed.promised_until */
    bit met;               /* the stream has known it since this process started */

    /* Only the promises read these. */
    bit missed_by_split;
    bit parted; /* a split has had it given up, and it has not answered since */

    /* On the way to it, or from it. */
    bit due;
    unsigned reply : 3;
    bit reply_is_old;
    unsigned sighting : 2;
    bit handover;
    unsigned handover_tries : 3
}

typedef Member {
    unsigned role : 3;
    bit port_good;
    bit discovered;
    bit claiming;
    bit confirming;
    bit contender;
    bit has_settled; /* it has been in its role for SETTLING */
    unsigned master : 2;
    unsigned successor : 2;
    unsigned handed_by : 2;
    unsigned role_age : 4;
    unsigned lease_age : 4;
    unsigned awake_age : 4;
    unsigned gap : 4;
    unsigned returning : 2; /* until claims_from */
    bit has_had_lease;
    unsigned vacant : 5; /* 0, or one more than the age of vacant_since */

    /* The replica. `current_when_X` stands for the comparison of that time with current_until. */
    unsigned leader : 2;
    unsigned mirror_of : 2;
    unsigned current_for : 4;
    unsigned inherited : 4;
    bit expects_stranger;
    bit current_when_woken;
    bit current_when_vacated;
    bit has_mirror;

    /* The sweep. */
    unsigned survey : 2;
    bit must_survey;

    /* Events that wait for it. */
    bit tick;
    bit heartbeat;
    bit surveyed;
    bit drained;

    Remote remote[MEMBERS]
}

Member member[MEMBERS];

/* Sets of members. */
byte killed, frozen, unplugged, off_network, in_maintenance, split_off;
byte latest_epoch;
byte lossy; /* a set of directions between two members, for the rest of this tick */

/* What only the promises read. */
byte stale;  /* its records lack a write, and hold no doubt about it */
byte calm;   /* ticks since a fault last began or ended */

/* These last only for one step. */
hidden byte me, it, peer, other, best, raised, effects, from_role, flag, told;
hidden short row;

#define M member[me]
#define R member[me].remote[it]
#define P member[me].remote[peer]
#define EACH_MEMBER(index) for (index : 0 .. MEMBERS - 1)

#define has(set, who) (((set) >> (who)) & 1)
#define runs(who) (!has(killed, who))
#define is_awake(who) (!has(killed | frozen, who))
#define is_split(a, b) (has(split_off, a) != has(split_off, b))
#define reaches(a, b) (!is_split(a, b) && !(unplugged & (BIT(a) | BIT(b))))
#define DIRECTION(a, b) (2 * (a) + ((b) > (a) -> (b) - 1 : (b)))
#define delivers(a, b) (reaches(a, b) && !has(lossy, DIRECTION(a, b)))
#define is_linked(a, b) (!((killed | off_network) & (BIT(a) | BIT(b))))
#define is_parted(a, b) (is_split(a, b) || member[a].remote[b].parted || member[b].remote[a].parted)

#define NEXT(who) (((who) + 1) % MEMBERS)
#define LAST(who) (((who) + 2) % MEMBERS)
#define any_remote(who, holds) (holds(who, NEXT(who)) || holds(who, LAST(who)))

#define role_leads(role) ((role) >= ROLE_MASTER)
#define state_of(role) ((role) == ROLE_PAUSED -> SM_STANDBY : ((role) == ROLE_DRAINING -> SM_MASTER : (role)))

#define count_up(counter, limit) counter = counter + (counter < (limit))
#define count_down(counter) counter = counter - (counter > 0)
#define raise(value, floor) value = (value < (floor) -> (floor) : value)
#define when(condition, statements) if :: condition -> statements :: else fi
