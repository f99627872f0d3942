/* The policy in force, on any member. */
#pragma once

#include "fabric/policy.h"
#include "smd/state/events.h"
#include "smd/state/state.h"

struct policy_state;

/* It starts with the default policy. */
struct policy_state *policy_state_new(void);
void policy_state_free(struct policy_state *state);

/* Never NULL. Borrowed until the policy next changes; take a reference to keep it. */
const struct policy *policy_current(const struct policy_state *state);

/* Called after each change, on any member. */
typedef void policy_watcher(void *context, const struct policy *before, const struct policy *after);
void policy_watch(struct policy_state *state, policy_watcher *changed, void *context);

/* Takes over the caller's reference, and tells the watchers. */
void policy_install(struct policy_state *state, struct policy *policy);

/* What the master could not do as the policy asks, for the status. An empty text clears it. Returns
 * whether this is news. */
enum policy_warning {
    WARNING_PKEY_TABLE_FULL,
    WARNING_TOO_FEW_VLS,
    WARNING_VIRTUAL_PORTS,
    POLICY_WARNINGS
};
bool policy_set_warning(struct policy_state *state, enum policy_warning kind, const char *text);
const char *policy_warning(const struct policy_state *state, enum policy_warning kind);
