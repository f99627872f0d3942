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
                                   const uint16_t *distance, uint32_t at, unsigned number)
{
    struct branch best = {NONE};
    uint64_t best_lot = 0;

    EACH_LINK(link, graph, at) {

        if (distance[link->to] + 1 != distance[at])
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

struct branch *multicast_tree(const struct graph *graph, const uint16_t *eccentricities,
                              unsigned number)
{
    size_t count = graph->switches.count;
    struct branch *tree = NEW_ARRAY(struct branch, count);
    uint16_t *distance = NEW_ARRAY(uint16_t, count);

    for (size_t at = 0; at < count; at++) {
        tree[at] = (struct branch){NONE, UINT32_MAX};
        distance[at] = UNREACHABLE;
    }
    distance[choose_root(graph, eccentricities, number)] = 0;
    graph_spread(graph, distance);
    for (unsigned hops = 1, found = 1; found; hops++) {
        found = 0;
        for (uint32_t at = 0; at < count; at++)
            if (distance[at] == hops) {
                tree[at] = choose_parent(graph, tree, distance, at, number);
                found++;
            }
    }
    free(distance);
    return tree;
}
