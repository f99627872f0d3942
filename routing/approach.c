#include "routing/approach.h"

struct compass compass_new(const struct graph *graph, const uint32_t *rank)
{
    struct compass compass = {graph, rank, NEW_ARRAY(struct way, graph->links.count)};

    EACH(link, graph->links)
        compass.ways[link - graph->links.items] = (struct way){
            graph_exit(graph, link->from, link->port), (uint16_t)link->to,
            rank && rank[link->to] > rank[link->from], rank && rank[link->to] < rank[link->from]};
    return compass;
}

void approach_init(struct approach *approach, const struct compass *compass)
{
    size_t switches = compass->graph->switches.count;

    *approach = (struct approach){compass,
                                  NEW_ARRAY(uint16_t, switches),
                                  NEW_ARRAY(bool, switches),
                                  NEW_ARRAY(uint16_t, switches),
                                  0,
                                  NEW_ARRAY(struct way, compass->graph->links.count + 1),
                                  NEW_ARRAY(uint32_t, switches)};
}

void approach_clear(struct approach *approach)
{
    free(approach->distance);
    free(approach->descending);
    free(approach->outwards);
    free(approach->choices);
    free(approach->end_choice);
}

/* Breadth first from the home. Every switch is reached: the earliest one found so far is always
 * descending, so its earlier neighbours are found too, up to the first, to which all can climb. */
static size_t spread(const struct approach work, uint32_t home)
{
    const struct graph *graph = work.compass->graph;
    size_t count = graph->switches.count, reached = 0;

    memset(work.distance, 0xff, count * sizeof(uint16_t));
    memset(work.descending, false, count);
    work.distance[home] = 0;
    work.descending[home] = true;
    work.outwards[reached++] = (uint16_t)home;
    for (size_t next = 0; next < reached; next++) {
        uint16_t at = work.outwards[next], further = work.distance[at] + 1;
        const struct way *way = work.compass->ways + graph->switches.items[at].first_link;
        const struct way *end = work.compass->ways + graph->switches.items[at].end_link;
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

void approach_measure(struct approach *approach, uint32_t home)
{
    approach->reached = spread(*approach, home);
}

uint32_t approach_ways(const struct approach *approach, uint16_t at, struct way *ways)
{
    const struct approach work = *approach;
    const struct vertex *vertex = &work.compass->graph->switches.items[at];
    const struct way *end = work.compass->ways + vertex->end_link;
    uint16_t closer = work.distance[at] - 1;
    bool descending = work.descending[at];
    uint32_t count = 0;

    for (const struct way *way = work.compass->ways + vertex->first_link; way < end; way++)
        if (work.distance[way->to] == closer && way->goes_down == descending &&
            work.descending[way->to] >= descending)
            ways[count++] = *way;
    return count;
}

void approach_list(struct approach *approach)
{
    uint32_t *end = approach->end_choice;

    for (size_t i = 1; i < approach->reached; i++)
        end[i] = end[i - 1] +
                 approach_ways(approach, approach->outwards[i], approach->choices + end[i - 1]);
}
