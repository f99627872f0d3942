/* What the steps that write the policy share. Private to pkeys.c, qos.c and ports.c. */
#pragma once

#include "smd/sweep/pass.h"

/* It changes with the policy, and is never 0. */
static inline uint64_t policy_stamp(const struct pass *pass)
{
    return pass->policy->serial + 1;
}

/* Whether the node's tables and links are those of the published subnet, and every link is up. */
bool node_is_as_published(const struct pass *pass, const struct node *node);

/* pkeys.c. Whether the link may carry traffic: its end port and the facing switch port hold their
 * keys. */
bool pkeys_protect_link(const struct pass *pass, const struct port *port);
/* Which ways a switch's external port is to enforce. False to leave that as it is. */
bool pkeys_enforcement(const struct pass *pass, const struct port *port, enum enforcement *ways);

/* ports.c. How many data VLs the port will have once it is set up. */
unsigned ports_planned_vls(const struct pass *pass, const struct port *port);
