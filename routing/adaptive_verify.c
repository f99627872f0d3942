#include "routing/adaptive_verify.h"

#include <sys/param.h>

#include "base/parallel.h"

enum { LIDS_EACH_BATCH = 512 };

/* A switch's choices for one LID: a group, and above that the static port if it adds to them. */
enum { PORT_SHIFT = 16, ADDS_PORT = 1 << 24 };

/* What one worker has found. */
struct findings {
    struct waits waits;
    struct port_mask *choices;  /* by switch */
    unsigned lost_lid, lost_at; /* the lowest such LID; 0 if there is none */
};

struct verifier {
    const struct adaptive_routes *routes;
    struct lids_by_home sorted;
    struct findings found[MOST_WORKERS];
};

static void note_loss(struct findings *found, unsigned lid, unsigned at)
{
    if (!found->lost_lid || lid < found->lost_lid) {
        found->lost_lid = lid;
        found->lost_at = at;
    }
}

/* Leaves in `choices` those that lead to a switch. Returns whether that is all of them. */
static bool list_choices(const struct adaptive_routes *routes, uint32_t at, uint32_t packed,
                         struct port_mask *choices)
{
    struct port_mask all = {0};
    uint8_t ports[UINT8_MAX + 1];
    bool all_lead_on = true;

    if ((uint16_t)packed != NO_GROUP) {
        all = routes->switches[at].groups.items[(uint16_t)packed];
        all_lead_on = !port_mask_equal(&all, &(struct port_mask){0});
    }
    if (packed & ADDS_PORT)
        port_mask_add(&all, (uint8_t)(packed >> PORT_SHIFT));
    *choices = (struct port_mask){0};
    for (unsigned count = port_mask_list(&all, ports); count--;)
        if (routes->graph->beyond[graph_exit(routes->graph, at, ports[count])] != NO_SWITCH)
            port_mask_add(choices, ports[count]);
        else
            all_lead_on = false;
    return all_lead_on;
}

/* The home's static port leads to the host, so it is left out, and its hosts' LIDs look alike. */
static inline uint32_t pack_choices(const struct adaptive_table *table, unsigned lid, unsigned port,
                                    bool delivers)
{
    unsigned group = adaptive_group_of(table, lid);

    if (group != NO_GROUP ? port_mask_has(&table->groups.items[group], port) : delivers)
        return group;
    return group | port << PORT_SHIFT | ADDS_PORT;
}

static uint16_t home_of(const struct graph *graph, unsigned lid)
{
    return graph->by_lid[lid] ? graph->by_lid[lid]->home : NO_SWITCH;
}

static void check_lid(const struct adaptive_routes *routes, struct findings *found, unsigned lid)
{
    const struct graph *graph = routes->graph;
    uint16_t home = home_of(graph, lid);
    uint8_t ports[UINT8_MAX + 1];

    for (uint32_t at = 0; at < graph->switches.count; at++) {
        uint32_t packed =
            pack_choices(&routes->switches[at], lid, routes->tables[at]->bytes[lid], at == home);
        bool all_lead_on = list_choices(routes, at, packed, &found->choices[at]);

        if (home != NO_SWITCH && (at == home ? (uint16_t)packed != NO_GROUP : !all_lead_on))
            note_loss(found, lid, at);
    }
    for (uint32_t at = 0; at < graph->switches.count; at++)
        for (unsigned count = port_mask_list(&found->choices[at], ports); count--;) {
            uint32_t exit = graph_exit(graph, at, ports[count]);
            uint64_t *wanted = waits_word(&found->waits, exit, 0);

            for (size_t word = 0; word < found->waits.words; word++)
                wanted[word] |= found->choices[graph->beyond[exit]].words[word];
        }
}

/* The hosts of one leaf mostly have the same choices everywhere, and are then checked once. Many
 * LIDs are compared at each visit to a switch's tables, since each visit misses the cache. */
static void check_batch(void *context, unsigned worker, size_t batch)
{
    struct verifier *work = context;
    const struct graph *graph = work->routes->graph;
    struct findings *found = &work->found[worker];
    const uint16_t *lids = work->sorted.lids + batch * LIDS_EACH_BATCH;
    size_t count = MIN(graph->table_size - batch * LIDS_EACH_BATCH, LIDS_EACH_BATCH);
    uint32_t differences[LIDS_EACH_BATCH] = {0};
    uint16_t homes[LIDS_EACH_BATCH], any_group[LIDS_EACH_BATCH] = {0};

    if (!found->choices) {
        found->waits = waits_new(graph, 1);
        found->choices = NEW_ARRAY(struct port_mask, graph->switches.count);
    }
    for (size_t i = 0; i < count; i++)
        homes[i] = home_of(graph, lids[i]);
    for (uint32_t at = 0; at < graph->switches.count; at++) {
        const struct adaptive_table table = work->routes->switches[at];
        const uint8_t *ports = work->routes->tables[at]->bytes;
        uint32_t last = 0;

        for (size_t i = 0; i < count; i++) {
            uint32_t choices = pack_choices(&table, lids[i], ports[lids[i]], at == homes[i]);

            differences[i] |= choices ^ last;
            any_group[i] |= (uint16_t)choices;
            last = choices;
        }
    }
    for (size_t i = 0; i < count; i++)
        if (any_group[i] && (!i || differences[i] || homes[i] != homes[i - 1]))
            check_lid(work->routes, found, lids[i]);
}

struct verdict adaptive_verify(const struct adaptive_routes *routes)
{
    const struct graph *graph = routes->graph;
    struct verifier work = {routes, adaptive_sort_lids(routes, true)};
    struct waits waits = waits_new(graph, 1);
    struct findings all = {0};

    parallel_for(adaptive_is_used(routes) ? howmany(graph->table_size, LIDS_EACH_BATCH) : 0,
                 LIDS_EACH_BATCH * graph->switches.count, check_batch, &work);
    for (struct findings *found = work.found; found < work.found + MOST_WORKERS; found++) {
        if (found->choices)
            waits_merge(&waits, &found->waits);
        if (found->lost_lid)
            note_loss(&all, found->lost_lid, found->lost_at);
        free(found->waits.bits);
        free(found->choices);
    }
    struct verdict verdict = verify_routes_beside(graph, routes->tables, &waits);
    if (all.lost_lid && !verdict.loss.text[0])
        fail(&verdict.loss, "%s may send LID %u to a port that does not lead there",
             node_label(graph->switches.items[all.lost_at].node).text, all.lost_lid);
    free(waits.bits);
    free(work.sorted.lids);
    free(work.sorted.first);
    return verdict;
}
