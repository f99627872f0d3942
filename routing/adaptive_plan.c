/* For each switch and each leaf, the legal shortest ways there form a group, and equal groups are
 * shared.
 *
 * A repair leaves working routes where they are, so a static route may go up where the group goes
 * down, or the reverse. A packet can take either, and must not turn up after going down. Such a LID
 * therefore stays static in that switch, and in those whose group would send it down to there. */
#include <sys/param.h>

#include "base/parallel.h"
#include "routing/adaptive.h"
#include "routing/adaptive_verify.h"
#include "routing/next_hops.h"
#include "routing/order.h"

enum direction { NOWHERE, UP, DOWN };

/* Until groups are numbered, `group_of` holds this for a LID that is to have one. */
enum { SOME_GROUP = 1 };

enum { SWITCHES_AHEAD = 4 };

/* A switch proves its groups with two blocks of them. GroupCap has twelve bits. */
enum { FEWEST_GROUPS = 2 * AR_GROUPS_PER_BLOCK, ASSUMED_GROUPS = 4094 };

struct planner {
    struct adaptive_routes *routes;
    struct oriented_graph oriented;
    struct next_hops next_hops[MOST_WORKERS];
    struct lids_by_home sorted;
    VECTOR(uint16_t) leaves;
    unsigned *limit;          /* by switch */
    uint8_t *direction;       /* by exit */
    struct port_mask *wanted; /* by switch and leaf; empty where there is no choice */
};

static struct port_mask *wanted_at(const struct planner *work, size_t at, size_t leaf)
{
    return &work->wanted[at * work->leaves.count + leaf];
}

static const uint16_t *lids_of(const struct planner *work, size_t leaf, size_t *count)
{
    const uint32_t *first = work->sorted.first + work->leaves.items[leaf];

    *count = first[1] - first[0];
    return work->sorted.lids + first[0];
}

static void keep_static_above(const struct planner *work, const struct next_hops *next_hops,
                              uint16_t at, unsigned lid)
{
    EACH_LINK(link, work->routes->graph, at) {
        uint16_t *group_of = work->routes->switches[link->to].group_of;

        if (group_of && next_hops->descending[link->to] &&
            next_hops->distance[link->to] == next_hops->distance[at] + 1)
            group_of[lid] = NO_GROUP;
    }
}

/* From the outside in, the switches that lead to `at` have been decided before it. */
static void plan_switch(const struct planner *work, const struct next_hops *next_hops, size_t leaf,
                        uint16_t at)
{
    const struct graph *graph = work->routes->graph;
    const uint8_t *table = work->routes->tables[at]->bytes;
    uint16_t *group_of = work->routes->switches[at].group_of;
    enum direction direction = next_hops->descending[at] ? DOWN : UP;
    struct way ways[UINT8_MAX];
    uint32_t choices = group_of ? next_hops_of(next_hops, at, ways) : 0;
    size_t count;
    const uint16_t *lids = lids_of(work, leaf, &count);

    for (uint32_t i = 0; choices > 1 && i < choices; i++)
        port_mask_add(wanted_at(work, at, leaf), way_port(graph, at, &ways[i]));
    for (size_t i = 0; i < count; i++) {
        bool agrees = work->direction[graph_exit(graph, at, table[lids[i]])] == direction;

        if (agrees && choices > 1)
            group_of[lids[i]] = SOME_GROUP;
        if (!agrees && direction == DOWN)
            keep_static_above(work, next_hops, at, lids[i]);
    }
}

/* Each switch's entries miss the cache. GCC would drop a call that does nothing but prefetch. */
__attribute__((always_inline)) static inline void prefetch_switch(const struct planner *work,
                                                                  size_t leaf, uint16_t at)
{
    const uint16_t *group_of = work->routes->switches[at].group_of;
    size_t count;
    const uint16_t *lids = lids_of(work, leaf, &count);

    __builtin_prefetch(wanted_at(work, at, leaf));
    for (size_t end = 0; end < 2; end++) {
        unsigned lid = lids[end * (count - 1)];

        __builtin_prefetch(&work->routes->tables[at]->bytes[lid]);
        if (group_of)
            __builtin_prefetch(&group_of[lid]);
    }
}

static void plan_leaf(void *context, unsigned worker, size_t leaf)
{
    struct planner *work = context;
    struct next_hops *next_hops = &work->next_hops[worker];

    if (!next_hops->oriented)
        next_hops_init(next_hops, &work->oriented);
    next_hops_measure(next_hops, work->leaves.items[leaf]);
    for (size_t i = next_hops->reached; --i;) {
        if (i > SWITCHES_AHEAD)
            prefetch_switch(work, leaf, next_hops->outwards[i - SWITCHES_AHEAD]);
        plan_switch(work, next_hops, leaf, next_hops->outwards[i]);
    }
}

/* One switch's groups, as they are being numbered. */
struct numbering {
    const struct node *node;
    struct adaptive_table *table;
    unsigned limit;
    VECTOR(struct port_mask) installed;
};

static const struct port_mask no_ports;

static unsigned find_group(const struct port_mask *groups, size_t count,
                           const struct port_mask *ports)
{
    for (unsigned number = NO_GROUP + 1; number < count; number++)
        if (port_mask_equal(&groups[number], ports))
            return number;
    return NO_GROUP;
}

static bool is_free(const struct numbering *numbering, uint32_t number)
{
    return number != NO_GROUP && number <= numbering->limit &&
           (number >= numbering->table->groups.count ||
            port_mask_equal(&numbering->table->groups.items[number], &no_ports));
}

/* Renumbering a group rewrites the entries of all its LIDs, so the rules are tried in this order.
 */
enum rule { SAME_PORTS, SAME_LIDS, ANY_FREE, RULES };

static unsigned give_number(const struct numbering *numbering, enum rule rule,
                            const struct port_mask *ports, unsigned first_lid)
{
    struct adaptive_table *table = numbering->table;
    uint32_t number = find_group(table->groups.items, table->groups.count, ports);

    if (number != NO_GROUP)
        return number;
    if (rule == SAME_PORTS)
        number = find_group(numbering->installed.items, numbering->installed.count, ports);
    else if (rule == SAME_LIDS)
        number = node_ar_group_of(numbering->node, first_lid);
    else
        while (number <= numbering->limit && !is_free(numbering, number))
            number++;
    if (!is_free(numbering, number))
        return NO_GROUP;
    while (table->groups.count <= number)
        PUSH(table->groups, no_ports);
    table->groups.items[number] = *ports;
    return number;
}

/* A leaf for which the switch has no group left stays static. */
static void number_groups(void *context, unsigned worker, size_t at)
{
    const struct planner *work = context;
    struct adaptive_table *table = &work->routes->switches[at];
    struct numbering numbering = {work->routes->graph->switches.items[at].node, table,
                                  work->limit[at]};
    uint16_t *numbers = NEW_ARRAY(uint16_t, work->leaves.count);
    struct port_mask ports;
    size_t count;

    while (node_ar_group(numbering.node, (unsigned)numbering.installed.count, &ports))
        PUSH(numbering.installed, ports);
    for (enum rule rule = 0; rule < RULES; rule++)
        for (size_t leaf = 0; leaf < work->leaves.count; leaf++)
            if (!numbers[leaf] && !port_mask_equal(wanted_at(work, at, leaf), &no_ports))
                numbers[leaf] = (uint16_t)give_number(&numbering, rule, wanted_at(work, at, leaf),
                                                      *lids_of(work, leaf, &count));
    for (size_t leaf = 0; table->group_of && leaf < work->leaves.count; leaf++)
        for (const uint16_t *lids = lids_of(work, leaf, &count); count--;)
            table->group_of[lids[count]] = table->group_of[lids[count]] ? numbers[leaf] : NO_GROUP;
    if (!table->groups.count) {
        free(table->group_of);
        table->group_of = NULL;
    }
    free(numbering.installed.items);
    free(numbers);
}

static void make_groups(struct planner *work)
{
    const struct graph *graph = work->routes->graph;
    size_t switches = graph->switches.count;

    for (size_t at = 0; at < switches; at++) {
        if (work->limit[at])
            work->routes->switches[at].group_of = NEW_ARRAY(uint16_t, graph->table_size);
        if (work->sorted.first[at + 1] > work->sorted.first[at])
            PUSH(work->leaves, (uint16_t)at);
    }
    for (size_t i = 0; i < graph->links.count; i++)
        work->direction[work->oriented.ways[i].exit] = work->oriented.ways[i].goes_down ? DOWN : UP;
    work->wanted = NEW_ARRAY(struct port_mask, switches * work->leaves.count);
    parallel_for(work->leaves.count, 4 * graph->links.count, plan_leaf, work);
    parallel_for(switches, graph->table_size, number_groups, work);
    free(work->wanted);
    free(work->leaves.items);
    for (size_t worker = 0; worker < MOST_WORKERS; worker++)
        next_hops_clear(&work->next_hops[worker]);
}

/* 0 for a switch that stays static, as does one that cannot keep in order what is to be. */
static unsigned highest_group(const struct node *node, struct adaptive_wishes wishes)
{
    struct ar_info info = node_ar_info(node);

    if (wishes.assume_capable)
        return ASSUMED_GROUPS - 1;
    if (info.group_capacity < FEWEST_GROUPS || !wishes.sls || !wishes.transports ||
        (wishes.sls != EVERY_SL && !info.can_select_sls) ||
        (wishes.transports != EVERY_TRANSPORT && !info.can_select_transports))
        return 0;
    return info.group_capacity / AR_GROUPS_PER_BLOCK * AR_GROUPS_PER_BLOCK - 1;
}

struct adaptive_routes *adaptive_plan(const struct topology *topology,
                                      const struct routing_memo *memo,
                                      struct adaptive_wishes wishes, struct error *error)
{
    struct adaptive_routes *routes = adaptive_new(graph_new(topology));
    const struct graph *graph = routes->graph;
    uint32_t *rank = order_restore(graph, memo->notes);
    struct planner work = {routes, graph_orient(graph, rank),
                           .sorted = adaptive_sort_lids(routes, false),
                           .limit = NEW_ARRAY(unsigned, graph->switches.count),
                           .direction = NEW_ARRAY(uint8_t, graph->exits)};

    for (size_t at = 0; at < graph->switches.count; at++)
        work.limit[at] = highest_group(graph->switches.items[at].node, wishes);
    make_groups(&work);
    free(work.oriented.ways);
    free(work.sorted.lids);
    free(work.sorted.first);
    free(work.limit);
    free(work.direction);
    free(rank);
    struct verdict verdict = adaptive_verify(routes);
    if (!verdict.loss.text[0] && !verdict.loop.text[0])
        return routes;
    *error = verdict.loss.text[0] ? verdict.loss : verdict.loop;
    adaptive_free(routes);
    return NULL;
}
