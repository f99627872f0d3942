/* Nodes, their ports and cables, and what is known to be installed in them.
 *
 * Nodes and ports are indexes into flat arrays. A node's ports lie together, from number 0, which
 * only a switch uses. A topology owns its arrays and one reference to each blob. */
#pragma once

#include "base/alloc.h"
#include "base/blob.h"
#include "base/error.h"
#include "base/guid_map.h"
#include "fabric/attributes.h"

enum node_type { NODE_ADAPTER = 1, NODE_SWITCH = 2, NODE_ROUTER = 3 };

enum { MAX_UNICAST_LID = 0xbfff, BLOCK_SIZE = 64, NO_ROUTE = 255 };

/* What may have changed in a node since it was read. These values are mirrored. */
enum doubt {
    DOUBT_PORTS = 1,  /* its PortInfo, and where its cables lead */
    DOUBT_LFT = 2,    /* its unicast forwarding table */
    DOUBT_BLOCKS = 4, /* its other tables */
    DOUBT_ALL = 7,
    DOUBT_AUDIT = 8, /* never mirrored: its other tables are believed, but are to be read back */
};

struct node {
    uint64_t guid;
    uint32_t first_port;
    uint8_t type;
    uint8_t last_port;
    uint8_t doubts;
    uint8_t info[NODE_INFO_SIZE]; /* without the fields that depend on the arrival port */
    uint8_t switch_info[SWITCH_INFO_SIZE];
    char description[DESCRIPTION_SIZE + 1]; /* as the node sent it: any bytes */
    char name[DESCRIPTION_SIZE + 1];        /* from the node-name map; may be empty */
    struct blob *lft;                       /* whole blocks, by LID; NULL if unknown */
    struct blob *blocks;                    /* see blocks.h */
    struct blob *refusals;                  /* see refusals.h; NULL if there are none */
};

/* These values are mirrored. */
enum port_flag {
    PORT_READ = 1,       /* `info` came from the port */
    PORT_CONFIGURED = 2, /* it has taken this SM's parameters, whether or not they read back */
    PORT_SILENT = 4,     /* its link is up, but nothing answers beyond it */
    PORT_DUPLICATE = 8,  /* beyond it is a second node with a GUID already seen */
    PORT_DRAINED = 16,   /* the operator has drained its link, or a switch at either end */
    PORT_FLAPPING = 32,  /* its link is in quarantine */
    PORT_AVOIDED =
        64, /* one of those two, and the fabric is whole without it: route nothing here */
    PORT_FORGETFUL = 128,    /* it does not store all that is set in its PortInfo, as under ibsim */
    PORT_INDEX0_WAITS = 256, /* index 0 of its P_Key table changes when its link next comes up */
};

struct port {
    uint64_t guid; /* end ports only */
    uint32_t node;
    uint32_t peer; /* NONE without a cable */
    uint32_t mbps; /* set by topology_finish */
    uint16_t lid;  /* the one assigned, which `info` may not show yet; end ports only */
    uint16_t flags;
    uint16_t vport; /* 0, but in a virtual port; see vports.h */
    uint8_t lmc;
    uint8_t number;
    uint8_t state, mtu; /* copied from `info` by port_set_info */
    uint8_t info[PORT_INFO_SIZE];
    uint8_t twin_port; /* with PORT_DUPLICATE: the port that the second node claims to be */
    uint64_t twin_node;
    uint64_t forgotten; /* with PORT_FORGETFUL: a digest of what it was given and does not show */
};

struct topology {
    VECTOR(struct node) nodes;
    VECTOR(struct port) ports;
    struct guid_map node_by_guid, port_by_guid;
};

#define EACH_NODE(node, topology) EACH(node, (topology)->nodes)
#define EACH_PORT(port, topology) EACH(port, (topology)->ports)
#define EACH_PORT_OF(each, topology, node)                                                         \
    for (struct port *each = node_port(topology, node, 0);                                         \
         each <= node_port(topology, node, (node)->last_port); each++)

typedef VECTOR(uint64_t) guid_list;

struct topology *topology_new(void);
struct topology *topology_copy(const struct topology *topology);
void topology_free(struct topology *topology);

/* Returns the new node's index. Pointers to nodes and ports do not survive this call. */
uint32_t topology_add_node(struct topology *topology, uint64_t guid, enum node_type type,
                           unsigned last_port);
void topology_name_port(struct topology *topology, struct port *port, uint64_t guid);
/* Any cable that either port had is taken out first. */
void topology_connect(struct topology *topology, struct port *a, struct port *b);
void topology_disconnect(struct topology *topology, struct port *port);

/* Orders nodes by GUID, so that nothing depends on the order of discovery, and works out link
 * rates. Unless `origin_guid` is 0, drops whatever that end port cannot reach. */
void topology_finish(struct topology *topology, uint64_t origin_guid);

/* Whether two finished topologies have the same nodes and cables, and so the same indexes. */
bool topology_same_cabling(const struct topology *a, const struct topology *b);

struct census {
    unsigned switches, adapter_ports, links;
    unsigned aggregation_nodes; /* these are not among the adapter ports */
};

struct census topology_census(const struct topology *topology);

/* NULL if absent. */
struct node *topology_find_node(const struct topology *topology, uint64_t guid);
struct port *topology_find_port(const struct topology *topology, uint64_t port_guid);
/* The same port of the same node in another topology, which may be NULL; NULL if absent. */
const struct port *port_counterpart(const struct topology *from, const struct port *port,
                                    const struct topology *in);

void node_set_info(struct node *node, const uint8_t *node_info);
void port_set_info(struct port *port, const uint8_t *port_info);

static inline struct port *node_port(const struct topology *topology, const struct node *node,
                                     unsigned number)
{
    return &topology->ports.items[node->first_port + number];
}

static inline struct node *port_node(const struct topology *topology, const struct port *port)
{
    return &topology->nodes.items[port->node];
}

static inline struct port *port_peer(const struct topology *topology, const struct port *port)
{
    return port->peer == NONE ? NULL : &topology->ports.items[port->peer];
}

static inline uint32_t node_index(const struct topology *topology, const struct node *node)
{
    return (uint32_t)(node - topology->nodes.items);
}

/* Of a virtual port, it is the physical port's. */
static inline uint32_t port_index(const struct topology *topology, const struct port *port)
{
    if (port->vport)
        return port_node(topology, port)->first_port + port->number;
    return (uint32_t)(port - topology->ports.items);
}

static inline bool node_is_switch(const struct node *node)
{
    return node->type == NODE_SWITCH;
}

/* The ports that have a GUID and take a LID: those of adapters and routers, and a switch's 0. */
static inline bool port_is_end(const struct port *port)
{
    return port->guid != 0;
}

enum physical_state { PHYSICAL_POLLING = 2, PHYSICAL_DISABLED = 3, PHYSICAL_LINK_UP = 5 };

static inline bool port_is_disabled(const struct port *port)
{
    return field(port->info, IB_PORT_PHYS_STATE_F) == PHYSICAL_DISABLED;
}

/* The exit port that a switch has for a LID, or NO_ROUTE. */
static inline unsigned lft_lookup(const struct blob *lft, unsigned lid)
{
    return lft && lid < lft->size ? lft->bytes[lid] : NO_ROUTE;
}

/* The port that speaks for this one: itself, or on a switch port 0. */
static inline struct port *port_end(const struct topology *topology, const struct port *port)
{
    const struct node *node = port_node(topology, port);

    return node_port(topology, node, node_is_switch(node) ? 0 : port->number);
}

uint32_t port_capabilities(const struct topology *topology, const struct port *port);
bool node_has_enhanced_port0(const struct node *node);
bool node_has_active_link(const struct topology *topology, const struct node *node);
/* Of an end port. A switch's port 0 may call itself Active from power-on, so its links are asked.
 */
bool port_carries_traffic(const struct topology *topology, const struct port *end);
/* A SHARP aggregation node sits inside a switch, and carries no host's traffic. */
bool node_is_aggregator(const struct node *node);

/* For messages: "leaf3[12]", printable, with the GUID where there is no description. */
struct label {
    char text[96];
};
struct label node_label(const struct node *node);
struct label port_label(const struct topology *topology, const struct port *port);
/* What is wrong beyond a port that is PORT_SILENT or PORT_DUPLICATE, as a sentence. */
struct error port_trouble(const struct topology *topology, const struct port *port);
