/* Learns the multicast groups of a master that is no member, such as OpenSM, from its SA, so that a
 * takeover moves no MLID. That master falls silent as it hands over, which it does as soon as it
 * sees IsSM. So this holds the start of the cluster back, and asks again while it stands by. */
#pragma once

#include "smd/cluster/cluster.h"

/* All borrowed. */
struct predecessor_parts {
    struct loop *loop;
    struct mad_port *port;
    struct smps *smps;
    struct replica *replica;
    struct state *state;
    struct policy_state *policy;
    struct registry *registry;
    struct cluster *cluster;
};

struct predecessor;

/* Create it before SA's task is added. The cluster points at it: free it when the loop has ended.
 */
struct predecessor *predecessor_new(const struct predecessor_parts *parts);
void predecessor_free(struct predecessor *predecessor);
