/* Planning and verifying adaptive routes, without any switch. */
#include "tests/support/unit.h"

#include "routing/adaptive_verify.h"
#include "routing/avoid.h"
#include "tests/support/fabrics.h"
#include "tests/support/routed.h"

static struct adaptive_routes *plan(const struct routed *routed)
{
    struct error why = {""};
    struct adaptive_routes *routes = adaptive_plan(
        routed->fabric, &routed->memo, (struct adaptive_wishes){.assume_capable = true}, &why);

    assert_string_equal(why.text, "");
    return routes;
}

static struct adaptive_table *table_of(const struct adaptive_routes *routes, const char *name)
{
    size_t at = 0;

    while (strcmp(routes->graph->switches.items[at].node->description, name) != 0)
        at++;
    return &routes->switches[at];
}

static unsigned port_towards(const struct topology *fabric, const char *from, const char *to)
{
    EACH_PORT_OF(port, fabric, test_node(fabric, from))
        if (port->peer != NONE &&
            port_node(fabric, port_peer(fabric, port)) == test_node(fabric, to))
            return port->number;
    abort();
}

/* Lets the switch send the host's LID to either neighbour. */
static void offer(struct adaptive_routes *routes, const char *at, const char *host, const char *one,
                  const char *other)
{
    const struct topology *fabric = routes->graph->topology;
    struct adaptive_table *table = table_of(routes, at);
    struct port_mask ports = {0};

    table->group_of = table->group_of ?: NEW_ARRAY(uint16_t, routes->graph->table_size);
    if (!table->groups.count)
        PUSH(table->groups, ports);
    port_mask_add(&ports, port_towards(fabric, at, one));
    port_mask_add(&ports, port_towards(fabric, at, other));
    table->group_of[test_port(fabric, host, 1)->lid] = (uint16_t)table->groups.count;
    PUSH(table->groups, ports);
}

static void a_whole_tree_needs_one_group_in_each_leaf_and_gives_line_rate(void **state)
{
    struct routed routed = routed_new(test_fat_tree(8, 4, 4), "ar_ftree");
    struct adaptive_routes *routes = plan(&routed);
    struct adaptive_summary summary = adaptive_summarize(routes);

    assert_int_equal(summary.switches, 8);
    assert_int_equal(summary.groups, 8);
    assert_int_equal(summary.most_ports, 4);
    assert_float_equal(summary.bandwidth, 1, 1e-6);
    assert_true(summary.static_bandwidth < 0.85);
    assert_int_equal(
        adaptive_group_of(table_of(routes, "leaf0"), test_port(routed.fabric, "leaf1", 0)->lid),
        NO_GROUP);
    adaptive_free(routes);
    routed_free(&routed);
}

static void a_choice_that_leads_to_another_host_is_a_loss(void **state)
{
    struct routed routed = routed_new(test_fat_tree(3, 2, 2), "ar_updn");
    struct adaptive_routes *routes = plan(&routed);

    offer(routes, "leaf0", "h5", "spine0", "h1");
    assert_contains(adaptive_verify(routes).loss.text, "leaf0 may send LID");
    adaptive_free(routes);
    routed_free(&routed);
}

static void a_choice_that_can_circle_is_a_loop(void **state)
{
    struct routed routed = routed_new(test_fat_tree(3, 2, 2), "ar_updn");
    struct adaptive_routes *routes = plan(&routed);

    offer(routes, "spine0", "h5", "leaf2", "leaf0");
    assert_contains(adaptive_verify(routes).loop.text, "credit loop through");
    adaptive_free(routes);
    routed_free(&routed);
}

/* Every one of these choices is a shortest path, and arrives. */
static void choices_for_different_lids_can_close_a_credit_loop(void **state)
{
    struct routed routed = routed_new(test_ring(4), "ar_updn");
    struct adaptive_routes *routes = plan(&routed);

    offer(routes, "s0", "h2", "s1", "s3");
    offer(routes, "s1", "h3", "s2", "s0");
    offer(routes, "s2", "h0", "s3", "s1");
    offer(routes, "s3", "h1", "s0", "s2");
    struct verdict verdict = adaptive_verify(routes);
    assert_string_equal(verdict.loss.text, "");
    assert_contains(verdict.loop.text, "credit loop through");
    adaptive_free(routes);
    routed_free(&routed);
}

/* As links go and come, repairs leave static routes that are no longer the shortest, and entries
 * for absent hosts that no longer obey the order. */
static void groups_verify_over_any_repair(void **state)
{
    for (uint64_t seed = 1; seed <= 60; seed++) {
        struct routed routed = routed_new(test_random_fabric(12, seed), "ar_updn");
        struct topology *fabric = routed.fabric;
        uint64_t dice = seed;

        for (unsigned blow = 0; blow < 6; blow++) {
            EACH_PORT(port, fabric)
                port->flags &= ~PORT_DRAINED;
            EACH_PORT(port, fabric)
                if (port->number && !test_random(&dice, 10))
                    avoid_flag(fabric, port, PORT_DRAINED);
            avoid_links(fabric);
            EACH_PORT(port, fabric)
                if (port->number && port->lid && !test_random(&dice, 8))
                    topology_disconnect(fabric, port);
            topology_finish(fabric, test_port(fabric, "s0", 0)->guid);
            routed_again(&routed);
            adaptive_free(plan(&routed));
        }
        routed_free(&routed);
    }
}

static void dragonfly_groups_carry_more_than_static_routes(void **state)
{
    struct routed routed = routed_new(test_dragonfly(4, 3), "ar_dfp");
    struct adaptive_routes *routes = plan(&routed);
    struct adaptive_summary summary = adaptive_summarize(routes);

    assert_string_equal(routed.memo.engine, "ar_dfp");
    assert_true(summary.bandwidth > summary.static_bandwidth);
    adaptive_free(routes);
    routed_free(&routed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_whole_tree_needs_one_group_in_each_leaf_and_gives_line_rate),
        cmocka_unit_test(a_choice_that_leads_to_another_host_is_a_loss),
        cmocka_unit_test(a_choice_that_can_circle_is_a_loop),
        cmocka_unit_test(choices_for_different_lids_can_close_a_credit_loop),
        cmocka_unit_test(groups_verify_over_any_repair),
        cmocka_unit_test(dragonfly_groups_carry_more_than_static_routes),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
