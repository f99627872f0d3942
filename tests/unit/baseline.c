/* A baseline makes a repair cost in proportion to the damage, and changes none of its results. */
#include "tests/support/unit.h"

#include "fabric/lids.h"
#include "routing/avoid.h"
#include "routing/distances.h"
#include "routing/order.h"
#include "routing/waits.h"
#include "routing/waves.h"
#include "tests/support/fabrics.h"
#include "tests/support/routed.h"

static struct routing_result plan(const struct routed *routed, const struct baseline *baseline)
{
    struct routing_request request = {routed->fabric, routed->request.chain, &routed->memo,
                                      .baseline = baseline};
    struct routing_result result;

    assert_true(routing_plan(&request, &result, &(struct error){0}));
    return result;
}

static struct port *any_cable(const struct topology *fabric, bool to_host, uint64_t *dice)
{
    const struct port *origin = test_port(fabric, "h0", 1);

    for (unsigned tries = 0; tries < 1000; tries++) {
        struct port *port = &fabric->ports.items[test_random(dice, fabric->ports.count)];

        if (port != origin && port->peer != NONE &&
            (to_host ? port->lid : port_joins_switches(fabric, port)))
            return port;
    }
    return NULL;
}

static void harm(struct routed *routed, uint64_t *dice)
{
    struct topology *fabric = routed->fabric;
    struct port *link = any_cable(fabric, false, dice), *other = any_cable(fabric, false, dice);
    struct port *host = any_cable(fabric, true, dice);

    if (!link || !other || !host)
        return;
    struct node *node = port_node(fabric, link);
    switch (test_random(dice, 8)) {
    case 0:
        if (port_peer(fabric, test_port(fabric, "h0", 1))->node != link->node)
            routed_unplug(routed, node->description, 0);
        break;
    case 1:
        routed_unplug(routed, port_node(fabric, host)->description, host->number);
        break;
    case 2:
        host->lid = lids_top(fabric) + 1 + test_random(dice, BLOCK_SIZE);
        break;
    case 3:
        if (host->lid < node->lft->size)
            table_set(&node->lft, host->lid, link->number);
        break;
    case 4:
        avoid_flag(fabric, link, PORT_DRAINED);
        avoid_links(fabric);
        break;
    case 5:
        if (other->node != link->node)
            topology_connect(fabric, link, other);
        topology_finish(fabric, test_port(fabric, "h0", 1)->guid);
        break;
    default:
        routed_unplug(routed, node->description, link->number);
    }
    avoid_links(fabric);
}

/* Returns whether the baseline saved work. */
static bool assert_same_plan(const struct routed *routed, const struct baseline *baseline)
{
    struct routing_result quick = plan(routed, baseline), whole = plan(routed, NULL);
    bool saved = 2 * quick.routes_followed < whole.routes_followed;

    for (size_t node = 0; node < whole.count; node++)
        assert_true(blob_equal(quick.tables[node], whole.tables[node]));
    assert_true(blob_equal(quick.memo.notes, whole.memo.notes));
    assert_int_equal(quick.waits->size, whole.waits->size);
    for (size_t i = 0; i < whole.waits->size; i++)
        assert_int_equal(whole.waits->bytes[i] & ~quick.waits->bytes[i], 0);
    routing_result_clear(&quick);
    routing_result_clear(&whole);
    return saved;
}

static void assert_loads_are_exact(const struct routed *routed)
{
    const struct baseline *whole = baseline_new(routed->fabric, &routed->memo, NULL);

    assert_int_equal(!whole->load, !routed->baseline->load);
    if (whole->load)
        assert_memory_equal(whole->load, routed->baseline->load,
                            whole->graph->exits * sizeof(*whole->load));
    baseline_unref(whole);
}

static struct routed any_routed(uint64_t seed)
{
    switch (seed % 4) {
    case 0:
        return routed_new(test_deep_tree(4), "ftree");
    case 1:
        return routed_new(test_fat_tree(6, 4, 3), "ftree");
    case 2:
        return routed_new(test_grid(4, 4, 1, true), "updn");
    default:
        return routed_new(test_random_fabric(10 + seed % 7, seed), "updn");
    }
}

static void a_repair_is_the_same_with_any_baseline_or_none(void **state)
{
    unsigned repairs = 0, saved = 0, saved_by_old = 0;

    for (uint64_t seed = 1; seed <= 120; seed++) {
        struct routed routed = any_routed(seed);
        const struct baseline *oldest = baseline_ref(routed.baseline);
        uint64_t dice = seed;

        for (unsigned round = 0; round < 4; round++, repairs++) {
            for (unsigned faults = 1 + test_random(&dice, 2); faults; faults--)
                harm(&routed, &dice);
            saved += assert_same_plan(&routed, routed.baseline);
            saved_by_old += assert_same_plan(&routed, oldest) && round;
            routed_again(&routed);
            assert_loads_are_exact(&routed);
        }
        baseline_unref(oldest);
        routed_free(&routed);
    }
    assert_true(saved > repairs / 2 && saved_by_old > repairs / 8);
}

/* As a master would, without routed_new's checks, which take long at this size. */
static struct routed routed_tree(unsigned radix)
{
    struct routed routed = {test_deep_tree(radix), {.chain = "ftree"}};
    struct routing_result result = plan(&routed, NULL);

    for (size_t node = 0; node < result.count; node++)
        routed.fabric->nodes.items[node].lft = blob_ref(result.tables[node]);
    routing_memo_copy(&routed.memo, &result.memo);
    routed.baseline = baseline_new(routed.fabric, &routed.memo, NULL);
    routing_result_clear(&result);
    return routed;
}

/* Of a leaf in the last pod, far from the first switch of the order. */
static void assert_work_follows_damage(unsigned radix, bool loses_spine)
{
    struct routed routed = routed_tree(radix);
    struct topology *fabric = routed.fabric;
    char *last_host = xasprintf("h%u", radix * radix * radix / 4 - 1);
    const struct node *leaf = port_node(fabric, port_peer(fabric, test_port(fabric, last_host, 1)));
    const struct port *uplink = node_port(fabric, leaf, 1);
    size_t changed = 0;

    while (!port_joins_switches(fabric, uplink))
        uplink++;
    uplink = port_peer(fabric, uplink);
    routed_unplug(&routed, port_node(fabric, uplink)->description,
                  loses_spine ? 0 : uplink->number);
    struct routing_result result = plan(&routed, routed.baseline);
    struct waves waves = waves_plan(fabric, &result);
    EACH_NODE(node, fabric)
        for (unsigned lid = 0; node->lft && lid < node->lft->size; lid++)
            changed += node->lft->bytes[lid] != result.tables[node_index(fabric, node)]->bytes[lid];
    assert_in_range(result.routes_followed, changed, 6 * changed);
    assert_in_range(waves.routes_followed, changed, 10 * changed);

    for (size_t node = 0; node < result.count; node++)
        blob_replace(&fabric->nodes.items[node].lft, blob_ref(result.tables[node]));
    const struct baseline *next = baseline_new(fabric, &result.memo, routed.baseline);
    assert_in_range(next->routes_followed, changed, 6 * changed);
    baseline_unref(next);
    waves_clear(&waves);
    routing_result_clear(&result);
    routed_free(&routed);
    free(last_host);
}

static void the_routes_followed_are_a_few_for_each_entry_that_changes(void **state)
{
    for (unsigned radix = 8; radix <= 16; radix += 8) {
        assert_work_follows_damage(radix, false);
        assert_work_follows_damage(radix, true);
    }
}

/* Or waits that have gone could close a loop with those of a multicast tree or a mixture. */
static void assert_waits_obey_the_order(const struct topology *fabric,
                                        const struct routing_result *result)
{
    struct graph *graph = graph_new(fabric);
    uint32_t *rank = order_as_saved(graph, result->memo.notes);
    struct waits waits = waits_restore(graph, 1, result->waits);

    EACH(in, graph->links)
        EACH_LINK(out, graph, in->to)
            if (rank[in->to] > rank[in->from] && rank[in->to] > rank[out->to])
                assert_false(waits_has(&waits, graph_exit(graph, in->from, in->port), out->port));
    free(waits.bits);
    free(rank);
    graph_free(graph);
}

/* A switch that loses its only link to an earlier one moves down the order. */
static void a_loss_that_changes_the_order_follows_few_routes(void **state)
{
    struct routed routed = routed_tree(8);
    unsigned reordered = 0;

    EACH_PORT(port, routed.fabric) {
        if (!port_joins_switches(routed.fabric, port) || port_peer(routed.fabric, port) < port)
            continue;
        struct routed damaged = routed;

        damaged.fabric = topology_copy(routed.fabric);
        topology_disconnect(damaged.fabric,
                            &damaged.fabric->ports.items[port_index(routed.fabric, port)]);
        struct routing_result result = plan(&damaged, routed.baseline);
        if (!blob_equal(result.memo.notes, routed.memo.notes)) {
            assert_true(assert_same_plan(&damaged, routed.baseline));
            assert_waits_obey_the_order(damaged.fabric, &result);
            reordered++;
        }
        routing_result_clear(&result);
        topology_free(damaged.fabric);
    }
    assert_true(reordered > 10);
    routed_free(&routed);
}

static void assert_same_ways(const struct oriented_graph *oriented)
{
    size_t switches = oriented->graph->switches.count;
    uint16_t homes[HOMES_AT_ONCE];
    struct next_hops one;

    for (unsigned home = 0; home < HOMES_AT_ONCE; home++)
        homes[home] = (uint16_t)(switches - 1 - home);
    struct distances many = distances_measure(oriented, homes, HOMES_AT_ONCE);
    next_hops_init(&one, oriented);
    for (unsigned home = 0; home < HOMES_AT_ONCE; home++) {
        next_hops_measure(&one, homes[home]);
        for (size_t at = 0; at < switches; at++) {
            struct way expected[UINT8_MAX], found[UINT8_MAX];
            uint32_t count = at == homes[home] ? 0 : next_hops_of(&one, at, expected);

            assert_int_equal(distance_of(&many, home, at), one.distance[at]);
            assert_int_equal(distances_ways(&many, home, at, found), count);
            for (uint32_t i = 0; i < count; i++)
                assert_int_equal(found[i].exit, expected[i].exit);
        }
    }
    next_hops_clear(&one);
    distances_clear(&many);
}

static void many_homes_at_once_have_the_ways_of_each_alone(void **state)
{
    for (uint64_t seed = 0; seed < 8; seed++) {
        struct topology *fabric = seed < 2 ? test_ring(70) : test_random_fabric(70, seed);
        struct graph *graph = graph_new(fabric);
        uint32_t *rank = seed % 2 ? order_around(graph, seed, false) : NULL;
        struct oriented_graph oriented = graph_orient(graph, rank);

        assert_same_ways(&oriented);
        free(oriented.ways);
        free(rank);
        graph_free(graph);
        topology_free(fabric);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_repair_is_the_same_with_any_baseline_or_none),
        cmocka_unit_test(the_routes_followed_are_a_few_for_each_entry_that_changes),
        cmocka_unit_test(a_loss_that_changes_the_order_follows_few_routes),
        cmocka_unit_test(many_homes_at_once_have_the_ways_of_each_alone),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
