#include "routing/next_hops.h"

struct oriented_graph graph_orient(const struct graph *graph, const uint32_t *rank)
{
    struct oriented_graph oriented = {graph, rank, NEW_ARRAY(struct way, graph->links.count)};

    EACH(link, graph->links)
        oriented.ways[link - graph->links.items] = (struct way){
            graph_exit(graph, link->from, link->port), (uint16_t)link->to,
            rank && rank[link->to] > rank[link->from], rank && rank[link->to] < rank[link->from]};
    return oriented;
}

void next_hops_init(struct next_hops *next_hops, const struct oriented_graph *oriented)
{
    size_t switches = oriented->graph->switches.count;

    *next_hops = (struct next_hops){oriented,
                                    NEW_ARRAY(uint16_t, switches),
                                    NEW_ARRAY(bool, switches),
                                    NEW_ARRAY(uint16_t, switches),
                                    0,
                                    NEW_ARRAY(struct way, oriented->graph->links.count + 1),
                                    NEW_ARRAY(uint32_t, switches)};
}

void next_hops_clear(struct next_hops *next_hops)
{
    free(next_hops->distance);
    free(next_hops->descending);
    free(next_hops->outwards);
    free(next_hops->choices);
    free(next_hops->end_choice);
}

/* Breadth first from the home. Every switch is reached: the earliest one found so far is always
 * descending, so its earlier neighbours are found too, up to the first, to which all can climb. */
static size_t spread(const struct next_hops work, uint32_t home)
{
    const struct graph *graph = work.oriented->graph;
    size_t count = graph->switches.count, reached = 0;

    memset(work.distance, 0xff, count * sizeof(uint16_t));
    memset(work.descending, false, count);
    work.distance[home] = 0;
    work.descending[home] = true;
    work.outwards[reached++] = (uint16_t)home;
    for (size_t next = 0; next < reached; next++) {
        uint16_t at = work.outwards[next], further = work.distance[at] + 1;
        const struct way *way = work.oriented->ways + graph->switches.items[at].first_link;
        const struct way *end = work.oriented->ways + graph->switches.items[at].end_link;
        bool descending = work.descending[at];

        if (reached == count && further > work.distance[work.outwards[count - 1]])
            break;
        for (; way < end; way++) {
            if (work.distance[way->to] < further || way->comes_down > descending)
                continue;
            if (work.distance[way->to] == UNREACHABLE)
                work.outwards[reached++] = way->to;
            work.distance[way->to] = further;
            work.descending[way->to] |= way->comes_down;
        }
    }
    return reached;
}

void next_hops_measure(struct next_hops *next_hops, uint32_t home)
{
    next_hops->reached = spread(*next_hops, home);
}

uint32_t next_hops_of(const struct next_hops *next_hops, uint16_t at, struct way *ways)
{
    const struct next_hops work = *next_hops;
    const struct vertex *vertex = &work.oriented->graph->switches.items[at];
    const struct way *end = work.oriented->ways + vertex->end_link;
    uint16_t closer = work.distance[at] - 1;
    bool descending = work.descending[at];
    uint32_t count = 0;

    for (const struct way *way = work.oriented->ways + vertex->first_link; way < end; way++)
        if (work.distance[way->to] == closer && way->goes_down == descending &&
            work.descending[way->to] >= descending)
            ways[count++] = *way;
    return count;
}

void next_hops_list(struct next_hops *next_hops)
{
    uint32_t *end = next_hops->end_choice;

    for (size_t i = 1; i < next_hops->reached; i++)
        end[i] = end[i - 1] +
                 next_hops_of(next_hops, next_hops->outwards[i], next_hops->choices + end[i - 1]);
}
