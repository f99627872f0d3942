/* Mending tables: only the switches whose route is lost choose a way again. */
#include <sys/param.h>

#include "routing/balance.h"
#include "routing/balancer.h"
#include "routing/damage.h"
#include "routing/distances.h"

struct mender {
    struct balancer balancer;
    struct damage damage;
    struct distances distances;

    /* The LID in hand. */
    const struct destination *destination;
    unsigned home;     /* its index in `distances` */
    uint16_t *lost;    /* switches */
    uint32_t *nearest; /* the same, each below its distance, for sorting */
};

static uint32_t exit_of(const struct mender *work, uint16_t at)
{
    return graph_exit(work->balancer.graph, at,
                      work->balancer.tables[at]->bytes[work->destination->lid]);
}

static uint16_t next_of(const struct mender *work, uint16_t at)
{
    return work->balancer.graph->beyond[exit_of(work, at)];
}

/* Whether the way leads down to a switch whose route, which was to stay, goes up from there. */
static bool meets_a_climb(const struct mender *work, const struct way *way)
{
    const uint32_t *rank = work->balancer.oriented.rank;
    uint16_t after = way->goes_down ? next_of(work, way->to) : NO_SWITCH;

    return after != NO_SWITCH && rank[after] < rank[way->to];
}

static int64_t cost_from(const struct mender *work, uint16_t at)
{
    int64_t cost = 0;

    for (; at != work->destination->home; at = next_of(work, at))
        cost += balancer_link_cost(&work->balancer, exit_of(work, at));
    return cost;
}

static bool mend_entry(struct mender *work, uint16_t at)
{
    struct balancer *balancer = &work->balancer;
    struct way usable[UINT8_MAX];
    size_t ways = distances_ways(&work->distances, work->home, at, usable), count = 0;
    uint32_t installed = exit_of(work, at);

    for (const struct way *way = usable; way < usable + ways; way++) {
        if (meets_a_climb(work, way))
            continue;
        if (way->exit == installed)
            return true;
        usable[count++] = *way;
    }
    if (!count)
        return false;
    for (size_t i = 0; work->destination->is_host && i < count; i++)
        balancer->cost[usable[i].to] = cost_from(work, usable[i].to);
    const struct way *way =
        balancer_cheapest(balancer, at, usable, usable + count, work->destination);
    table_set(&balancer->tables[at], work->destination->lid, way_port(balancer->graph, at, way));
    return true;
}

static int by_number(const void *a, const void *b)
{
    return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

/* Extends the routes that arrive to the lost switches, nearest first. It can fail only if some of
 * those routes are detours. Each switch's hosts are counted at once, so that the next avoids them:
 * the traffic of a dead link is then shared among all that are left, and does not double the load
 * of one. */
static bool mend_entries(struct mender *work, size_t lost)
{
    const struct graph *graph = work->balancer.graph;
    size_t count = 0;

    for (size_t i = 0; i < lost; i++) {
        unsigned distance = distance_of(&work->distances, work->home, work->lost[i]);

        if (distance && distance != UNREACHABLE)
            work->nearest[count++] = distance << 16 | work->lost[i];
    }
    qsort(work->nearest, count, sizeof(*work->nearest), by_number);
    for (size_t i = 0; i < count; i++) {
        uint16_t at = (uint16_t)work->nearest[i];
        unsigned hosts = work->destination->is_host ? graph->switches.items[at].hosts : 0;

        if (!mend_entry(work, at))
            return false;
        for (; hosts && at != work->destination->home; at = next_of(work, at))
            work->balancer.load[exit_of(work, at)] += hosts;
    }
    return true;
}

static void mend_route(struct mender *work)
{
    const struct destination *destination = work->destination;
    struct blob **tables = work->balancer.tables;
    size_t switches = work->balancer.graph->switches.count;
    size_t lost = damage_list(&work->damage, tables, destination->lid, work->lost);

    if (lost == switches - 1 && tables[destination->home]->bytes[destination->lid] == NO_ROUTE) {
        balancer_route_afresh(&work->balancer, destination);
        return;
    }
    table_set(&tables[destination->home], destination->lid, destination->port);
    if (mend_entries(work, lost))
        return;
    for (size_t at = 0; at < switches; at++)
        work->lost[at] = (uint16_t)at;
    mend_entries(work, switches);
}

static void mend_homes(struct mender *work, const uint16_t *homes, size_t count)
{
    const struct graph *graph = work->balancer.graph;

    work->distances = distances_measure(&work->balancer.oriented, homes, count);
    for (work->home = 0; work->home < count; work->home++) {
        const struct vertex *home = &graph->switches.items[homes[work->home]];

        for (uint32_t i = home->first_destination; i < home->end_destination; i++) {
            work->destination = &graph->destinations.items[i];
            if (work->damage.broken[work->destination->lid])
                mend_route(work);
        }
    }
    distances_clear(&work->distances);
}

size_t balance_repair(const struct graph *graph, const uint32_t *rank, struct blob **tables,
                      const struct baseline *baseline)
{
    size_t switches = graph->switches.count, count = 0;
    uint16_t *homes = NEW_ARRAY(uint16_t, switches);
    struct mender work = {.damage = damage_find(graph, rank, tables, baseline),
                          .lost = NEW_ARRAY(uint16_t, switches),
                          .nearest = NEW_ARRAY(uint32_t, switches)};
    size_t followed = work.damage.routes_followed;

    balancer_start(&work.balancer, graph, rank, tables, work.damage.load);
    EACH(destination, graph->destinations)
        if (work.damage.broken[destination->lid] &&
            (!count || homes[count - 1] != destination->home))
            homes[count++] = destination->home;
    for (size_t first = 0; first < count; first += HOMES_AT_ONCE)
        mend_homes(&work, homes + first, MIN(count - first, HOMES_AT_ONCE));
    balancer_finish(&work.balancer);
    damage_clear(&work.damage);
    free(work.nearest);
    free(work.lost);
    free(homes);
    return followed;
}
