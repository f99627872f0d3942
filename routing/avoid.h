/* Keeping routes off the links that are drained or flapping, without cutting the fabric in two. */
#pragma once

#include "fabric/topology.h"

/* Whether the port's cable joins two different switches. */
bool port_joins_switches(const struct topology *topology, const struct port *port);

/* Sets flags on both ends of such a link; or, given a switch's port 0, of all its links. */
void avoid_flag(struct topology *topology, struct port *port, unsigned flags);

/* Sets PORT_AVOIDED on each link that is PORT_DRAINED or PORT_FLAPPING, but for the fewest that
 * keep all switches joined; a drained switch thus hangs on by one link. Clears it on all others. */
void avoid_links(struct topology *topology);

/* Takes the cable out; or, given a switch's port 0, all its cables. Indexes stay as they are. */
void avoid_unplug(struct topology *topology, struct port *port);
