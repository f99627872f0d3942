/* A tree grows by shortest paths from a most central switch. In a fat tree that is one at the top,
 * so multicast goes up and then down, as unicast does. Ties go by a hash of GUIDs, which a change
 * elsewhere in the fabric leaves alone. */
#include "routing/multicast_trees.h"

#include <sys/param.h>

/* Spreads up to 64 sources at once, each as one bit of `reached`. */
static void spread_bits(const struct graph *graph, uint64_t *reached, uint16_t *eccentricities)
{
    size_t count = graph->switches.count;
    uint64_t *before = NEW_ARRAY(uint64_t, count);

    for (uint16_t hops = 1; memcmp(before, reached, count * sizeof(*before)) != 0; hops++) {
        memcpy(before, reached, count * sizeof(*before));
        EACH(link, graph->links)
            reached[link->to] |= before[link->from];
        for (size_t at = 0; at < count; at++)
            if (reached[at] != before[at])
                eccentricities[at] = MAX(eccentricities[at], hops);
    }
    free(before);
}

uint16_t *multicast_eccentricities(const struct graph *graph)
{
    size_t count = graph->switches.count;
    uint16_t *eccentricities = NEW_ARRAY(uint16_t, count);
    uint64_t *reached = NEW_ARRAY(uint64_t, count);
    unsigned *in_reach = NEW_ARRAY(unsigned, count), most = 0;

    for (size_t at = 0; at < count;) {
        memset(reached, 0, count * sizeof(*reached));
        for (uint64_t bit = 1; bit && at < count; at++)
            if (graph->switches.items[at].hosts) {
                reached[at] = bit;
                bit <<= 1;
            }
        spread_bits(graph, reached, eccentricities);
        for (size_t each = 0; each < count; each++) {
            in_reach[each] += (unsigned)__builtin_popcountll(reached[each]);
            most = MAX(most, in_reach[each]);
        }
    }
    /* A drained switch has no links, and is near to nothing. */
    for (size_t at = 0; at < count; at++)
        if (in_reach[at] < most)
            eccentricities[at] = UNREACHABLE;
    free(in_reach);
    free(reached);
    return eccentricities;
}

static uint64_t lot(const struct graph *graph, uint32_t at, unsigned salt)
{
    uint64_t mixed = graph->switches.items[at].node->guid + (salt + 1) * 0x9e3779b97f4a7c15U;

    mixed = (mixed ^ mixed >> 32) * 0xd6e8feb86659fd93U;
    mixed = (mixed ^ mixed >> 32) * 0xd6e8feb86659fd93U;
    return mixed ^ mixed >> 32;
}

static uint32_t slowest_link(const struct graph *graph, uint32_t at)
{
    uint32_t mbps = UINT32_MAX;

    EACH_LINK(link, graph, at)
        mbps = MIN(mbps, graph->mbps[graph_exit(graph, at, link->port)]);
    return mbps;
}

static uint32_t choose_root(const struct graph *graph, const uint16_t *eccentricities,
                            unsigned number)
{
    uint32_t best = 0;

    for (uint32_t at = 1; at < graph->switches.count; at++) {
        int order = COMPARE(eccentricities[best], eccentricities[at]);

        if (!order)
            order = COMPARE(slowest_link(graph, at), slowest_link(graph, best));
        if (order ? order > 0 : lot(graph, at, number) > lot(graph, best, number))
            best = at;
    }
    return best;
}

/* The fastest way up, to a switch one hop nearer the root. */
static struct branch choose_parent(const struct graph *graph, const struct branch *tree,
                                   const uint16_t *distance, const uint32_t *rank, uint32_t at,
                                   unsigned number)
{
    struct branch best = {NONE};
    uint64_t best_lot = 0;

    EACH_LINK(link, graph, at) {
        if (distance[link->to] + 1 != distance[at] || (rank && rank[link->to] > rank[at]))
            continue;
        uint32_t exit = graph_exit(graph, at, link->port);
        uint32_t mbps = MIN(tree[link->to].mbps, graph->mbps[exit]);
        uint64_t drawn = lot(graph, link->to, number << 8 | link->port);
        if (best.parent == NONE || mbps > best.mbps || (mbps == best.mbps && drawn > best_lot)) {
            best = (struct branch){link->to, mbps, link->port, graph->far_port[exit]};
            best_lot = drawn;
        }
    }
    return best;
}

/* Gives a tree with no branches, and distances at which only `root` is reached. */
static struct branch *start_tree(const struct graph *graph, uint32_t root, uint16_t **distance)
{
    struct branch *tree = NEW_ARRAY(struct branch, graph->switches.count);

    *distance = NEW_ARRAY(uint16_t, graph->switches.count);
    for (size_t at = 0; at < graph->switches.count; at++) {
        tree[at] = (struct branch){NONE, UINT32_MAX};
        (*distance)[at] = at == root ? 0 : UNREACHABLE;
    }
    return tree;
}

static struct branch branch_by(const struct graph *graph, uint32_t at, unsigned port)
{
    uint32_t exit = graph_exit(graph, at, port);

    return (struct branch){graph->beyond[exit], UINT32_MAX, (uint8_t)port, graph->far_port[exit]};
}

struct branch *multicast_tree(const struct graph *graph, const uint16_t *eccentricities,
                              unsigned number)
{
    size_t count = graph->switches.count;
    uint16_t *distance;
    struct branch *tree = start_tree(graph, choose_root(graph, eccentricities, number), &distance);

    graph_spread(graph, distance);
    for (unsigned hops = 1, found = 1; found; hops++) {
        found = 0;
        for (uint32_t at = 0; at < count; at++)
            if (distance[at] == hops) {
                tree[at] = choose_parent(graph, tree, distance, NULL, at, number);
                found++;
            }
    }
    free(distance);
    return tree;
}

static void climb(const struct graph *graph, const uint32_t *rank, uint32_t at, struct branch *tree,
                  uint16_t *distance)
{
    for (; at != NONE; at = tree[at].parent) {
        uint32_t earliest = at;

        EACH_LINK(link, graph, at)
            if (rank[link->to] < rank[earliest]) {
                earliest = link->to;
                tree[at] = branch_by(graph, at, link->port);
            }
        distance[earliest] = distance[at] + (earliest != at);
    }
}

struct branch *multicast_tree_in_order(const struct graph *graph, const uint16_t *eccentricities,
                                       const uint32_t *rank, unsigned number)
{
    uint32_t centre = choose_root(graph, eccentricities, number);
    uint32_t *by_rank = NEW_ARRAY(uint32_t, graph->switches.count);
    uint16_t *distance;
    struct branch *tree = start_tree(graph, centre, &distance);

    climb(graph, rank, centre, tree, distance);
    for (uint32_t at = 0; at < graph->switches.count; at++)
        by_rank[rank[at]] = at;
    for (size_t i = 0; i < graph->switches.count; i++) {
        uint32_t at = by_rank[i];

        if (distance[at] != UNREACHABLE)
            continue;
        EACH_LINK(link, graph, at)
            if (rank[link->to] < i && distance[link->to] + 1 < distance[at])
                distance[at] = distance[link->to] + 1;
        tree[at] = choose_parent(graph, tree, distance, rank, at, number);
    }
    free(by_rank);
    free(distance);
    return tree;
}

struct branch *multicast_tree_of_routes(const struct graph *graph,
                                        const struct routing_result *routing, uint32_t root)
{
    const struct vertex *home = &graph->switches.items[root];
    bool has_lid = home->first_destination < home->end_destination;
    unsigned lid = has_lid ? graph->destinations.items[home->first_destination].lid : 0;
    uint16_t *distance;
    struct branch *tree = start_tree(graph, root, &distance);
    VECTOR(uint32_t) reached = {0};

    PUSH(reached, root);
    for (size_t next = 0; next < reached.count; next++)
        EACH_LINK(link, graph, reached.items[next]) {
            unsigned port = graph->far_port[graph_exit(graph, link->from, link->port)];

            if (link->to == root ||
                lft_lookup(planned_table(graph, routing, link->to), lid) != port)
                continue;
            tree[link->to] = branch_by(graph, link->to, port);
            PUSH(reached, link->to);
        }
    free(reached.items);
    free(distance);
    return tree;
}
