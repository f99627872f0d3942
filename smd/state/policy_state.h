/* The policy in force. */
#pragma once

#include "base/setting.h"
#include "smd/state/events.h"
#include "smd/state/state.h"

struct policy_state;

/* Borrows all four. Watchers point at it: free the replica first. */
struct policy_state *policy_state_new(struct loop *loop, struct replica *replica,
                                      struct state *state, struct events *events);
void policy_state_free(struct policy_state *policy);
