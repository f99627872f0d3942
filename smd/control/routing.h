/* The commands that steer routing, and its part of the status. */
#pragma once

#include "smd/control/control.h"
#include "smd/policy/manager.h"
#include "smd/sweep/sweeper.h"

/* The context of those commands. All borrowed. */
struct routing_sources {
    struct loop *loop;
    struct replica *replica;
    struct state *state;
    struct events *events;
    struct sweeper *sweeper;
    struct policy_state *policy;
    const struct settings *settings;
    struct policy_manager *policy_manager;
    struct live_plan *plan;      /* the one that a worker has in hand, or NULL */
    struct offered_plan *offer;  /* likewise, a plan of the cables */
    struct readbacks *readbacks; /* NULL until the first */
};

/* A status section. */
void routing_add_status(void *sources, json_t *status);

/* Fails any plan that is under way. Call it before the sources go away. */
void routing_sources_close(struct routing_sources *sources);

/* The same for a plan of the cables. */
void cabling_close(struct routing_sources *sources);

/* For a command that has the whole fabric read: calls `order` when it is the turn of such a sweep.
 */
void readback_queue(struct routing_sources *sources, struct call *call, json_t *arguments,
                    command_handler *order);
/* Fails those that are waiting. The sweeper must have stopped. */
void readbacks_close(struct routing_sources *sources);

/* For those commands: once the standbys have the records, and then a sweep has ended, `then` must
 * end the call or wait again. `problem` is as for sweeper_await. */
typedef void routing_sequel(struct routing_sources *sources, struct call *call, json_t *arguments,
                            const char *problem);
void routing_after_records(struct routing_sources *sources, struct call *call, json_t *arguments,
                           routing_sequel *then);
/* The same, for orders that the sweeper has just been given. */
void routing_after_sweep(struct routing_sources *sources, struct call *call, json_t *arguments,
                         routing_sequel *then);
