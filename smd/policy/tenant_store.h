/* The tenants' partitions as this member knows them. It keeps the newest record of each P_Key that
 * it has ever met in records of its own, so that following a master with an older store loses
 * nothing. On the master the replicated records are the same as its own. */
#pragma once

#include "smd/policy/tenant_records.h"
#include "sync/replica.h"

struct tenant_store;

/* Borrows the replica, whose watchers point at the result. `changed` is called soon after records
 * from another member have changed anything. */
struct tenant_store *tenant_store_new(struct loop *loop, struct replica *replica, uint64_t own_guid,
                                      callback *changed, void *context);
void tenant_store_free(struct tenant_store *store);

/* Borrowed, until the store next changes. The vector is never NULL. */
const struct tenants *tenant_store_tenants(struct tenant_store *store);
const Smd__TenantsSeen *tenant_store_seen(struct tenant_store *store);
/* NULL if the key was never used. Release it with message_free. */
Smd__TenantRecord *tenant_store_read(const struct tenant_store *store, unsigned pkey);

/* The number for a change that comes after all that this member has seen. */
uint64_t tenant_store_next_number(struct tenant_store *store);
uint64_t tenant_store_writer(const struct tenant_store *store);
/* Makes it the key's record. Its first side is a change of this member's. */
void tenant_store_put(struct tenant_store *store, const Smd__TenantRecord *draft);
/* Makes each key in which `after` differs from `before` as it is in `after`. */
void tenant_store_apply(struct tenant_store *store, const struct tenants *before,
                        const struct tenants *after);
/* Notes that the records now have the effect of those changes. */
void tenant_store_join(struct tenant_store *store, const Smd__TenantsSeen *seen);

/* For a new master: brings the replicated records up to this member's own. */
void tenant_store_record(struct tenant_store *store);

/* What a member that has seen `theirs` lacks. Release it with message_free. */
Smd__TenantsOffer *tenant_store_offer(struct tenant_store *store, const Smd__TenantsSeen *theirs);
void tenant_store_take(struct tenant_store *store, const Smd__TenantsOffer *offer);
