/* Balanced shortest paths, with credit loops broken by layers. Each pair of switches goes on the
 * first VL on which its routes, both ways, close no cycle: a connection uses one SL at both ends.
 */
#include <sys/param.h>

#include "fabric/vl_map.h"
#include "routing/balance.h"
#include "routing/engine.h"
#include "routing/grid.h"
#include "routing/multicast_choice.h"
#include "routing/multicast_waits.h"
#include "routing/verify.h"
#include "routing/waits.h"

struct wait {
    uint32_t held, wanted; /* exits */
};

typedef VECTOR(struct wait) wait_list;

/* Exits are kept in an order in which each waits only for later ones. */
struct layer {
    struct waits waits, refused;
    uint32_t *position, *exit_at;
};

struct layering {
    const struct graph *graph;
    struct blob *const *tables;
    struct layer layers[MOST_ROUTING_VLS];
    unsigned used;
    wait_list needed, added;
    VECTOR(uint32_t) stack;
    bool *reached; /* by exit */
};

static struct layer *open_layer(struct layering *work, unsigned vl)
{
    const struct graph *graph = work->graph;

    for (; work->used <= vl; work->used++) {
        struct layer *layer = &work->layers[work->used];

        *layer =
            (struct layer){waits_new(graph, 1), waits_new(graph, 1),
                           NEW_ARRAY(uint32_t, graph->exits), NEW_ARRAY(uint32_t, graph->exits)};
        for (uint32_t exit = 0; exit < graph->exits; exit++)
            layer->position[exit] = layer->exit_at[exit] = exit;
    }
    return &work->layers[vl];
}

/* Marks what the wanted exit waits for, as far as the held one's place in the order. */
static bool leads_back(struct layering *work, const struct layer *layer, struct wait wait)
{
    work->stack.count = 0;
    work->reached[wait.wanted] = true;
    PUSH(work->stack, wait.wanted);
    for (size_t i = 0; i < work->stack.count && !work->reached[wait.held]; i++) {
        unsigned cursor = 0;

        for (uint32_t next;
             (next = waits_next(&layer->waits, work->stack.items[i], &cursor)) != NONE;)
            if (!work->reached[next] && layer->position[next] <= layer->position[wait.held]) {
                work->reached[next] = true;
                PUSH(work->stack, next);
            }
    }
    return work->reached[wait.held];
}

static void move_reached_back(struct layering *work, struct layer *layer, struct wait wait)
{
    uint32_t to = layer->position[wait.wanted], last = layer->position[wait.held];
    size_t moved = 0;

    for (uint32_t from = to; from <= last; from++) {
        uint32_t exit = layer->exit_at[from];

        if (work->reached[exit])
            work->stack.items[moved++] = exit;
        else
            layer->exit_at[layer->position[exit] = to++] = exit;
    }
    EACH(exit, work->stack)
        layer->exit_at[layer->position[*exit] = to++] = *exit;
}

static bool make_room(struct layering *work, struct layer *layer, struct wait wait)
{
    if (layer->position[wait.held] < layer->position[wait.wanted])
        return true;
    bool closes_cycle = leads_back(work, layer, wait);
    if (!closes_cycle)
        move_reached_back(work, layer, wait);
    EACH(exit, work->stack)
        work->reached[*exit] = false;
    return !closes_cycle;
}

static bool try_layer(struct layering *work, unsigned vl)
{
    struct layer *layer = open_layer(work, vl);
    size_t stride = work->graph->stride;

    EACH(wait, work->needed)
        if (waits_has(&layer->refused, wait->held, wait->wanted % stride))
            return false;
    work->added.count = 0;
    EACH(wait, work->needed) {
        if (waits_has(&layer->waits, wait->held, wait->wanted % stride))
            continue;
        if (!make_room(work, layer, *wait)) {
            if (!work->added.count)
                waits_add(&layer->refused, wait->held, wait->wanted % stride);
            EACH(added, work->added)
                waits_remove(&layer->waits, added->held, added->wanted % stride);
            return false;
        }
        waits_add(&layer->waits, wait->held, wait->wanted % stride);
        PUSH(work->added, *wait);
    }
    return true;
}

static void list_waits(struct layering *work, uint32_t from, uint32_t home)
{
    const struct graph *graph = work->graph;
    const struct vertex *vertex = &graph->switches.items[home];

    for (uint32_t i = vertex->first_destination; i < vertex->end_destination; i++) {
        const struct destination *to = &graph->destinations.items[i];
        uint32_t held = NONE;

        if (!to->is_host && !graph->switches.items[from].hosts)
            continue;
        for (uint32_t at = from; at != home && at != NO_SWITCH; at = graph->beyond[held]) {
            uint32_t exit = graph_exit(graph, at, work->tables[at]->bytes[to->lid]);

            if (held != NONE)
                PUSH(work->needed, (struct wait){held, exit});
            held = exit;
        }
    }
}

/* Returns the pair's VL, or NONE. Open connections keep their SL, so the old one is tried first. */
static uint32_t place_pair(struct layering *work, uint32_t a, uint32_t b, unsigned old,
                           unsigned vls)
{
    work->needed.count = 0;
    list_waits(work, a, b);
    list_waits(work, b, a);
    if (old < vls && try_layer(work, old))
        return old;
    for (unsigned vl = 0; vl < vls; vl++)
        if (vl != old && try_layer(work, vl))
            return vl;
    return NONE;
}

static bool place_pairs(struct layering *work, const struct engine_job *job, uint8_t *sls)
{
    const struct vertex *switches = job->graph->switches.items;
    size_t count = job->graph->switches.count;
    struct vl_map old = vl_map_open(job->repair ? job->previous->vl_map : NULL);
    unsigned vls = MIN(engine_vls(job), MOST_ROUTING_VLS);

    for (uint32_t a = 0; a < count; a++)
        for (uint32_t b = 0; b < a; b++) {
            unsigned sl = vl_map_sl_between(&old, vl_map_find(&old, switches[a].node->guid),
                                            vl_map_find(&old, switches[b].node->guid));

            if ((sl = place_pair(work, a, b, sl, vls)) == NONE)
                return false;
            sls[a * count + b] = sls[b * count + a] = (uint8_t)sl;
        }
    return true;
}

static struct blob *describe_layers(const struct graph *graph, unsigned vls, const uint8_t *sls)
{
    unsigned bits = vls > 4 ? 3 : vls > 2 ? 2 : 1;
    struct blob *blob = vl_map_new(graph->topology, VLS_LAYERED, (struct vl_use){vls, bits});
    struct vl_map vl_map = vl_map_open(blob);

    memcpy(vl_map.sls, sls, vl_map.switches * vl_map.switches);
    EACH(link, graph->links)
        vl_map.dimensions[link->from * PORTS_EACH_SWITCH + link->port] = 1;
    return blob;
}

/* Multicast is on SL 0 by default, so the first layer starts with the waits of the first tree. */
static void reserve_tree(struct layering *work)
{
    const struct graph *graph = work->graph;
    struct forest forest = forest_new(graph, &(struct routing_result){0});
    struct waits waits = waits_new(graph, 1);

    forest.sls[0] = 1;
    forest_grow(&forest);
    bool *used = multicast_branches_used(graph, forest.trees[0], forest.span);
    if (used)
        multicast_add_tree(&waits, NULL, forest.trees[0], used, 0);
    for (uint32_t held = 0; held < graph->exits; held++) {
        unsigned cursor = 0;

        for (uint32_t wanted; (wanted = waits_next(&waits, held, &cursor)) != NONE;)
            PUSH(work->needed, (struct wait){held, wanted});
    }
    try_layer(work, 0);
    free(used);
    free(waits.bits);
    forest_clear(&forest);
}

static bool add_layers(struct engine_job *job, bool with_tree)
{
    const struct graph *graph = job->graph;
    struct layering work = {graph, job->tables, .reached = NEW_ARRAY(bool, graph->exits)};
    uint8_t *sls = NEW_ARRAY(uint8_t, graph->switches.count * graph->switches.count);

    if (with_tree)
        reserve_tree(&work);
    bool good = place_pairs(&work, job, sls);
    if (good && work.used > 1)
        job->vl_map = describe_layers(graph, work.used, sls);
    for (struct layer *layer = work.layers; layer < work.layers + work.used; layer++) {
        free(layer->waits.bits);
        free(layer->refused.bits);
        free(layer->position);
        free(layer->exit_at);
    }
    free(work.needed.items);
    free(work.added.items);
    free(work.stack.items);
    free(work.reached);
    free(sls);
    return good;
}

/* Where each pair of switches has one path each way, far fewer layers are needed. The paths are
 * balanced as those of one host that stands for all. */
static void use_one_path_each(struct engine_job *job)
{
    const struct graph *graph = job->graph;
    struct graph simple = *graph;

    simple.destinations = (__typeof__(simple.destinations)){0};
    EACH(destination, graph->destinations)
        if (destination == graph->destinations.items || destination->home != destination[-1].home)
            PUSH(simple.destinations, *destination);
    struct blob **paths = balance_routes(&simple, NULL, balance_usual_rounds(&simple));
    const struct destination *first = graph->destinations.items;
    EACH(destination, graph->destinations) {
        first = first->home == destination->home ? first : destination;
        for (uint32_t at = 0; at < graph->switches.count; at++) {
            unsigned old = job->tables[at]->bytes[destination->lid],
                     new = paths[at]->bytes[first->lid];

            if (graph->beyond[graph_exit(graph, at, old)] !=
                graph->beyond[graph_exit(graph, at, new)])
                table_set(&job->tables[at], destination->lid, new);
        }
    }
    tables_free(graph, paths);
    free(simple.destinations.items);
}

/* On a torus, paths that turn every way fill the layers. Those in dimension order are as short and
 * as even, and can loop only round a ring. */
static bool use_dimension_order(struct engine_job *job)
{
    struct grid grid;
    struct blob *notes = job->previous ? job->previous->notes : NULL;
    bool found = grid_find(&grid, job->graph, notes, true, &(struct error){0});

    if (found) {
        tables_free(job->graph, job->tables);
        job->tables = dor_tables(&grid, job->repair && notes);
        blob_replace(&job->notes, grid_save(&grid));
    }
    grid_clear(&grid);
    return found;
}

/* Starts from the tables of minhop, and gives up freedom until the paths fit. */
static bool fit_in_layers(struct engine_job *job, bool with_tree)
{
    if (add_layers(job, with_tree))
        return true;
    use_one_path_each(job);
    return add_layers(job, with_tree) || (use_dimension_order(job) && add_layers(job, with_tree));
}

bool route_dfsssp(struct engine_job *job, struct error *why)
{
    bool had_layers = job->repair && job->previous->vl_map;

    job->notes = job->repair ? blob_ref(job->previous->notes) : NULL;
    route_minhop(job, why);
    if (!had_layers && !verify_routes(job->graph, job->tables, NULL, STOP_AT_A_LOSS).loop.text[0])
        return true;
    if (fit_in_layers(job, true))
        return true;
    tables_free(job->graph, job->tables);
    route_minhop(job, why);
    return fit_in_layers(job, false) ||
           fail(why, "its routes need more VLs than the %u that it may use",
                MIN(engine_vls(job), MOST_ROUTING_VLS));
}
