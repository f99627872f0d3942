/* What the policy's commands share. Private. */
#pragma once

#include "fabric/pkey_table.h"
#include "smd/control/policy.h"
#include "smd/policy/diff.h"
#include "smd/policy/peers.h"

enum { WATCH_FILES_MS = 2000 };

struct reading;

struct policy_manager {
    struct policy_parts parts;
    struct policy_versions *versions;
    struct policy_peers *peers;
    struct timer review, watch_files;
    Smd__PolicyFiles *edited; /* a lone member's files, to apply when it leads; may be NULL */
    uint64_t own_m_key;       /* as its files have it */
    struct error bad_files;
    struct reading *readings;
};

/* Each takes the policy manager as its context. */
extern const struct command reload_commands[], policy_history_commands[], partition_queries[],
    partition_commands[], replace_commands[], export_commands[];

/* policy.c */
void policy_manager_note_files(struct policy_manager *manager, const Smd__PolicyFiles *files);
/* Remembers that the operator has had these files applied, or seen them set aside. */
void policy_manager_files_seen(struct policy_manager *manager, uint64_t digest);
/* Counts the members whose disks may lack the version in force, and names one. */
size_t policy_manager_count_laggards(const struct policy_manager *manager, struct label *name);
bool version_has_next_keys(const Smd__PolicyVersion *version);
/* Makes the next keys the current ones. */
void policy_manager_use_keys(struct policy_manager *manager, const char *author);

/* policy_reload.c */
void reload_watch_files(void *manager);
void reload_stop(struct policy_manager *manager);
/* The version in force, with other files. It borrows from both. */
Smd__PolicyVersion version_with_files(const struct policy_manager *manager,
                                      const Smd__PolicyFiles *files);

/* policy_change.c */

struct policy_change {
    const Smd__PolicyVersion *draft;
    const char *summary;
    uint16_t pkey;  /* the call succeeds only once the ports are right about this key; 0 for none */
    bool only_adds; /* so that only its members matter */
    bool by_operator; /* it confirms the policy */
    bool settles;     /* it ends a split */
    bool dry_run;
    json_t *result; /* to add to, and to take over; may be NULL */
};

/* Whether the cluster is in a state to take such a change. */
bool policy_may_change(const struct policy_manager *manager, const struct policy_change *change,
                       struct error *error);
/* The caller owns the result, which is NULL if the draft must not be put in force. */
struct policy *policy_vet(const struct policy_manager *manager, const Smd__PolicyVersion *draft,
                          struct error *error);
/* Ends the call: when the change is on the standbys' disks and on the fabric, or is refused. */
void policy_change(struct policy_manager *manager, struct call *call, struct policy_change change);

json_t *json_version_id(const Smd__PolicyVersion *version);

/* Writes the partitions that commands have added into a draft, and retires those that are gone.
 * Free what it leaves there with draft_clear_added. */
void draft_set_added(Smd__PolicyVersion *draft, const struct policy_manager *manager,
                     const struct partitions *added);
void draft_clear_added(Smd__PolicyVersion *draft);

/* partition_list.c. Reads a P_Key or a name; `pkey` is 0 for a name that none has. Even on success
 * `error` holds the words for a partition that turns out not to exist. */
bool partition_named(const struct policy *policy, const char *text, uint16_t *pkey,
                     struct error *error);
