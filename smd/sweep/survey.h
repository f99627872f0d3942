/* Observing the fabric: one walk outwards from this port, over directed routes.
 *
 * A walk starts from what is already known, and asks each node only as much as its plan says. A
 * cold start, a trap, a light sweep and a takeover differ in nothing but that plan. */
#pragma once

#include "smd/mad/smp.h"
#include "sync/replica.h"

enum attention {
    BELIEVE, /* ask nothing */
    CHECK,   /* a switch's SwitchInfo, and its ports if that shows a change; an adapter's port */
    READ,    /* every port, and who is beyond each link that has not stayed Active */
    PROBE,   /* every port, and who is beyond every link */
};

/* Its owner clears `nodes`. */
struct survey_plan {
    enum attention switches; /* the least that any switch gets */
    struct guid_map nodes;   /* more, by node GUID */
    bool just_seen;          /* what is known was read moments ago */
    bool follows_silence;    /* a node has fallen silent in this sweep, perhaps by a dead route */
};

void survey_plan_raise(struct survey_plan *plan, uint64_t node_guid, enum attention attention);
static inline bool survey_plan_is_empty(const struct survey_plan *plan)
{
    return plan->switches == BELIEVE && !plan->nodes.count;
}

/* The receiver owns both members. */
struct survey_result {
    struct topology *topology; /* finished; NULL if the walk was of no use */
    struct survey_plan again;  /* what must be looked at before the result can be relied on */
};

struct survey_request {
    struct loop *loop;
    struct smps *smps;
    /* The master clears PortStateChange, and tells its standbys first. NULL writes nothing. */
    struct replica *replica;
    const struct topology *known; /* may be NULL; borrowed, as `plan` is, until the end */
    const struct survey_plan *plan;
    uint64_t own_guid;
    void (*done)(void *context, struct survey_result result);
    void *context;
    bool checks_the_way; /* to each node that is in the plan or in doubt */
};

struct survey;

/* The survey frees itself before `done`, which is never called from inside this call. */
struct survey *survey_start(const struct survey_request *request);
void survey_cancel(struct survey *survey);
size_t survey_nodes_found(const struct survey *survey);
size_t survey_replies(const struct survey *survey);

/* The PortInfo modifier for a port, which declares that this SM understands extended speeds. */
uint32_t port_info_modifier(const struct topology *topology, const struct port *port);
