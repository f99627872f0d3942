/* Adapters that differ from what smd guesses about virtual ports. */
#include "tests/support/vport_rig.h"

#include "fabric/vports.h"

enum { LONG_WHILE_MS = 60000 };

static const char tenant[] = "Default=0x7fff : ALL=limited ;\nred=0x10 : ALL_VCAS=full ;\n";

static const struct difference {
    enum vport_quirk quirk;
    const char *message;
    bool is_found_by_gets;
} differences[] = {
    {VPORT_INDEX_IS_LOW,
     "expected VPortInfo with modifier 0x00010000 to show state 2 and a GUID other than the "
     "port's, "
     "and got state 4 and GUID",
     .is_found_by_gets = true},
    {VNODE_INDEX_IS_LOW,
     "expected VNodeInfo with modifier 0x00010000 to show a P_Key table and a GUID other than the "
     "adapter's, and got PartitionCap 64 and GUID",
     .is_found_by_gets = true},
    {PKEY_INDEX_IS_LOW,
     "expected VPortPKeyTable with modifier 0x00000001 to be the port's own table, with 0x0000 in "
     "slot 0, and got 0xffff",
     .is_found_by_gets = true},
    {DROPS_VPORT_SMPS,
     "expected an answer to VirtualizationInfo with modifier 0x00000000, and got none",
     .is_found_by_gets = true},
    {IGNORES_ENABLE,
     "expected VirtualizationInfo to show that it is enabled after a Set, and got a",
     .is_found_by_gets = true},
    {PKEY_SETS_HIT_THE_PORT, "expected Sets of VPortPKeyTable to leave 0x0000 at index 1 of the "
                             "physical port's table, and got 0x8010"},
    {PKEY_SETS_ONLY_ECHO,
     "expected vport 1 to hold P_Key 0x7fff at index 0 after a Set, and got 0xffff"},
    {IGNORES_LID, "after a Set, and got LID 0"},
    {NEVER_ACTIVATES, "expected vport 1 to be Active (4) after Sets of Armed and Active, and got "
                      "state 2 and status 0x001c"},
};

static void start_with(enum vport_quirk quirk)
{
    devices_partition(tenant);
    adapter_of("h1")->quirk = quirk;
    start_vm("h1", 1, VM(1));
    start_vm("h3", 1, VM(2));
    start_vm("h5", 1, VM(3));
    devices_start();
}

static void one_that_differs_ends_off_and_is_named(void **state)
{
    for (size_t i = 0; i < COUNT_OF(differences); i++) {
        print_message("%s\n", differences[i].message);
        vports_set_up(state);
        start_with(differences[i].quirk);
        devices_settle();
        const struct vport_adapter *odd = adapter_of("h1");
        unsigned sets = odd->sets;
        devices_fail_over();
        world_run(devices.world, LONG_WHILE_MS);
        assert_int_equal(devices_events(differences[i].message), 1);
        assert_int_equal(devices_events("h1[1] has its virtual ports off"), 1);
        assert_false(odd->is_enabled);
        assert_int_equal(odd->functions[1].state, PORT_INIT);
        assert_int_equal(odd->sets, sets);
        assert_int_equal(odd->function_sets == 0, differences[i].is_found_by_gets);
        assert_false(port_membership(devices.fabric, devices_host("h1"), 0x10));
        assert_true(vms_talk("h3", 1, "h5", 1, 0x8010));
        assert_true(devices_says(devices.master, "health", "virtual ports"));
        devices_settle();
        vports_tear_down(state);
    }
}

static void one_may_go_straight_to_active(void **state)
{
    start_with(SKIPS_ARMED);
    assert_true(vms_talk("h1", 1, "h5", 1, 0x8010));
    assert_int_equal(devices_events("expected"), 0);
}

static void a_change_bit_that_stays_set_is_left(void **state)
{
    start_with(KEEPS_CHANGE_BIT);
    unsigned sets = adapter_of("h1")->sets;
    world_run(devices.world, LONG_WHILE_MS);
    assert_int_equal(adapter_of("h1")->sets, sets);
    start_vm("h1", 2, VM(4));
    follow_traps();
    assert_true(vms_talk("h1", 2, "h5", 1, 0x8010));
}

static void a_wrong_guess_is_tried_on_three_ports_and_no_more(void **state)
{
    unsigned written = 0;

    devices_partition(tenant);
    EACH_PORT(port, devices.fabric)
        if (vport_model_of(port)) {
            vport_model_of(port)->quirk = PKEY_SETS_HIT_THE_PORT;
            vport_model_start(port, 1, VM(port->node));
        }
    devices_start();
    devices_settle();
    EACH_PORT(port, devices.fabric)
        written += vport_model_of(port) && vport_model_of(port)->function_sets;
    assert_int_equal(written, 3);
    assert_true(devices_says(devices.master, "status", "virtual ports are off on every adapter"));
}

static void a_sweep_tries_again(void **state)
{
    start_with(NEVER_ACTIVATES);
    adapter_of("h1")->quirk = VPORTS_AS_GUESSED;
    devices_run("sweep", "{}");
    devices_converge();
    assert_true(vms_talk("h1", 1, "h5", 1, 0x8010));
    assert_false(devices_says(devices.master, "health", "virtual ports"));
}

static void on_a_proven_port_a_surprise_costs_one_function(void **state)
{
    start_with(VPORTS_AS_GUESSED);
    adapter_of("h1")->quirk = IGNORES_LID;
    start_vm("h1", 2, VM(4));
    follow_traps();
    assert_int_equal(devices_events("h1[1] vport 2 is left alone"), 1);
    assert_true(vms_talk("h1", 1, "h5", 1, 0x8010));

    adapter_of("h1")->quirk = VPORTS_AS_GUESSED;
    vport_model_stop(devices_host("h1"), 2);
    follow_traps();
    start_vm("h1", 2, VM(4));
    follow_traps();
    assert_true(vms_talk("h1", 2, "h5", 1, 0x8010));
}

static void stop_vm_unheard(const struct port *entry, const struct umad_smp *smp)
{
    if (be16toh(smp->attr_id) != ATTR_VPORT_INFO)
        return;
    devices.hardware->sees_set = NULL;
    adapter_of("h1")->loses_traps = true;
    vport_model_stop(devices_host("h1"), 1);
}

static void a_function_that_stops_on_its_way_up_is_no_surprise(void **state)
{
    devices_partition(tenant);
    devices_start();
    devices.hardware->sees_set = stop_vm_unheard;
    start_vm("h1", 1, VM(1));
    follow_traps();
    assert_null(devices.hardware->sees_set);
    assert_int_equal(devices_events("until `smctl sweep`"), 0);
    assert_true(adapter_of("h1")->is_enabled);
}

static void give_the_port_a_key(const struct port *entry, const struct umad_smp *smp)
{
    if (be16toh(smp->attr_id) != ATTR_VPORT_INFO)
        return;
    devices.hardware->sees_set = NULL;
    node_store_block(port_node(devices.fabric, entry), pkey_block_key(devices.fabric, entry, 0),
                     (uint8_t[BLOCK_SIZE]){0xff, 0xff, 0x80, 0x05});
}

/* As the master of a split's other side may. */
static void a_key_that_another_sm_wrote_is_not_blamed_on_the_adapter(void **state)
{
    devices_start();
    devices.hardware->sees_set = give_the_port_a_key;
    const struct vport_function *function = start_vm("h1", 1, VM(1));
    follow_traps();
    assert_null(devices.hardware->sees_set);
    assert_int_equal(function->state, PORT_ACTIVE);
}

static void the_probe_says_which_guesses_hold_and_writes_nothing(void **state)
{
    static const char *const said[] = {
        [VPORTS_AS_GUESSED] = "vport 1 has GUID 0x0200000000001001",
        [VPORT_INDEX_IS_LOW] =
            "expected VPortInfo to take the index in the upper half, but it takes "
            "it in the lower",
        [VNODE_INDEX_IS_LOW] =
            "expected VNodeInfo to take the index in the upper half, but it takes "
            "it in the lower",
        [PKEY_INDEX_IS_LOW] = "expected modifier 0x00000001 to give that block of the port's own",
    };

    devices_set("virtual_ports", "false");
    EACH_PORT(port, devices.fabric)
        if (vport_model_of(port))
            vport_model_start(port, 1, VM(1));
    devices_start();
    assert_true(devices_says(devices.master, "probe", "virtualization is not enabled"));
    for (enum vport_quirk quirk = 0; quirk < COUNT_OF(said); quirk++) {
        EACH_PORT(port, devices.fabric)
            if (vport_model_of(port)) {
                vport_model_of(port)->is_enabled = true;
                vport_model_of(port)->quirk = quirk;
            }
        assert_true(devices_says(devices.master, "probe", said[quirk]));
        assert_int_equal(devices_says(devices.master, "probe", "expected"),
                         quirk != VPORTS_AS_GUESSED);
    }
    assert_int_equal(devices.hardware->sets[0xff], 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_that_differs_ends_off_and_is_named),
        VPORT_TEST(one_may_go_straight_to_active),
        VPORT_TEST(a_change_bit_that_stays_set_is_left),
        VPORT_TEST(a_wrong_guess_is_tried_on_three_ports_and_no_more),
        VPORT_TEST(a_sweep_tries_again),
        VPORT_TEST(on_a_proven_port_a_surprise_costs_one_function),
        VPORT_TEST(a_function_that_stops_on_its_way_up_is_no_surprise),
        VPORT_TEST(a_key_that_another_sm_wrote_is_not_blamed_on_the_adapter),
        VPORT_TEST(the_probe_says_which_guesses_hold_and_writes_nothing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
