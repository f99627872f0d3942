/* Wires the parts of one member together, over a loop, a port and a store that are handed in.
 * Only main.c and tests see this: no part does. */
#pragma once

#include "smd/cluster/cluster.h"
#include "smd/control/status.h"
#include "smd/sa/sa.h"

struct member_settings {
    struct cluster_settings cluster;
    struct sweep_settings sweep;
    struct smp_settings smp;
    struct sa_settings sa;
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

struct member {
    struct replica *replica;
    struct smps *smps;
    struct state *state;
    struct events *events;
    struct sweeper *sweeper;
    struct sa *sa;
    struct cluster *cluster;
    struct control *control;
    struct status_sources status;
};

struct member *member_new(const struct member_setup *setup, struct error *error);
/* Its channels must have been detached. */
void member_free(struct member *member);
