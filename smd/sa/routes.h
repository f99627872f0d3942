/* The installed routes between end ports, and what each can carry. They are found by walking the
 * tables, or looked up in an index once one has been built. Private to sa/. */
#pragma once

#include "fabric/subnet.h"

/* What a link, or a whole route, can carry. */
struct width {
    uint32_t mbps;
    uint8_t mtu;
};

enum { LARGEST_MTU = 5 };

struct leg {
    struct width width; /* it means nothing unless the leg arrives */
    bool arrives;
};

struct round_trip {
    struct leg there, back;
};

struct routes;

/* Borrows the subnet. */
struct routes *routes_new(const struct subnet *subnet);
void routes_free(struct routes *routes);

/* Between LIDs of two end ports. Any thread may ask, at any time. */
struct round_trip routes_round_trip(const struct routes *routes, const struct port *from,
                                    unsigned from_lid, const struct port *to, unsigned to_lid);
/* Starts to load what a round trip between their first LIDs will read. */
void routes_prefetch(const struct routes *routes, const struct port *from, const struct port *to);
struct width routes_port_width(const struct routes *routes, const struct port *port);

/* How many round trips cost about as much to walk as the index does to build. */
size_t routes_index_cost(const struct routes *routes);
/* Builds a few milliseconds' worth of the index, and returns whether more is left. It is for one
 * worker at a time. */
bool routes_extend_index(struct routes *routes);
