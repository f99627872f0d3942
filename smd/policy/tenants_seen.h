/* Which changes to the tenants' partitions a member has seen: a version vector. A change is known
 * by its writer and its number, and whoever has one has all earlier ones of that writer. This tells
 * a newer record from an older one, and both from one that the other side of a split wrote. */
#pragma once

#include <stdbool.h>

#include "proto/policy.pb-c.h"

/* NULL is like a vector that has seen nothing. */

bool seen_has(const Smd__TenantsSeen *seen, uint64_t writer, uint64_t number);
bool seen_includes(const Smd__TenantsSeen *seen, const Smd__TenantsSeen *other);
uint64_t seen_highest(const Smd__TenantsSeen *seen);

/* These replace `*seen`, which is then not NULL. Release it with message_free. */
void seen_add(Smd__TenantsSeen **seen, uint64_t writer, uint64_t number);
void seen_join(Smd__TenantsSeen **seen, const Smd__TenantsSeen *other);
