#include "tests/support/unit.h"

#include "fabric/trace.h"
#include "routing/routing.h"
#include "tests/support/fabrics.h"

static void auto_joins_every_pair_on_random_fabrics(void **state)
{
    for (uint64_t seed = 0; seed < 100; seed++) {
        struct topology *fabric = test_random_fabric(1 + seed % 20, seed);
        struct trace trace;

        test_route(fabric, "auto");
        EACH_PORT(from, fabric)
            EACH_PORT(to, fabric)
                if (from->lid && to->lid)
                    assert_true(trace_route(fabric, from, to->lid, &trace));
        topology_free(fabric);
    }
}

static void minhop_declines_a_ring_and_names_the_loop(void **state)
{
    struct topology *fabric = test_ring(6);
    struct routing_result result;
    struct error error;

    assert_true(routing_plan(&(struct routing_request){fabric, "minhop"}, &result, &error));
    assert_string_equal(result.memo.engine, "auto");
    assert_contains(result.memo.declined, "minhop: credit loop through s");
    routing_result_clear(&result);
    topology_free(fabric);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(auto_joins_every_pair_on_random_fabrics),
        cmocka_unit_test(minhop_declines_a_ring_and_names_the_loop),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
