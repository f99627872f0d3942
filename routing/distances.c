#include "routing/distances.h"

enum { MOST_DIGITS = 16 };

/* Takes the homes in `frontier`, which is by switch, one hop outwards into `next`. */
static void spread(const struct distances work, const uint64_t *frontier, uint64_t *next)
{
    const struct graph *graph = work.oriented->graph;

    for (size_t at = 0; at < graph->switches.count; at++) {
        const struct way *way = work.oriented->ways + graph->switches.items[at].first_link;
        const struct way *end = work.oriented->ways + graph->switches.items[at].end_link;
        uint64_t all = frontier[at], descending = all & work.descending[at];

        for (; all && way < end; way++) {
            uint64_t homes = (way->comes_down ? descending : all) & ~work.reached[way->to];

            next[way->to] |= homes;
            work.descending[way->to] |= way->comes_down ? homes : 0;
        }
    }
}

/* Returns whether another hop may reach more. */
static bool settle(struct distances *work, const uint64_t *found, unsigned hops, uint64_t all)
{
    size_t count = work->oriented->graph->switches.count;
    uint64_t any = 0, everywhere = all;

    work->digits += hops >> work->digits;
    for (size_t at = 0; at < count; at++) {
        work->reached[at] |= found[at];
        any |= found[at];
        everywhere &= work->reached[at];
    }
    for (unsigned digit = 0; digit < work->digits; digit++)
        for (size_t at = 0; hops >> digit & 1 && at < count; at++)
            work->distance[digit * count + at] |= found[at];
    return any && everywhere != all;
}

struct distances distances_measure(const struct oriented_graph *oriented, const uint16_t *homes,
                                   size_t count)
{
    size_t switches = oriented->graph->switches.count;
    struct distances work = {oriented, 0, NEW_ARRAY(uint64_t, MOST_DIGITS * switches),
                             NEW_ARRAY(uint64_t, switches), NEW_ARRAY(uint64_t, switches)};
    uint64_t *frontier = NEW_ARRAY(uint64_t, switches), all = 0;

    for (size_t i = 0; i < count; i++)
        all |= work.descending[homes[i]] = frontier[homes[i]] |= 1ULL << i;
    for (unsigned hops = 0; settle(&work, frontier, hops, all); hops++) {
        uint64_t *next = NEW_ARRAY(uint64_t, switches);

        spread(work, frontier, next);
        free(frontier);
        frontier = next;
    }
    free(frontier);
    return work;
}

void distances_clear(struct distances *distances)
{
    free(distances->distance);
    free(distances->reached);
    free(distances->descending);
}

unsigned distance_of(const struct distances *distances, unsigned home, uint16_t at)
{
    size_t count = distances->oriented->graph->switches.count;
    unsigned distance = 0;

    for (unsigned digit = 0; digit < distances->digits; digit++)
        distance |= (distances->distance[digit * count + at] >> home & 1) << digit;
    return distances->reached[at] >> home & 1 ? distance : UNREACHABLE;
}

uint32_t distances_ways(const struct distances *distances, unsigned home, uint16_t at,
                        struct way *ways)
{
    const struct oriented_graph *oriented = distances->oriented;
    const struct vertex *vertex = &oriented->graph->switches.items[at];
    const struct way *end = oriented->ways + vertex->end_link;
    unsigned closer = distance_of(distances, home, at) - 1;
    bool descending = distances->descending[at] >> home & 1;
    uint32_t count = 0;

    for (const struct way *way = oriented->ways + vertex->first_link; way < end; way++)
        if (way->goes_down == descending &&
            (distances->descending[way->to] >> home & 1) >= descending &&
            distance_of(distances, home, way->to) == closer)
            ways[count++] = *way;
    return count;
}
