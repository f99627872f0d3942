/* Builds the parts of one member, over a loop, a port and a store that are handed in.
 * Only main.c and tests see this: no part does. */
#pragma once

#include "smd/cluster/cluster.h"
#include "smd/control/history.h"
#include "smd/control/probe.h"
#include "smd/control/query_sources.h"
#include "smd/control/routing.h"
#include "smd/control/sa.h"
#include "smd/control/status.h"
#include "smd/control/users.h"

/* All borrowed. */
struct member_setup {
    struct loop *loop;
    struct mad_port *port;
    struct store *store;
    const struct settings *settings; /* as its own flags and file have them */
    void (*ended)(void *context, const char *failure);
    void *context;
    callback *settings_changed; /* optional: the settings in force have changed */
};

/* In the order in which they are built. */
struct member {
    struct member_setup setup;
    struct settings settings; /* those in force, which the parts borrow */
    struct replica *replica;
    struct state *state;
    struct last_seen *last_seen;
    struct events *events;
    struct audit_trail *audit;
    struct damage *damage;
    struct policy_state *policy;
    struct registry *registry;
    struct smps *smps;
    struct sweeper *sweeper;
    struct cluster *cluster;
    struct notifier *notifier;
    struct supervisor *supervisor;
    struct control *control;
    struct user_sources users;
    struct status_sources status;
    struct policy_manager *policy_manager;
    struct jobs *jobs;
    struct observer *observer; /* only with --observe */
    struct bystander *bystander;
    struct predecessor *predecessor; /* only without */
    struct routing_sources routing;
    struct sa_sources sa;
    struct poller *poller;
    struct recorder *recorder;
    struct probe_sources probe;
    struct subnet_file *subnet_file;
    struct query_sources queries;
    struct sites *sites;
    struct history_sources history;
    struct webhooks *webhooks;
};

struct member *member_new(const struct member_setup *setup, struct error *error);
/* Its channels must have been detached. */
void member_free(struct member *member);
