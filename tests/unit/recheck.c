/* Following only the LIDs that a change bears on gives the verdict of following them all. */
#include "tests/support/unit.h"

#include "fabric/lids.h"
#include "routing/avoid.h"
#include "routing/recheck.h"
#include "tests/support/fabrics.h"
#include "tests/support/routed.h"

static struct port *any_port(const struct topology *fabric, bool is_host, uint64_t *dice)
{
    for (;;) {
        struct port *port = &fabric->ports.items[test_random(dice, fabric->ports.count)];

        if (is_host ? port->number && port->lid : port_joins_switches(fabric, port))
            return port;
    }
}

static void spoil(struct routed *routed, uint64_t *dice)
{
    struct topology *fabric = routed->fabric;
    struct port *link = any_port(fabric, false, dice);
    struct port *host = any_port(fabric, true, dice), *other = any_port(fabric, true, dice);
    struct node *node = port_node(fabric, link);
    uint16_t lid = host->lid;

    switch (test_random(dice, 6)) {
    case 0:
        routed_unplug(routed, node->description, link->number);
        break;
    case 1:
        host->lid = other->lid;
        other->lid = lid;
        break;
    case 2:
        host->lid = lids_top(fabric) + 1;
        break;
    default:
        table_set(&node->lft, lid, link->number);
    }
}

static void it_agrees_with_a_walk_of_every_route(void **state)
{
    unsigned good = 0, lost = 0, looping = 0;

    for (uint64_t seed = 1; seed <= 400; seed++) {
        struct routed routed = routed_new(
            seed % 2 ? test_random_fabric(8 + seed % 5, seed) : test_grid(4, 3, 1, true), "updn");
        uint64_t dice = seed;

        spoil(&routed, &dice);
        struct graph *graph = graph_new(routed.fabric);
        struct blob **tables = tables_installed(graph), *waits = NULL;
        struct verdict whole = verify_routes(graph, tables, NULL, COUNT_ALL_LOSSES), quick;
        bool can_tell =
            recheck_routes(graph, tables, routed.memo.notes, routed.baseline, &quick, &waits);
        if (can_tell) {
            assert_int_equal(!quick.loss.text[0], !whole.loss.text[0]);
            assert_true(whole.loss.text[0] || !whole.loop.text[0]);
        }
        good += can_tell && !whole.loss.text[0];
        lost += can_tell && whole.loss.text[0];
        looping += !whole.loss.text[0] && whole.loop.text[0];
        blob_unref(waits);
        tables_free(graph, tables);
        graph_free(graph);
        routed_free(&routed);
    }
    assert_true(good > 40 && lost > 40 && looping > 5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(it_agrees_with_a_walk_of_every_route)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
