/* How often each link has gone down lately. The counts are records, so a new master carries on with
 * them. */
#pragma once

#include "fabric/topology.h"
#include "sync/replica.h"

/* Forgets the links that last went down before that time, which counts from 1970 as `now` does. */
void flaps_forget_before(struct replica *replica, millis time);
/* Counts a fall of the link at `port`. True if that makes `limit`, and the count then starts again.
 */
bool flaps_count_fall(struct replica *replica, const struct topology *topology,
                      const struct port *port, millis now, unsigned limit);
