#include "routing/adaptive_verify.h"

#include "base/parallel.h"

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

static void check_lid(const struct adaptive_routes *routes, struct findings *found, unsigned lid,
                      const uint32_t *packed)
{
    const struct graph *graph = routes->graph;
    const struct destination *destination = graph->by_lid[lid];
    uint8_t ports[UINT8_MAX + 1];

    for (uint32_t at = 0; at < graph->switches.count; at++)
        if (!list_choices(routes, at, packed[at], &found->choices[at]) && destination &&
            at != destination->home)
            note_loss(found, lid, at);
    if (destination && (uint16_t)packed[destination->home] != NO_GROUP)
        note_loss(found, lid, destination->home);
    for (uint32_t at = 0; at < graph->switches.count; at++)
        for (unsigned count = port_mask_list(&found->choices[at], ports); count--;) {
            uint32_t exit = graph_exit(graph, at, ports[count]);
            uint64_t *wanted = waits_word(&found->waits, exit, 0);

            for (size_t word = 0; word < found->waits.words; word++)
                wanted[word] |= found->choices[graph->beyond[exit]].words[word];
        }
}

/* The home's static port leads to the host, so it is left out, and its hosts' LIDs look alike. */
static uint32_t pack_choices(const struct adaptive_table *table, unsigned lid, unsigned port,
                             bool delivers)
{
    unsigned group = adaptive_group_of(table, lid);

    if (group != NO_GROUP ? port_mask_has(&table->groups.items[group], port) : delivers)
        return group;
    return group | port << PORT_SHIFT | ADDS_PORT;
}

/* The hosts of one leaf mostly have the same choices everywhere, and are then checked once. */
static void check_home(void *context, unsigned worker, size_t home)
{
    struct verifier *work = context;
    const struct graph *graph = work->routes->graph;
    struct findings *found = &work->found[worker];
    const uint16_t *lids = work->sorted.lids + work->sorted.first[home];
    size_t count = work->sorted.first[home + 1] - work->sorted.first[home];
    size_t switches = graph->switches.count, last = count;
    uint32_t *packed = NEW_ARRAY(uint32_t, count * switches);
    bool *has_group = NEW_ARRAY(bool, count);

    if (!found->choices) {
        found->waits = waits_new(graph, 1);
        found->choices = NEW_ARRAY(struct port_mask, switches);
    }
    for (uint32_t at = 0; at < switches; at++) {
        const struct adaptive_table table = work->routes->switches[at];
        const uint8_t *ports = work->routes->tables[at]->bytes;

        for (size_t i = 0; i < count; i++) {
            uint32_t choices =
                pack_choices(&table, lids[i], ports[lids[i]], at == home && graph->by_lid[lids[i]]);

            packed[i * switches + at] = choices;
            has_group[i] |= (uint16_t)choices != NO_GROUP;
        }
    }
    for (size_t i = 0; i < count; i++) {
        if (!has_group[i] || (last < count && graph->by_lid[lids[last]] &&
                              memcmp(packed + i * switches, packed + last * switches,
                                     switches * sizeof(*packed)) == 0))
            continue;
        check_lid(work->routes, found, lids[i], packed + i * switches);
        last = i;
    }
    free(has_group);
    free(packed);
}

struct verdict adaptive_verify(const struct adaptive_routes *routes)
{
    const struct graph *graph = routes->graph;
    struct verifier work = {routes, adaptive_sort_lids(routes, true)};
    struct waits waits = waits_new(graph, 1);
    struct findings all = {0};

    parallel_for(adaptive_is_used(routes) ? graph->switches.count : 0, 4 * graph->links.count,
                 check_home, &work);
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
