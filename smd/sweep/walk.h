/* What the two halves of a survey share: survey.c follows cables, and inspect.c reads each node
 * that they lead to. Private to sweep/. */
#pragma once

#include "smd/sweep/survey.h"

/* By port of the topology being built. A switch's is at its port 0. */
struct visit {
    uint32_t parent; /* the port that sends the last hop; NONE at the origin */
    uint8_t attention;
    uint16_t pending; /* reads outstanding */
    bool entered, was_read, settled, failed;
    bool probed; /* this port's cable was confirmed by NodeInfo */
};

typedef VECTOR(uint32_t) port_list;

struct survey {
    struct survey_request request;
    struct topology *found;
    VECTOR(struct visit) visits;
    VECTOR(const struct node *) known_nodes; /* by node of `found`; NULL for a new one */
    struct dr_tree *known_routes;
    struct survey_plan again;
    size_t outstanding, replies;
    bool lost_way; /* a route that was only believed led nowhere */

    /* Ports whose cables are still to be followed, with how far each list has been taken. */
    port_list believed, side_cables, probes, late_probes;
    size_t next_believed, next_side_cable, next_probe, next_late_probe, probes_in_flight;

    port_list to_announce, announced; /* switches whose PortStateChange is to be cleared */
    struct timer start;
};

static inline const struct node *walk_known_node(const struct survey *survey,
                                                 const struct node *node)
{
    return survey->known_nodes.items[node_index(survey->found, node)];
}

static inline const struct port *walk_known_port(const struct survey *survey,
                                                 const struct port *port)
{
    const struct node *old = survey->known_nodes.items[port->node];

    return old ? node_port(survey->request.known, old, port->number) : NULL;
}

/* survey.c */
void walk_send(struct survey *survey, uint32_t to, struct smp_query query);
/* The node's ports are known: its cables can be followed. */
void walk_settle(struct survey *survey, uint32_t end);
void walk_advance(struct survey *survey);

/* inspect.c */
void inspect_enter(struct survey *survey, uint32_t end, bool was_probed);
void inspect_on_reply(struct survey *survey, const struct smp_reply *reply);
