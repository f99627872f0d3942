#include "routing/multicast_choice.h"

#include <sys/param.h>

#include "fabric/vl_map.h"
#include "routing/multicast_waits.h"
#include "routing/order.h"

/* Bounds the search for a root. One try costs about as many steps as there are channels. */
enum { STEPS_FOR_ROOTS = 20000000 };

struct forest forest_new(const struct graph *graph, struct routing_result *routing)
{
    struct forest forest = {graph, routing, NEW_ARRAY(bool, graph->switches.count)};

    for (size_t at = 0; at < graph->switches.count; at++)
        forest.span[at] = graph->switches.items[at].hosts;
    return forest;
}

void forest_clear(struct forest *forest)
{
    for (size_t number = 0; number < MULTICAST_TREES; number++)
        free(forest->trees[number]);
    free(forest->eccentricities);
    free(forest->span);
}

/* A switch with two cables up would turn a packet from down to up. */
static bool obeys_order(const struct forest *forest, const struct branch *tree)
{
    const struct graph *graph = forest->graph;
    uint32_t *rank = order_as_saved(graph, forest->routing->memo.notes);
    bool *used = multicast_branches_used(graph, tree, forest->span), obeys = true;
    uint8_t *ups = NEW_ARRAY(uint8_t, graph->switches.count);

    for (uint32_t at = 0; used && obeys && at < graph->switches.count; at++)
        if (used[at])
            obeys = !ups[rank[tree[at].parent] < rank[at] ? at : tree[at].parent]++;
    free(ups);
    free(used);
    free(rank);
    return obeys;
}

/* A tree that obeys the engine's order stays right whatever a repair, a job or an adaptive group
 * does to the routes within that order. */
void forest_grow(struct forest *forest)
{
    const struct graph *graph = forest->graph;
    const struct routing_memo *memo = &forest->routing->memo;
    uint32_t *rank = NULL;

    for (unsigned number = 0; number < MULTICAST_TREES; number++) {
        if (!forest->sls[number])
            continue;
        forest->eccentricities = forest->eccentricities ?: multicast_eccentricities(graph);
        forest->trees[number] = multicast_tree(graph, forest->eccentricities, number);
        if (!planned_by_order(memo) || obeys_order(forest, forest->trees[number]))
            continue;
        rank = rank ?: order_restore(graph, memo->notes);
        free(forest->trees[number]);
        forest->trees[number] =
            multicast_tree_in_order(graph, forest->eccentricities, rank, number);
    }
    free(rank);
}

/* Returns whether the tree joins the whole span. */
static bool add_tree(const struct forest *forest, struct waits *waits, const struct branch *tree,
                     unsigned sls)
{
    bool *used = multicast_branches_used(forest->graph, tree, forest->span), joins_all = used;

    for (; used && sls; sls &= sls - 1)
        multicast_add_tree(waits, forest->routing->memo.vl_map, tree, used, __builtin_ctz(sls));
    free(used);
    return joins_all;
}

static bool holds_no_loop(const struct forest *forest, struct error *loop)
{
    struct waits waits = planned_waits(forest->graph, forest->routing);

    for (size_t number = 0; number < MULTICAST_TREES; number++)
        if (forest->sls[number])
            add_tree(forest, &waits, forest->trees[number], forest->sls[number]);
    bool good = waits_check_added(&waits, forest->routing->waits, loop);
    free(waits.bits);
    return good;
}

/* The trees that have passed so far, and the waits of those and of unicast. */
struct search {
    struct forest *forest;
    unsigned vls, sls;
    struct blob *passed;
    struct branch *trees[MULTICAST_TREES];
};

/* Takes over `tree`. */
static bool try_tree(struct search *search, unsigned number, struct branch *tree)
{
    struct waits waits = waits_restore(search->forest->graph, search->vls, search->passed);
    bool good = add_tree(search->forest, &waits, tree, search->sls) &&
                waits_check_added(&waits, search->passed, &(struct error){0});

    if (good) {
        blob_replace(&search->passed, waits_save(&waits));
        search->trees[number] = tree;
    } else {
        free(tree);
    }
    free(waits.bits);
    return good;
}

static bool find_first_tree(struct search *search)
{
    const struct forest *forest = search->forest;
    const struct graph *graph = forest->graph;
    size_t count = graph->switches.count;
    size_t tries = MIN(count, STEPS_FOR_ROOTS / (graph->exits * search->vls) + 1);
    bool found = try_tree(search, 0, multicast_tree(graph, forest->eccentricities, 0));

    /* From the middle, since the switches of a grid are often numbered in rows. */
    for (size_t i = 0; i < tries && !found; i++)
        found = try_tree(search, 0,
                         multicast_tree_of_routes(graph, forest->routing,
                                                  (count / 2 + i * count / tries) % count));
    return found;
}

/* Groups whose own tree closes a loop share the first. */
static bool replace_trees(struct forest *forest, unsigned sls)
{
    const struct graph *graph = forest->graph;
    struct search search = {forest, vls_in_use(&forest->routing->memo).vls, sls,
                            blob_ref(forest->routing->waits)};
    size_t size = graph->switches.count * sizeof(struct branch);
    bool found = find_first_tree(&search);

    for (unsigned number = 1; found && number < MULTICAST_TREES; number++)
        try_tree(&search, number, multicast_tree(graph, forest->eccentricities, number));
    for (size_t number = 0; found && number < MULTICAST_TREES; number++)
        if (forest->trees[number])
            memcpy(forest->trees[number], search.trees[number] ?: search.trees[0], size);
    for (size_t number = 0; number < MULTICAST_TREES; number++)
        free(search.trees[number]);
    blob_unref(search.passed);
    return found;
}

/* If no tree is safe on every SL in use, SL 0 comes first: IPoIB's groups have it by default. */
bool forest_check(struct forest *forest, struct error *loop)
{
    unsigned sls = 0;

    for (size_t number = 0; number < MULTICAST_TREES; number++)
        sls |= forest->sls[number];
    if (!sls || holds_no_loop(forest, loop))
        return true;
    if (!replace_trees(forest, sls) && sls != 1)
        replace_trees(forest, 1);
    *loop = (struct error){0};
    return holds_no_loop(forest, loop);
}
