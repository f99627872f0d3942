/* Up/down routing over one total order: whole, and free of credit loops on one VL, on any
 * connected fabric. */
#include "routing/balance.h"
#include "routing/order.h"

/* Tables are by destination, so a switch that any route enters going down must go on down. Hence
 * a switch with an all-down path always uses one, and every other goes up. */
static void find_up_then_down(const struct graph *graph, uint32_t destination,
                              struct approach *approach)
{
    size_t count = graph->switches.count;
    uint32_t *by_rank = NEW_ARRAY(uint32_t, count);
    uint16_t *distance = approach->distance;

    for (uint32_t at = 0; at < count; at++)
        by_rank[approach->rank[at]] = at;
    distance[destination] = 0;
    approach->descending[destination] = true;
    for (uint32_t rank = approach->rank[destination] + 1; rank--;) {
        const struct vertex *vertex = &graph->switches.items[by_rank[rank]];

        for (uint32_t link = vertex->first_link;
             approach->descending[by_rank[rank]] && link < vertex->end_link; link++) {
            uint32_t above = graph->links.items[link].to;

            if (approach->rank[above] < rank && distance[by_rank[rank]] + 1 < distance[above]) {
                distance[above] = distance[by_rank[rank]] + 1;
                approach->descending[above] = true;
            }
        }
    }
    for (uint32_t rank = 0; rank < count; rank++) {
        uint32_t at = by_rank[rank];
        const struct vertex *vertex = &graph->switches.items[at];

        for (uint32_t link = vertex->first_link;
             !approach->descending[at] && link < vertex->end_link; link++) {
            uint32_t above = graph->links.items[link].to;

            if (approach->rank[above] < rank && distance[above] + 1 < distance[at])
                distance[at] = distance[above] + 1;
        }
    }
    free(by_rank);
}

bool route_auto(struct engine_job *job, struct error *why)
{
    uint32_t *rank =
        job->previous ? order_restore(job->graph, job->previous) : order_by_height(job->graph);

    balance_routes(job, find_up_then_down, rank);
    job->notes = order_save(job->graph, rank);
    free(rank);
    return true;
}
