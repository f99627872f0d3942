/* Drains: the marks that operators made, each with who made it, why and until when. The drain of a
 * switch also remembers its cables, by which it knows a switch that takes its place. */
#pragma once

#include "fabric/cable_check.h"
#include "proto/cabling.pb-c.h"
#include "smd/state/events.h"
#include "smd/state/marks.h"

enum { LONGEST_DRAIN_REASON = 400 };

struct drain {
    struct mark mark;
    Smd__DrainRecord *story; /* never NULL; empty if an earlier release made the drain */
};

/* In order of GUID and port. Release it with drains_clear, on any thread. */
typedef VECTOR(struct drain) drain_list;
drain_list drains_read(const struct replica *replica);
void drains_clear(drain_list *drains);

/* Whether some drain is of that port's cable, which need not be plugged in, or of its switch. */
bool drains_cover(const drain_list *drains, uint64_t node, unsigned port);
/* The same, for either end of the port's cable. */
bool drains_cover_port(const drain_list *drains, const struct topology *topology,
                       const struct port *port);

enum drain_state { DRAIN_IN_PLACE, DRAIN_UNPLUGGED, DRAIN_SWAPPED };
enum drain_state drain_state(const struct drain *drain, const struct topology *topology);
bool drain_has_expired(const struct drain *drain, millis now);

/* How the cables of a drained switch differ from `kept`; or, if that is NULL or lacks the switch,
 * from what they were when it was drained. The caller clears the result. */
struct cable_check drain_check_cables(const struct drain *drain, const struct cable_plan *kept,
                                      const struct topology *topology);

/* The rest is for the master. */

/* What is left out stays as it was, if the port is drained already. */
struct drain_terms {
    const char *reason; /* may be NULL */
    const char *author;
    millis now;
    bool sets_expiry;
    millis expires; /* 0 for never */
};

/* `port` is as for marks_add. Returns whether anything changed. */
bool drains_add(struct replica *replica, const struct topology *topology, const struct port *port,
                const struct drain_terms *terms);
void drains_lift(struct replica *replica, const struct drain *drain);
/* Passes the drain of a switch that is gone to the one in its place. Ends those that have expired,
 * unless something was unplugged or swapped meanwhile. */
void drains_review(struct replica *replica, struct events *events, const struct topology *topology,
                   millis now);
