#include "routing/recheck.h"

#include "routing/waves.h"

/* A switch that gains its first host starts routes to the other switches, which were not checked.
 */
static bool has_same_sources(const struct graph *graph, const struct graph *old)
{
    if (graph->switches.count != old->switches.count || graph->stride != old->stride)
        return false;
    for (size_t at = 0; at < graph->switches.count; at++) {
        const struct vertex *now = &graph->switches.items[at], *was = &old->switches.items[at];

        if (now->node->guid != was->node->guid || (now->hosts && !was->hosts))
            return false;
    }
    return true;
}

static void mark_if(uint64_t *lids, size_t lid, bool is_in_doubt)
{
    lids[lid / BLOCK_SIZE] |= (uint64_t)is_in_doubt << lid % BLOCK_SIZE;
}

static void mark_moved_ports(const struct graph *graph, const struct graph *old, uint64_t *lids)
{
    for (size_t lid = 0; lid < graph->table_size; lid++) {
        const struct destination *now = graph->by_lid[lid];
        const struct destination *was = lid < old->table_size ? old->by_lid[lid] : NULL;

        mark_if(lids, lid,
                now && was ? now->home != was->home || now->port != was->port ||
                                 now->is_host != was->is_host
                           : now != was);
    }
}

static void mark_changed_entries(const struct graph *graph, const struct blob *table,
                                 const struct blob *old, uint64_t *lids)
{
    for (size_t block = 0; table != old && block < graph->table_size / BLOCK_SIZE; block++) {
        if (!table_block_differs(old, table, block))
            continue;
        for (size_t lid = block * BLOCK_SIZE; lid < (block + 1) * BLOCK_SIZE; lid++)
            mark_if(lids, lid, table->bytes[lid] != lft_lookup(old, lid));
    }
}

/* Also takes such a cable's waits out, since they were for channels of another switch. */
static void mark_changed_cables(const struct graph *old, struct blob *const *tables,
                                struct waits *waits, uint64_t *lids)
{
    const struct graph *graph = waits->graph;

    for (size_t exit = 0; exit < graph->exits; exit++) {
        if (graph->beyond[exit] == old->beyond[exit])
            continue;
        const struct blob *table = tables[exit / graph->stride];
        size_t port = exit % graph->stride;
        for (size_t lid = 0; lid < graph->table_size; lid++)
            mark_if(lids, lid, table->bytes[lid] == port);
        memset(waits_word(waits, exit, 0), 0, waits->words * sizeof(uint64_t));
    }
}

bool recheck_routes(const struct graph *graph, struct blob *const *tables,
                    const struct verified_routes *verified, struct verdict *verdict,
                    struct blob **waits)
{
    struct graph *old = graph_new(verified->topology);
    bool can_tell = has_same_sources(graph, old);

    if (can_tell) {
        uint64_t *lids = NEW_ARRAY(uint64_t, graph->table_size / BLOCK_SIZE);
        struct waits earlier = waits_restore(graph, 1, verified->waits);

        mark_moved_ports(graph, old, lids);
        mark_changed_cables(old, tables, &earlier, lids);
        for (size_t at = 0; at < graph->switches.count; at++)
            mark_changed_entries(graph, tables[at], old->switches.items[at].node->lft, lids);
        *verdict = verify_lids(graph, tables, lids, &earlier, waits);
        can_tell = verdict->loss.text[0] || !verdict->loop.text[0];
        free(earlier.bits);
        free(lids);
    }
    graph_free(old);
    return can_tell;
}
