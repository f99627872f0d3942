#include "routing/difference.h"

#include <sys/param.h>

#include "routing/switch_set.h"

/* A walk of every route goes through memory in order, and so is this much quicker for each. */
enum { WHOLE_WALK_ADVANTAGE = 16, ALWAYS_AFFORDABLE = 20000 };

/* An entry that differs, or whose cable does. */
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
static bool match_switches(const struct search *search)
{
    size_t old_count = search->baseline->graph->switches.count, at = 0;

    for (size_t old = 0; old < old_count; old++) {
        bool is_there =
            at < search->graph->switches.count &&
            search->graph->switches.items[at].node->guid == search->baseline->guids[old];

        search->difference->new_index[old] = is_there ? (uint16_t)at : NO_SWITCH;
        if (is_there)
            search->difference->old_index[at++] = (uint16_t)old;
    }
    return at == search->graph->switches.count;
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
        for (size_t lid = block * BLOCK_SIZE; lid < (block + 1) * BLOCK_SIZE; lid++)
            if (table->bytes[lid] != lft_lookup(old, lid))
                note_change(search, at, lid);
}

static void compare_cables(struct search *search, uint32_t at)
{
    const struct graph *graph = search->graph, *old = search->baseline->graph;
    const uint16_t *old_index = search->difference->old_index;
    const uint8_t *entries = search->tables[at]->bytes;

    for (unsigned port = 0; port < graph->stride; port++) {
        uint32_t exit = graph_exit(graph, at, port);
        uint16_t next = graph->beyond[exit];

        search->difference->same_cable[exit] = (next == NO_SWITCH ? NO_SWITCH : old_index[next]) ==
                                               old->beyond[graph_exit(old, old_index[at], port)];
        if (search->difference->same_cable[exit])
            continue;
        for (size_t lid = 0; lid < graph->table_size; lid++)
            if (entries[lid] == port)
                note_change(search, at, lid);
    }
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

    for (uint32_t at = 0; is_small && at < graph->switches.count; at++) {
        compare_entries(search, at);
        compare_cables(search, at);
        is_small = search->changes.count <= limit;
    }
    for (unsigned lid = 0; is_small && lid < graph->table_size; lid++) {
        list_routes(search, &sources, lid);
        is_small = search->difference->routes.count <= limit;
    }
    switch_set_clear(&sources);
    return is_small;
}

bool difference_find(struct difference *difference, const struct graph *graph,
                     struct blob *const *tables, const struct baseline *baseline)
{
    if (!baseline || graph->stride != baseline->graph->stride ||
        graph->table_size < baseline->graph->table_size)
        return false;
    *difference = (struct difference){NEW_ARRAY(uint16_t, graph->switches.count),
                                      NEW_ARRAY(uint16_t, baseline->graph->switches.count),
                                      NEW_ARRAY(bool, graph->exits)};
    struct search search = {graph, tables, baseline, difference,
                            .last = NEW_ARRAY(uint32_t, graph->table_size)};
    bool is_found = match_switches(&search) && compare(&search);

    free(search.changes.items);
    free(search.last);
    if (!is_found)
        difference_clear(difference);
    return is_found;
}

void difference_clear(struct difference *difference)
{
    free(difference->old_index);
    free(difference->new_index);
    free(difference->same_cable);
    free(difference->routes.items);
}
