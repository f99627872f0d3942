/* One pass of the reconciler after its survey: plan, announce, write the difference, publish.
 * pass.c lists the steps in order; each is in the file for its subject. Private to sweep/. */
#pragma once

#include "fabric/blocks.h"
#include "fabric/congestion.h"
#include "fabric/lids.h"
#include "routing/routing.h"
#include "routing/waves.h"
#include "smd/sweep/survey.h"
#include "smd/sweep/sweeper.h"

/* The names of refusals that more than one file knows. */
#define LFT_NAME "LinearForwardingTable"
#define LINEAR_TOP_NAME "LinearFDBTop"
#define MULTICAST_TOP_NAME "MulticastFDBTop"
#define M_KEY_NAME "M_Key"

struct block_write {
    uint32_t port; /* whose table it is; port 0 for a switch's own */
    struct block_key key;
    uint8_t data[BLOCK_SIZE];
};

/* One table of one port, as it is being read. */
struct table_read {
    unsigned table, thirds, next, end;
};

/* A port whose cable, state or rate is not as published, or which was avoided, or is in trouble. */
struct port_change {
    const struct port *was, *now; /* either may be NULL */
    bool same_cable;
};

struct pass;
typedef void step_start(struct pass *pass);
typedef void step_visit(struct pass *pass, size_t index);

/* What pass_each has still to do. */
struct slices {
    size_t next, count;
    step_visit *visit;
    step_start *then;
    struct timer turn;
};

struct pass {
    const struct sweep_parts *parts;
    struct topology *topology;   /* kept true to the fabric as replies arrive */
    const struct subnet *before; /* what was published, or NULL; holds a reference */
    const struct policy *policy; /* holds a reference */
    struct settings settings;    /* a copy, as they were at the start */
    bool wishes_stand;           /* the last pass met this policy and these settings in full */
    bool ports_may_stand;        /* and a port that is as it was published needs nothing */
    bool *needs_no_set;          /* by port, as far as ports_announce has found */
    VECTOR(uint32_t) just_armed; /* the ports that it has asked to leave Init */
    bool *shows_change;          /* by node, and */
    bool *stays_armed;           /* by port; both NULL unless bounces.c has had to look */
    bool audits;                 /* it reads some node's tables back */
    VECTOR(struct port_change) changes;
    uint32_t *published_port; /* by port: its index in `before`, or NONE */
    bool *has_new_link;       /* by node: a link's far end, state or VLs are not as published */
    bool has_new_address;     /* a port that was published has another GUID, or shows another LID */
    bool is_urgent;           /* cables were only lost, and no LFT need wait for another table */
    const struct port *own;
    bool routes_are_in_place; /* at the start, so that a LID can be reached before routing */
    struct congestion congestion;
    struct dr_tree *routes;
    struct sweep_orders orders; /* the starter may fill it in, and the pass frees it */

    struct routing_result routing; /* no `tables` if the installed ones stand */
    struct routing_request request;
    uint64_t routing_settings; /* for its memo */
    struct waves waves;
    bool writes_early;              /* the LFTs go before all other plans and writes */
    struct adaptive_pass *adaptive; /* see adaptive.h */
    struct job_plan *jobs;          /* NULL if no job needs anything */
    bool *keeps_lft; /* by node: it refuses its new table, and the waves go on without it */
    size_t tables_read;
    json_t *check; /* of the tables as they were found, if `orders` asked for it */
    struct multicast_job *multicast; /* one allocation, for the worker */
    struct pkey_work *pkeys;         /* while the P_Key tables are being planned */
    struct vport_work *vports;       /* see vports.h */
    lid_book lid_changes;            /* that are still to be recorded */
    VECTOR(struct table_read) table_reads;
    VECTOR(struct block_write) block_writes;
    uint32_t planned_tables; /* a bit for each enum table_id */
    bool inputs_stand;       /* of the table that is being planned */
    unsigned stage;          /* the enum table_stage that is being written */
    size_t *progress;        /* by node, for the current step's own use; zero at its start */

    struct publication *publication; /* the one under way, or NULL */
    const struct subnet *result;     /* while it is set, `topology` is borrowed from it */
    struct topology *copy_of_result;

    struct survey_plan again; /* nodes to read before the next try */
    size_t failures;
    struct error first_failure;
    struct guid_map attempts;     /* see attempts.c */
    struct error pending_refusal; /* one that is to be tried again, or empty */
    bool plan_again;              /* another pass is due, though nothing has failed */

    const struct step *step;
    millis stage_began_at;
    bool repeat;             /* set by a step that is to run again once it has ended */
    size_t round;            /* how often it has */
    bool *silent;            /* by node: it has left an SMP of this pass unanswered */
    struct blob *cable_plan; /* the one that is enforced, or NULL */
    size_t outstanding, finished;
    bool offloaded, cancelled;
    struct timer proceed;
    struct slices slices;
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
/* The same, for an attribute that the node may ignore, so that silence says nothing about it. */
void pass_inquire(struct pass *pass, const struct port *port, struct smp_query query);
/* The same as pass_send, by the route that the query already holds. */
void pass_send_by_path(struct pass *pass, const struct port *port, struct smp_query query);
/* `work` runs on a worker and may read the pass; the loop leaves it alone meanwhile. */
void pass_offload(struct pass *pass, callback *work);
/* Visits each index below `count`, as many as fit into each turn of the loop, and then calls `then`
 * unless that is NULL. Replies to earlier visits may come in between. A step calls it once. */
void pass_each(struct pass *pass, size_t count, step_visit *visit, step_start *then);
/* Notes that something is still wrong, so that the sweep is tried again. */
void pass_fail(struct pass *pass, const struct port *port, const struct smp_reply *reply,
               const char *what);
void pass_note_failure(struct pass *pass, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* Tells the standbys, before the first write, what of a node is about to change. */
void pass_doubt(struct pass *pass, const struct node *node, unsigned doubts);
/* Has the step wait until the standbys know of every doubt. */
void pass_await_standbys(struct pass *pass);

typedef void step_reply(struct pass *pass, struct port *port, const struct smp_reply *reply);

/* adaptive.c, adaptive_pause.c and adaptive_write.c */
step_start adaptive_begin, adaptive_announce, adaptive_pause, adaptive_plan_groups, adaptive_write;
step_start adaptive_stop_if_unwanted, adaptive_report;
step_reply adaptive_on_asked, adaptive_on_stopped, adaptive_on_written;
/* A block of the switch's LFT has been written. */
void adaptive_forget_entries(struct node *node, unsigned lft_block);
void adaptive_release(struct adaptive_pass *adaptive);
/* addresses.c */
step_start addresses_assign, addresses_book;
/* bounces.c */
step_start bounces_find;
step_reply bounces_on_asked;
/* changes.c */
step_start changes_find, changes_report;
/* NULL if it was not. */
const struct port *port_as_published(const struct pass *pass, const struct port *port);
/* congestion.c */
step_start congestion_review;
bool congestion_can_read(const struct pass *pass, const struct port *end);
/* Fills in the query's member `congestion`. */
void congestion_address(const struct pass *pass, const struct port *end, struct smp_query *query);
/* job_routes.c */
step_start job_routes_plan, job_routes_record;
void job_plan_free(struct job_plan *plan);
/* links.c */
step_start links_mark, links_follow_plan, links_obey;
step_reply links_on_obeyed;
/* table_reads.c, tables.c and table_writes.c */
step_start tables_audit, tables_read_before_routing, tables_read_after_repair, tables_plan;
step_start tables_write_before_links, tables_write_before_routes, tables_write_after_routes;
step_reply tables_on_audited, tables_on_read, tables_on_written;
/* unicast.c */
step_start unicast_read_back, unicast_check;
step_start unicast_judge_urgency, unicast_prepare_early, unicast_write_early, unicast_write_late;
step_reply unicast_on_read, unicast_on_written;
/* unicast_plan.c */
step_start unicast_plan, unicast_announce, unicast_digest;
/* Keeps what the verifier knows of the routes that are being published. */
void unicast_remember(struct pass *pass);
/* switch_info.c */
step_start switch_info_set_unicast, switch_info_set_multicast;
step_reply switch_info_on_reply;
/* ports.c */
step_start ports_announce, ports_tune, ports_arm, ports_activate;
step_reply ports_on_reply;
bool ports_have_work(struct pass *pass);

/* publish.c */
step_start publish_prepare_for_new_ports, publish_prepare_result, publish_prepared,
    publish_clear_up, publish_conclude;
/* Leaves the pass with a topology of its own, or with none. */
void publish_release(struct pass *pass);

/* attempts.c */
step_start attempts_report;
/* Has all that was given up on tried once more. */
void attempts_renew(struct topology *topology, struct sweep_memory *memory);

/* pkeys.c */
step_start pkeys_isolate;
void pkey_work_free(struct pkey_work *work);
/* Whether the link may carry traffic: its end port, and the port that faces it, hold their keys. */
bool pkeys_protect_link(const struct pass *pass, const struct port *port);
/* Which ways a switch's external port is to enforce. False to leave that as it is. */
bool pkeys_enforcement(const struct pass *pass, const struct port *port, enum enforcement *ways);

/* multicast.c */
step_start multicast_announce;
/* False to leave the switch's MulticastFDBTop as it is. */
bool multicast_wanted_top(const struct pass *pass, const struct node *node, unsigned *top);
/* No top shuts off the rest of the switch's table, so the next pass is to read it. */
void multicast_doubt_beyond_top(struct node *node);
/* The registry's revision that the pass has planned for. */
uint64_t multicast_revision(const struct pass *pass);

/* qos.c */
step_start qos_check;

/* unicast.c. Whether routes should keep off the switch, since it refuses them. */
bool unicast_is_refused(const struct node *node);
