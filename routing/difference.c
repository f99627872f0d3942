#include "routing/difference.h"

#include <sys/param.h>

#include "routing/switch_set.h"

/* A walk of every route goes through memory in order, and so is this much quicker for each. */
enum { WHOLE_WALK_ADVANTAGE = 16, ALWAYS_AFFORDABLE = 20000 };

/* An entry that differs, or whose link does. */
struct change {
    uint32_t earlier; /* as `last` */
    uint16_t at;
};

struct search {
    const struct graph *graph;
    struct blob *const *tables;
    const struct baseline *baseline;
    struct difference *difference;
    VECTOR(struct change) changes;
    uint32_t *last; /* by LID: 1 + the index of its last change, or 0 */
};

size_t difference_limit(const struct graph *graph)
{
    return MAX(graph->switches.count * graph->table_size / WHOLE_WALK_ADVANTAGE, ALWAYS_AFFORDABLE);
}

/* Both graphs are in order of GUID. */
static bool match_switches(const struct difference *difference)
{
    const struct graph *graph = difference->graph;
    size_t old_count = difference->baseline->graph->switches.count, at = 0;

    for (size_t old = 0; old < old_count; old++) {
        bool is_there = at < graph->switches.count &&
                        graph->switches.items[at].node->guid == difference->baseline->guids[old];

        difference->new_index[old] = is_there ? (uint16_t)at : NO_SWITCH;
        if (is_there)
            difference->old_index[at++] = (uint16_t)old;
    }
    return at == graph->switches.count;
}

static void compare_links(struct difference *difference, uint32_t at, const uint32_t *rank,
                          const uint32_t *old_rank)
{
    const struct graph *graph = difference->graph, *old = difference->baseline->graph;
    uint16_t old_at = difference->old_index[at];

    for (unsigned port = 0; port < graph->stride; port++) {
        uint16_t next = graph->beyond[graph_exit(graph, at, port)];
        uint16_t old_next = old->beyond[graph_exit(old, old_at, port)];

        if (next == NO_SWITCH
                ? old_next != NO_SWITCH
                : old_next != difference->old_index[next] ||
                      (rank[at] < rank[next]) != (old_rank[old_at] < old_rank[old_next]))
            PUSH(difference->exits, graph_exit(graph, at, port));
    }
}

bool difference_of_links(struct difference *difference, const struct graph *graph,
                         const uint32_t *rank, const struct baseline *baseline,
                         const uint32_t *old_rank)
{
    *difference = (struct difference){graph, baseline, NEW_ARRAY(uint16_t, graph->switches.count),
                                      NEW_ARRAY(uint16_t, baseline->graph->switches.count)};
    if (graph->stride != baseline->graph->stride ||
        graph->table_size < baseline->graph->table_size || !match_switches(difference))
        return false;
    for (uint32_t at = 0; at < graph->switches.count; at++)
        compare_links(difference, at, rank, old_rank);
    return true;
}

static void note_change(struct search *search, uint32_t at, size_t lid)
{
    PUSH(search->changes, (struct change){search->last[lid], (uint16_t)at});
    search->last[lid] = (uint32_t)search->changes.count;
}

static void compare_entries(struct search *search, uint32_t at)
{
    const struct blob *table = search->tables[at];
    const struct blob *old = search->baseline->tables[search->difference->old_index[at]];
    size_t blocks = search->graph->table_size / BLOCK_SIZE;

    for (size_t block = 0; (block = table_next_difference(old, table, block)) < blocks; block++)
        for (uint64_t slots = table_slots_changed(old, table, block); slots; slots &= slots - 1)
            note_change(search, at, block * BLOCK_SIZE + (size_t)__builtin_ctzll(slots));
}

static void note_users(struct search *search, uint32_t exit)
{
    const struct graph *graph = search->graph;
    const uint8_t *entries = search->tables[exit / graph->stride]->bytes;
    const uint8_t *end = entries + graph->table_size;

    for (const uint8_t *entry = entries;
         (entry = memchr(entry, (int)(exit % graph->stride), (size_t)(end - entry))); entry++)
        note_change(search, exit / graph->stride, (size_t)(entry - entries));
}

static bool has_moved(const struct search *search, size_t lid)
{
    const struct graph *old = search->baseline->graph;
    const struct destination *now = search->graph->by_lid[lid];
    const struct destination *was = lid < old->table_size ? old->by_lid[lid] : NULL;

    if (!now || !was)
        return now != was;
    return search->difference->old_index[now->home] != was->home || now->port != was->port ||
           now->is_host != was->is_host;
}

static void list_routes(const struct search *search, struct switch_set *sources, unsigned lid)
{
    if (has_moved(search, lid)) {
        switch_set_add_all(sources);
    } else {
        for (uint32_t i = search->last[lid]; i && i <= search->changes.count;
             i = search->changes.items[i - 1].earlier)
            switch_set_add(sources, search->changes.items[i - 1].at);
        switch_set_add_upstream(sources, search->tables, lid);
    }
    for (size_t i = 0; i < sources->count; i++)
        PUSH(search->difference->routes, (struct route){(uint16_t)lid, sources->items[i]});
    switch_set_empty(sources);
}

static bool compare(struct search *search)
{
    const struct graph *graph = search->graph;
    struct switch_set sources = switch_set_new(graph);
    size_t limit = difference_limit(graph);
    bool is_small = true;

    EACH(exit, search->difference->exits)
        note_users(search, *exit);
    for (uint32_t at = 0; is_small && at < graph->switches.count; at++) {
        compare_entries(search, at);
        is_small = search->changes.count <= limit;
    }
    for (unsigned lid = 0; is_small && lid < graph->table_size; lid++) {
        list_routes(search, &sources, lid);
        is_small = search->difference->routes.count <= limit;
    }
    switch_set_clear(&sources);
    return is_small;
}

bool difference_of_routes(struct difference *difference, struct blob *const *tables)
{
    struct search search = {difference->graph, tables, difference->baseline, difference,
                            .last = NEW_ARRAY(uint32_t, difference->graph->table_size)};
    bool is_small = compare(&search);

    free(search.changes.items);
    free(search.last);
    return is_small;
}

void difference_clear(struct difference *difference)
{
    free(difference->old_index);
    free(difference->new_index);
    free(difference->exits.items);
    free(difference->routes.items);
}
