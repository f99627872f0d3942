/* Where each host was last seen. A topology forgets a host that is down, but a scheduler must go on
 * knowing its place. There is one stored record for each leaf, and a host stays in it until
 * another takes its port of the switch, or the operator forgets it. */
#pragma once

#include "base/loop.h"
#include "smd/state/state.h"

struct last_seen;

/* Keeps the records while this member leads. It borrows all three, and watches the state: free the
 * state first. */
struct last_seen *last_seen_new(struct loop *loop, struct replica *replica, struct state *state);
void last_seen_free(struct last_seen *seen);

/* For the master: forgets an adapter's port. */
void last_seen_forget(struct replica *replica, uint64_t port_guid);

/* References to the records, taken on the loop. Release them with seen_leaves_clear. */
typedef VECTOR(struct blob *) seen_leaves;
seen_leaves last_seen_take(const struct replica *replica);
void seen_leaves_clear(seen_leaves *leaves);

/* On any thread: a copy of `live` with the missing hosts, and their switches, put back. It is good
 * only for its names and cables. The caller frees it. */
struct topology *last_seen_restore(const seen_leaves *leaves, const struct topology *live);
