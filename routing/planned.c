#include "routing/planned.h"

#include "fabric/vl_map.h"
#include "routing/verify.h"

const struct blob *planned_table(const struct graph *graph, const struct routing_result *routing,
                                 uint32_t at)
{
    const struct node *node = graph->switches.items[at].node;

    return routing->tables ? routing->tables[node_index(graph->topology, node)] : node->lft;
}

struct waits planned_waits(const struct graph *graph, struct routing_result *routing)
{
    if (!routing->waits) {
        struct blob **tables = tables_installed(graph);

        for (size_t at = 0; routing->tables && at < graph->switches.count; at++) {
            uint32_t node = node_index(graph->topology, graph->switches.items[at].node);

            blob_replace(&tables[at], blob_ref(routing->tables[node]));
        }
        verify_keeping_waits(graph, tables, routing->memo.vl_map, COUNT_ALL_LOSSES,
                             &routing->waits);
        tables_free(graph, tables);
    }
    return waits_restore(graph, vls_in_use(&routing->memo).vls, routing->waits);
}

bool planned_by_order(const struct routing_memo *memo)
{
    return routing_chain_has("auto,ftree,updn,dfp", memo->engine) ||
           routing_engine_is_adaptive(memo->engine);
}
