/* Runs the operator's scripts when this member's state changes: one at a time, in order. */
#pragma once

#include "smd/cluster/cluster.h"

struct notifier;

/* NULL if no script is set. Otherwise `loop` must be a libuv loop. */
struct notifier *notifier_new(struct loop *loop, struct cluster *cluster,
                              const struct settings *settings);
/* Queues a last run, with the state "stopped". What is queued still runs, before the loop ends. */
void notifier_free(struct notifier *notifier);
