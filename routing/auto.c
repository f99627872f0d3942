/* Tries several up/down orders and ways to fill the tables, and keeps whichever carries the most.
 * Each is whole and free of credit loops on one VL, on any connected fabric. */
#include <sys/param.h>

#include "base/parallel.h"
#include "routing/balance.h"
#include "routing/engine.h"
#include "routing/order.h"
#include "routing/score.h"
#include "routing/uplinks.h"

enum { MOST_OTHER_ORDERS = 10, STEPS_FOR_OTHER_ORDERS = 1000000000 };

/* The score is for hosts that pair off at random, so it misses what order gives to jobs. */
static const double WORTH_OF_ORDER = 1.1;

struct candidate {
    uint32_t *rank;
    bool as_tree;
    const struct uplinks *uplinks;
    struct blob **tables;
    double score;
};

struct contest {
    const struct graph *graph;
    const uint16_t *height;
    VECTOR(struct candidate) candidates;
};

static void run_candidate(void *context, unsigned worker, size_t index)
{
    const struct contest *contest = context;
    const struct graph *graph = contest->graph;
    struct candidate *candidate = &contest->candidates.items[index];

    candidate->tables =
        candidate->as_tree
            ? ftree_tables(graph, candidate->rank, contest->height, candidate->uplinks)
            : balance_routes(graph, candidate->rank, balance_usual_rounds(graph));
    if (contest->candidates.count > 1)
        candidate->score = score_bandwidth(graph, candidate->tables);
    if (candidate->uplinks)
        candidate->score *= WORTH_OF_ORDER;
}

static size_t steps_each(const struct graph *graph)
{
    return graph->destinations.count * graph->links.count * balance_usual_rounds(graph) + 1;
}

static void try_bundles(const struct graph *graph, struct candidate *best)
{
    struct blob **tables = balance_in_bundles(graph, best->rank);
    bool is_better = score_bandwidth(graph, tables) > best->score;

    tables_free(graph, is_better ? best->tables : tables);
    best->tables = is_better ? tables : best->tables;
}

/* Takes the winner's tables and order, and frees the rest. */
static void decide(struct contest *contest, struct engine_job *job)
{
    const struct graph *graph = contest->graph;

    parallel_for(contest->candidates.count, steps_each(graph), run_candidate, contest);
    struct candidate *best = contest->candidates.items;
    EACH(candidate, contest->candidates)
        best = candidate->score > best->score ? candidate : best;
    if (contest->candidates.count > 1 && balance_can_bundle(graph))
        try_bundles(graph, best);
    job->tables = best->tables;
    job->notes = order_save(graph, best->rank);
    EACH(candidate, contest->candidates) {
        tables_free(graph, candidate == best ? NULL : candidate->tables);
        free(candidate->rank);
    }
    free(contest->candidates.items);
}

void auto_choose(struct engine_job *job, const uint16_t *height, bool only_by_height)
{
    const struct graph *graph = job->graph;
    struct contest contest = {graph, height};
    bool is_tree = ftree_check(graph, height, &(struct error){0});
    bool is_whole = is_tree && ftree_is_whole(graph, height);
    size_t switches = graph->switches.count;
    size_t others =
        MIN(STEPS_FOR_OTHER_ORDERS / steps_each(graph), MIN(MOST_OTHER_ORDERS, switches));

    struct uplinks uplinks = uplinks_find(graph, height);
    if (is_tree && !is_whole && ftree_was_whole(graph, height, &uplinks))
        PUSH(contest.candidates,
             (struct candidate){order_by_height(graph, height), true, &uplinks});
    if (is_tree)
        PUSH(contest.candidates, (struct candidate){order_by_height(graph, height), true});
    if (!is_whole)
        PUSH(contest.candidates, (struct candidate){order_by_height(graph, height)});
    for (size_t i = 0; i < others && !is_whole && !only_by_height; i++)
        PUSH(contest.candidates,
             (struct candidate){order_around(graph, (uint32_t)(i * switches / others), i % 2)});
    decide(&contest, job);
    uplinks_clear(&uplinks);
}

bool route_auto(struct engine_job *job, struct error *why)
{
    if (job->repair)
        return updn_repair(job);
    uint16_t *height = heights_from_hosts(job->graph);
    auto_choose(job, height, false);
    free(height);
    return true;
}
