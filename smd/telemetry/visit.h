/* Reading one node's counters: what to ask next, and what to make of the answer. Private to the
 * poller, which does the sending. */
#pragma once

#include <infiniband/umad_types.h>

#include "fabric/subnet.h"
#include "smd/state/events.h"
#include "smd/telemetry/records.h"

/* All borrowed. */
struct visit_parts {
    struct loop *loop;
    struct replica *replica;
    struct events *events;
    const struct settings *settings;
    uint64_t own_guid;
    const struct subnet *subnet;
    int events_left; /* it goes below 0 by as many as were left out */
};

enum stage { STAGE_ABILITIES, STAGE_NARROW, STAGE_WIDE, STAGE_CLEAR };

struct visit {
    struct visit_parts *parts;
    const struct node *node;
    const struct port *port;
    enum stage stage;
    bool answered;
    struct reading reading;
    struct node_tallies *tallies; /* whoever ends the visit takes these over */
};

/* False, with `visit` left alone, if the node has no port to read. */
bool visit_begin(struct visit *visit, struct visit_parts *parts, const struct node *node);
/* The next query, but for its TID. */
void visit_compose(const struct visit *visit, ib_mad_addr_t *to, struct umad_packet *query);
bool visit_expects(const struct visit *visit, const struct umad_packet *reply);

/* The query was answered, or never will be. Both return whether there is more to ask. */
bool visit_take(struct visit *visit, const struct umad_packet *reply);
bool visit_miss(struct visit *visit);
