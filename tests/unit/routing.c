#include "tests/support/unit.h"

#include <sched.h>
#include <stdio.h>

#include "fabric/lfts_file.h"
#include "fabric/speeds.h"
#include "fabric/trace.h"
#include "fabric/vl_map.h"
#include "routing/avoid.h"
#include "routing/verify.h"
#include "tests/support/fabrics.h"
#include "tests/support/routed.h"

static const char *const engines[] = {"auto", "minhop", "updn",       "ftree", "dor",
                                      "dfp",  "dfsssp", "torus-2QoS", "keep"};

static struct topology *any_fabric(uint64_t *dice)
{
    unsigned a = 2 + test_random(dice, 4), b = 1 + test_random(dice, 4);

    switch (test_random(dice, 7)) {
    case 0:
        return test_fat_tree(a, b, 1 + test_random(dice, 3));
    case 1:
        return test_deep_tree(4);
    case 2:
        return test_grid(a + 1, b + 1, 1, test_random(dice, 2));
    case 3:
        return test_dragonfly(a, 2);
    default:
        return test_random_fabric(1 + test_random(dice, 16), *dice);
    }
}

static void break_something(struct topology *fabric, uint64_t *dice)
{
    struct port *port = &fabric->ports.items[test_random(dice, (unsigned)fabric->ports.count)];
    uint64_t origin = 0;

    for (unsigned tries = 0; port->peer == NONE && port->number && tries < 100; tries++)
        port = &fabric->ports.items[test_random(dice, (unsigned)fabric->ports.count)];
    EACH_PORT(end, fabric)
        origin = !origin && !end->number && end != port ? end->guid : origin;
    if (!origin)
        return;
    if (test_random(dice, 3))
        avoid_unplug(fabric, port);
    else
        avoid_flag(fabric, port, PORT_DRAINED);
    topology_finish(fabric, origin);
    avoid_links(fabric);
}

/* What has gone comes back, with the tables that it had. */
static void mend(struct routed *routed, const struct topology *whole)
{
    struct topology *mended = topology_copy(whole);

    EACH_NODE(node, routed->fabric)
        blob_replace(&topology_find_node(mended, node->guid)->lft, blob_ref(node->lft));
    topology_free(routed->fabric);
    routed->fabric = mended;
}

static void every_engine_is_safe_on_random_damaged_fabrics(void **state)
{
    for (size_t engine = 0; engine < COUNT_OF(engines); engine++) {
        unsigned accepted = 0;

        for (uint64_t seed = 0; seed < 60; seed++) {
            uint64_t dice = seed * 1000 + engine;
            struct topology *whole = any_fabric(&dice);

            test_address(whole, seed % 5 == 0);
            struct routed routed = routed_new(topology_copy(whole), engines[engine]);
            for (unsigned round = 0; round < 6; round++) {
                if (round == 3)
                    mend(&routed, whole);
                else
                    break_something(routed.fabric, &dice);
                routed.request.rebalance = round == 5;
                routed.memo.inputs *= round || strcmp(engines[engine], "keep") != 0;
                routed_again(&routed);
                accepted += strcmp(routed.memo.engine, engines[engine]) == 0;
            }
            routed_free(&routed);
            topology_free(whole);
        }
        assert_in_range(accepted, 30, 360);
    }
}

static void a_repair_keeps_every_route_that_works(void **state)
{
    for (unsigned port = 4; port <= 6; port++) {
        struct routed routed = routed_new(test_deep_tree(6), "ftree");
        struct trace old, new;

        routed_unplug(&routed, "leaf7", port);
        struct topology *before = topology_copy(routed.fabric);
        routed_again(&routed);
        EACH_PORT(from, before)
            EACH_PORT(to, before) {
                if (!from->lid || !to->lid || !trace_route(before, from, to->lid, &old))
                    continue;
                trace_route(routed.fabric, port_counterpart(before, from, routed.fabric), to->lid,
                            &new);
                assert_int_equal(new.hops, old.hops);
                for (unsigned hop = 0; hop < old.hops; hop++)
                    assert_int_equal(new.exits[hop]->number, old.exits[hop]->number);
            }
        assert_in_range(routed_busiest(&routed), 51 * 3 / 2, 2 * 51 - 1);
        topology_free(before);
        routed_free(&routed);
    }
}

static void a_host_that_reboots_moves_nothing(void **state)
{
    for (size_t engine = 0; engine < COUNT_OF(engines); engine++) {
        struct topology *whole = engine % 2 ? test_grid(5, 4, 1, true) : test_deep_tree(4);
        struct routed routed = routed_new(topology_copy(whole), engines[engine]);

        routed_unplug(&routed, "h15", 1);
        routed_again(&routed);
        assert_int_equal(routed.entries_changed, 0);
        mend(&routed, whole);
        routed_again(&routed);
        assert_int_equal(routed.entries_changed, 0);
        routed_free(&routed);
        topology_free(whole);
    }
}

static void ftree_has_no_contention_for_any_shift(void **state)
{
    struct routed routed = routed_new(test_deep_tree(6), "ftree");
    const struct topology *fabric = routed.fabric;
    VECTOR(const struct port *) hosts = {0};
    struct trace trace;

    EACH_PORT(port, fabric)
        if (port->number && port->lid)
            PUSH(hosts, port);
    for (size_t shift = 1; shift < hosts.count; shift++) {
        bool *taken = NEW_ARRAY(bool, fabric->ports.count);

        for (size_t i = 0; i < hosts.count; i++) {
            trace_route(fabric, hosts.items[i], hosts.items[(i + shift) % hosts.count]->lid,
                        &trace);
            for (unsigned hop = 0; hop < trace.hops; hop++) {
                assert_false(taken[port_index(fabric, trace.exits[hop])]);
                taken[port_index(fabric, trace.exits[hop])] = true;
            }
        }
        free(taken);
    }
    assert_int_equal(routed_busiest(&routed), 54 - 3);
    free(hosts.items);
    routed_free(&routed);
}

static void lmc_spreads_a_ports_lids(void **state)
{
    for (size_t engine = 0; engine < 4; engine++) {
        struct topology *fabric = test_fat_tree(4, 4, 3);

        test_address(fabric, 2);
        struct routed routed = routed_new(fabric, engines[engine]);
        unsigned lid = test_port(fabric, "h10", 1)->lid, exits = 0;
        for (unsigned offset = 0; offset < 4; offset++)
            exits |= 1U << lft_lookup(test_node(fabric, "leaf0")->lft, lid + offset) % 32;
        assert_int_equal(__builtin_popcount(exits), 4);
        routed_free(&routed);
    }
}

static void a_narrow_link_gets_fewer_routes(void **state)
{
    for (size_t engine = 0; engine < 4; engine++) {
        struct topology *fabric = test_fat_tree(2, 2, 20);
        unsigned narrow = 0;

        link_from_name("1xQDR", test_port(fabric, "leaf0", 21)->info);
        link_from_name("1xQDR", test_port(fabric, "spine0", 1)->info);
        test_address(fabric, 0);
        struct routed routed = routed_new(fabric, engines[engine]);
        EACH_PORT(port, fabric)
            narrow += port->number && port->lid &&
                      lft_lookup(test_node(fabric, "leaf0")->lft, port->lid) == 21;
        assert_in_range(narrow, 3, 6);
        routed_free(&routed);
    }
}

static void assert_engine(struct topology *fabric, const char *engine, unsigned vls)
{
    struct routed routed = routed_new(fabric, engine);

    assert_string_equal(routed.memo.declined, "");
    assert_string_equal(routed.memo.engine, engine);
    assert_int_equal(vls_in_use(&routed.memo).vls, vls);
    routed_free(&routed);
}

static void engines_take_their_own_fabrics(void **state)
{
    assert_engine(test_grid(5, 4, 3, false), "dor", 1);
    assert_engine(test_grid(4, 4, 2, true), "dor", 1); /* a hypercube */
    assert_engine(test_grid(3, 4, 5, true), "torus-2QoS", 4);
    assert_engine(test_grid(7, 1, 1, true), "torus-2QoS", 4);
    assert_engine(test_dragonfly(5, 3), "dfp", 1);
    assert_engine(test_deep_tree(4), "dfsssp", 1);
    assert_engine(test_ring(5), "dfsssp", 2);
}

/* 8x8, and neither the ports nor the GUIDs follow the dimensions. */
static struct topology *torus_cabled_anyhow(void)
{
    struct topology *fabric = topology_new();
    uint32_t switches[64];
    char name[16];

    for (unsigned i = 0; i < 64; i++) {
        unsigned at = i * 27 % 64;

        snprintf(name, sizeof(name), "s%u", at);
        switches[at] = test_add_switch(fabric, name, 8);
        name[0] = 'h';
        test_cable(fabric, switches[at], test_add_host(fabric, name, 1));
    }
    for (unsigned i = 0; i < 128; i++) {
        unsigned cable = i * 37 % 128, at = cable % 64;

        test_cable(fabric, switches[at],
                   switches[cable < 64 ? at / 8 * 8 + (at + 1) % 8 : (at + 8) % 64]);
    }
    test_address(fabric, 0);
    return fabric;
}

static void dfsssp_routes_a_large_torus_by_shortest_paths(void **state)
{
    struct routed routed = routed_new(torus_cabled_anyhow(), "dfsssp");
    unsigned hops = 0;
    struct trace trace;

    assert_string_equal(routed.memo.engine, "dfsssp");
    EACH_PORT(from, routed.fabric)
        EACH_PORT(to, routed.fabric)
            if (from != to && from->number && from->lid && to->number && to->lid) {
                trace_route(routed.fabric, from, to->lid, &trace);
                hops += trace.hops - 2;
            }
    /* Two switches of a ring of eight are two hops apart on average. */
    assert_int_equal(hops, 64 * 64 * (2 + 2));
    routed_unplug(&routed, "s27", 2);
    routed_again(&routed);
    assert_string_equal(routed.memo.engine, "dfsssp");
    routed_unplug(&routed, "s45", 0);
    routed_again(&routed);
    assert_string_equal(routed.memo.engine, "dfsssp");
    routed_free(&routed);
}

static void dfp_routes_are_minimal(void **state)
{
    struct routed routed = routed_new(test_dragonfly(5, 3), "dfp");
    struct trace trace;

    EACH_PORT(from, routed.fabric)
        EACH_PORT(to, routed.fabric)
            if (from->number && from->lid && to->number && to->lid) {
                trace_route(routed.fabric, from, to->lid, &trace);
                assert_in_range(trace.hops, 0, 5);
            }
    routed_free(&routed);
}

static void assert_torus_survives(const struct routed *whole, unsigned victim, unsigned port)
{
    struct routed routed = {topology_copy(whole->fabric), whole->request};
    char name[16];

    routing_memo_copy(&routed.memo, &whole->memo);
    snprintf(name, sizeof(name), "s%u", victim);
    routed_unplug(&routed, name, port);
    routed_again(&routed);
    assert_string_equal(routed.memo.declined, "");
    EACH_PORT(from, routed.fabric)
        EACH_PORT(to, routed.fabric)
            if (from->lid && to->lid)
                assert_int_equal(vl_map_path_sl(&routed.memo, routed.fabric, from, to),
                                 vl_map_path_sl(&whole->memo, routed.fabric, from, to));
    routing_memo_clear(&routed.memo);
    routed_again(&routed); /* and the dimensions can still be found afresh */
    assert_string_equal(routed.memo.declined, "");
    routed_free(&routed);
}

static void a_torus_keeps_its_sls_through_damage(void **state)
{
    static const unsigned sides[][3] = {{6, 5, 1}, {4, 4, 1}, {4, 4, 4}, {5, 3, 4}};

    for (size_t i = 0; i < COUNT_OF(sides); i++) {
        struct routed whole =
            routed_new(test_grid(sides[i][0], sides[i][1], sides[i][2], true), "torus-2QoS");

        for (unsigned victim = 1; victim < sides[i][0] * sides[i][1] * sides[i][2];
             victim += 1 + sides[i][2]) {
            assert_torus_survives(&whole, victim, 0);
            assert_torus_survives(&whole, victim, 2 + victim % 4);
        }
        routed_free(&whole);
    }
}

static void a_torus_survives_a_dead_link_in_every_ring_of_one_dimension(void **state)
{
    struct routed routed = routed_new(test_grid(6, 6, 1, true), "torus-2QoS");

    for (unsigned row = 0; row < 6; row++) {
        char name[16];

        snprintf(name, sizeof(name), "s%u", row * 7);
        routed_unplug(&routed, name, 2);
        routed_again(&routed);
        assert_string_equal(routed.memo.declined, "");
    }
    routed_free(&routed);
}

static void each_engine_that_declines_says_why(void **state)
{
    struct routed routed = routed_new(test_ring(6), "ar_dfp, FTREE,file,dor,minhop");

    assert_string_equal(routed.memo.engine, "auto");
    assert_contains(routed.memo.declined, "ar_dfp: not a Dragonfly+");
    assert_contains(routed.memo.declined, "; ftree: not a tree");
    assert_contains(routed.memo.declined, "file: lfts_file is not set; dor: credit loop through s");
    assert_contains(routed.memo.declined, "; minhop: credit loop through s");
    routed.request = (struct routing_request){.chain = "torus-2QoS,dfsssp", .max_vls = 1};
    routed_again(&routed);
    assert_contains(routed.memo.declined, "it needs 2 VLs");
    assert_contains(routed.memo.declined, "need more VLs than the 1");
    routed_free(&routed);
}

static void updn_climbs_towards_its_roots(void **state)
{
    struct routed routed = routed_new(test_ring(6), "updn");
    uint64_t root = test_node(routed.fabric, "s4")->guid, absent = 1;
    struct trace trace;

    routed.request = (struct routing_request){.chain = "updn", .roots = &root, .root_count = 1};
    routed_again(&routed);
    /* No route passes the switch opposite the root, so its neighbours go the long way. */
    trace_route(routed.fabric, test_port(routed.fabric, "h0", 1),
                test_port(routed.fabric, "h2", 1)->lid, &trace);
    assert_int_equal(trace.hops, 6);
    routed.request.roots = &absent;
    routed_again(&routed);
    assert_contains(routed.memo.declined, "updn: none of the 1 root GUIDs");
    routed_free(&routed);
}

static void file_follows_port_guids_and_names_bad_lines(void **state)
{
    struct routed routed = routed_new(test_fat_tree(2, 2, 1), "auto");
    const struct port *host = test_port(routed.fabric, "h1", 1);
    unsigned other = 5 - lft_lookup(test_node(routed.fabric, "leaf0")->lft, host->lid);
    char *text =
        xasprintf("Unicast lids [0-99] of switch Lid 9 guid 0x0000000000000100 ('leaf0'):\n"
                  "0x0063 %03u # Channel Adapter portguid 0x%016jx: 'h1'\n1 lids dumped\n",
                  other, (uintmax_t)host->guid);

    routed.request = (struct routing_request){
        .chain = "file", .lfts_file = lfts_file_parse(text, &(struct error){""})};
    routed_again(&routed);
    assert_string_equal(routed.memo.engine, "file");
    assert_int_equal(lft_lookup(test_node(routed.fabric, "leaf0")->lft, host->lid), other);
    strstr(text, "0x0063")[8] = 'o';
    blob_replace(&routed.request.lfts_file, lfts_file_parse(text, &routed.request.lfts_problem));
    routed.request.rebalance = true;
    routed_again(&routed);
    assert_contains(routed.memo.declined, "file: line 2: expected a LID and a port");
    free(text);
    routed_free(&routed);
}

static void the_verifier_names_a_lost_pair(void **state)
{
    struct routed routed = routed_new(test_fat_tree(2, 2, 1), "auto");
    struct blob **table = &test_node(routed.fabric, "spine1")->lft;
    struct error error;

    assert_true(routing_verify_installed(routed.fabric, &error));
    blob_edit(table, (*table)->size, NO_ROUTE)[test_port(routed.fabric, "h0", 1)->lid] = 9;
    assert_false(routing_verify_installed(routed.fabric, &error));
    assert_contains(error.text, "cannot reach h0");
    routed_free(&routed);
}

static uint64_t trace_lost_pairs(const struct topology *fabric)
{
    uint64_t lost = 0;
    struct trace trace;

    EACH_PORT(from, fabric)
        EACH_PORT(to, fabric)
            if (from->lid && from->number && to->lid && to->number)
                lost += !trace_route(fabric, from, to->lid, &trace);
    return lost;
}

/* What the verifier learns from one LID must not hide a fault in the next of that leaf. */
static void the_verifier_counts_the_losses_of_any_one_wrong_entry(void **state)
{
    struct routed routed = routed_new(test_fat_tree(3, 2, 3), "auto");
    struct graph *graph = graph_new(routed.fabric);

    EACH(vertex, graph->switches)
        EACH(destination, graph->destinations)
            for (unsigned port = 0; destination->is_host && port < graph->stride; port++) {
                struct blob **table = &topology_find_node(routed.fabric, vertex->node->guid)->lft;
                unsigned right = (*table)->bytes[destination->lid];

                table_set(table, destination->lid, port);
                struct blob **tables = tables_installed(graph);
                assert_int_equal(
                    verify_routes(graph, tables, NULL, COUNT_ALL_LOSSES).lost_host_pairs,
                    trace_lost_pairs(routed.fabric));
                tables_free(graph, tables);
                table_set(table, destination->lid, right);
            }
    graph_free(graph);
    routed_free(&routed);
}

static void the_number_of_cores_changes_nothing(void **state)
{
    struct topology *many = test_deep_tree(14), *one;
    cpu_set_t all, first;

    topology_disconnect(many, test_port(many, "leaf9", 9));
    one = topology_copy(many);
    test_route(many, "auto");
    sched_getaffinity(0, sizeof(all), &all);
    CPU_ZERO(&first);
    CPU_SET(sched_getcpu(), &first);
    sched_setaffinity(0, sizeof(first), &first);
    test_route(one, "auto");
    sched_setaffinity(0, sizeof(all), &all);
    EACH_NODE(node, many)
        assert_true(blob_equal(node->lft, one->nodes.items[node_index(many, node)].lft));
    topology_free(many);
    topology_free(one);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_engine_is_safe_on_random_damaged_fabrics),
        cmocka_unit_test(a_repair_keeps_every_route_that_works),
        cmocka_unit_test(a_host_that_reboots_moves_nothing),
        cmocka_unit_test(ftree_has_no_contention_for_any_shift),
        cmocka_unit_test(lmc_spreads_a_ports_lids),
        cmocka_unit_test(a_narrow_link_gets_fewer_routes),
        cmocka_unit_test(engines_take_their_own_fabrics),
        cmocka_unit_test(dfsssp_routes_a_large_torus_by_shortest_paths),
        cmocka_unit_test(dfp_routes_are_minimal),
        cmocka_unit_test(a_torus_keeps_its_sls_through_damage),
        cmocka_unit_test(a_torus_survives_a_dead_link_in_every_ring_of_one_dimension),
        cmocka_unit_test(each_engine_that_declines_says_why),
        cmocka_unit_test(updn_climbs_towards_its_roots),
        cmocka_unit_test(file_follows_port_guids_and_names_bad_lines),
        cmocka_unit_test(the_verifier_names_a_lost_pair),
        cmocka_unit_test(the_verifier_counts_the_losses_of_any_one_wrong_entry),
        cmocka_unit_test(the_number_of_cores_changes_nothing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
