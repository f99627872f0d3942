/* The reconciler: observe, plan, verify, write the difference, publish. It runs one sweep at a
 * time, and whatever is asked for meanwhile goes into the next. */
#pragma once

#include <jansson.h>

#include "routing/routing.h"
#include "smd/config/settings.h"
#include "smd/state/events.h"
#include "smd/state/policy_state.h"
#include "smd/state/registry.h"
#include "smd/state/state.h"
#include "smd/sweep/baseliner.h"
#include "smd/sweep/job_routes.h"
#include "smd/sweep/survey.h"

/* What steps carry from one sweep to the next. It is zeroed when a master starts. */
struct sweep_memory {
    bool routes_unsettled;       /* the published tables were not made for the published cabling */
    uint64_t multicast_revision; /* of the registry, as the published MFTs hold it; 0 if unsure */
    bool multicast_loops;        /* the event that its trees hold a credit loop has been given */
    struct blob *waits;          /* of the published routes, or NULL; owned */
    uint64_t planned_policy; /* 1 + the serial of the one that the last pass met in full; or 0 */
    bool adaptive_stands;    /* the published groups were made for the published routes */
    bool named_foreign_adaptive; /* an event has said that another SM left it on */
    uint64_t adaptive_silent;   /* the switch that left the last passes' adaptive SMPs unanswered */
    unsigned adaptive_silences; /* in how many of them */
    struct settings planned_settings; /* a copy of the last pass's */
    /* End ports that got a Set without ClientReregister since every switch was last checked. */
    struct guid_map quietly_set;
};

static inline void sweep_memory_clear(struct sweep_memory *memory)
{
    blob_unref(memory->waits);
    settings_clear(&memory->planned_settings);
    guid_map_clear(&memory->quietly_set);
    *memory = (struct sweep_memory){0};
}

/* All borrowed, but for `memory` and `baseliner`, which the sweeper provides. */
struct sweep_parts {
    struct loop *loop;
    struct smps *smps;
    struct replica *replica;
    struct state *state;
    struct events *events;
    const struct settings *settings;
    struct policy_state *policy;
    struct registry *registry;
    uint64_t own_guid;
    struct sweep_memory *memory;
    struct baseliner *baseliner;
    job_source *jobs; /* NULL until sweeper_ask_for_jobs */
    void *jobs_context;
};

enum port_action { PORT_ENABLE, PORT_DISABLE, PORT_RESET };

struct port_order {
    uint64_t node; /* a switch */
    unsigned port;
    enum port_action action;
};

/* What may have happened to a port's virtual ports, from least to most. */
enum vport_news { NO_VPORT_NEWS, VPORTS_UNHEARD_OF, VPORT_STATES_CHANGED, VPORTS_CHANGED };

/* What one sweep is to do besides its usual work. */
struct sweep_orders {
    bool reroute;         /* rebalance now, whatever holds */
    bool hold_down_ended; /* rebalance, unless something speaks against it */
    bool verify;          /* read every forwarding table back, and check them as they are found */
    bool retry;           /* ask once more for all that devices have refused */
    VECTOR(struct port_order) ports;
    struct guid_map reregister; /* end ports that get ClientReregister */
    struct guid_map vport_news; /* by the GUID of a physical port */
    bool polls_vports;          /* read the states of all, in case a trap was lost */
};

/* The part of a request that the settings and the policy decide. It borrows from both. */
/* It borrows `lfts_file` from the settings, so take a reference before a worker gets it. */
struct routing_request routing_request_for(const struct settings *settings,
                                           const struct policy *policy);

struct sweeper;

struct sweeper *sweeper_new(const struct sweep_parts *parts);
void sweeper_free(struct sweeper *sweeper);

/* Called after each survey, and so before any write that rests on it. The topology is borrowed. */
typedef void survey_listener(void *context, const struct topology *topology, bool cabling_changed);
void sweeper_on_survey(struct sweeper *sweeper, survey_listener *listener, void *context);

/* Surveys the fabric once, and writes nothing. */
void sweeper_discover(struct sweeper *sweeper);

enum sweep_origin {
    FROM_MIRROR,    /* the published subnet, less what its master left in doubt */
    FROM_DISCOVERY, /* what sweeper_discover has just found; tables are read back */
    FROM_NOTHING,
};

/* Starts the master's work, or starts it afresh. */
void sweeper_start(struct sweeper *sweeper, enum sweep_origin origin);
/* Abandons any sweep, and forgets what was known. */
void sweeper_stop(struct sweeper *sweeper);
/* While held, the current sweep finishes and no other starts. */
void sweeper_hold(struct sweeper *sweeper, bool held);

/* Each asks for a sweep, and does nothing unless the master's work has been started. */
void sweeper_look_at(struct sweeper *sweeper, uint64_t node_guid, enum attention attention);
void sweeper_look_everywhere(struct sweeper *sweeper, enum attention attention);
/* Has the node read again, its tables included. */
void sweeper_doubt(struct sweeper *sweeper, uint64_t node_guid);
/* Has the end port's host ask SA for everything again. */
void sweeper_reregister(struct sweeper *sweeper, uint64_t port_guid);
/* A trap has told of the physical port's virtual ones. */
void sweeper_look_at_vports(struct sweeper *sweeper, uint64_t port_guid, enum vport_news news);
/* What is wanted has changed, though the fabric has not. */
void sweeper_replan(struct sweeper *sweeper);
/* Called when the settings have changed. */
void sweeper_follow_settings(struct sweeper *sweeper);

/* The orders for the next sweep, to add to. Follow it with sweeper_await. */
struct sweep_orders *sweeper_orders(struct sweeper *sweeper);
/* What the last sweep found, if it was ordered to verify; or NULL. Borrowed, for its waiters. */
json_t *sweeper_check(const struct sweeper *sweeper);

/* Calls back after the next sweep to start has ended, or this member has stopped leading. `problem`
 * is NULL if the fabric then holds all that is wanted. */
typedef void sweep_waiter(void *context, const char *problem);
void sweeper_await(struct sweeper *sweeper, sweep_waiter *done, void *context);

/* Strings are borrowed until the loop's next turn. */
struct sweep_status {
    bool busy;
    bool converged;      /* nothing is known that still has to be written */
    bool m_key_refused;  /* some port keeps another M_Key than the policy's */
    bool has_finished;   /* at least one sweep, since the start */
    const char *stage;   /* NULL between sweeps */
    const char *problem; /* why the last sweep left something undone, or NULL */
    millis rebalance_in; /* NEVER unless a hold-down is running */
    size_t nodes_found;
    uint64_t sweeps;
    millis last_duration;
    uint64_t progress; /* changes for as long as a sweep is getting anywhere */
    uint64_t writes;   /* Sets sent since the start */
};

struct sweep_status sweeper_status(const struct sweeper *sweeper);
