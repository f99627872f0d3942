/* What hosts have registered with SA. */
#pragma once

#include "smd/state/events.h"
#include "smd/state/state.h"

struct registry;

/* Borrows all four. Watchers point at it: free the replica first. */
struct registry *registry_new(struct loop *loop, struct replica *replica, struct state *state,
                              struct events *events);
void registry_free(struct registry *registry);
