/* Where a multicast packet goes, by the tables that a topology's switches hold. It reads the blocks
 * for itself, apart from the product's code. */
#pragma once

#include "fabric/topology.h"

struct flood {
    const struct topology *topology;
    unsigned mlid;
    unsigned *copies; /* by port */
    /* Whether the packet, come in by `entry`, crosses the link at `exit`. NULL for always. */
    bool (*passes)(const struct flood *flood, const struct port *entry, const struct port *exit);
    const void *context;
};

/* Adds to `copies` what each end port receives. False if the packet loops. */
bool flood_run(const struct flood *flood, const struct port *sender);
/* The same by the forwarding tables alone. */
bool flood_from(const struct topology *topology, const struct port *sender, unsigned mlid,
                unsigned *copies);
