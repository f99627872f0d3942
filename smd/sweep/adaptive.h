/* Adaptive routing in a pass. Private to sweep/.
 *
 * Groups rest on the static routes. Before those change in a way that the installed groups might
 * not survive, adaptive routing is paused in every switch (adaptive_pause.c). Once the static
 * routes are in, groups are planned (adaptive.c), and written and switched on (adaptive_write.c).
 */
#pragma once

#include "smd/state/adaptive_state.h"
#include "smd/sweep/pass.h"

enum { AR_BLOCKS_PER_LFT_BLOCK = BLOCK_SIZE / AR_LIDS_PER_BLOCK };

/* What one switch is to get. */
struct adaptive_task {
    const struct adaptive_table *table; /* NULL if it needs nothing */
    bool *table_due;                    /* by block of its ARLinearForwardingTable */
    bool must_be_off;                   /* while its groups or its ARInfo change */
    bool is_unproven;                   /* it has not yet confirmed smd's guesses */
    bool is_silent;
};

struct adaptive_pass {
    struct adaptive_state state, recorded;
    bool is_asked; /* an adaptive engine made the static routes */
    bool may_stop; /* smd may switch it off, whoever switched it on */
    bool stands;   /* the switches hold what the last pass planned, and that still holds */
    bool pauses;
    const struct node *silent; /* the first switch that left one of these SMPs unanswered */
    struct error silence;      /* which SMP */

    struct adaptive_routes *routes; /* NULL unless they were planned in this pass */
    struct adaptive_task *tasks;    /* by node; with `routes` */
    size_t node_count;
    const struct node *first; /* the switch that is tried before the others, or NULL */
    unsigned phase;
    bool first_is_done;
};

/* Whether the switches are to route adaptively. */
static inline bool adaptive_is_wanted(const struct adaptive_pass *adaptive)
{
    return adaptive->is_asked && !adaptive->state.fault.text[0] &&
           !adaptive->state.obstacle.text[0];
}

/* A switch has not done what smd expected, so the whole fabric goes on with static routes. */
void adaptive_give_up(struct pass *pass, const struct node *node, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Deals with a reply that is a refusal or silence, and returns whether it was one. */
bool adaptive_has_failed(struct pass *pass, const struct port *port, const struct smp_reply *reply);
/* Such as "a Set of ARInfo with modifier 0". */
struct label adaptive_query_label(const struct smp_query *query);

/* Works out what the switch needs. It runs on a worker. */
void adaptive_prepare_task(const struct pass *pass, const struct node *node,
                           const struct adaptive_table *table, struct adaptive_task *task);
