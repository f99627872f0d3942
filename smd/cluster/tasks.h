/* SA and the port counters, as tasks of the master. They know nothing of roles or sweeps. */
#pragma once

#include "smd/cluster/cluster.h"
#include "smd/sa/sa.h"
#include "smd/telemetry/poller.h"

/* Each makes the part, gives it the callbacks that `parts` lacks, and has it serve while this
 * member does. The caller frees it. */
struct sa *cluster_run_sa(struct cluster *cluster, struct sa_parts parts);
struct poller *cluster_run_poller(struct cluster *cluster, struct poller_parts parts);
