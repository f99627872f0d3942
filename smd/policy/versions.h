/* The policy's versions. Each names its ancestors, so any member can tell a newer one from an older
 * one, and both from a rival. A member keeps the newest that it has ever seen, whoever leads. */
#pragma once

#include "smd/policy/source.h"
#include "smd/state/policy_state.h"

struct policy_versions;

/* Borrows all four, and installs what is stored. Until something is, `own` is in force as version
 * 0. `own` is NULL if this member's files are bad, and then the result is NULL unless a policy is
 * stored. The replica's watchers point at the result: let no frame arrive after it is freed. */
struct policy_versions *policy_versions_new(struct loop *loop, struct replica *replica,
                                            struct events *events, struct policy_state *state,
                                            const Smd__PolicyFiles *own, bool confirmed);
void policy_versions_free(struct policy_versions *versions);

/* Everything returned is borrowed, until the policy next changes. */

/* The one in force. Never NULL. */
const Smd__PolicyVersion *policy_head(const struct policy_versions *versions);
/* policy_files_digest of its files. */
uint64_t policy_versions_files_digest(const struct policy_versions *versions);
/* Those with no known successor, the one in force first. None while that is version 0. */
Smd__PolicyHeads policy_heads(const struct policy_versions *versions);
/* Whether that version is one of those, or led to one. */
bool policy_versions_know(const struct policy_versions *versions, uint64_t id);
/* Whether this member's disk holds the heads. */
bool policy_versions_are_stored(struct policy_versions *versions);
/* Takes a version from another member into account. */
void policy_versions_consider(struct policy_versions *versions, const Smd__PolicyVersion *version);

/* Whether it is sure that this member has missed no change. */
bool policy_is_confirmed(const struct policy_versions *versions);
void policy_set_confirmed(struct policy_versions *versions, bool confirmed);
/* Why the newest version cannot be used here, or NULL. */
const char *policy_versions_fault(const struct policy_versions *versions);

/* The versions on record, newest first. Release them with policy_history_clear. */
typedef VECTOR(Smd__PolicyVersion *) policy_history;
policy_history policy_history_read(const struct policy_versions *versions);
void policy_history_clear(policy_history *history);

/* The rest is for the master. */

/* Makes a copy of `draft` the successor of every head, and puts it in force. It must compile. */
void policy_commit(struct policy_versions *versions, const Smd__PolicyVersion *draft,
                   const char *author, const char *summary);
/* Puts the heads on record, which a snapshot from an earlier master may have lacked. */
void policy_versions_record(struct policy_versions *versions);

/* Whether two versions ask for the same, whatever their history. */
bool policy_versions_agree(const Smd__PolicyVersion *a, const Smd__PolicyVersion *b);
