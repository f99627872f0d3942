/* Fat trees, by D-mod-k. Hosts are numbered in tree order, and a switch sends host n by way
 * (n / P) mod U: U counts its shortest legal ways there, and P is the product of the numbers of
 * parents on the levels below it. On a whole tree, shift patterns then never collide. The ways come
 * from an up/down order, so a damaged or uneven tree stays whole and free of loops. Where cables
 * are missing, U still counts them, so that the other routes keep their order. On an uneven tree
 * the result is compared with balancing by load, which often does better. */
#include <sys/param.h>

#include "base/parallel.h"
#include "routing/engine.h"
#include "routing/next_hops.h"
#include "routing/order.h"
#include "routing/uplinks.h"

enum { LARGEST_DIVIDER = 1 << 16 };

/* Arrays are by switch, but for `number`. */
struct tree {
    const struct graph *graph;
    const uint16_t *height;
    uint32_t *by_height;
    uint32_t *divider;
    uint32_t
        *plane; /* the first top switch above it: the same for its counterparts in other pods */
    uint32_t *number; /* by destination */
    struct oriented_graph oriented;
    struct next_hops next_hops[MOST_WORKERS];
    struct blob **tables;
    const struct uplinks *uplinks; /* NULL to count only the ways that are there */
};

static int lowest_first(const void *a, const void *b, void *height)
{
    uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;
    int order = COMPARE(((uint16_t *)height)[left], ((uint16_t *)height)[right]);

    return order ? order : COMPARE(right, left);
}

static unsigned count_parents(const struct graph *graph, const uint16_t *height, uint32_t at)
{
    unsigned parents = 0;

    EACH_LINK(link, graph, at)
        parents += height[link->to] > height[at] && !parallel_index(graph, link);
    return parents;
}

static void find_dividers_and_planes(struct tree *tree)
{
    const struct graph *graph = tree->graph;

    for (size_t i = 0; i < graph->switches.count; i++) {
        uint32_t at = tree->by_height[i];

        tree->divider[at] = MAX(tree->divider[at], 1);
        uint32_t product =
            tree->divider[at] *
            (tree->uplinks ? tree->uplinks->parents[at] : count_parents(graph, tree->height, at));
        EACH_LINK(link, graph, at)
            if (tree->height[link->to] > tree->height[at])
                tree->divider[link->to] =
                    MAX(tree->divider[link->to], MIN(product, LARGEST_DIVIDER));
    }
    for (size_t i = graph->switches.count; i--;) {
        uint32_t at = tree->by_height[i], plane = NONE;

        EACH_LINK(link, graph, at)
            if (tree->height[link->to] > tree->height[at])
                plane = MIN(plane, tree->plane[link->to]);
        tree->plane[at] = plane == NONE ? at : plane;
    }
}

struct sorted_way {
    uint64_t key;
    struct way way;
};

static int by_key(const void *a, const void *b)
{
    return COMPARE(((const struct sorted_way *)a)->key, ((const struct sorted_way *)b)->key);
}

/* All switches of a level must count their parents alike, however they are cabled. */
static void sort_ways(struct tree *tree, uint32_t at)
{
    const struct graph *graph = tree->graph;
    struct way *ways = tree->oriented.ways + graph->switches.items[at].first_link;
    struct sorted_way sorted[UINT8_MAX];
    size_t count = 0;

    EACH_LINK(link, graph, at) {
        sorted[count].key = (uint64_t)parallel_index(graph, link) << 32 |
                            (uint64_t)tree->plane[link->to] << 16 | link->to;
        sorted[count].way = ways[count];
        count++;
    }
    qsort(sorted, count, sizeof(*sorted), by_key);
    while (count--)
        ways[count] = sorted[count].way;
}

static void number_below(struct tree *tree, uint32_t at, bool *visited, uint32_t *hosts)
{
    const struct graph *graph = tree->graph;
    const struct vertex *vertex = &graph->switches.items[at];

    if (visited[at])
        return;
    visited[at] = true;
    for (uint32_t i = vertex->first_destination; i < vertex->end_destination; i++) {
        const struct destination *destination = &graph->destinations.items[i];

        *hosts += destination->is_host && !destination->offset;
        tree->number[i] = destination->is_host ? *hosts - 1 : at;
    }
    EACH_LINK(link, graph, at)
        if (tree->height[link->to] < tree->height[at])
            number_below(tree, link->to, visited, hosts);
}

/* Where speeds differ, each way gets as many turns as it is times faster than the slowest. */
static const struct way *pick_by_speed(const struct graph *graph, const struct way *ways,
                                       uint32_t count, uint32_t turn)
{
    uint32_t slowest = UINT32_MAX, turns = 0;

    for (uint32_t i = 0; i < count; i++)
        slowest = MIN(slowest, graph->mbps[ways[i].exit]);
    for (uint32_t i = 0; i < count; i++)
        turns += (graph->mbps[ways[i].exit] + slowest / 2) / slowest;
    turn %= MAX(turns, 1);
    for (uint32_t round = 1;; round++)
        for (uint32_t i = 0; i < count; i++)
            if ((graph->mbps[ways[i].exit] + slowest / 2) / slowest >= round && !turn--)
                return &ways[i];
}

/* The way that the whole tree would take. In place of a missing one it is the way half round from
 * there, since that one's own hosts are the farthest in order from those that it takes on. */
static const struct way *pick_by_place(const struct tree *tree, uint32_t at, const struct way *ways,
                                       uint32_t count, uint32_t turn)
{
    uint32_t places = tree->uplinks->places[at], wanted = turn % places, nearest = NONE;
    const struct way *substitute = ways;

    for (const struct way *way = ways; way < ways + count; way++) {
        uint32_t place = tree->uplinks->place[way->exit];
        uint32_t distance = (place + 2 * places - wanted - places / 2) % places;

        if (place == wanted)
            return way;
        if (place != NONE && distance < nearest) {
            nearest = distance;
            substitute = way;
        }
    }
    return substitute;
}

static void fill_table(const struct tree *tree, uint32_t at, const struct vertex *home,
                       const struct way *ways, uint32_t count)
{
    const struct graph *graph = tree->graph;
    const struct destination *destinations = graph->destinations.items;
    uint8_t *table = tree->tables[at]->bytes;
    uint32_t divider = tree->divider[at], first_exit = graph_exit(graph, at, 0);
    bool speeds_differ = graph->fastest != graph->slowest;
    bool has_places = tree->uplinks && tree->uplinks->place[ways->exit] != NONE;

    for (uint32_t i = home->first_destination, end = home->end_destination; i < end; i++) {
        const struct way *way = ways;

        if (count > 1) {
            uint32_t turn = tree->number[i] / divider + destinations[i].offset;

            if (has_places)
                way = pick_by_place(tree, at, ways, count, turn);
            else
                way = speeds_differ ? pick_by_speed(graph, ways, count, turn) : &ways[turn % count];
        }
        table[destinations[i].lid] = (uint8_t)(way->exit - first_exit);
    }
}

static void route_to_switch(void *context, unsigned worker, size_t home)
{
    struct tree *tree = context;
    struct next_hops *next_hops = &tree->next_hops[worker];
    const struct vertex *vertex = &tree->graph->switches.items[home];

    if (!next_hops->oriented)
        next_hops_init(next_hops, &tree->oriented);
    next_hops_measure(next_hops, (uint32_t)home);
    next_hops_list(next_hops);
    for (uint32_t i = vertex->first_destination; i < vertex->end_destination; i++)
        tree->tables[home]->bytes[tree->graph->destinations.items[i].lid] =
            tree->graph->destinations.items[i].port;
    for (size_t i = 1; i < next_hops->reached; i++)
        fill_table(tree, next_hops->outwards[i], vertex,
                   next_hops->choices + next_hops->end_choice[i - 1],
                   next_hops->end_choice[i] - next_hops->end_choice[i - 1]);
}

struct blob **ftree_tables(const struct graph *graph, const uint32_t *rank, const uint16_t *height,
                           const struct uplinks *uplinks)
{
    uint32_t count = (uint32_t)graph->switches.count, hosts = 0;
    struct tree tree = {graph,
                        height,
                        NEW_ARRAY(uint32_t, count),
                        NEW_ARRAY(uint32_t, count),
                        NEW_ARRAY(uint32_t, count),
                        NEW_ARRAY(uint32_t, graph->destinations.count),
                        graph_orient(graph, rank),
                        .tables = tables_new(graph),
                        uplinks};
    bool *visited = NEW_ARRAY(bool, count);

    for (uint32_t at = 0; at < count; at++)
        tree.by_height[at] = at;
    qsort_r(tree.by_height, count, sizeof(uint32_t), lowest_first, (void *)height);
    find_dividers_and_planes(&tree);
    for (uint32_t i = count; i--;) {
        sort_ways(&tree, i);
        number_below(&tree, tree.by_height[i], visited, &hosts);
    }
    parallel_for(count, 4 * graph->links.count, route_to_switch, &tree);
    for (size_t worker = 0; worker < MOST_WORKERS; worker++)
        next_hops_clear(&tree.next_hops[worker]);
    free(tree.oriented.ways);
    free(tree.by_height);
    free(tree.divider);
    free(tree.plane);
    free(tree.number);
    free(visited);
    return tree.tables;
}

bool ftree_check(const struct graph *graph, const uint16_t *height, struct error *why)
{
    size_t sideways = 0, raised_hosts = 0;

    EACH(link, graph->links)
        sideways += height[link->from] == height[link->to];
    for (uint32_t at = 0; at < graph->switches.count; at++) {
        bool has_child = false;

        EACH_LINK(link, graph, at)
            has_child |= height[link->to] < height[at];
        raised_hosts += has_child ? graph->switches.items[at].hosts : 0;
    }
    if (sideways * 10 > graph->links.count * 3)
        return fail(why, "not a tree: %zu of its %zu links join switches of one level",
                    sideways / 2, graph->links.count / 2);
    if (raised_hosts * 3 > graph->hosts)
        return fail(why, "not a tree: %zu of its %u hosts are not on leaves", raised_hosts,
                    graph->hosts);
    return true;
}

struct shape {
    unsigned hosts, links, uplinks, parents;
};

bool ftree_is_whole(const struct graph *graph, const uint16_t *height)
{
    struct shape *levels = NEW_ARRAY(struct shape, graph->switches.count);
    bool is_whole = graph->fastest <= graph->slowest;

    for (uint32_t at = 0; is_whole && at < graph->switches.count; at++) {
        struct shape shape = {graph->switches.items[at].hosts,
                              .parents = count_parents(graph, height, at)};

        EACH_LINK(link, graph, at) {
            shape.links++;
            shape.uplinks += height[link->to] > height[at];
            is_whole &= height[link->to] != height[at];
        }
        struct shape *level = &levels[height[at] % graph->switches.count];
        *level = level->links ? *level : shape;
        is_whole &= memcmp(level, &shape, sizeof(shape)) == 0;
        is_whole &= !height[at] || !shape.hosts;
    }
    free(levels);
    return is_whole;
}

bool ftree_was_whole(const struct graph *graph, const uint16_t *height,
                     const struct uplinks *uplinks)
{
    size_t leaves = 0, hosts = 0, alike = 0, with_hosts[UINT8_MAX + 1] = {0};

    EACH(vertex, graph->switches)
        if (!height[vertex - graph->switches.items]) {
            leaves++;
            hosts += vertex->hosts;
            with_hosts[vertex->hosts]++;
            alike = MAX(alike, with_hosts[vertex->hosts]);
        }
    return graph->fastest <= graph->slowest && hosts == graph->hosts && 4 * alike >= 3 * leaves &&
           2 * uplinks->present == graph->links.count && 6 * uplinks->missing <= uplinks->present;
}

bool route_ftree(struct engine_job *job, struct error *why)
{
    const struct routing_request *request = job->request;
    const struct graph *graph = job->graph;

    if (job->repair)
        return updn_repair(job);
    uint16_t *height = request->root_count
                           ? heights_from_roots(graph, request->roots, request->root_count, why)
                           : heights_from_hosts(graph);
    bool is_tree = height && ftree_check(graph, height, why);
    if (is_tree)
        auto_choose(job, height, true);
    free(height);
    return is_tree;
}
