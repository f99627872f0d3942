/* A standby builds its subnet from the records on a worker, since that grows with the fabric. */
#include "tests/support/device_rig.h"
#include "tests/support/fabrics.h"
#include "tests/support/virtual_loop.h"

static bool standby_knows(const char *host)
{
    const struct subnet *subnet = state_subnet(devices.standby->member->state);

    return topology_find_port(subnet->topology, devices_host(host)->guid) != NULL;
}

static void unplug_while_workers_hang(void)
{
    devices_start();
    virtual_loop_hang_workers(devices.standby->loop, true);
    hardware_unplug(devices.hardware, devices_host("h3"));
    world_run(devices.world, 1000);
    hardware_unplug(devices.hardware, devices_host("h5"));
    world_run(devices.world, 1000);
    assert_true(standby_knows("h3"));
}

static void changes_that_arrive_meanwhile_are_built_next(void **state)
{
    unplug_while_workers_hang();
    virtual_loop_hang_workers(devices.standby->loop, false);
    world_run(devices.world, 100);
    assert_false(standby_knows("h3") || standby_knows("h5"));
}

static void a_late_worker_does_not_undo_catching_up(void **state)
{
    unplug_while_workers_hang();
    state_catch_up(devices.standby->member->state);
    assert_false(standby_knows("h5"));
    virtual_loop_hang_workers(devices.standby->loop, false);
    world_run(devices.world, 5);
    assert_false(standby_knows("h5"));
}

static void tables_that_did_not_change_are_held_once(void **state)
{
    devices_start();
    const struct subnet *before = subnet_ref(state_subnet(devices.standby->member->state));
    devices_change("hoq_life", "12");
    const struct subnet *after = state_subnet(devices.standby->member->state);

    assert_ptr_not_equal(after, before);
    assert_non_null(test_node(after->topology, "leaf1")->lft);
    EACH_NODE(node, after->topology)
        assert_ptr_equal(node->lft, topology_find_node(before->topology, node->guid)->lft);
    subnet_unref(before);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DEVICE_TEST(changes_that_arrive_meanwhile_are_built_next),
        DEVICE_TEST(a_late_worker_does_not_undo_catching_up),
        DEVICE_TEST(tables_that_did_not_change_are_held_once),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
