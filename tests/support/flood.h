/* Where a multicast packet goes, by the tables that a topology's switches hold. It reads the blocks
 * for itself, apart from the product's code. */
#pragma once

#include "fabric/topology.h"

/* Adds to `copies`, which is by port, what each end port receives. False if the packet loops. */
bool flood_from(const struct topology *topology, const struct port *sender, unsigned mlid,
                unsigned *copies);
