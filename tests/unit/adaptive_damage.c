/* Adaptive routing through random damage and failovers. `adaptive_damage FIRST COUNT` runs those
 * seeds. */
#include "tests/support/adaptive_rig.h"

#include "smd/state/adaptive_state.h"
#include "tests/support/fabrics.h"

enum { BLOWS = 8, PATIENCE_MS = 90000 };

static uint64_t first_seed = 1, seeds = 8;

static void build(uint64_t seed, uint64_t *dice)
{
    switch (seed % 4) {
    case 0:
        adaptive_rig_build(test_fat_tree(5, 3, 3), "ar_ftree");
        break;
    case 1:
        adaptive_rig_build(test_deep_tree(4), "ar_updn");
        break;
    case 2:
        adaptive_rig_build(test_dragonfly(3, 2), "ar_dfp,ar_updn");
        break;
    default:
        adaptive_rig_build(test_grid(3, 3, 1, true), "ar_updn");
    }
    devices_set("hold_down_ms", "3000");
    EACH_NODE(node, devices.fabric)
        if (node_is_switch(node) && !test_random(dice, 6))
            nvidia_model_of(node)->capabilities = 0;
        else if (!test_random(dice, 6))
            adaptive_model_of(node)->group_capacity = 4;
}

static bool is_in_one_piece(void)
{
    struct topology *island = topology_copy(devices.fabric);

    topology_finish(island, devices.master->hardware_port->guid);
    bool whole = topology_census(island).switches == topology_census(devices.fabric).switches;
    topology_free(island);
    return whole;
}

static void flip_cable(struct port *port)
{
    if (port->peer == NONE) {
        hardware_plug(devices.hardware, port);
        return;
    }
    if (port_peer(devices.fabric, port) == devices.master->hardware_port ||
        port_peer(devices.fabric, port) == devices.standby->hardware_port)
        return;
    hardware_unplug(devices.hardware, port);
    if (!is_in_one_piece())
        hardware_plug(devices.hardware, port);
}

static void strike(uint64_t *dice)
{
    struct port *port;

    do
        port =
            &devices.fabric->ports.items[test_random(dice, (unsigned)devices.fabric->ports.count)];
    while (port_is_end(port) || devices_model_of(port)->cable == NONE);
    if (test_random(dice, 6))
        flip_cable(port);
    else
        hardware_reboot(devices.hardware, port_node(devices.fabric, port));
}

static void settle(void)
{
    struct error why = {""};

    world_run(devices.world, 200);
    if (!world_settle(devices.world, PATIENCE_MS, &why))
        assert_string_equal(why.text, "");
    if (world_master(devices.world) != devices.master) {
        devices.standby = devices.master;
        devices.master = world_master(devices.world);
    }
}

static void check(void)
{
    struct adaptive_state state;

    settle();
    adaptive_rig_assert_sound();
    assert_true(adaptive_state_read(devices.master->member->replica, &state));
    assert_string_equal(state.fault.text, "");
    assert_string_equal(state.obstacle.text, "");
    assert_int_equal(state.summary.switches, adaptive_rig_switches_on());
}

/* The second blow, and the master's death, often fall in the middle of the repair. */
static unsigned run(uint64_t seed)
{
    uint64_t dice = seed;
    unsigned adaptive_checks = 0;

    build(seed, &dice);
    devices_start();
    check();
    for (unsigned blow = 0; blow < BLOWS; blow++) {
        strike(&dice);
        world_run(devices.world, test_random(&dice, 250));
        if (!test_random(&dice, 2))
            strike(&dice);
        if (!test_random(&dice, 3)) {
            struct site *killed = devices.master;

            site_kill(killed);
            check();
            site_start(killed);
        }
        check();
        adaptive_checks += adaptive_rig_switches_on() > 0;
    }
    devices_tear_down(NULL);
    return adaptive_checks;
}

static void every_choice_arrives_through_damage_and_failover(void **state)
{
    uint64_t adaptive_checks = 0;

    for (uint64_t seed = first_seed; seed < first_seed + seeds; seed++) {
        print_message("seed %ju\n", (uintmax_t)seed);
        adaptive_checks += run(seed);
    }
    assert_true(adaptive_checks > seeds * BLOWS / 2);
}

int main(int count, char **arguments)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_choice_arrives_through_damage_and_failover)};

    if (count == 3) {
        first_seed = strtoull(arguments[1], NULL, 10);
        seeds = strtoull(arguments[2], NULL, 10);
    }
    return cmocka_run_group_tests(tests, NULL, NULL);
}
