/* Members of stream version 1 know no tenant records: they read and write the tenants' partitions
 * inlined in each policy version. While any is known, every change is therefore inlined in a new
 * version as well. Once none is, the next change empties the fields, so that they are never stale.
 *
 * What such a member has written is laid over the records on every member, and becomes records when
 * a newer member next makes a version. A store from that release is read in the same way. */
#pragma once

#include "smd/policy/tenant_store.h"
#include "smd/policy/versions.h"

enum { TENANT_RECORDS_STREAM = 2 };

/* All borrowed. */
struct policy_stores {
    struct replica *replica;
    struct policy_versions *versions;
    struct tenant_store *tenants;
};

/* The tenants in force: the records, and what the heads say beyond those. The caller owns one
 * reference. Call it whenever the heads have changed. */
const struct tenants *inlined_over_records(struct policy_stores stores);
/* Makes records of what the heads say beyond them. Follow it with inlined_commit. */
void inlined_take_in(struct policy_stores stores);

/* Whether a member that reads only the heads would miss no change. */
bool inlined_are_current(struct policy_stores stores);
/* Whether a change to the records needs a version too. */
bool inlined_need_version(struct policy_stores stores);
/* As policy_commit, with the tenants that the cluster's members need in the version. */
void inlined_commit(struct policy_stores stores, const Smd__PolicyVersion *draft,
                    const char *author, const char *summary,
                    const struct compiled_policy *compiled);
/* Commits a version that differs from the head in nothing else. */
void inlined_renew(struct policy_stores stores);
