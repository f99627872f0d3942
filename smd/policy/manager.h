/* Keeps the cluster's policy in force on this member: the administrator's versions, the tenants'
 * partitions over them, and the ring of keys. Changes are asked for through change.h. */
#pragma once

#include "smd/cluster/cluster.h"
#include "smd/policy/peers.h"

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
    const struct settings *settings; /* as this member's flags and file had them at its start */
    struct settings *in_force;
    uint64_t own_guid;
};

/* Commands may read the first four. */
struct policy_manager {
    struct policy_parts parts;
    struct policy_stores stores;
    struct policy_peers *peers;
    struct error bad_files; /* what is wrong with this member's own; may be empty */

    bool serving;
    struct timer review, watch_files;
    Smd__PolicyFiles *edited; /* a lone member's files, to apply when it leads; may be NULL */
    uint64_t own_m_key;       /* as its files have it */
    struct reading *readings;
    struct policy_change *changes; /* in turn: only the first is being vetted */
    struct timer next_change;
    struct tenant_queue *tenant_queue;
};

/* Puts the stored policy in force, or else this member's own. NULL if there is neither. Watchers
 * point at it: free it when the loop has ended, and after every sweep and barrier. */
struct policy_manager *policy_manager_new(const struct policy_parts *parts, struct error *error);
void policy_manager_free(struct policy_manager *manager);
