/* One pass of the reconciler after its survey: plan, announce, write the difference, publish.
 * pass.c lists the steps in order; each is in the file for its subject. Private to sweep/. */
#pragma once

#include "fabric/blocks.h"
#include "routing/routing.h"
#include "routing/waves.h"
#include "smd/sweep/survey.h"
#include "smd/sweep/sweeper.h"

/* Tables other than the LFT are written in stages, between the other steps. */
enum block_stage { STAGE_PKEYS, STAGE_QOS, STAGE_MULTICAST };

struct block_write {
    enum block_stage stage;
    uint32_t port; /* an end port */
    struct block_key key;
    uint8_t data[BLOCK_SIZE];
};

struct pass {
    const struct sweep_parts *parts;
    struct topology *topology;   /* kept true to the fabric as replies arrive */
    const struct subnet *before; /* what was published, or NULL; holds a reference */
    const struct policy *policy; /* holds a reference */
    const struct port *own;
    struct dr_tree *routes;
    struct sweep_orders orders; /* the starter may fill it in, and the pass frees it */

    struct routing_result routing; /* no `tables` if the installed ones stand */
    struct routing_request request;
    uint64_t routing_settings; /* for its memo */
    struct waves waves;
    size_t tables_read;
    json_t *check; /* of the tables as they were found, if `orders` asked for it */
    struct multicast_job *multicast; /* one allocation, for the worker */
    VECTOR(struct block_write) block_writes;
    size_t *progress; /* by node, for the current step's own use; zero at its start */

    struct survey_plan again; /* nodes to read before the next try */
    size_t failures;
    struct error first_failure;

    const struct step *step;
    bool repeat;  /* set by a step that is to run again once it has ended */
    size_t round; /* how often it has */
    bool *silent; /* by node: it has left an SMP of this pass unanswered */
    size_t outstanding, finished;
    bool offloaded, cancelled;
    struct timer proceed;
    void (*done)(void *context, struct pass *pass);
    void *context;
};

/* Takes over the topology. `done` may take it back, by setting the member to NULL, and must free
 * the pass. */
struct pass *pass_start(const struct sweep_parts *parts, struct topology *topology,
                        void (*done)(void *context, struct pass *pass), void *context);
/* Also cancels it. */
void pass_free(struct pass *pass);
const char *pass_stage(const struct pass *pass);

/* For steps. One ends when all that it started has ended. */

/* The step's reply handler gets the port back. `detail` is the step's own. */
void pass_send(struct pass *pass, const struct port *port, struct smp_query query);
/* The same, by the route that the query already holds. */
void pass_send_by_path(struct pass *pass, const struct port *port, struct smp_query query);
/* `work` runs on a worker and may read the pass; the loop leaves it alone meanwhile. */
void pass_offload(struct pass *pass, callback *work);
/* Notes that something is still wrong, so that the sweep is tried again. */
void pass_fail(struct pass *pass, const struct port *port, const struct smp_reply *reply,
               const char *what);
void pass_note_failure(struct pass *pass, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* Tells the standbys, before the first write, what of a node is about to change. */
void pass_doubt(struct pass *pass, const struct node *node, unsigned doubts);
/* Plans a write, unless the block is known to be installed already. */
void pass_want_block(struct pass *pass, enum block_stage stage, const struct port *end,
                     struct block_key key, const uint8_t *data);
void pass_write_blocks(struct pass *pass, enum block_stage stage);

typedef void step_start(struct pass *pass);
typedef void step_reply(struct pass *pass, struct port *port, const struct smp_reply *reply);

/* addresses.c */
step_start addresses_assign;
/* changes.c */
step_start changes_report;
/* links.c */
step_start links_mark, links_obey;
step_reply links_on_obeyed;
/* block_writes.c */
step_reply block_writes_on_reply, block_writes_on_top;
/* pkeys.c */
step_start pkeys_read, pkeys_plan, pkeys_write;
step_reply pkeys_on_read;
/* unicast.c */
step_start unicast_read_back, unicast_check, unicast_write, unicast_set_top;
step_reply unicast_on_read, unicast_on_written;
/* unicast_plan.c */
step_start unicast_plan, unicast_announce;
/* multicast.c */
step_start multicast_read, multicast_plan, multicast_announce, multicast_prune;
step_start multicast_write, multicast_set_top;
step_reply multicast_on_read;
/* aliases.c */
step_start aliases_plan;
/* qos.c */
step_start qos_plan, qos_write;
step_reply qos_on_written;
/* ports.c */
step_start ports_announce, ports_tune, ports_arm, ports_activate;
step_reply ports_on_reply;
bool ports_have_work(const struct pass *pass);
