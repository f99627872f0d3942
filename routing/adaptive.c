#include "routing/adaptive.h"

#include <sys/param.h>

#include "routing/score.h"

struct adaptive_routes *adaptive_new(struct graph *graph)
{
    struct adaptive_routes *routes = NEW(struct adaptive_routes);
    size_t size = 0;

    EACH(vertex, graph->switches)
        size = MAX(size, vertex->node->lft ? vertex->node->lft->size : 0);
    graph_widen(graph, size);
    *routes = (struct adaptive_routes){graph, tables_installed(graph),
                                       NEW_ARRAY(struct adaptive_table, graph->switches.count)};
    return routes;
}

void adaptive_table_clear(struct adaptive_table *table)
{
    free(table->groups.items);
    free(table->group_of);
}

void adaptive_free(struct adaptive_routes *routes)
{
    if (!routes)
        return;
    for (size_t at = 0; at < routes->graph->switches.count; at++)
        adaptive_table_clear(&routes->switches[at]);
    free(routes->switches);
    tables_free(routes->graph, routes->tables);
    graph_free(routes->graph);
    free(routes);
}

bool adaptive_read_switch(const struct node *node, size_t lids, struct adaptive_table *table)
{
    struct port_mask ports;

    table->group_of = NEW_ARRAY(uint16_t, lids);
    while (node_ar_group(node, (unsigned)table->groups.count, &ports))
        PUSH(table->groups, ports);
    for (size_t lid = 0; node->lft && lid < node->lft->size; lid += AR_LIDS_PER_BLOCK)
        if (!node_ar_groups_of(node, (unsigned)lid / AR_LIDS_PER_BLOCK, table->group_of + lid))
            return false;
    for (size_t lid = 0; lid < lids; lid++)
        if (table->group_of[lid] >= table->groups.count)
            return false;
    return true;
}

struct adaptive_routes *adaptive_installed(const struct topology *topology, struct error *error)
{
    if (count_foreign_adaptive(topology, error))
        return NULL;
    struct adaptive_routes *routes = adaptive_new(graph_of_every_link(topology));
    for (size_t at = 0; at < routes->graph->switches.count; at++) {
        const struct node *node = routes->graph->switches.items[at].node;

        if (node_is_adaptive(node) &&
            !adaptive_read_switch(node, routes->graph->table_size, &routes->switches[at])) {
            fail(error, "%s routes adaptively, by groups that are not known",
                 node_label(node).text);
            adaptive_free(routes);
            return NULL;
        }
    }
    return routes;
}

bool adaptive_is_used(const struct adaptive_routes *routes)
{
    for (size_t at = 0; at < routes->graph->switches.count; at++)
        if (routes->switches[at].group_of)
            return true;
    return false;
}

struct adaptive_summary adaptive_summarize(const struct adaptive_routes *routes)
{
    struct adaptive_summary summary = {0};
    uint8_t ports[UINT8_MAX + 1];

    for (size_t at = 0; at < routes->graph->switches.count; at++) {
        unsigned groups = 0;

        EACH(group, routes->switches[at].groups) {
            unsigned size = port_mask_list(group, ports);

            groups += size > 0;
            summary.most_ports = MAX(summary.most_ports, size);
        }
        summary.switches += groups > 0;
        summary.groups += groups;
        summary.most_groups = MAX(summary.most_groups, groups);
    }
    summary.static_bandwidth = score_bandwidth(routes->graph, routes->tables);
    summary.bandwidth =
        summary.switches ? score_spread_bandwidth(routes) : summary.static_bandwidth;
    return summary;
}

/* The entries for an absent host still lead to its empty port. NO_SWITCH for any other LID. */
static uint16_t find_hosts_home(const struct adaptive_routes *routes, unsigned lid)
{
    const struct graph *graph = routes->graph;
    uint16_t at = 0;

    if (graph->by_lid[lid])
        return graph->by_lid[lid]->is_host ? graph->by_lid[lid]->home : NO_SWITCH;
    for (size_t hop = 0; hop < graph->switches.count; hop++) {
        unsigned port = routes->tables[at]->bytes[lid];
        uint16_t next = graph->beyond[graph_exit(graph, at, port)];

        if (next == NO_SWITCH)
            return port && port != NO_ROUTE ? at : NO_SWITCH;
        at = next;
    }
    return NO_SWITCH;
}

struct lids_by_home adaptive_sort_lids(const struct adaptive_routes *routes, bool every_lid)
{
    size_t switches = routes->graph->switches.count,
           size = switches ? routes->graph->table_size : 0;
    struct lids_by_home sorted = {NEW_ARRAY(uint16_t, size), NEW_ARRAY(uint32_t, switches + 2)};
    uint16_t *home = NEW_ARRAY(uint16_t, size);

    for (unsigned lid = 0; lid < size; lid++) {
        home[lid] = find_hosts_home(routes, lid);
        if (home[lid] == NO_SWITCH && every_lid)
            home[lid] = routes->graph->by_lid[lid] ? routes->graph->by_lid[lid]->home : 0;
        if (home[lid] != NO_SWITCH)
            sorted.first[home[lid] + 2]++;
    }
    for (size_t at = 2; at < switches + 2; at++)
        sorted.first[at] += sorted.first[at - 1];
    for (unsigned lid = 0; lid < size; lid++)
        if (home[lid] != NO_SWITCH)
            sorted.lids[sorted.first[home[lid] + 1]++] = (uint16_t)lid;
    free(home);
    return sorted;
}
