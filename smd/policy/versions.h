/* The policy's versions. Each names its ancestors, so any member can tell a newer one from an older
 * one, and both from the other side of a split. A member keeps the newest that it has ever seen,
 * whoever leads. */
#pragma once

#include "smd/policy/source.h"
#include "smd/state/policy_state.h"

struct policy_versions;

/* Borrows all three, and compiles what is stored. Until something is, `own` is in force as version
 * 0. `own` is NULL if this member's files are bad, and then the result is NULL unless a policy is
 * stored. `changed` is called whenever what the functions below return may have changed. The
 * replica's watchers point at the result: let no frame arrive after it is freed. */
struct policy_versions *policy_versions_new(struct loop *loop, struct replica *replica,
                                            struct events *events, const Smd__PolicyVersion *own,
                                            bool confirmed, callback *changed, void *context);
void policy_versions_free(struct policy_versions *versions);

/* Everything returned is borrowed, until the policy next changes. */

/* The one in force. Never NULL. */
const Smd__PolicyVersion *policy_head(const struct policy_versions *versions);

/* A large policy takes long to compile, so that is done on a worker, and may trail the heads. */
struct compiled_policy {
    const struct policy *policy; /* it has no tenants */
    uint64_t files_digest;       /* policy_files_digest of the files that it came from */
};

struct compiled_policy policy_versions_compiled(const struct policy_versions *versions);
bool policy_versions_are_compiled(const struct policy_versions *versions);
/* Whether what is compiled may lack a change that another master has made. */
bool policy_versions_may_be_stale(const struct policy_versions *versions);

/* Those with no known successor, the one in force first. None while that is version 0. */
Smd__PolicyHeads policy_heads(const struct policy_versions *versions);
/* Whether that version is one of those, or led to one. */
bool policy_versions_know(const struct policy_versions *versions, uint64_t id);
/* Whether `newer` is `older`, or came of it. */
bool policy_version_supersedes(const Smd__PolicyVersion *newer, const Smd__PolicyVersion *older);
/* Whether this member's disk holds the heads, and they are in force. */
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
/* The same in two steps, of which a worker can take the second. That releases `packed`. */
typedef VECTOR(struct blob *) packed_history;
packed_history policy_history_packed(const struct policy_versions *versions);
policy_history policy_history_unpack(packed_history packed);

/* The rest is for the master. */

/* Marks a version that changes nothing but the inlined tenants. The next one takes its place in the
 * history. */
extern const char summary_of_inlining[];

/* Makes a copy of `draft` the successor of every head, and puts it in force. It must compile;
 * `compiled` is the result if the caller has it, and otherwise NULL. */
void policy_commit(struct policy_versions *versions, const Smd__PolicyVersion *draft,
                   const char *author, const char *summary, const struct compiled_policy *compiled);
/* Puts the heads on record, which a snapshot from an earlier master may have lacked. */
void policy_versions_record(struct policy_versions *versions);

/* Whether two versions ask for the same, whatever their history and the tenants in them. */
bool policy_versions_agree(const Smd__PolicyVersion *a, const Smd__PolicyVersion *b);
