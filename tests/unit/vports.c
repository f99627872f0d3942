/* Virtual ports on the strict model: how they come up, and what they keep. */
#include "tests/support/vport_rig.h"

#include "fabric/lids.h"
#include "smd/sweep/sweeper.h"
#include "tests/support/adaptive_model.h"

enum { LONG_WHILE_MS = 60000, VENDOR = 0xff, SWITCHES = 5 };

static const char two_tenants[] =
    "Default=0x7fff, ipoib : ALL=limited ;\n"
    "red=0x10 : 0x0200000000001001=full, 0x0200000000001002=full ;\n"
    "blue=0x20 : 0x0200000000001003=full, 0x0200000000001004=full ;\n";

static void start_two_vms(void)
{
    start_vm("h1", 1, VM(1));
    start_vm("h5", 130, VM(2));
    devices_start();
    assert_true(vms_talk("h1", 1, "h5", 130, 0xffff));
}

static unsigned function_sets(void)
{
    unsigned count = 0;

    EACH_PORT(port, devices.fabric)
        count += vport_model_of(port) ? vport_model_of(port)->function_sets : 0;
    return count;
}

static void unless_asked_for_they_get_no_smp(void **state)
{
    devices_set("virtual_ports", "false");
    struct vport_function *vm = start_vm("h1", 1, VM(1));
    devices_start();
    devices_model_of(devices_host("h1"))->trap = 1146;
    world_run(devices.world, LONG_WHILE_MS);
    assert_int_equal(adapter_of("h1")->gets + devices.hardware->sets[VENDOR], 0);
    assert_int_equal(vm->state, PORT_INIT);

    devices_change("virtual_ports", "true");
    assert_int_equal(vm->state, PORT_ACTIVE);
    size_t sets = devices.hardware->sets[VENDOR];
    devices_change("virtual_ports", "false");
    start_vm("h1", 2, VM(2));
    world_run(devices.world, LONG_WHILE_MS);
    assert_int_equal(devices.hardware->sets[VENDOR], sets);
}

static void functions_have_their_own_lids_or_share_one(void **state)
{
    start_vm("h3", 2, VM(3));
    start_vm("h3", 3, VM(4))->shares_lid = true;
    struct vport_function *follower = start_vm("h3", 7, VM(5));
    follower->shares_lid = true;
    follower->lid_index = 2;
    start_two_vms();
    devices_settle();
    for (unsigned index = 2; index <= 7; index += index == 3 ? 4 : 1)
        assert_true(vms_talk("h1", 1, "h3", index, 0xffff));
    const struct subnet *subnet = state_subnet(devices.standby->member->state);
    assert_int_equal(subnet_find_end(subnet, VM(4))->lid, devices_host("h3")->lid);
    assert_int_equal(subnet_find_end(subnet, VM(5))->lid, adapter_of("h3")->functions[2].lid);
    assert_true(devices_says(devices.standby, "vports",
                             "\"index\":130,\"guid\":\"0x0200000000001002\",\"state\":\"active\""));
    assert_int_equal(subnet->top_lid, SWITCHES + 6 + 3);
}

static void a_function_without_a_guid_waits_for_one(void **state)
{
    struct vport_function *vm = start_vm("h3", 1, 0);

    start_two_vms();
    assert_int_equal(vm->state, PORT_INIT);
    vport_model_change_guid(devices_host("h3"), 1, VM(3));
    follow_traps();
    assert_true(vms_talk("h1", 1, "h3", 1, 0xffff));
}

static void a_start_costs_only_its_own_smps(void **state)
{
    devices_set("sweep_interval_ms", "3600000");
    for (unsigned index = 2; index < 40; index++)
        start_vm("h1", index, VM(100 + index));
    start_two_vms();
    size_t gets = 0, sets = devices_sets() - devices.hardware->sets[UMAD_SM_ATTR_SM_INFO];
    size_t routes = devices.hardware->sets[UMAD_SM_ATTR_LINEAR_FT];
    memset(devices.hardware->gets, 0, sizeof(devices.hardware->gets));
    start_vm("h1", 50, VM(3));
    follow_traps();
    assert_true(vms_talk("h1", 50, "h5", 130, 0xffff));
    for (size_t attribute = 0; attribute <= VENDOR; attribute++)
        gets += attribute == UMAD_SM_ATTR_SM_INFO || attribute == UMAD_SM_ATTR_PORT_INFO
                    ? 0
                    : devices.hardware->gets[attribute];
    /* The summary, the states, VPortInfo, VNodeInfo and two blocks of keys. */
    assert_int_equal(gets, 6);
    assert_int_equal(devices.hardware->sets[UMAD_SM_ATTR_LINEAR_FT] - routes, SWITCHES);
    /* The change bit, the LID, Armed and Active. */
    assert_int_equal(devices_sets() - devices.hardware->sets[UMAD_SM_ATTR_SM_INFO] - sets,
                     SWITCHES + 4);
}

static void a_new_master_rewrites_nothing_and_has_them_reregister(void **state)
{
    start_two_vms();
    devices_settle();
    size_t sets = devices_table_sets();
    unsigned before = function_sets();
    devices_fail_over();
    world_run(devices.world, LONG_WHILE_MS);
    assert_int_equal(function_sets(), before);
    assert_int_equal(adapter_of("h1")->functions[1].reregisters, 1);
    assert_int_equal(adapter_of("h5")->functions[130].reregisters, 1);
    assert_int_equal(devices_table_sets(), sets + 2);
    assert_true(vms_talk("h1", 1, "h5", 130, 0xffff));
}

static void a_cluster_without_a_store_adopts_those_that_run(void **state)
{
    start_two_vms();
    site_kill(devices.master);
    site_kill(devices.standby);
    site_lose_store(devices.master);
    site_lose_store(devices.standby);
    start_vm("h1", 2, VM(0));
    unsigned lid = adapter_of("h5")->functions[130].lid, sets = adapter_of("h5")->function_sets;
    devices_start();
    assert_int_equal(adapter_of("h5")->functions[130].lid, lid);
    assert_int_equal(adapter_of("h5")->function_sets, sets);
    assert_true(vms_talk("h1", 2, "h5", 130, 0xffff));
}

static void a_restart_keeps_the_routes_as_its_own(void **state)
{
    for (unsigned index = 2; index < 80; index++)
        start_vm("h1", index, VM(100 + index));
    start_two_vms();
    world_run(devices.world, 2 * LONG_WHILE_MS);
    site_kill(devices.master);
    site_kill(devices.standby);
    size_t routes = devices.hardware->sets[UMAD_SM_ATTR_LINEAR_FT];
    devices_start();
    assert_int_equal(devices.hardware->sets[UMAD_SM_ATTR_LINEAR_FT], routes);
    assert_false(state_subnet(devices.master->member->state)->routing.unbalanced);
}

static void a_vm_that_moves_keeps_its_lid_and_keys(void **state)
{
    devices_partition(two_tenants);
    struct vport_function *old = start_vm("h1", 1, VM(1));
    start_vm("h5", 1, VM(2));
    devices_start();
    struct vport_function *new = start_vm("h3", 9, VM(1));
    follow_traps();
    assert_int_equal(new->state, PORT_INIT);
    assert_int_equal(devices_events("h3[1] vport 9 has 0x0200000000001001"), 1);
    assert_true(vms_talk("h1", 1, "h5", 1, 0x8010));

    vport_model_stop(devices_host("h1"), 1);
    follow_traps();
    assert_int_equal(new->lid, old->lid);
    assert_memory_equal(new->pkeys_at_activation, old->pkeys, sizeof(old->pkeys));
    assert_true(vms_talk("h3", 9, "h5", 1, 0x8010));
    assert_false(port_membership(devices.fabric, devices_facing("h1"), 0x10));
}

/* A master that this one never heard from has given it the first LID that is free. */
static void a_vm_that_cannot_be_read_for_a_while_keeps_its_lid(void **state)
{
    devices_start();
    uint16_t lid = (uint16_t)(lids_top(devices.fabric) + 1);
    struct vport_function *running = start_vm("h1", 1, VM(1)), *new = start_vm("h3", 1, VM(2));

    running->state = PORT_ACTIVE;
    running->lid = lid;
    adapter_of("h1")->quirk = DROPS_VPORT_SMPS;
    world_run(devices.world, 2500);
    adapter_of("h1")->quirk = VPORTS_AS_GUESSED;
    follow_traps();
    assert_int_equal(running->lid, lid);
    assert_int_equal(new->state, PORT_ACTIVE);
    assert_int_not_equal(new->lid, lid);
}

static void the_next_user_of_a_function_inherits_nothing(void **state)
{
    devices_partition(two_tenants);
    struct vport_function *vm = start_vm("h1", 1, VM(1));
    start_vm("h5", 1, VM(4));
    devices_start();
    unsigned lid = vm->lid;
    vport_model_stop(devices_host("h1"), 1);
    start_vm("h1", 1, VM(3));
    follow_traps();
    assert_int_not_equal(vm->lid, lid);
    assert_memory_equal(vm->pkeys_at_activation, ((uint16_t[]){0x7fff, 0x8020, 0}), 6);
    assert_true(vms_talk("h1", 1, "h5", 1, 0x8020));
    assert_int_equal(devices_events("moves from LID"), 0);

    vport_model_change_guid(devices_host("h1"), 1, VM(2));
    follow_traps();
    assert_false(vms_talk("h1", 1, "h5", 1, 0x8020));
}

static void sets_of_ports_tell_virtual_from_physical(void **state)
{
    devices_partition("Default=0x7fff : ALL=limited ;\nmetal=0x10 : ALL_CAS=full ;\n"
                      "vms=0x20 : ALL_VCAS=full ;\n");
    struct vport_function *vm = start_vm("h1", 1, VM(1));
    devices_start();
    assert_memory_equal(vm->pkeys, ((uint16_t[]){0x7fff, 0x8020, 0}), 6);
    assert_false(port_membership(devices.fabric, devices_host("h1"), 0x20));
    assert_true(devices_carry("h1", "h5", 0x8010, 0));
}

/* These are the commands behind the UFM routes that ib-kubernetes calls. */
static void a_pod_gets_a_partition_that_named_it_before_it_started(void **state)
{
    devices_partition("Default=0x7fff : ALL=limited ;\n");
    start_vm("h5", 1, VM(2));
    devices_start();
    devices_run(
        "partition-add",
        "{\"pkey\": 5, \"create\": true, \"ipoib\": true, \"index0\": true, \"membership\": "
        "\"full\", \"members\": [\"0x0200000000001001\", \"0x0200000000001002\"]}");
    assert_int_equal(adapter_of("h5")->functions[1].pkeys[1], 0x8005);
    struct vport_function *pod = start_vm("h1", 1, VM(1));
    follow_traps();
    assert_memory_equal(pod->pkeys_at_activation, ((uint16_t[]){0x8005, 0x7fff, 0}), 6);
    assert_true(vms_talk("h1", 1, "h5", 1, 0x8005));

    start_vm("h1", 2, VM(3));
    devices_run("partition-add", "{\"pkey\": 5, \"members\": [\"0x0200000000001003\"]}");
    follow_traps();
    devices_run("partition-remove", "{\"pkey\": 5, \"members\": [\"0x0200000000001001\"]}");
    assert_false(vms_talk("h1", 1, "h5", 1, 0x8005));
    assert_true(port_membership(devices.fabric, devices_facing("h1"), 5));
}

static void they_follow_a_repair_and_return_after_a_bounce(void **state)
{
    start_two_vms();
    const struct node *leaf = port_node(devices.fabric, devices_facing("h1"));
    unsigned lid = adapter_of("h5")->functions[130].lid;
    hardware_unplug(devices.hardware, node_port(devices.fabric, leaf, lft_lookup(leaf->lft, lid)));
    follow_traps();
    assert_true(vms_talk("h1", 1, "h5", 130, 0xffff));
    devices_bounce("h5");
    assert_true(vms_talk("h1", 1, "h5", 130, 0xffff));
    assert_int_equal(adapter_of("h5")->functions[130].lid, lid);
}

static void a_lost_trap_and_an_altered_key_are_found(void **state)
{
    start_two_vms();
    adapter_of("h3")->loses_traps = true;
    start_vm("h3", 1, VM(3));
    adapter_of("h1")->functions[1].pkeys[0] = 0;
    world_run(devices.world, LONG_WHILE_MS);
    assert_true(vms_talk("h1", 1, "h3", 1, 0xffff));
}

static void when_lids_run_out_it_is_said_and_the_rest_work(void **state)
{
    EACH_NODE(node, devices.fabric)
        set_field(node->switch_info, IB_SW_LINEAR_FDB_CAP_F, 128);
    hardware_unplug(devices.hardware, devices_host("h4"));
    for (unsigned index = 1; index <= 120; index++)
        start_vm("h1", index, VM(index));
    devices_start();
    assert_int_equal(devices_events("LIDs have run out: 4 of 120 virtual ports stay down"), 1);
    assert_true(devices_says(devices.master, "status", "LIDs have run out"));
    assert_int_equal(adapter_of("h1")->functions[117].state, PORT_INIT);
    hardware_plug(devices.hardware, devices_host("h4"));
    devices_settle();

    for (unsigned index = 1; index <= 5; index++)
        vport_model_stop(devices_host("h1"), index);
    follow_traps();
    assert_true(vms_talk("h1", 6, "h1", 120, 0xffff));
    assert_false(devices_says(devices.master, "status", "LIDs have run out"));
}

static void they_come_up_though_packets_are_lost(void **state)
{
    devices_partition(two_tenants);
    devices_start();
    devices.world->loss_percent = 10;
    for (unsigned index = 1; index <= 20; index++) {
        start_vm("h1", index, VM(2 * index - 1));
        start_vm("h5", index, VM(2 * index));
    }
    world_run(devices.world, LONG_WHILE_MS);
    assert_true(vms_talk("h1", 1, "h5", 1, 0x8010));
    for (unsigned index = 1; index <= 20; index++)
        assert_int_equal(adapter_of("h1")->functions[index].state +
                             adapter_of("h5")->functions[index].state,
                         2 * PORT_ACTIVE);
}

static void virtual_lids_are_routed_adaptively(void **state)
{
    const struct node *leaf = port_node(devices.fabric, devices_facing("h1"));
    uint64_t dice = 1;

    /* The adaptive model passes no attribute on, so it must come first. */
    vport_model_remove();
    adaptive_model_install(devices.hardware);
    vport_model_install(devices.hardware);
    devices_set("routing_engine", "ar_updn");
    start_two_vms();
    assert_true(adaptive_model_is_on(leaf));
    unsigned stops = adaptive_model_of(leaf)->times_stopped;
    start_vm("h3", 1, VM(101));
    follow_traps();
    assert_int_equal(adaptive_model_of(leaf)->times_stopped, stops);

    for (unsigned index = 2; index < 80; index++)
        start_vm("h3", index, VM(100 + index));
    follow_traps();
    assert_true(vms_talk("h1", 1, "h3", 79, 0xffff));
    assert_true(adaptive_model_is_on(leaf));

    vport_model_stop(devices_host("h3"), 1);
    start_vm("h4", 1, VM(101));
    follow_traps();
    for (unsigned index = 1; index < 80; index++) {
        const struct port *host = devices_host(index == 1 ? "h4" : "h3");
        unsigned lid = vport_model_lid(host, index);
        uint8_t ports[UINT8_MAX + 1];

        assert_int_equal(adaptive_model_choices(leaf, lid, 0, ports), 2);
        for (unsigned packet = 0; packet < 8; packet++)
            assert_ptr_equal(adaptive_model_carry(devices_host("h1"), lid, 0, &dice), host);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        VPORT_TEST(unless_asked_for_they_get_no_smp),
        VPORT_TEST(functions_have_their_own_lids_or_share_one),
        VPORT_TEST(a_function_without_a_guid_waits_for_one),
        VPORT_TEST(a_start_costs_only_its_own_smps),
        VPORT_TEST(a_new_master_rewrites_nothing_and_has_them_reregister),
        VPORT_TEST(a_cluster_without_a_store_adopts_those_that_run),
        VPORT_TEST(a_restart_keeps_the_routes_as_its_own),
        VPORT_TEST(a_vm_that_moves_keeps_its_lid_and_keys),
        VPORT_TEST(a_vm_that_cannot_be_read_for_a_while_keeps_its_lid),
        VPORT_TEST(the_next_user_of_a_function_inherits_nothing),
        VPORT_TEST(sets_of_ports_tell_virtual_from_physical),
        VPORT_TEST(a_pod_gets_a_partition_that_named_it_before_it_started),
        VPORT_TEST(they_follow_a_repair_and_return_after_a_bounce),
        VPORT_TEST(a_lost_trap_and_an_altered_key_are_found),
        VPORT_TEST(when_lids_run_out_it_is_said_and_the_rest_work),
        VPORT_TEST(they_come_up_though_packets_are_lost),
        VPORT_TEST(virtual_lids_are_routed_adaptively),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
