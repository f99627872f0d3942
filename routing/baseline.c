#include "routing/baseline.h"

#include "routing/damage.h"
#include "routing/order.h"
#include "routing/planned.h"
#include "routing/recheck.h"

static void weigh(struct baseline *baseline, const struct blob *notes,
                  const struct baseline *earlier)
{
    const struct graph *graph = baseline->graph;

    baseline->rank = order_restore(graph, notes);
    struct damage damage = damage_find(graph, baseline->rank, baseline->tables, earlier);
    if (!memchr(damage.broken, true, graph->table_size))
        baseline->load = xmemdup(damage.load, graph->exits * sizeof(*damage.load));
    baseline->routes_followed += damage.routes_followed;
    damage_clear(&damage);
}

/* A topology is far larger than its graph, and must be free to go. */
static void detach(struct baseline *baseline)
{
    struct graph *graph = baseline->graph;

    baseline->guids = NEW_ARRAY(uint64_t, graph->switches.count);
    EACH(vertex, graph->switches) {
        baseline->guids[vertex - graph->switches.items] = vertex->node->guid;
        vertex->node = NULL;
    }
    graph->topology = NULL;
}

struct baseline *baseline_new(const struct topology *topology, const struct routing_memo *memo,
                              const struct baseline *earlier)
{
    if (!planned_by_order(memo) || memo->vl_map || memo->loop[0])
        return NULL;
    struct baseline *baseline = NEW(struct baseline);
    struct graph *graph = baseline->graph = graph_new(topology);
    struct verdict verdict;

    atomic_init(&baseline->references, 1);
    graph_cover_installed_lids(graph);
    baseline->tables = tables_installed(graph);
    baseline->saved_rank = order_as_saved(graph, memo->notes);
    if (!recheck_routes(graph, baseline->tables, memo->notes, earlier, &verdict, &baseline->waits))
        verdict =
            verify_keeping_waits(graph, baseline->tables, NULL, STOP_AT_A_LOSS, &baseline->waits);
    if (verdict.loss.text[0] || verdict.loop.text[0]) {
        baseline_unref(baseline);
        return NULL;
    }
    baseline->routes_followed = verdict.routes_followed;
    weigh(baseline, memo->notes, earlier);
    detach(baseline);
    return baseline;
}

const struct baseline *baseline_ref(const struct baseline *baseline)
{
    if (baseline)
        atomic_fetch_add(&((struct baseline *)baseline)->references, 1);
    return baseline;
}

void baseline_unref(const struct baseline *baseline)
{
    struct baseline *owned = (struct baseline *)baseline;

    if (!owned || atomic_fetch_sub(&owned->references, 1) > 1)
        return;
    tables_free(owned->graph, owned->tables);
    graph_free(owned->graph);
    blob_unref(owned->waits);
    free(owned->guids);
    free(owned->saved_rank);
    free(owned->rank);
    free(owned->load);
    free(owned);
}
