/* What the parts of a survey share: survey.c follows cables, inspect.c reads each node that they
 * lead to, and walk_finish.c makes the result. Private to sweep/. */
#pragma once

#include "smd/sweep/survey.h"

/* By port of the topology being built. A walk passes through what it believes by these alone, since
 * the ports of a large fabric do not fit in a processor's cache. */
struct visit {
    uint32_t node, end;  /* `end` speaks for the port: itself, or on a switch port 0 */
    uint32_t peer;       /* as far as the walk has found; the port gets it at the finish */
    uint32_t known_peer; /* NONE without a known cable */
    bool was_sound;      /* that cable was up, and gave no trouble */
    bool probed;         /* this port's cable was confirmed by NodeInfo */

    /* The rest is kept at `end`. */
    uint8_t attention;
    uint8_t suspicion; /* more attention, for what the walk has seen nearby */
    uint32_t parent;   /* the port that sends the last hop; NONE at the origin */
    uint16_t pending;  /* reads outstanding */
    uint8_t hops;
    bool entered : 1, was_read : 1, settled : 1, failed : 1;
    bool way_is_believed : 1; /* a switch on the route here has not been checked */
    bool replaced : 1;        /* another kind of node has answered with this one's GUID */
};

typedef VECTOR(uint32_t) port_list;

struct survey {
    struct survey_request request;
    /* It starts as a copy of what was known. New nodes go at its end, and those that the walk does
     * not reach are dropped. */
    struct topology *found;
    VECTOR(struct visit) visits;
    VECTOR(const struct node *) known_nodes; /* by node; NULL if new, or not reached yet */
    struct dr_tree *known_routes;
    struct survey_plan again;
    size_t outstanding, replies, nodes_reached;
    size_t known_ends, ends_found_again;
    bool has_new_ends;
    bool lost_way; /* a route that was only believed led nowhere */

    /* Ports whose cables are still to be followed, with how far each list has been taken. */
    port_list believed, idle_cables, side_cables, probes, late_probes;
    size_t next_believed, next_idle_cable, next_side_cable, next_probe, next_late_probe,
        probes_in_flight;

    uint32_t last_side_entry; /* where a side cable last led the walk to a new node */

    port_list to_announce, announced; /* switches whose PortStateChange is to be cleared */
    struct timer turn;
    bool is_offloaded, is_cancelled;
};

static inline struct port *port_at(const struct survey *survey, uint32_t index)
{
    return &survey->found->ports.items[index];
}

static inline struct visit *visit_at(const struct survey *survey, uint32_t port)
{
    return &survey->visits.items[port];
}

static inline struct visit *end_visit_at(const struct survey *survey, uint32_t port)
{
    return visit_at(survey, visit_at(survey, port)->end);
}

static inline const struct node *walk_known_node(const struct survey *survey,
                                                 const struct node *node)
{
    return survey->known_nodes.items[node_index(survey->found, node)];
}

static inline const struct port *walk_known_port(const struct survey *survey,
                                                 const struct port *port)
{
    return survey->known_nodes.items[port->node]
               ? &survey->request.known->ports.items[port - survey->found->ports.items]
               : NULL;
}

/* survey.c */
void walk_send(struct survey *survey, uint32_t to, struct smp_query query);
/* The node's ports are known: its cables can be followed. */
void walk_settle(struct survey *survey, uint32_t end);
void walk_advance(struct survey *survey);
void walk_disconnect(struct survey *survey, uint32_t port);
/* NULL until the walk has come to it. */
const struct port *walk_reached_port(const struct survey *survey, uint64_t guid);

/* walk_finish.c. Leaves the result in `found` and `again`. False if `found` still needs
 * topology_finish. */
bool walk_finish(struct survey *survey);

/* inspect.c */
/* What the plan asks for an end port of the known topology. */
enum attention inspect_planned_attention(const struct survey *survey, const struct port *end);
void inspect_enter(struct survey *survey, uint32_t end, bool was_probed);
void inspect_on_reply(struct survey *survey, const struct smp_reply *reply);
