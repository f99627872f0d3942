/* A configured fabric, as the master publishes it. It is immutable and reference-counted: hold a
 * reference to keep reading it across callbacks, or from a worker. */
#pragma once

#include "fabric/vports.h"

#define LINK_LOCAL_PREFIX 0xfe80000000000000U

/* How the installed tables were made. Planning takes it back, so that a repair stays a repair. */
struct routing_memo {
    char chain[128];     /* the engines that were asked for */
    char engine[32];     /* the one that routed; empty if nothing has been routed */
    char declined[1024]; /* why each earlier one did not */
    char loop[512];      /* a credit loop that the operator has allowed; empty if there is none */
    struct blob *notes;  /* the engine's own, such as its order of switches; owned */
    struct blob *vl_map; /* see vl_map.h; owned */
    uint64_t inputs;     /* a digest of the chain and the roots */
    uint64_t settings;   /* a digest of the other settings that count; 0 if not known */
    uint64_t tables;     /* a digest of the tables that were made */
    bool unbalanced;     /* links have come up since the engine last had a free hand */
};

struct subnet {
    atomic_size_t references;
    struct topology *topology;
    struct routing_memo routing;
    uint64_t sm_guid;
    uint64_t prefix;
    uint8_t timeout; /* SubnetTimeOut */
    unsigned top_lid;
    uint32_t *port_by_lid; /* indexes of ports, and after those of `vports` */
    struct vports vports;  /* one whose LID is another port's shows LID 0 */
    /* So that a status, which probes ask for often, need not visit every port. */
    struct census census;
    unsigned port_flags;       /* those that any port has */
    bool has_foreign_adaptive; /* see count_foreign_adaptive */
};

/* Takes over the finished topology, and copies the memo. The caller owns one reference, and sets
 * `sm_guid`, `prefix` and `timeout` before sharing it. */
struct subnet *subnet_new(struct topology *topology, const struct routing_memo *routing);
/* Both accept NULL. */
const struct subnet *subnet_ref(const struct subnet *subnet);
void subnet_unref(const struct subnet *subnet);

/* NULL if no physical port has that LID. */
const struct port *subnet_port_by_lid(const struct subnet *subnet, unsigned lid);
/* The end port, physical or virtual, whose own LID or GUID that is; or NULL. */
const struct port *subnet_end_by_lid(const struct subnet *subnet, unsigned lid);
const struct port *subnet_find_end(const struct subnet *subnet, uint64_t guid);

/* For walking the topology's ports, and then the virtual ones. */
static inline size_t subnet_port_count(const struct subnet *subnet)
{
    return subnet->topology->ports.count + subnet->vports.list.count;
}

static inline const struct port *subnet_port_at(const struct subnet *subnet, size_t place)
{
    size_t physical = subnet->topology->ports.count;

    return place < physical ? &subnet->topology->ports.items[place]
                            : &subnet->vports.list.items[place - physical];
}

static inline size_t subnet_place_of(const struct subnet *subnet, const struct port *port)
{
    return port->vport ? subnet->topology->ports.count + (size_t)(port - subnet->vports.list.items)
                       : port_index(subnet->topology, port);
}

/* `to` must be zeroed or hold an earlier memo. */
void routing_memo_copy(struct routing_memo *to, const struct routing_memo *from);
void routing_memo_clear(struct routing_memo *memo);
