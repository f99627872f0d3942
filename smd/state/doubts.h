/* The master's word that it is about to change a node. It passes a barrier before the change, and
 * is withdrawn with the batch that describes the result, so a successor knows what to read again.
 */
#pragma once

#include "fabric/topology.h"
#include "sync/replica.h"

void doubts_raise(struct replica *replica, uint64_t node_guid, unsigned doubts);
bool doubts_any(const struct replica *replica);
void doubts_withdraw_all(struct replica *replica);
/* Adds the recorded doubts to the nodes of `topology`. */
void doubts_apply(const struct replica *replica, struct topology *topology);
