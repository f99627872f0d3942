/* Wires the parts of one member together, over a loop, a port and a store that are handed in.
 * Only main.c and tests see this: no part does. */
#pragma once

#include "smd/cluster/cluster.h"
#include "smd/config/policy_settings.h"
#include "smd/control/status.h"
#include "smd/sa/sa.h"
#include "smd/telemetry/settings.h"

struct member_settings {
    struct cluster_settings cluster;
    struct sweep_settings sweep;
    struct smp_settings smp;
    struct sa_settings sa;
    struct policy_settings policy;
    struct telemetry_settings telemetry;
};

typedef VECTOR(struct setting_group) setting_groups;

/* Appends the groups that fill `settings`. */
void member_list_settings(struct member_settings *settings, setting_groups *groups);

/* All borrowed. */
struct member_setup {
    struct loop *loop;
    struct mad_port *port;
    struct store *store;
    const struct member_settings *settings;
    void (*ended)(void *context, const char *failure);
    void *context;
};

enum { WIRINGS = 4 };

struct member {
    struct replica *replica;
    struct smps *smps;
    struct state *state;
    struct events *events;
    struct policy_state *policy;
    struct registry *registry;
    struct sweeper *sweeper;
    struct cluster *cluster;
    struct notifier *notifier;
    struct supervisor *supervisor;
    struct control *control;
    struct status_sources status;
    void *wired[WIRINGS];
};

/* Each wire_*.c attaches one subject's parts and commands to the core above. `stop` gets what
 * `start` left in `own`, unless that is NULL. It runs after every sweep and barrier has ended. */
struct wiring {
    bool (*start)(struct member *member, const struct member_setup *setup, void **own,
                  struct error *error);
    void (*stop)(void *own);
};

extern const struct wiring policy_wiring, routing_wiring, sa_wiring, telemetry_wiring;

/* What the sweeper works with, and the observer that stands in for it. */
struct sweep_parts member_sweep_parts(const struct member *member,
                                      const struct member_setup *setup);

struct member *member_new(const struct member_setup *setup, struct error *error);
/* Its channels must have been detached. */
void member_free(struct member *member);
