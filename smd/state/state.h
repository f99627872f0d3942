/* The published subnet. On the master it is what the last sweep left; on a standby it is rebuilt
 * from the mirrored records. */
#pragma once

#include "fabric/subnet.h"
#include "sync/replica.h"

struct state;

/* Borrows the replica, whose watchers point at the state: free the replica first. */
struct state *state_new(struct loop *loop, struct replica *replica);
void state_free(struct state *state);

/* NULL if there is none. Borrowed until the loop's next turn; take a reference to keep it. On a
 * standby it may trail the records by a moment. */
const struct subnet *state_subnet(const struct state *state);
/* Whether the records hold a subnet. */
bool state_has_mirror(const struct state *state);

/* The version rises with each change that a master sends. While the subnet trails a version, a
 * worker is about to bring it up to that. */
uint64_t state_version(const struct state *state);
bool state_trails(const struct state *state, uint64_t version);
bool state_is_current(const struct state *state);
/* Has the worker start now, if it has anything to do. */
void state_hurry(struct state *state);
/* Does the worker's part at once, which holds the loop. */
void state_catch_up(struct state *state);

/* Called after each change, on any member. Either subnet may be NULL. */
typedef void subnet_watcher(void *context, const struct subnet *before, const struct subnet *after);
void state_watch(struct state *state, subnet_watcher *changed, void *context);
/* For those that compare the two subnets whole. Each is called in a later turn of the loop, and
 * before the next change. */
enum subnet_source { ANY_SOURCE, OWN_SWEEP };
void state_watch_later(struct state *state, enum subnet_source source, subnet_watcher *changed,
                       void *context);
bool state_is_telling(const struct state *state);

/* The rest is for the master. */

/* Tells the standbys that the records no longer describe the fabric. Unless `keep_serving`, this
 * member's own subnet goes too. */
void state_distrust(struct state *state, bool keep_serving);
/* A host joins a partition's group the moment that its P_Key table shows the key (Linux,
 * ipoib_ib_dev_flush on IB_EVENT_PKEY_CHANGE), so SA must know of the key before it is written.
 * The blob holds struct coming_pkey, and counts until the next publication. The setter takes over
 * the caller's reference; the getter lends one, or NULL. */
void state_set_coming_pkeys(struct state *state, struct blob *pkeys);
struct blob *state_coming_pkeys(const struct state *state);
/* Takes over the caller's reference. */
void state_publish(struct state *state, struct subnet *subnet);

/* The same in steps, which do not hold the loop. The caller owns the publication. */
struct publication *publication_new(const struct state *state);
/* Takes over the caller's reference. This and publication_free may run on a worker. */
void publication_prepare(struct publication *publication, struct subnet *subnet);
/* True once the subnet is published. Until then, call it again in each turn of the loop. */
bool state_publish_piece(struct state *state, struct publication *publication);
/* Accepts NULL. */
void publication_free(struct publication *publication);

/* How the installed routes were made, which outlives a restart. `memo` is zeroed or holds one. */
void state_read_routing(const struct state *state, struct routing_memo *memo);
