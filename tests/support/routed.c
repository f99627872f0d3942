#include "tests/support/routed.h"

#include "tests/support/unit.h"

#include "fabric/lids.h"
#include "fabric/trace.h"
#include "fabric/vl_map.h"
#include "routing/avoid.h"
#include "routing/waves.h"
#include "tests/support/fabrics.h"

typedef VECTOR(uint32_t) channel_list;

enum { UNSEEN, ON_PATH, CLEARED };

static bool leads_to_cycle(const channel_list *waits, uint8_t *mark, uint32_t at)
{
    if (mark[at] != UNSEEN)
        return mark[at] == ON_PATH;
    mark[at] = ON_PATH;
    EACH(next, waits[at])
        if (leads_to_cycle(waits, mark, *next))
            return true;
    mark[at] = CLEARED;
    return false;
}

/* Frees the graph. */
static bool has_cycle(channel_list *waits, size_t count)
{
    uint8_t *mark = NEW_ARRAY(uint8_t, count);
    bool found = false;

    for (uint32_t at = 0; at < count && !found; at++)
        found = leads_to_cycle(waits, mark, at);
    for (size_t at = 0; at < count; at++)
        free(waits[at].items);
    free(waits);
    free(mark);
    return found;
}

static void add_route(const struct routed *routed, const struct port *from, const struct port *to,
                      unsigned lid, channel_list *waits)
{
    const struct topology *fabric = routed->fabric;
    unsigned sl = vl_map_path_sl(&routed->memo, fabric, from, to), in_port = 0;
    uint32_t held = NONE;
    struct trace trace;

    assert_true(trace_route(fabric, from, lid, &trace));
    assert_int_equal(sl, vl_map_path_sl(&routed->memo, fabric, to, from));
    for (unsigned hop = 0; hop < trace.hops; hop++) {
        const struct port *exit = trace.exits[hop];
        uint32_t channel =
            port_index(fabric, exit) * MOST_ROUTING_VLS +
            vl_map_vl(&routed->memo, port_node(fabric, exit), in_port, exit->number, sl);

        assert_false(exit->flags & PORT_AVOIDED);
        if (held != NONE)
            PUSH(waits[held], channel);
        held = channel;
        in_port = port_peer(fabric, exit)->number;
    }
}

bool routed_can_deadlock(const struct routed *routed)
{
    size_t channels = routed->fabric->ports.count * MOST_ROUTING_VLS;
    channel_list *waits = NEW_ARRAY(channel_list, channels);

    EACH_PORT(from, routed->fabric)
        EACH_PORT(to, routed->fabric)
            for (unsigned offset = 0;
                 from->lid && to->lid && (from->number || to->number) && offset < 1U << to->lmc;
                 offset++)
                add_route(routed, from, to, to->lid + offset, waits);
    return has_cycle(waits, channels);
}

unsigned routed_busiest(const struct routed *routed)
{
    unsigned *pairs = NEW_ARRAY(unsigned, routed->fabric->ports.count), most = 0;
    struct trace trace;

    EACH_PORT(from, routed->fabric)
        EACH_PORT(to, routed->fabric) {
            if (!from->lid || !to->lid || !from->number || !to->number)
                continue;
            trace_route(routed->fabric, from, to->lid, &trace);
            for (unsigned hop = 1; hop + 1 < trace.hops; hop++)
                most += ++pairs[port_index(routed->fabric, trace.exits[hop])] > most;
        }
    free(pairs);
    return most;
}

static void add_hop(const struct topology *fabric, const struct node *node,
                    const struct blob *table, unsigned lid, channel_list *next)
{
    unsigned number = lft_lookup(table, lid);

    if (number <= node->last_port && port_joins_switches(fabric, node_port(fabric, node, number)))
        PUSH(*next, port_peer(fabric, node_port(fabric, node, number))->node);
}

struct mixed_walk {
    const struct routed *routed;
    const struct waves *waves;
    size_t wave;
    unsigned lid, sl;
    channel_list *waits;
    uint32_t *walked_by, number; /* by channel, the last walk that came that way */
};

static void walk_mixture(struct mixed_walk *walk, const struct port *entry, uint32_t held)
{
    const struct topology *fabric = walk->routed->fabric;
    const struct node *node = port_node(fabric, entry);
    const struct blob *tables[] = {node->lft, waves_table(walk->waves, walk->wave, entry->node)};

    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        unsigned number = lft_lookup(tables[i], walk->lid);

        if (number > node->last_port ||
            !port_joins_switches(fabric, node_port(fabric, node, number)))
            continue;
        const struct port *exit = node_port(fabric, node, number);
        uint32_t channel = port_index(fabric, exit) * MOST_ROUTING_VLS +
                           vl_map_vl(&walk->routed->memo, node, entry->number, number, walk->sl);
        if (held != NONE)
            PUSH(walk->waits[held], channel);
        if (walk->walked_by[channel] == walk->number)
            continue;
        walk->walked_by[channel] = walk->number;
        walk_mixture(walk, port_peer(fabric, exit), channel);
    }
}

static bool wave_can_deadlock(const struct routed *routed, const struct waves *waves, size_t wave)
{
    const struct topology *fabric = routed->fabric;
    size_t channels = fabric->ports.count * MOST_ROUTING_VLS;
    struct mixed_walk walk = {routed, waves, wave, .waits = NEW_ARRAY(channel_list, channels),
                              NEW_ARRAY(uint32_t, channels)};

    EACH_PORT(from, fabric)
        EACH_PORT(to, fabric) {
            const struct port *entry = from->number ? port_peer(fabric, from) : from;

            if (!from->lid || !to->lid || !entry || !(from->number || to->number))
                continue;
            walk.number++;
            walk.lid = to->lid;
            walk.sl = vl_map_path_sl(&routed->memo, fabric, from, to);
            walk_mixture(&walk, entry, NONE);
        }
    free(walk.walked_by);
    return has_cycle(walk.waits, channels);
}

static bool already_circles(const struct topology *fabric, unsigned lid)
{
    channel_list *next = NEW_ARRAY(channel_list, fabric->nodes.count);

    EACH_NODE(node, fabric)
        add_hop(fabric, node, node->lft, lid, &next[node_index(fabric, node)]);
    return has_cycle(next, fabric->nodes.count);
}

/* Any switch may have its old entry or its new one, so the two together must hold no cycle. */
static void install_wave(struct routed *routed, const struct waves *waves, size_t wave)
{
    struct topology *fabric = routed->fabric;

    if (routed->judges_mixtures)
        routed->mixture_can_deadlock |= wave_can_deadlock(routed, waves, wave);
    for (unsigned lid = lids_top(fabric); lid; lid--) {
        channel_list *next = NEW_ARRAY(channel_list, fabric->nodes.count);

        EACH_NODE(node, fabric) {
            uint32_t index = node_index(fabric, node);
            const struct blob *table = waves_table(waves, wave, index);

            add_hop(fabric, node, node->lft, lid, &next[index]);
            add_hop(fabric, node, table, lid, &next[index]);
            routed->entries_changed +=
                table && lft_lookup(table, lid) != lft_lookup(node->lft, lid);
        }
        assert_true(!has_cycle(next, fabric->nodes.count) || already_circles(fabric, lid));
    }
    EACH_NODE(node, fabric)
        if (waves_table(waves, wave, node_index(fabric, node)))
            blob_replace(&node->lft, blob_ref(waves_table(waves, wave, node_index(fabric, node))));
}

static void install(struct routed *routed, struct routing_result *result)
{
    struct waves waves = waves_plan(routed->fabric, result);
    routed->loop_on_the_way = waves.loop;
    routed->mixture_can_deadlock = false;
    routing_memo_copy(&routed->memo, &result->memo);
    routed->entries_changed = 0;
    for (size_t wave = 0; wave < waves.count; wave++)
        install_wave(routed, &waves, wave);
    EACH_NODE(node, routed->fabric)
        assert_true(blob_equal(node->lft, result->tables[node_index(routed->fabric, node)]));
    assert_true(!routed->mixture_can_deadlock || waves.loop.text[0] || result->memo.loop[0]);
    const struct baseline *earlier = routed->baseline;
    routed->baseline = baseline_new(routed->fabric, &routed->memo, earlier);
    routed->request.baseline = NULL;
    baseline_unref(earlier);
    blob_replace(&routed->waits, blob_ref(result->waits));
    waves_clear(&waves);
    bool can_deadlock = routed_can_deadlock(routed);
    assert_true(!can_deadlock || (routed->request.allow_loops && routed->memo.loop[0]));
}

void routed_again(struct routed *routed)
{
    struct routing_result result;
    struct error error;

    routed->request.topology = routed->fabric;
    routed->request.previous = &routed->memo;
    routed->request.baseline = routed->baseline;
    if (!routing_plan(&routed->request, &result, &error))
        assert_string_equal(error.text, "");
    install(routed, &result);
    routing_result_clear(&result);
}

struct error routed_for_jobs(struct routed *routed, routed_jobs *jobs)
{
    struct routing_result result = {.waits = blob_ref(routed->waits)};
    struct error why = {""};

    routing_memo_copy(&result.memo, &routed->memo);
    jobs_route(routed->fabric, jobs, routed->baseline, &result, &why);
    routed->entries_changed = 0;
    if (result.tables) {
        install(routed, &result);
        assert_false(routed->mixture_can_deadlock);
    }
    routing_result_clear(&result);
    EACH(job, *jobs)
        job->stage = job->stage == JOB_STARTING ? JOB_RUNNING : job->stage;
    return why;
}

struct routed routed_new(struct topology *fabric, const char *chain)
{
    struct routed routed = {fabric, {.chain = chain}};

    routed_again(&routed);
    return routed;
}

void routed_free(struct routed *routed)
{
    topology_free(routed->fabric);
    baseline_unref(routed->baseline);
    blob_unref(routed->waits);
    routing_memo_clear(&routed->memo);
}

void routed_unplug(struct routed *routed, const char *node, unsigned port)
{
    uint64_t origin = test_port(routed->fabric, "h0", 1)->guid;

    avoid_unplug(routed->fabric, test_port(routed->fabric, node, port));
    topology_finish(routed->fabric, origin);
}
