#include "routing/recheck.h"

#include "routing/difference.h"
#include "routing/order.h"

/* A switch that gains its first host starts routes to the other switches, which were not checked.
 */
static bool has_same_sources(const struct graph *graph, const struct graph *old,
                             const struct difference *difference)
{
    for (size_t at = 0; at < graph->switches.count; at++)
        if (graph->switches.items[at].hosts &&
            !old->switches.items[difference->old_index[at]].hosts)
            return false;
    return true;
}

/* Without those at either end of a link that has changed. The routes that use it add them anew. */
static struct waits earlier_waits(const struct graph *graph, const struct baseline *baseline,
                                  const struct difference *difference)
{
    struct waits waits = waits_new(graph, 1);
    size_t each = waits.words * sizeof(uint64_t), row = graph->stride * each;

    for (size_t at = 0; at < graph->switches.count; at++)
        memcpy(waits_word(&waits, at * graph->stride, 0),
               baseline->waits->bytes + difference->old_index[at] * row, row);
    EACH(exit, difference->exits) {
        memset(waits_word(&waits, *exit, 0), 0, each);
        EACH_LINK(link, graph, *exit / graph->stride) {
            unsigned far_port = graph->far_port[graph_exit(graph, link->from, link->port)];

            waits_remove(&waits, graph_exit(graph, link->to, far_port), *exit % graph->stride);
        }
    }
    return waits;
}

/* Adds the route's waits, and returns whether it arrives. A route to a LID that nobody has need not
 * arrive, and is followed for its first wait, since each later one is another route's first. */
static bool follow(const struct waits *waits, struct blob *const *tables, struct route route)
{
    const struct graph *graph = waits->graph;
    const struct destination *destination = graph->by_lid[route.lid];
    uint32_t at = route.from, held = NONE;

    if (destination && !destination->is_host && !graph->switches.items[at].hosts)
        return true;
    for (size_t hops = destination ? graph->switches.count : 2; hops; hops--) {
        unsigned port = tables[at]->bytes[route.lid];
        uint32_t exit = graph_exit(graph, at, port);

        if (destination && at == destination->home)
            return port == destination->port;
        if (graph->beyond[exit] == NO_SWITCH)
            break;
        if (held != NONE)
            waits_add(waits, held, port);
        held = exit;
        at = graph->beyond[exit];
    }
    return !destination;
}

static bool arrives(const struct waits *waits, struct blob *const *tables, struct route route,
                    struct verdict *verdict)
{
    verdict->routes_followed++;
    if (follow(waits, tables, route))
        return true;
    verify_name_loss(waits->graph, route.from, route.lid, &verdict->loss);
    return false;
}

/* Tables that still use a lost link fail at once, before their routes are listed. */
static bool avoid_lost_links(const struct waits *waits, struct blob *const *tables,
                             const struct difference *difference, struct verdict *verdict)
{
    const struct graph *graph = waits->graph;

    EACH(exit, difference->exits) {
        uint16_t at = (uint16_t)(*exit / graph->stride);

        for (size_t lid = 0; graph->beyond[*exit] == NO_SWITCH && lid < graph->table_size; lid++)
            if (graph_exit(graph, at, tables[at]->bytes[lid]) == *exit &&
                !arrives(waits, tables, (struct route){(uint16_t)lid, at}, verdict))
                return false;
    }
    return true;
}

static bool check_routes(const struct waits *waits, const struct blob *earlier,
                         struct blob *const *tables, struct difference *difference,
                         struct verdict *verdict)
{
    *verdict = (struct verdict){0};
    if (!avoid_lost_links(waits, tables, difference, verdict))
        return true;
    if (!difference_of_routes(difference, tables))
        return false;
    EACH(route, difference->routes)
        if (!arrives(waits, tables, *route, verdict))
            return true;
    return waits_check_added(waits, earlier, &verdict->loop);
}

static bool ranks_all(const struct graph *graph, const uint32_t *rank)
{
    for (size_t at = 0; at < graph->switches.count; at++)
        if (rank[at] == NONE)
            return false;
    return true;
}

bool recheck_routes(const struct graph *graph, struct blob *const *tables, const struct blob *notes,
                    const struct baseline *baseline, struct verdict *verdict, struct blob **waits)
{
    if (!baseline)
        return false;
    uint32_t *rank = order_as_saved(graph, notes);
    struct difference difference = {0};
    bool can_tell = ranks_all(graph, rank) &&
                    difference_of_links(&difference, graph, rank, baseline, baseline->saved_rank) &&
                    has_same_sources(graph, baseline->graph, &difference);

    if (can_tell) {
        struct waits found = earlier_waits(graph, baseline, &difference);
        struct blob *earlier = waits_save(&found);

        can_tell = check_routes(&found, earlier, tables, &difference, verdict);
        if (can_tell && !verdict->loss.text[0])
            blob_replace(waits, waits_save(&found));
        blob_unref(earlier);
        free(found.bits);
    }
    difference_clear(&difference);
    free(rank);
    return can_tell;
}
