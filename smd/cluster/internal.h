/* What the parts of cluster/ share. Private. */
#pragma once

#include "proto/cluster.pb-c.h"
#include "smd/cluster/cluster.h"

/* How to reach one other SM. */
struct sm_route {
    uint64_t guid;
    struct label label;
    unsigned lid;
    uint8_t port;
    struct dr_path paths[2]; /* the one that last worked, and one that shares few cables with it */
    bool turn;
    unsigned detours; /* tried since it last answered */
    uint32_t activity;
};

/* polling.c */
struct polling {
    VECTOR(struct sm_route) routes;
    struct topology *discovered; /* for routes, while there is no subnet to take them from */
    struct timer hurry;          /* polls a master whose stream has just closed */
    millis hurry_ms;
};

/* pollers.c */
struct pollers {
    guid_list guids; /* the SMs that have polled this member during its present search */
    unsigned repeated_searches;
    millis stranger_until; /* a lease after the last poll by an SM that the mirror lacks */
};

/* own_port.c */
struct own_port {
    bool claimed, link_reported;
    bool has_other_m_key; /* it has a key, and not the current one of this member's policy */
    unsigned lid, sm_lid;
    unsigned mirrored_sm_lid; /* what the mirror said when `sm_lid` was asked for */
    uint32_t capabilities;
    unsigned waits;
    unsigned reclaims; /* in a row, without IsSM showing */
    uint32_t activity;
    millis claimed_at, expect_own_lid_from;
    struct timer heartbeat;
};

/* fitness.c */
struct fitness {
    bool maintenance, leaving, stuck;
    unsigned crashes;
    millis held_back_until, leading_since;
    uint64_t progress;
    millis progress_at;
};

#define BLOCKER_STOPPING "it is stopping"
#define BLOCKER_MAINTENANCE "it is in maintenance"

/* sightings.c */
enum sighted {
    SIGHTED_NOTHING,
    SIGHTED_MEMBER,
    SIGHTED_MEMBER_LOST,
    SIGHTED_FOREIGN,
    SIGHTED_SILENT
};

struct sighting {
    uint64_t guid;
    enum sighted told, latest;
    millis latest_since;
    bool has_announced, in_maintenance, was_master;
};

struct listener {
    union {
        state_listener *changed;
        trap_listener *trapped;
    };
    void *context;
};

struct cluster {
    struct cluster_parts parts;
    struct election election;
    election_actions actions;
    millis escapes_named_at;
    bool acting, held, started, ended;
    struct timer tick, drain, leave;
    millis leaving_since;

    VECTOR(struct master_task) tasks;
    bool serving;
    bool mirror_is_on_trial;  /* from a takeover that trusts it until the first survey */
    unsigned predecessor_lid; /* of the master before that takeover, or 0 */
    struct timer subnet_ready;
    VECTOR(struct listener) state_listeners, trap_listeners;
    char reason[256]; /* for the present role */

    struct polling polling;
    struct pollers pollers;
    struct own_port own;
    struct fitness fitness;
    VECTOR(struct sighting) sightings;
    struct identity *identity;
    millis last_trap_logged;
};

/* cluster.c. Fills in the event's time and this member's circumstances. False if it was refused. */
bool cluster_step(struct cluster *cluster, struct election_event event);
void cluster_begin(struct cluster *cluster);
void cluster_end(struct cluster *cluster, const char *failure);

/* escapes.c */
void escapes_listen(struct cluster *cluster);
void escapes_review(struct cluster *cluster);

/* identity.c */
void identity_start(struct cluster *cluster);
void identity_stop(struct cluster *cluster);
/* It may end this member. */
void identity_see_fabric(struct cluster *cluster, const struct topology *topology,
                         bool is_discovery);
void identity_lead(struct cluster *cluster);
/* Whether that peer's records are known to be this cluster's; whether they are known not to be. */
bool identity_admits(const struct cluster *cluster, uint64_t guid);
bool identity_differs(const struct cluster *cluster, uint64_t guid);
/* The epoch that this member claims: less than its records' if they are damaged or in doubt. */
uint64_t identity_epoch(const struct cluster *cluster);

/* roles.c */
void roles_change(struct cluster *cluster, enum role from, enum role to);
void roles_reconfigure(struct cluster *cluster);
void roles_drain(void *cluster);
void roles_serve_if_ready(void *cluster);
void roles_follow(struct cluster *cluster);
bool roles_mirror_is_current(const struct cluster *cluster);

/* polling.c */
void polling_see_topology(struct cluster *cluster, const struct topology *topology, bool ask_again);
void polling_see_lids(struct cluster *cluster, const struct topology *topology);
void polling_meet_member(struct cluster *cluster, uint64_t guid);
/* Has that port asked, whether or not it said IsSM. False if the topology has no route to it. */
bool polling_meet(struct cluster *cluster, const struct topology *topology, uint64_t guid);
void polling_hurry(void *cluster);
void polling_poll(struct cluster *cluster, uint64_t guid, unsigned misses);
void polling_send_control(struct cluster *cluster, const struct election_action *action);
void polling_send_trap_144(struct cluster *cluster, uint64_t guid);
struct sm_route *polling_route(const struct cluster *cluster, uint64_t guid);

/* detours.c. The topology must have both ports. False if that attempt gives no new path. */
bool detour_find(const struct topology *topology, uint64_t own_guid, const struct sm_route *route,
                 unsigned attempt, struct dr_path *detour);

/* pollers.c */
void pollers_note(struct cluster *cluster, uint64_t guid);
/* At the end of a search. False if it has missed one of them, and starts again. */
bool pollers_meet_all(struct cluster *cluster);
void pollers_forget(struct cluster *cluster);

/* own_port.c */
void own_port_start(struct cluster *cluster);
/* Whether the MasterSMLID last read is what the mirror has, or is older than that. */
bool own_port_agrees_with_mirror(const struct cluster *cluster);

/* responder.c */
void responder_on_request(void *cluster, const struct mad *mad);
void responder_describe(const struct cluster *cluster, enum sm_state state, uint8_t *sm_info);

/* members.c */
bool members_is_on_record(const struct replica *replica, uint64_t guid);
/* What it last said of itself; NULL without a stream to it. Release it with message_free. */
Smd__Presence *members_presence(const struct cluster *cluster, uint64_t guid);
void members_listen(struct cluster *cluster);
void members_refresh(struct cluster *cluster);
uint64_t members_freshness(const struct cluster *cluster);
bool members_any_master(const struct cluster *cluster);
uint64_t members_highest_epoch(const struct cluster *cluster);
struct label members_name(const struct cluster *cluster, uint64_t guid);
/* A member's configured priority, or -1 if it is no member. */
int members_priority(const struct cluster *cluster, uint64_t guid);
/* The takeover_ms that another member was last known to have; 0 if it has not said. */
millis members_takeover_time(const struct cluster *cluster, uint64_t guid);
unsigned members_highest_priority(const struct cluster *cluster);
/* Every member that is on record. The caller frees `items`. */
guid_list members_list(const struct cluster *cluster);

/* choice.c */
struct choice {
    uint64_t leader;
    unsigned priority;
    bool by_operator;
};
struct choice choice_read(const struct cluster *cluster);
unsigned choice_priority(const struct cluster *cluster, struct choice choice);
/* On the master. `failed` is a member that has just lost the fabric through a fault, or 0. */
void choice_review(struct cluster *cluster, uint64_t failed);

/* fitness.c */
void fitness_load(struct cluster *cluster);
void fitness_review(struct cluster *cluster);
void fitness_note_role(struct cluster *cluster);
void fitness_note_clean_stop(struct cluster *cluster);
bool fitness_is_unwilling(const struct cluster *cluster);
/* Why this member cannot lead, or would rather not; "" if it can. */
const char *fitness_blocker(const struct cluster *cluster);

/* sightings.c */
void sightings_review(struct cluster *cluster);

/* report.c */
void report_explain_role(const struct cluster *cluster, char *text, size_t size);
