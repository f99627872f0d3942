#include "routing/order.h"

#include <endian.h>
#include <sys/param.h>

/* Starts from the switch with the least `preference`, and keeps adding the least of those that
 * have a neighbour already placed. Ties go to the one that has waited longest. If `densely`,
 * each link to a placed switch lowers the preference by one. */
static uint32_t *grow_order(const struct graph *graph, uint64_t *preference, bool densely)
{
    uint32_t count = (uint32_t)graph->switches.count;
    uint32_t *rank = NEW_ARRAY(uint32_t, count);
    uint32_t *waiting_since = NEW_ARRAY(uint32_t, count);

    memset(rank, 0xff, count * sizeof(*rank));
    memset(waiting_since, 0xff, count * sizeof(*waiting_since));
    for (uint32_t placed = 0; placed < count; placed++) {
        uint32_t best = NONE;

        for (uint32_t at = 0; at < count; at++) {
            if (rank[at] != NONE)
                continue;
            int order =
                best == NONE ? -1 : (waiting_since[at] == NONE) - (waiting_since[best] == NONE);
            order = order ? order : COMPARE(preference[at], preference[best]);
            if (order < 0 || (order == 0 && waiting_since[at] < waiting_since[best]))
                best = at;
        }
        rank[best] = placed;
        EACH_LINK(link, graph, best) {
            waiting_since[link->to] = MIN(waiting_since[link->to], placed);
            preference[link->to] -= densely;
        }
    }
    free(waiting_since);
    return rank;
}

static int by_most_hosts(const void *a, const void *b, void *switches)
{
    uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;
    const struct vertex *vertices = switches;
    int order = COMPARE(vertices[right].hosts, vertices[left].hosts);

    return order ? order : COMPARE(left, right);
}

/* The distance from the nearest leaf. Hosts also hang off spines, so a switch next to a better
 * leaf is not one itself. */
uint16_t *heights_from_hosts(const struct graph *graph)
{
    uint32_t count = (uint32_t)graph->switches.count;
    uint16_t *height = NEW_ARRAY(uint16_t, count);
    uint32_t *candidates = NEW_ARRAY(uint32_t, count);

    memset(height, 0xff, count * sizeof(*height));
    for (uint32_t at = 0; at < count; at++)
        candidates[at] = at;
    qsort_r(candidates, count, sizeof(*candidates), by_most_hosts, graph->switches.items);
    for (uint32_t i = 0; i < count; i++) {
        bool is_leaf = graph->switches.items[candidates[i]].hosts || i == 0;

        EACH_LINK(link, graph, candidates[i])
            is_leaf &= height[link->to] != 0;
        if (is_leaf)
            height[candidates[i]] = 0;
    }
    graph_spread(graph, height);
    free(candidates);
    return height;
}

static const struct node *switch_named(const struct topology *topology, uint64_t guid)
{
    const struct node *node = topology_find_node(topology, guid);
    const struct port *port = topology_find_port(topology, guid);

    if (!port && node)
        port = node_port(topology, node, !node_is_switch(node));
    if (port && !node_is_switch(port_node(topology, port)))
        port = port_peer(topology, port);
    return port ? port_node(topology, port) : NULL;
}

uint16_t *heights_from_roots(const struct graph *graph, const uint64_t *roots, size_t count,
                             struct error *error)
{
    bool *is_root = NEW_ARRAY(bool, graph->topology->nodes.count);
    uint16_t *depth = NEW_ARRAY(uint16_t, graph->switches.count), deepest = 0;

    for (size_t i = 0; i < count; i++) {
        const struct node *node = switch_named(graph->topology, roots[i]);

        if (node)
            is_root[node_index(graph->topology, node)] = true;
    }
    for (size_t at = 0; at < graph->switches.count; at++)
        depth[at] =
            is_root[node_index(graph->topology, graph->switches.items[at].node)] ? 0 : UNREACHABLE;
    free(is_root);
    graph_spread(graph, depth);
    for (size_t at = 0; at < graph->switches.count; at++)
        deepest = MAX(deepest, depth[at]);
    for (size_t at = 0; at < graph->switches.count; at++)
        depth[at] = deepest - depth[at];
    if (deepest != UNREACHABLE)
        return depth;
    free(depth);
    fail(error, "none of the %zu root GUIDs is on the fabric", count);
    return NULL;
}

static uint32_t best_connected_leaf(const struct graph *graph, const uint16_t *height)
{
    uint32_t *last_seen_from = NEW_ARRAY(uint32_t, graph->switches.count);
    uint32_t best = NONE, most = 0;

    for (uint32_t at = 0; at < graph->switches.count; at++) {
        uint32_t neighbours = 0;

        EACH_LINK(link, graph, at) {
            neighbours += last_seen_from[link->to] != at + 1;
            last_seen_from[link->to] = at + 1;
        }
        if (height[at] == 0 && (best == NONE || neighbours > most)) {
            best = at;
            most = neighbours;
        }
    }
    free(last_seen_from);
    return best;
}

/* First one leaf and all that it reaches by climbing, nearest first; then the rest, from the top.
 */
uint32_t *order_by_height(const struct graph *graph, const uint16_t *height)
{
    size_t count = graph->switches.count;
    uint64_t *preference = NEW_ARRAY(uint64_t, count);
    uint32_t *climb = NEW_ARRAY(uint32_t, count);
    size_t climbed = 0;

    for (size_t at = 0; at < count; at++)
        preference[at] = UINT32_MAX - height[at];
    if (count) {
        climb[climbed++] = best_connected_leaf(graph, height);
        preference[climb[0]] = 0;
    }
    for (size_t next = 0; next < climbed; next++)
        EACH_LINK(link, graph, climb[next])
            if (height[link->to] > height[link->from] && preference[link->to] >= count) {
                preference[link->to] = climbed;
                climb[climbed++] = link->to;
            }
    uint32_t *rank = grow_order(graph, preference, false);
    free(climb);
    free(preference);
    return rank;
}

uint32_t *order_from_top(const struct graph *graph, const uint16_t *height)
{
    uint64_t *preference = NEW_ARRAY(uint64_t, graph->switches.count);

    for (size_t at = 0; at < graph->switches.count; at++)
        preference[at] = UINT16_MAX - height[at];
    uint32_t *rank = grow_order(graph, preference, false);
    free(preference);
    return rank;
}

uint32_t *order_around(const struct graph *graph, uint32_t root, bool densely)
{
    uint64_t *preference = NEW_ARRAY(uint64_t, graph->switches.count);

    for (size_t at = 0; at < graph->switches.count; at++)
        preference[at] = at == root ? 0 : UINT32_MAX;
    uint32_t *rank = grow_order(graph, preference, densely);
    free(preference);
    return rank;
}

uint32_t *order_as_saved(const struct graph *graph, const struct blob *saved)
{
    uint32_t *ranks = NEW_ARRAY(uint32_t, graph->switches.count);
    struct guid_map old_rank = {0};

    for (uint32_t rank = 0; saved && rank < saved->size / sizeof(uint64_t); rank++) {
        uint64_t guid;

        memcpy(&guid, saved->bytes + rank * sizeof(guid), sizeof(guid));
        guid_map_put(&old_rank, be64toh(guid), rank);
    }
    for (size_t at = 0; at < graph->switches.count; at++)
        ranks[at] = guid_map_get(&old_rank, graph->switches.items[at].node->guid);
    guid_map_clear(&old_rank);
    return ranks;
}

/* Whether the saved ranks are an order as they are, so that grow_order would only close their gaps.
 */
static bool still_holds(const struct graph *graph, const uint32_t *rank)
{
    size_t firsts = 0;

    for (size_t at = 0; at < graph->switches.count; at++) {
        bool has_earlier = false;

        if (rank[at] == NONE)
            return false;
        EACH_LINK(link, graph, at)
            has_earlier |= rank[link->to] < rank[at];
        firsts += !has_earlier;
    }
    return firsts == 1;
}

static void close_gaps(uint32_t *rank, size_t count, size_t saved_count)
{
    uint32_t *before = NEW_ARRAY(uint32_t, saved_count + 1);

    for (size_t at = 0; at < count; at++)
        before[rank[at] + 1] = 1;
    for (size_t i = 1; i < saved_count; i++)
        before[i] += before[i - 1];
    for (size_t at = 0; at < count; at++)
        rank[at] = before[rank[at]];
    free(before);
}

uint32_t *order_restore(const struct graph *graph, const struct blob *saved)
{
    uint32_t *old_rank = order_as_saved(graph, saved);

    if (saved && still_holds(graph, old_rank)) {
        close_gaps(old_rank, graph->switches.count, saved->size / sizeof(uint64_t));
        return old_rank;
    }
    uint64_t *preference = NEW_ARRAY(uint64_t, graph->switches.count);
    for (size_t at = 0; at < graph->switches.count; at++)
        preference[at] = old_rank[at];
    uint32_t *rank = grow_order(graph, preference, false);
    free(old_rank);
    free(preference);
    return rank;
}

struct blob *order_save(const struct graph *graph, const uint32_t *rank)
{
    struct blob *saved = blob_filled(graph->switches.count * sizeof(uint64_t), 0);

    for (size_t at = 0; at < graph->switches.count; at++) {
        uint64_t guid = htobe64(graph->switches.items[at].node->guid);

        memcpy(saved->bytes + rank[at] * sizeof(guid), &guid, sizeof(guid));
    }
    return saved;
}
