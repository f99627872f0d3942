/* A tenant's partition to and from its record, and how two records of one P_Key become one. */
#pragma once

#include "fabric/tenants.h"
#include "smd/policy/tenants_seen.h"

/* Release every record that these return with message_free. */

/* A record with one side, which that change wrote. */
Smd__TenantRecord *tenant_record_new(const struct tenant *tenant, uint64_t writer, uint64_t number);
/* Whether a record from a disk or a peer can be used. Accepts NULL. */
bool tenant_record_is_valid(const Smd__TenantRecord *record);

/* One side alone, and what is in force: only what every side has. The caller owns the result. */
struct tenant tenant_of_side(const Smd__TenantRecord *record, size_t side);
struct tenant tenant_of_record(const Smd__TenantRecord *record);

/* Whether it has a side that is not among the changes in `seen`. */
bool tenant_record_is_news(const Smd__TenantRecord *record, const Smd__TenantsSeen *seen);
/* Each keeps the sides that the other's holder has not seen and replaced. `ours` may be NULL. */
Smd__TenantRecord *tenant_record_merge(const Smd__TenantRecord *ours,
                                       const Smd__TenantsSeen *we_saw,
                                       const Smd__TenantRecord *theirs,
                                       const Smd__TenantsSeen *they_saw);
