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
    callback *settings_changed; /* called when `in_force` has */
    void *context;
};

struct settings_state {
    struct settings own; /* as this member's flags and files last had them */
    text_list unusable;  /* names in force that this member cannot follow */
    bool are_edited;     /* a lone member's, to apply when it leads */
    /* The IDs of the last versions that were applied, checked for gaps, and digested. */
    uint64_t followed, completed, digested;
    Smd__SettingsNote *digests;
    uint64_t tables_offered; /* the digest of its lfts_file at its last start, reload or reroute */
};

/* Commands may read the first five. */
struct policy_manager {
    struct policy_parts parts;
    struct policy_stores stores;
    struct policy_peers *peers;
    struct error bad_files; /* what is wrong with this member's own; may be empty */
    struct settings_state settings;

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

/* Of the settings in force. Borrowed until the next call. */
const Smd__SettingsNote *policy_manager_digests(struct policy_manager *manager);
