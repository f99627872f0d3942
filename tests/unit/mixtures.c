/* Credit loops while old and new tables are mixed. */
#include "tests/support/unit.h"

#include "routing/avoid.h"
#include "tests/support/fabrics.h"
#include "tests/support/routed.h"

static void cut_a_cable(struct routed *routed, uint64_t *dice)
{
    for (unsigned tries = 0; tries < 100; tries++) {
        struct port *port =
            &routed->fabric->ports.items[test_random(dice, routed->fabric->ports.count)];

        if (port_joins_switches(routed->fabric, port)) {
            routed_unplug(routed, port_node(routed->fabric, port)->description, port->number);
            return;
        }
    }
}

static void a_repair_that_keeps_its_order_is_always_safe(void **state)
{
    unsigned kept = 0;

    for (uint64_t seed = 1; seed <= 60; seed++) {
        struct routed routed = routed_new(seed % 3   ? test_random_fabric(8 + seed % 9, seed)
                                          : seed % 2 ? test_deep_tree(4)
                                                     : test_grid(4, 4, 1, true),
                                          "auto");
        uint64_t dice = seed;

        routed.judges_mixtures = true;
        for (unsigned cuts = 0; cuts < 3; cuts++) {
            struct blob *order = blob_ref(routed.memo.notes);

            cut_a_cable(&routed, &dice);
            routed_again(&routed);
            if (blob_equal(order, routed.memo.notes)) {
                assert_false(routed.mixture_can_deadlock);
                assert_string_equal(routed.loop_on_the_way.text, "");
                kept++;
            }
            blob_unref(order);
        }
        routed_free(&routed);
    }
    assert_true(kept > 60);
}

static void every_mixture_that_can_deadlock_is_foretold(void **state)
{
    static const char *const engines[] = {"auto", "updn", "dfsssp", "torus-2QoS", "dor", "minhop"};
    unsigned unsafe = 0, safe = 0;

    for (uint64_t seed = 1; seed <= 40; seed++) {
        struct routed routed = routed_new(
            seed % 4 ? test_grid(4, 3 + seed % 3, 1, seed % 2) : test_fat_tree(4, 3, 2), "auto");
        uint64_t dice = seed;

        routed.judges_mixtures = true;
        for (unsigned step = 0; step < 4; step++) {
            if (step % 2)
                cut_a_cable(&routed, &dice);
            else
                routed.request.chain = engines[test_random(&dice, COUNT_OF(engines))];
            routed_again(&routed);
            unsafe += routed.mixture_can_deadlock;
            safe += !routed.loop_on_the_way.text[0];
        }
        routed_free(&routed);
    }
    assert_true(unsafe > 10 && safe > 80);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_repair_that_keeps_its_order_is_always_safe),
        cmocka_unit_test(every_mixture_that_can_deadlock_is_foretold),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
