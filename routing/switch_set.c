#include "routing/switch_set.h"

struct switch_set switch_set_new(const struct graph *graph)
{
    return (struct switch_set){graph, NEW_ARRAY(uint16_t, graph->switches.count), 0,
                               NEW_ARRAY(bool, graph->switches.count)};
}

void switch_set_clear(struct switch_set *set)
{
    free(set->items);
    free(set->has);
}

void switch_set_empty(struct switch_set *set)
{
    while (set->count)
        set->has[set->items[--set->count]] = false;
}

void switch_set_add_all(struct switch_set *set)
{
    for (size_t at = 0; at < set->graph->switches.count; at++)
        switch_set_add(set, (uint16_t)at);
}

void switch_set_add_upstream(struct switch_set *set, struct blob *const *tables, unsigned lid)
{
    const struct graph *graph = set->graph;

    for (size_t i = 0; i < set->count && set->count < graph->switches.count; i++)
        EACH_LINK(link, graph, set->items[i])
            if (tables[link->to]->bytes[lid] ==
                graph->far_port[graph_exit(graph, link->from, link->port)])
                switch_set_add(set, (uint16_t)link->to);
}
