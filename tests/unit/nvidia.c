/* Reading what NVIDIA's devices say of themselves, and `smctl probe`. */
#include "tests/support/device_rig.h"

#include "tests/support/adaptive_model.h"
#include "tests/support/fabrics.h"

enum { AUDIT_MS = 11000, LONG_WHILE_MS = 120000, VENDOR = 0xff, SWITCHES = 5 };

static struct nvidia_device *model(const char *name)
{
    return nvidia_model_of(test_node(devices.fabric, name));
}

static const struct node *known(const struct site *site, const char *name)
{
    return test_node(state_subnet(site->member->state)->topology, name);
}

static int set_up(void **state)
{
    devices_set_up(state);
    adaptive_model_install(devices.hardware);
    return 0;
}

static void a_cold_start_asks_each_switch_once_and_the_audit_asks_the_rest(void **state)
{
    devices_start();
    assert_int_equal(devices.hardware->gets[VENDOR], 2 * SWITCHES); /* GeneralInfo, ARInfo */
    assert_true(node_has_capability(known(devices.master, "leaf0"), NVIDIA_ADAPTIVE_ROUTING));
    world_run(devices.world, AUDIT_MS);
    assert_true(node_has_capability(known(devices.standby, "h5"), NVIDIA_VIRTUALIZATION));
    assert_false(node_has_capability(known(devices.standby, "h5"), NVIDIA_ADAPTIVE_ROUTING));
    assert_string_equal(node_firmware(known(devices.standby, "h5")).version, "20.39.1002");
    size_t gets = devices.hardware->gets[VENDOR];
    devices_fail_over();
    assert_int_equal(devices.hardware->gets[VENDOR], gets);
    assert_int_equal(devices.hardware->sets[VENDOR], 0);
}

static void new_firmware_shows_after_the_reset(void **state)
{
    devices_start();
    world_run(devices.world, AUDIT_MS);
    model("h5")->firmware[1] = 40;
    devices_bounce("h5");
    world_run(devices.world, AUDIT_MS);
    assert_string_equal(node_firmware(known(devices.master, "h5")).version, "20.40.1002");
}

static bool leaf1_ignores_vendor_attributes(const struct port *entry, const struct umad_smp *smp)
{
    return be16toh(smp->attr_id) >= 0xff00 &&
           port_node(devices.fabric, entry) == test_node(devices.fabric, "leaf1");
}

static void devices_that_refuse_or_ignore_them_delay_no_later_sweep(void **state)
{
    model("leaf0")->lacks_general_info = true;
    devices.hardware->drops = leaf1_ignores_vendor_attributes;
    devices_start();
    devices_settle();
    assert_false(node_has_capability(known(devices.master, "leaf0"), NVIDIA_ADAPTIVE_ROUTING));
    uint64_t timeouts = smps_counts(devices.master->member->smps).timeouts;
    devices_bounce("h5");
    assert_int_equal(smps_counts(devices.master->member->smps).timeouts, timeouts);
    assert_int_equal(devices_events("refuses") + devices_events("trying again"), 0);

    devices.hardware->drops = NULL;
    world_run(devices.world, LONG_WHILE_MS);
    assert_true(node_has_capability(known(devices.master, "leaf1"), NVIDIA_ADAPTIVE_ROUTING));
}

static void the_probe_writes_nothing_and_names_what_differs(void **state)
{
    devices_start();
    size_t sets = devices_sets();
    assert_true(devices_says(devices.standby, "probe", "version 27.2010.6102, PSID MT_0000000223"));
    assert_false(devices_says(devices.standby, "probe", "fails"));
    model("leaf0")->runs_fdr10 = model("spine0")->runs_fdr10 = true;
    model("h0")->capabilities |= 1 << NVIDIA_ADAPTIVE_ROUTING;
    assert_true(devices_says(devices.master, "probe", "expected no FDR10 on port 1, which runs"));
    assert_true(devices_says(devices.master, "probe", "expected adaptive routing only in a sw"));
    assert_int_equal(devices_sets(), sets);
}

static void odd_firmware_is_named_among_its_like(void **state)
{
    model("h3")->firmware[1] = 31;
    devices_start();
    devices_run("sweep", "{}");
    assert_true(devices_says(devices.master, "health",
                             "h3 has firmware 20.31.1002, but 5 of the 6 devices of its kind have "
                             "20.39.1002"));
    assert_false(devices_says(devices.master, "health", "27.2010.6102"));
    assert_true(devices_says(devices.master, "nodes", "\"firmware\":\"27.2010.6102\""));
}

static void aggregation_nodes_are_routed_and_counted_apart(void **state)
{
    set_field(test_node(devices.fabric, "h1")->info, IB_NODE_DEVID_F, 0xcf09);
    model("h3")->capabilities |= 1 << NVIDIA_SHARP_NODE;
    model("h5")->special = SPECIAL_SHARP;
    model("h4")->special = SPECIAL_GATEWAY;
    devices_start();
    world_run(devices.world, AUDIT_MS);
    assert_true(devices_says(devices.standby, "status", "\"aggregation_nodes\":3"));
    assert_true(devices_says(devices.standby, "status", "\"adapter_ports\":3"));
    assert_true(devices_says(devices.standby, "plan", "\"hosts\":3"));
    assert_true(devices_carry("h1", "h5", 0xffff, 0));
}

#define NVIDIA_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, devices_tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        NVIDIA_TEST(a_cold_start_asks_each_switch_once_and_the_audit_asks_the_rest),
        NVIDIA_TEST(new_firmware_shows_after_the_reset),
        NVIDIA_TEST(devices_that_refuse_or_ignore_them_delay_no_later_sweep),
        NVIDIA_TEST(odd_firmware_is_named_among_its_like),
        NVIDIA_TEST(aggregation_nodes_are_routed_and_counted_apart),
        NVIDIA_TEST(the_probe_writes_nothing_and_names_what_differs),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
