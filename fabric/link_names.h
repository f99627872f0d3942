/* Link widths and speeds as the stock tools spell them, such as 4xHDR. */
#pragma once

#include "fabric/topology.h"

/* Puts the width and speed in a PortInfo. False, with nothing changed, if `text` does not start
 * with one. An extended speed also needs link_vouch_for_speeds on the end port. */
bool link_from_name(const char *text, uint8_t *info);
void link_vouch_for_speeds(uint8_t *info);

/* A lane that is faster than `most_mbps` is named as if it were that fast. */
struct label link_name(const struct topology *topology, const struct port *port,
                       unsigned most_mbps);
