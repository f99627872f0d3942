/* What follows when a store was damaged. The store leaves the record "damage" in place of what it
 * lost. A sound master's snapshot mends a standby; a damaged master is mended by its standbys,
 * before its snapshot replaces their copies. This also tells of a store that was set aside. */
#pragma once

#include "proto/sync.pb-c.h"
#include "smd/state/events.h"

struct damage;

/* Borrows all three. The replica's note handlers point at the result. */
struct damage *damage_new(struct loop *loop, struct replica *replica, struct events *events,
                          const char *member_name);
void damage_free(struct damage *damage);

/* Whether a record that grants memberships may be among the lost. Watch RECORD_DAMAGE for changes,
 * on the master too. */
bool damage_hides_policy(const struct replica *replica);
/* On the master, once it has written what it holds second copies of. */
void damage_forget_mended(struct replica *replica);
/* On the master: the operator takes the records as they are. */
void damage_accept(struct replica *replica);

/* Sends a leader the records that its snapshot has lost, and returns whether there were any. */
bool damage_mend_leader(struct replica *replica, uint64_t leader, const struct records *snapshot);

/* The keys that are still lost. NULL if there are none. Release it with message_free. */
Smd__Damage *damage_losses(const struct damage *damage, bool *policy_is_hidden);
/* The stores that this member and those that it hears from have set aside, and still keep. */
void damage_each_set_aside(const struct damage *damage,
                           void (*visit)(void *context, const Smd__SetAside *store), void *context);
