/* Dragonfly+: groups are two-level trees, whose spines are linked. With spines before leaves in an
 * up/down order, every minimal route (up, across, down) is legal, whichever way "across" points. So
 * is a detour through a third group that keeps to the order, and one VL is enough. */
#include "routing/engine.h"
#include "routing/order.h"

static void mark_group(const struct graph *graph, const uint16_t *height, uint32_t first,
                       uint32_t *group)
{
    VECTOR(uint32_t) queue = {0};

    group[first] = first + 1;
    PUSH(queue, first);
    for (size_t next = 0; next < queue.count; next++)
        EACH_LINK(link, graph, queue.items[next])
            if (!group[link->to] && (height[link->from] == 0 || height[link->to] == 0)) {
                group[link->to] = first + 1;
                PUSH(queue, link->to);
            }
    free(queue.items);
}

static size_t count_groups(const struct graph *graph, const uint16_t *height)
{
    uint32_t *group = NEW_ARRAY(uint32_t, graph->switches.count);
    size_t groups = 0;

    for (uint32_t at = 0; at < graph->switches.count; at++)
        if (height[at] == 0 && !group[at]) {
            mark_group(graph, height, at, group);
            groups++;
        }
    free(group);
    return groups;
}

bool route_dfp(struct engine_job *job, struct error *why)
{
    const struct graph *graph = job->graph;

    if (job->repair)
        return updn_repair(job);
    uint16_t *height = heights_from_hosts(graph);
    size_t above_spines = 0;
    bool good = true;

    for (size_t at = 0; at < graph->switches.count; at++)
        above_spines += height[at] > 1;
    if (above_spines * 10 > graph->switches.count)
        good =
            fail(why, "not a Dragonfly+: %zu switches are neither leaves nor spines", above_spines);
    else if (count_groups(graph, height) < 2)
        good = fail(why, "not a Dragonfly+: its leaves and spines form only one group");
    else
        updn_balance(job, order_by_height(graph, height));
    free(height);
    return good;
}
