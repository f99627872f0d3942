/* Keeps the cluster's policy: its commands, its reloads, its changes of key, and its status. */
#pragma once

#include "smd/config/settings.h"
#include "smd/control/status.h"

/* All borrowed. */
struct policy_parts {
    struct loop *loop;
    struct replica *replica;
    struct smps *smps;
    struct state *state;
    struct events *events;
    struct policy_state *policy;
    struct sweeper *sweeper;
    struct cluster *cluster;
    struct control *control;
    const struct settings *settings; /* as this member's flags and file had them at its start */
    struct settings *in_force;
    uint64_t own_guid;
};

struct policy_manager;

/* Puts the stored policy in force, or else this member's own. NULL if there is neither. Watchers
 * point at it: free it when the loop has ended. */
struct policy_manager *policy_manager_new(const struct policy_parts *parts, struct error *error);
void policy_manager_free(struct policy_manager *manager);

/* A status section. */
void policy_manager_add_status(void *manager, json_t *status);
