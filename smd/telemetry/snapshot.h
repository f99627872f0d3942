/* The subnet, its counters and its lost cables at one moment. Nothing in a snapshot changes, so a
 * worker can take its time over one. */
#pragma once

#include "fabric/subnet.h"
#include "smd/state/drains.h"
#include "smd/telemetry/cables.h"
#include "smd/telemetry/records.h"

struct snapshot {
    const struct subnet *subnet;
    const struct topology *topology;
    struct settings limits;
    millis now; /* since 1970 */
    cable_list cables;
    struct blob **records;         /* by node */
    struct node_tallies **tallies; /* by node, once they have been asked for */
    drain_list drains;
    struct blob *kept_plan;  /* for kept_plan_open; NULL if there is none */
    struct blob *plan_terms; /* its RECORD_CABLE_TERMS */
};

/* On the loop. It takes references of its own. */
struct snapshot *snapshot_new(const struct subnet *subnet, const struct replica *replica,
                              const struct settings *limits, millis now);
/* One for another worker, without the cables, the drains and the plan. */
struct snapshot *snapshot_copy_counters(const struct snapshot *snapshot);
/* Accepts NULL. */
void snapshot_free(struct snapshot *snapshot);

/* Never NULL, and borrowed from the snapshot. */
const struct node_tallies *snapshot_tallies(struct snapshot *snapshot, const struct node *node);
const struct tally *snapshot_tally(struct snapshot *snapshot, const struct port *port);

/* The share of its link's rate that a port last sent at, from 0 to 1. */
double snapshot_load(struct snapshot *snapshot, const struct port *port);
