/* This member's role. It drives the election, holds the write fence, and starts and stops the
 * master's work. */
#pragma once

#include "election/election.h"
#include "smd/config/settings.h"
#include "smd/sweep/sweeper.h"

/* All borrowed. */
struct cluster_parts {
    struct loop *loop;
    struct mad_port *port;
    struct smps *smps;
    struct replica *replica;
    struct state *state;
    struct events *events;
    struct sweeper *sweeper;
    struct policy_state *policy;
    const struct settings *settings;
    /* This member has left the fabric: because it was told to, or else for the reason given. */
    void (*ended)(void *context, const char *failure);
    void *context;
};

/* Work that only a master does. */
struct master_task {
    const char *name;
    void (*serve)(void *context, bool serving);
    /* Optional: how long its oldest piece of work has waited. */
    millis (*waiting)(void *context);
    void *context;
};

struct cluster;

/* It takes part from the loop's next turn. Watchers point at it: free it when the loop has ended.
 */
struct cluster *cluster_new(const struct cluster_parts *parts);
/* Takes poll_ms and takeover_ms from the settings again, as far as the other members' allow. */
void cluster_retime(struct cluster *cluster);
void cluster_free(struct cluster *cluster);
void cluster_add_task(struct cluster *cluster, struct master_task task);

/* While held, from before the loop's first turn, this member neither raises IsSM nor takes a role.
 */
void cluster_hold_start(struct cluster *cluster, bool held);

/* Called when the state that this member advertises changes. */
typedef void state_listener(void *context, enum sm_state state, const char *reason);
void cluster_on_state(struct cluster *cluster, state_listener *changed, void *context);

/* Called on the master for each trap, after it is repressed, with its Notice. */
typedef void trap_listener(void *context, const uint8_t *notice);
void cluster_on_trap(struct cluster *cluster, trap_listener *trapped, void *context);

/* Hands over if it leads, lowers IsSM, and then calls `ended`. */
void cluster_leave(struct cluster *cluster);

/* The cluster's identity; 0 until this member has led or followed. */
uint64_t cluster_id(const struct cluster *cluster);
/* If this member has ended because its store is another cluster's: why, as
 * store_set_aside_foreign takes it. Otherwise NULL. */
const char *cluster_foreign_store(const struct cluster *cluster);

/* One SM, as this member sees it. */
struct sm_report {
    uint64_t guid;
    unsigned lid;
    char name[96];
    bool is_self, is_member;
    bool reachable, wrong_key;
    enum sm_state state;
    unsigned priority, advertised_priority;
    uint32_t activity;
    bool holds_back; /* it leads only if no other can */
    bool serves;     /* it is master, and has swept the fabric */
    bool in_sync, converged;
    millis lag; /* NEVER if not known */
    uint64_t batches_behind;
    char version[32];
    char note[200]; /* why it cannot lead, or what is wrong with it; may be empty */
};

/* The caller frees `sms.items`. */
struct cluster_report {
    VECTOR(struct sm_report) sms;          /* by rank */
    const struct sm_report *self, *master; /* `master` is NULL if there is none */
    bool converged;
    bool saved;      /* this member's store is up to date */
    uint64_t chosen; /* by the operator or by `sticky`; 0 if priorities decide */
    bool chosen_by_operator;
    bool in_maintenance; /* this member */
    char election[256];  /* why the last election happened */
    millis election_time;
    uint64_t epoch;
    uint64_t id;
};

struct cluster_report cluster_report(const struct cluster *cluster);
const char *sm_state_name(enum sm_state state);
const char *sm_report_state(const struct sm_report *sm);
/* Whether this member is master, and is doing a master's work at this moment. */
bool cluster_is_serving(const struct cluster *cluster);

/* On the master: makes that member the leader, whatever the priorities; 0 lets them decide again.
 */
bool cluster_choose(struct cluster *cluster, uint64_t guid, struct error *error);
/* It outlasts a restart. Without `force`, the last SM able to lead refuses. */
bool cluster_set_maintenance(struct cluster *cluster, bool on, bool force, struct error *error);
/* On the master: forgets a member that is gone for good. */
void cluster_retire(struct cluster *cluster, uint64_t guid);
bool cluster_has_retired_member(const struct cluster *cluster);
