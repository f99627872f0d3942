/* What routing keeps off, and whether it is on hold. These records are replicated and stored. */
#pragma once

#include "fabric/topology.h"
#include "sync/replica.h"

struct mark_end {
    uint64_t node;
    unsigned port; /* 0 for the whole switch */
    struct label name;
};

struct mark {
    struct mark_end near, far; /* `far` is as it was cabled when the mark was made */
    unsigned flags;            /* PORT_DRAINED and PORT_FLAPPING */
};

/* Its owner frees `items`. */
typedef VECTOR(struct mark) mark_list;

/* In order of GUID and port. */
mark_list marks_read(const struct replica *replica);
/* `port` is a cabled port of a switch, or its port 0. */
void marks_add(struct replica *replica, const struct topology *topology, const struct port *port,
               unsigned flag);
void marks_lift(struct replica *replica, const struct mark *mark, unsigned flag);

/* Puts the mark of a whole switch on another. */
void marks_move(struct replica *replica, const struct mark *mark, const struct node *to);
/* The mark that marks_add makes for the port, less its flags. */
struct mark mark_at(const struct topology *topology, const struct port *port);

/* Sets the two flags on both ends of each link that is marked, and clears them on all others. */
void marks_apply(const struct replica *replica, struct topology *topology);

bool marks_routing_held(const struct replica *replica);
/* `by` says who asked; NULL ends the hold. */
void marks_hold_routing(struct replica *replica, const char *by);
