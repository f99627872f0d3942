/* The policy in force, on any member. */
#pragma once

#include "fabric/policy.h"
#include "smd/state/events.h"
#include "smd/state/state.h"

struct policy_state;

/* Borrows all four. Watchers point at it: free the replica first. */
struct policy_state *policy_state_new(struct loop *loop, struct replica *replica,
                                      struct state *state, struct events *events);
void policy_state_free(struct policy_state *state);

/* Never NULL. Borrowed until the policy next changes; take a reference to keep it. */
const struct policy *policy_current(const struct policy_state *state);

/* Called after each change, on any member. */
typedef void policy_watcher(void *context, const struct policy *before, const struct policy *after);
void policy_watch(struct policy_state *state, policy_watcher *changed, void *context);

/* Takes over the caller's reference, and tells the watchers. */
void policy_install(struct policy_state *state, const struct policy *policy);

/* False while this member may have missed a change. It then leaves working ports' keys alone. */
bool policy_is_confirmed(const struct policy_state *state);
void policy_set_confirmed(struct policy_state *state, bool confirmed);
