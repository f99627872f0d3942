#include "routing/verify.h"

#include "base/parallel.h"
#include "fabric/vl_map.h"
#include "routing/flow.h"
#include "routing/waits.h"

/* What one worker has found. */
struct findings {
    struct waits waits;
    uint64_t *passed; /* by switch: a bit for each SL and VL on which a walk has left it */
    uint64_t lost_host_pairs, lost_switch_pairs;
    size_t lids;
    unsigned lost_lid, lost_from; /* the lowest such LID; 0 if there is none */
};

struct verifier {
    const struct graph *graph;
    struct vl_map vl_map;
    uint32_t *in_vl_map; /* by switch */
    enum thoroughness thoroughness;
    struct findings found[MOST_WORKERS];
};

static bool is_source(const struct flow *flow, size_t at)
{
    return !flow->destination || flow->destination->is_host ||
           flow->graph->switches.items[at].hosts;
}

static void count_losses(struct findings *found, const struct flow *flow)
{
    const struct graph *graph = flow->graph;
    bool is_delivered = flow_is_delivered(flow);

    for (uint32_t at = 0; at < graph->switches.count; at++) {
        unsigned hosts = graph->switches.items[at].hosts;

        if ((flow->fate[at] == FATE_ARRIVES && is_delivered) || !is_source(flow, at))
            continue;
        if (flow->destination->is_host) {
            found->lost_host_pairs += hosts - (at == flow->destination->home);
            found->lost_switch_pairs++;
        } else {
            found->lost_switch_pairs += hosts;
        }
        if (!found->lost_lid || flow->lid < found->lost_lid) {
            found->lost_lid = flow->lid;
            found->lost_from = at;
        }
    }
}

/* The usual case, in which the routes of all switches count, and share one VL. */
static void note_all_waits(const struct findings *found, const struct flow *flow)
{
    const struct flow arrays = *flow;
    const struct waits waits = found->waits;

    for (size_t at = 0, count = flow->graph->switches.count; at < count; at++) {
        uint16_t next = arrays.next[at];

        if (next != NO_SWITCH && arrays.next[next] != NO_SWITCH)
            waits_add(&waits, arrays.exit[at], arrays.port[next]);
    }
}

/* Goes on until the route ends, or joins one that has the same SL and VL. */
static void walk(const struct verifier *work, struct findings *found, const struct flow *flow,
                 uint32_t at, unsigned sl)
{
    unsigned vls = found->waits.vls, in_port = 0;

    for (uint32_t held = NONE; flow->next[at] != NO_SWITCH; at = flow->next[at]) {
        unsigned port = flow->port[at];
        unsigned vl =
            vls > 1 ? vl_map_vl_at(&work->vl_map, work->in_vl_map[at], in_port, port, sl) : 0;
        uint64_t mark = 1ULL << (sl * MOST_ROUTING_VLS + vl);

        if (held != NONE)
            waits_add(&found->waits, held, port * vls + vl);
        if (found->passed[at] & mark)
            return;
        found->passed[at] |= mark;
        held = flow->exit[at] * vls + vl;
        in_port = work->graph->far_port[flow->exit[at]];
    }
}

/* The entries for an absent port still lead to the switch that it was on. */
static uint32_t find_home(const struct flow *flow)
{
    uint32_t at = 0;

    if (flow->destination)
        return flow->destination->home;
    for (size_t hop = 0; hop < flow->graph->switches.count && flow->next[at] != NO_SWITCH; hop++)
        at = flow->next[at];
    return at;
}

static void walk_from_sources(const struct verifier *work, struct findings *found,
                              const struct flow *flow)
{
    uint32_t home = work->in_vl_map[find_home(flow)];

    memset(found->passed, 0, work->graph->switches.count * sizeof(uint64_t));
    for (uint32_t at = 0; at < work->graph->switches.count; at++)
        if (is_source(flow, at))
            walk(work, found, flow, at,
                 work->vl_map.switches ? vl_map_sl_between(&work->vl_map, work->in_vl_map[at], home)
                                       : 0);
}

static bool check_lid(void *context, unsigned worker, struct flow *flow)
{
    struct verifier *work = context;
    struct findings *found = &work->found[worker];
    const struct destination *destination = flow->destination;

    if (!found->passed) {
        found->waits = waits_new(work->graph, work->vl_map.use.vls);
        found->passed = NEW_ARRAY(uint64_t, work->graph->switches.count);
    }
    found->lids++;
    if (destination && (flow->arrived < work->graph->switches.count || !flow_is_delivered(flow)))
        count_losses(found, flow);
    if (work->vl_map.use.vls == 1 && (!destination || destination->is_host))
        note_all_waits(found, flow);
    else
        walk_from_sources(work, found, flow);
    return !found->lost_lid || work->thoroughness == COUNT_ALL_LOSSES;
}

void verify_name_loss(const struct graph *graph, uint32_t from, unsigned lid, struct error *error)
{
    const struct destination *destination = graph->by_lid[lid];
    const struct port *last =
        graph_port(graph, graph_exit(graph, destination->home, destination->port));
    const struct port *end = last->number ? port_peer(graph->topology, last) : last;

    fail(error, "%s cannot reach %s, LID %u", node_label(graph->switches.items[from].node).text,
         node_label(port_node(graph->topology, end)).text, destination->lid);
}

static struct verdict verify(const struct graph *graph, struct blob *const *tables,
                             const struct blob *vl_map, enum thoroughness thoroughness,
                             const struct waits *others, struct blob **kept)
{
    struct verifier work = {graph, vl_map_open(vl_map), NEW_ARRAY(uint32_t, graph->switches.count),
                            thoroughness};
    struct waits waits = waits_new(graph, work.vl_map.use.vls);
    const struct findings *first_loss = NULL;
    struct verdict verdict = {0};

    for (size_t at = 0; at < graph->switches.count; at++)
        work.in_vl_map[at] = vl_map_find(&work.vl_map, graph->switches.items[at].node->guid);
    flow_each(graph, tables, check_lid, &work);
    for (struct findings *found = work.found; found < work.found + MOST_WORKERS; found++) {
        if (found->passed)
            waits_merge(&waits, &found->waits);
        if (found->lost_lid && (!first_loss || found->lost_lid < first_loss->lost_lid))
            first_loss = found;
        verdict.lost_host_pairs += found->lost_host_pairs;
        verdict.lost_switch_pairs += found->lost_switch_pairs;
        verdict.routes_followed += found->lids * graph->switches.count;
        free(found->waits.bits);
        free(found->passed);
    }
    if (first_loss)
        verify_name_loss(graph, first_loss->lost_from, first_loss->lost_lid, &verdict.loss);
    if (others)
        waits_merge(&waits, others);
    waits_check(&waits, &verdict.loop);
    if (kept)
        blob_replace(kept, waits_save(&waits));
    free(waits.bits);
    free(work.in_vl_map);
    return verdict;
}

struct verdict verify_routes(const struct graph *graph, struct blob *const *tables,
                             const struct blob *vl_map, enum thoroughness thoroughness)
{
    return verify(graph, tables, vl_map, thoroughness, NULL, NULL);
}

struct verdict verify_keeping_waits(const struct graph *graph, struct blob *const *tables,
                                    const struct blob *vl_map, enum thoroughness thoroughness,
                                    struct blob **waits)
{
    return verify(graph, tables, vl_map, thoroughness, NULL, waits);
}

struct verdict verify_routes_beside(const struct graph *graph, struct blob *const *tables,
                                    const struct waits *others)
{
    return verify(graph, tables, NULL, COUNT_ALL_LOSSES, others, NULL);
}
