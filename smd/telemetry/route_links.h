/* Which links bear on a set of ports: those that the routes between them take, and those that are
 * out of service next to these routes. It belongs on a worker. */
#pragma once

#include "smd/telemetry/link_list.h"

enum bearing {
    BEARS_NOT,
    /* A link between switches that is down or avoided, at a leaf of the ports or between two
     * switches of their routes. The routes may have used it before, and are more crowded without.
     */
    BEARS_BESIDE,
    BEARS_ON, /* on the routes, or a port's own link */
};

struct link_set {
    uint8_t *bearings;      /* by link */
    VECTOR(uint32_t) links; /* those that have one */
};

struct link_set link_set_new(const struct link_list *list);
/* Keeps the stronger bearing. */
void link_set_add(struct link_set *set, uint32_t link, enum bearing bearing);
void link_set_empty(struct link_set *set);
void link_set_free(struct link_set *set);

/* Port GUIDs, `rails` for each host in turn; 0 is a gap. Only ports of one rail talk. Borrowed. */
struct port_rows {
    const uint64_t *guids;
    size_t count, rails;
};

struct route_links;

/* Borrows both. */
struct route_links *route_links_new(const struct link_list *list, const struct topology *topology);
/* Accepts NULL. */
void route_links_free(struct route_links *routes);
/* Adds to `set`. */
void route_links_find(struct route_links *routes, struct port_rows ports, struct link_set *set);
