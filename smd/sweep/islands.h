/* A split that heals before a survey has seen it leaves only links in Init. The other side may have
 * had a master of its own meanwhile. Private to sweep/. */
#pragma once

#include "fabric/topology.h"

/* The nodes that Active links joined to this port's switch in `known`, and no longer do in `found`.
 * A switch whose tables are forgotten anyway is left out. If `found` has gained another master's
 * port, it is every node of both, since that master can reach them. The caller frees `items`. */
guid_list islands_rejoined(const struct topology *known, const struct topology *found,
                           uint64_t own_guid);

/* Port 0 of the switch that the end port is on or hangs from, or 0. */
uint64_t islands_shore(const struct topology *topology, uint64_t port_guid);

/* Those of `end_ports` that are on any such switch, or hang from it. The caller frees `items`. */
guid_list islands_end_ports(const struct topology *known, const struct topology *found,
                            uint64_t own_guid, const struct guid_map *end_ports);
