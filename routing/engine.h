/* What a routing engine is given, and what it must fill in. Private to routing/. */
#pragma once

#include "routing/graph.h"
#include "routing/routing.h"

struct engine_job {
    const struct graph *graph;
    const struct routing_request *request;
    const struct routing_memo *previous; /* NULL unless this engine made the installed tables */
    bool repair;                         /* keep the installed entries that still work */

    /* The job's owner releases these, whatever the outcome. */
    struct blob **tables;
    struct blob *notes; /* for next time */
    struct blob *vl_map;
    struct blob *waits; /* the verifier's */
    size_t routes_followed;
};

/* An engine that cannot route this fabric returns false, and says why. */
typedef bool engine_function(struct engine_job *job, struct error *why);
engine_function route_auto, route_minhop, route_updn, route_ftree, route_dor, route_torus;
engine_function route_dfp, route_dfsssp, route_file, route_keep;
engine_function route_ar_updn, route_ar_ftree, route_ar_dfp;

static inline unsigned engine_vls(const struct engine_job *job)
{
    return graph_vls(job->graph, job->request->max_vls ? job->request->max_vls : UINT32_MAX);
}

/* Takes the LIDs that no port has out of the job's tables. Returns whether there were any. */
bool engine_erase_absent_lids(struct engine_job *job);

/* Up/down routing by load, which takes over `rank`. */
void updn_balance(struct engine_job *job, uint32_t *rank);
/* The repair of any engine whose notes are an order of switches. */
bool updn_repair(struct engine_job *job);

/* Routes by the order of these heights, and unless `only_by_height` by others, and keeps the best.
 */
void auto_choose(struct engine_job *job, const uint16_t *height, bool only_by_height);

/* New tables for a tree, whose switches have these heights. With `uplinks`, a route that no missing
 * cable touches is the one that the whole tree would have. */
struct uplinks;
struct blob **ftree_tables(const struct graph *graph, const uint32_t *rank, const uint16_t *height,
                           const struct uplinks *uplinks);
bool ftree_check(const struct graph *graph, const uint16_t *height, struct error *why);
/* Whether all switches of one height are cabled alike, so that no other tables can do better. */
bool ftree_is_whole(const struct graph *graph, const uint16_t *height);
/* Whether it would be, but for a few cables and hosts. */
bool ftree_was_whole(const struct graph *graph, const uint16_t *height,
                     const struct uplinks *uplinks);
