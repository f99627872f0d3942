/* Following tables: where every switch sends one LID, and which of those routes arrive. */
#pragma once

#include "routing/graph.h"

/* Arrays are by switch, but for `outwards`. */
struct flow {
    const struct graph *graph;
    unsigned lid;
    const struct destination *destination; /* NULL if no port has the LID */
    uint8_t *port;
    uint32_t *exit;
    uint16_t *next; /* NO_SWITCH at the destination's home, and where the route ends */
    uint8_t *fate;
    uint16_t *outwards; /* those whose route comes to the home, each after its next switch */
    size_t arrived;
    uint32_t *carried; /* for flow_add_load */
};

enum fate { FATE_UNKNOWN, FATE_LOST, FATE_ARRIVES };

void flow_init(struct flow *flow, const struct graph *graph);
void flow_clear(struct flow *flow);
void flow_follow(struct flow *flow, struct blob *const *tables, unsigned lid);

/* Whether the home sends the LID to the port that has it. */
static inline bool flow_is_delivered(const struct flow *flow)
{
    return flow->port[flow->destination->home] == flow->destination->port;
}

/* Adds `each` to `load`, by exit, for every host whose route to the LID leaves by that exit. */
void flow_add_load(struct flow *flow, int64_t each, int64_t *load);

/* Follows every LID, on all cores, until a visit returns false. `worker` is as in parallel.h. */
typedef bool flow_visitor(void *context, unsigned worker, struct flow *flow);
void flow_each(const struct graph *graph, struct blob *const *tables, flow_visitor *visit,
               void *context);

/* Frees the loads that MOST_WORKERS workers counted, or left NULL. The caller frees their sum. */
int64_t *flow_sum_loads(const struct graph *graph, int64_t **loads);
