/* The partitions that commands have made, which are laid over those of the partition file. They
 * change many times a second, so a copy shares all that it does not change, and neither copying nor
 * changing costs more when there are many. Once shared, a set is immutable and reference-counted.
 * Wherever a set is only read, NULL stands for an empty one. */
#pragma once

#include <stdatomic.h>

#include "fabric/partitions.h"

/* What commands have made of one P_Key. If the file defines the key too, this adds to that. */
struct tenant {
    struct partition partition;
    uint64_t made;  /* puts partitions in the order of their creation */
    bool deleted;   /* it is kept, so that the key is taken from ports that were away */
    bool contested; /* both sides of a split changed it, and this is what they have in common */
};

/* The caller clears the copy's partition, or hands it to tenants_put. */
struct tenant tenant_copy(const struct tenant *tenant);
/* Whether they ask the same of the fabric. NULL is like a deleted one. */
bool tenant_same(const struct tenant *a, const struct tenant *b);

struct tenants;

struct tenant_totals {
    size_t keys; /* deleted ones too, but never the default partition's */
    size_t partitions, members, sets, groups, contested;
    size_t with_sl[16];
};

/* The caller owns the result, and may change it until it shares it. */
struct tenants *tenants_copy(const struct tenants *tenants);
const struct tenants *tenants_ref(const struct tenants *tenants);
void tenants_unref(const struct tenants *tenants);
/* Takes over the arrays of the tenant's partition. */
void tenants_put(struct tenants *tenants, struct tenant tenant);

const struct tenant_totals *tenants_totals(const struct tenants *tenants);
/* NULL if commands never used the key. Bit 15 is ignored. */
const struct tenant *tenants_at(const struct tenants *tenants, unsigned pkey);
/* NULL also if it has been deleted. */
const struct partition *tenants_find(const struct tenants *tenants, unsigned pkey);
/* The lowest key above `after` whose partition has that name, or 0. */
unsigned tenants_next_named(const struct tenants *tenants, const char *name, unsigned after);

typedef VECTOR(struct grant) grant_list;
/* Appends the lines that name that port GUID, or with 0 those that name sets of ports. */
void tenants_grants(const struct tenants *tenants, uint64_t guid, grant_list *grants);

/* The lowest key above `after` that was put in either set since one was copied from the other, or
 * 0. What they share is skipped in large steps. */
unsigned tenants_next_change(const struct tenants *a, const struct tenants *b, unsigned after);

#define EACH_CHANGED_KEY(pkey, a, b)                                                               \
    for (unsigned pkey = 0; (pkey = tenants_next_change(a, b, pkey));)
#define EACH_TENANT_KEY(pkey, tenants) EACH_CHANGED_KEY(pkey, tenants, NULL)

/* Those that exist, oldest first. The caller frees `items`. */
typedef VECTOR(const struct tenant *) tenant_list;
tenant_list tenants_in_order(const struct tenants *tenants);
