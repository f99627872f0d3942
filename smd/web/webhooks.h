/* Tells other systems when the master or the health changes, as Standard Webhooks describes. Only
 * the master sends. What waits to be sent is a record, so a new master carries on with it. */
#pragma once

#include "smd/cluster/cluster.h"
#include "smd/control/control.h"

/* All borrowed. */
struct webhook_parts {
    struct loop *loop;
    struct replica *replica;
    struct events *events;
    struct cluster *cluster;
    struct control *control;
    const struct settings *settings;
};

struct webhooks *webhooks_new(const struct webhook_parts *parts);
/* After control_free. It accepts NULL. */
void webhooks_free(struct webhooks *webhooks);
