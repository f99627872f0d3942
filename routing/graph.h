/* The switches of a topology, as engines see them. It borrows the topology. Links that are to be
 * avoided are left out. */
#pragma once

#include "fabric/topology.h"

enum { UNREACHABLE = UINT16_MAX, NO_SWITCH = UINT16_MAX };

/* One direction of a cable between switches. */
struct link {
    uint32_t from, to;
    uint8_t port;
};

struct destination {
    uint16_t lid;
    uint16_t home;  /* the last switch */
    uint8_t port;   /* where that sends it */
    uint8_t offset; /* from its port's first LID */
    bool is_host;   /* switches and aggregation nodes carry no load that is worth balancing */
};

struct vertex {
    const struct node *node;
    unsigned hosts;
    uint32_t first_link, end_link;
    uint32_t first_destination, end_destination;
};

struct graph {
    const struct topology *topology;
    VECTOR(struct vertex) switches; /* by GUID */
    VECTOR(struct link) links;
    VECTOR(struct destination) destinations; /* by home */
    const struct destination **by_lid;       /* NULL where no port has the LID */
    size_t table_size;
    unsigned hosts, lids_each_port;

    /* An exit is a port of a switch, numbered by graph_exit. */
    size_t stride, exits;
    uint16_t *beyond;          /* by exit: the next switch, or NO_SWITCH */
    uint8_t *far_port;         /* by exit */
    uint32_t *mbps;            /* by exit */
    uint32_t fastest, slowest; /* of the links */
};

struct graph *graph_new(const struct topology *topology);
/* With the avoided links too, since a packet that is sent over one still arrives. */
struct graph *graph_of_every_link(const struct topology *topology);
void graph_free(struct graph *graph);

/* Makes the tables cover at least that many LIDs. */
void graph_widen(struct graph *graph, size_t table_size);
/* And as many as the installed ones, so that they do not shrink when the highest LID goes away. */
void graph_cover_installed_lids(struct graph *graph);

/* Any port that the switch does not have, NO_ROUTE included, gives an exit that leads nowhere. */
static inline uint32_t graph_exit(const struct graph *graph, uint32_t at, unsigned port)
{
    return (uint32_t)(at * graph->stride + (port < graph->stride ? port : graph->stride - 1));
}

static inline const struct port *graph_port(const struct graph *graph, uint32_t exit)
{
    return node_port(graph->topology, graph->switches.items[exit / graph->stride].node,
                     exit % graph->stride);
}

#define EACH_LINK(each, graph, at)                                                                 \
    for (const struct link *each = (graph)->links.items + (graph)->switches.items[at].first_link;  \
         each < (graph)->links.items + (graph)->switches.items[at].end_link; each++)

/* Extends `distance`, which is 0 at the sources and UNREACHABLE elsewhere, to every switch. */
void graph_spread(const struct graph *graph, uint16_t *distance);

/* The data VLs that every link has, or will have if an idle link is given at most `most`. */
unsigned graph_vls(const struct graph *graph, unsigned most);

/* Tables are arrays of blobs, by switch. Each of these gives whole tables that the caller frees. */
struct blob **tables_new(const struct graph *graph);
/* They may be shared: change them with table_set. A switch whose table is unknown gets one without
 * routes. */
struct blob **tables_installed(const struct graph *graph);
void tables_free(const struct graph *graph, struct blob **tables);

/* Makes a table private first, and only if the entry changes. */
static inline void table_set(struct blob **table, unsigned lid, unsigned port)
{
    if ((*table)->bytes[lid] != port)
        blob_edit(table, (*table)->size, NO_ROUTE)[lid] = (uint8_t)port;
}

/* The blocks of `wanted` that differ from `installed`, which may be NULL. */
size_t table_blocks_changed(const struct blob *installed, const struct blob *wanted);
bool table_block_differs(const struct blob *installed, const struct blob *wanted, size_t block);
/* A bit for each entry of the block that differs. */
uint64_t table_slots_changed(const struct blob *installed, const struct blob *wanted, size_t block);
/* The first such block from `block` on; or one beyond the last block. */
size_t table_next_difference(const struct blob *installed, const struct blob *wanted, size_t block);
