/* The cables that went down in the last day. A topology forgets a cable, and whatever hung on it;
 * these records say what used to be there. */
#pragma once

#include "fabric/topology.h"
#include "proto/telemetry.pb-c.h"
#include "smd/config/settings.h"
#include "smd/state/events.h"

enum { CABLES_KEPT = 4096 };

/* Each has two ends, and the first is on a switch if either is. Release it with cables_clear. */
typedef VECTOR(Smd__CableRecord *) cable_list;

/* The latest comes first. */
cable_list cables_read(const struct replica *replica, millis now);
void cables_clear(cable_list *cables);

/* The port that an end names; NULL if its node is gone. */
const struct port *cable_end_port(const struct topology *topology, const Smd__CableEnd *end);
/* Whether neither end has been given a cable since, this one or another. */
bool cable_is_down(const struct topology *topology, const Smd__CableRecord *cable);
/* How often the cable at that port was seen going down, in about the last hour. */
float cable_downs(const struct replica *replica, const struct topology *topology,
                  const struct port *port, millis now);

/* The rest is for the master. All borrowed. */
struct cable_parts {
    struct replica *replica;
    struct events *events;
    const struct settings *settings;
};

void cables_note_losses(const struct cable_parts *parts, const struct topology *before,
                        const struct topology *after, millis now);
/* Forgets those that last went down before `time`, and returns how many are left. */
size_t cables_forget(struct replica *replica, millis time);
