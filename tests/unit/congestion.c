/* Congestion control, on model agents that read it as libibmad does. */
#include "tests/support/device_rig.h"

#include "tests/support/congestion_model.h"
#include "tests/support/fabrics.h"

enum { LONG_WHILE_MS = 120000, TABLE_ENTRIES = 70, KEY = 0x5ec7e7 };

static struct congestion_agent *agent(const char *name)
{
    return congestion_agent_of(port_end(devices.fabric, test_port(devices.fabric, name, 1)));
}

static struct congestion_agent all_agents(void)
{
    struct congestion_agent sum = {0};

    EACH_PORT(port, devices.fabric) {
        sum.gets += congestion_agent_of(port)->gets;
        sum.sets += congestion_agent_of(port)->sets;
    }
    return sum;
}

static int set_up(void **state)
{
    static const char *const settings[][2] = {
        {"congestion_control", "true"},    {"cc_key", "0x5ec7e7"},
        {"cc_switch_control_map", "31"},   {"cc_victim_mask", "0xffff0006"},
        {"cc_credit_mask", "8"},           {"cc_threshold", "15"},
        {"cc_packet_size", "8"},           {"cc_starvation_threshold", "3"},
        {"cc_starvation_delay", "1:5"},    {"cc_marking_rate", "300"},
        {"cc_port_control", "1"},          {"cc_sl_map", "0x3"},
        {"cc_ccti_timer", "0:150, 1:400"}, {"cc_ccti_increase", "1:2"},
        {"cc_trigger_threshold", "1:3"},   {"cc_ccti_min", "1:4"}};
    char table[1024] = "0:0";

    devices_set_up(state);
    congestion_model_install(devices.hardware);
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        devices_set(settings[i][0], settings[i][1]);
    for (unsigned entry = 1; entry < TABLE_ENTRIES; entry++)
        sprintf(table + strlen(table), ",%u:%u", entry % 4, entry * 100);
    devices_set("cc_table", table);
    EACH_PORT(port, devices.fabric)
        congestion_agent_of(port)->key = KEY;
    return 0;
}

static unsigned threshold(const char *name)
{
    return field(agent(name)->setting, IB_CC_SWITCH_CONGESTION_SETTING_THRESHOLD_F);
}

static unsigned of_sl1(const char *name, enum MAD_FIELDS field_name)
{
    return field(agent(name)->setting + 4 + 8, field_name);
}

static void each_setting_arrives_in_its_field(void **state)
{
    const uint8_t *setting = agent("leaf1")->setting;
    uint8_t mask[32];

    devices_start();
    mad_get_array((void *)setting, 0, IB_CC_SWITCH_CONGESTION_SETTING_VICTIM_MASK_F, mask);
    assert_int_equal(mask[31], 6);
    mad_get_array((void *)setting, 0, IB_CC_SWITCH_CONGESTION_SETTING_CREDIT_MASK_F, mask);
    assert_int_equal(mask[31], 8);
    assert_int_equal(threshold("leaf1"), 15);
    assert_int_equal(field(setting, IB_CC_SWITCH_CONGESTION_SETTING_PACKET_SIZE_F), 8);
    assert_int_equal(field(setting, IB_CC_SWITCH_CONGESTION_SETTING_CS_THRESHOLD_F), 3);
    assert_int_equal(field(setting, IB_CC_SWITCH_CONGESTION_SETTING_CS_RETURN_DELAY_F), 0x4005);
    assert_int_equal(field(setting, IB_CC_SWITCH_CONGESTION_SETTING_MARKING_RATE_F), 300);
    assert_int_equal(field(agent("h5")->setting, IB_CC_CA_CONGESTION_SETTING_PORT_CONTROL_F), 1);
    assert_int_equal(of_sl1("h5", IB_CC_CA_CONGESTION_ENTRY_CCTI_TIMER_F), 400);
    assert_int_equal(of_sl1("h5", IB_CC_CA_CONGESTION_ENTRY_CCTI_INCREASE_F), 2);
    assert_int_equal(of_sl1("h5", IB_CC_CA_CONGESTION_ENTRY_TRIGGER_THRESHOLD_F), 3);
    assert_int_equal(of_sl1("h5", IB_CC_CA_CONGESTION_ENTRY_CCTI_MIN_F), 4);

    const uint8_t *second = agent("h0")->table[1], *entry_66 = second + 4 + 4;
    assert_int_equal(field(second, IB_CC_CONGESTION_CONTROL_TABLE_CCTI_LIMIT_F), TABLE_ENTRIES - 1);
    assert_int_equal(field(entry_66, IB_CC_CONGESTION_CONTROL_TABLE_ENTRY_CCT_SHIFT_F), 2);
    assert_int_equal(field(entry_66, IB_CC_CONGESTION_CONTROL_TABLE_ENTRY_CCT_MULTIPLIER_F), 6600);
    assert_int_equal(devices_events("refuses"), 0);
    assert_false(devices_says(devices.master, "policy-show", "5ec7e7"));
}

static void nothing_is_sent_unless_it_is_asked_for(void **state)
{
    devices_set("congestion_control", "false");
    devices_start();
    world_run(devices.world, LONG_WHILE_MS);
    assert_int_equal(all_agents().gets + all_agents().sets, 0);
    assert_true(devices_says(devices.standby, "probe", "its table has room for 128 entries"));
    assert_int_equal(all_agents().sets, 0);

    devices_change("congestion_control", "true");
    assert_int_equal(threshold("spine0"), 15);
    devices_change("congestion_control", "false");
    struct congestion_agent before = all_agents();
    world_run(devices.world, LONG_WHILE_MS);
    assert_int_equal(all_agents().gets + all_agents().sets, before.gets + before.sets);
}

static void only_the_difference_is_written_and_nothing_at_a_failover(void **state)
{
    devices_start();
    struct congestion_agent before = all_agents();
    assert_int_equal(before.sets, 5 + 6 * 3);
    devices_fail_over();
    assert_int_equal(all_agents().gets, before.gets);
    world_run(devices.world, LONG_WHILE_MS);
    assert_int_equal(all_agents().sets, before.sets);
    devices_change("cc_threshold", "7");
    assert_int_equal(threshold("leaf2"), 7);
    assert_int_equal(all_agents().sets, before.sets + 5);
}

static void it_is_restored_after_a_bounce_and_by_the_audit(void **state)
{
    devices_start();
    memset(agent("h5")->setting, 0, IB_CC_DATA_SZ);
    memset(agent("spine1")->setting, 0, IB_CC_DATA_SZ);
    devices_bounce("h5");
    assert_int_equal(of_sl1("h5", IB_CC_CA_CONGESTION_ENTRY_CCTI_TIMER_F), 400);
    world_run(devices.world, LONG_WHILE_MS);
    assert_int_equal(threshold("spine1"), 15);
}

static void odd_devices_are_named_and_left(void **state)
{
    agent("h1")->is_absent = true;
    agent("h3")->key = 0xbad;
    agent("h4")->table_blocks = 1;
    agent("leaf0")->forgets_sets = true;
    devices_start();
    devices_settle();
    unsigned sets = all_agents().sets;
    world_run(devices.world, LONG_WHILE_MS);
    assert_int_equal(all_agents().sets, sets);
    assert_int_equal(agent("h1")->sets, 0);
    assert_true(devices_says(devices.master, "health", "1 of 11 ports, such as h1[1]"));
    assert_int_equal(devices_events("CACongestionSetting (no answer"), 1);
    assert_int_equal(devices_events("CongestionControlTable (status 0x001c)"), 1);
    assert_int_equal(devices_events("SwitchCongestionSetting (it agrees, and does not do it)"), 1);
    assert_int_equal(of_sl1("h5", IB_CC_CA_CONGESTION_ENTRY_CCTI_TIMER_F), 400);
}

static void a_fabric_that_needs_several_passes_gets_it_everywhere(void **state)
{
    devices_build(test_fat_tree(10, 2, 28));
    congestion_model_install(devices.hardware);
    devices_set("congestion_control", "true");
    devices_start();
    assert_int_equal(all_agents().sets, 12 + 280 * 2);
}

/* The world fails a Set that a replaced master sends. */
static void a_master_that_stalls_stops_at_the_fence(void **state)
{
    devices_set("congestion_control", "false");
    devices_start();
    devices_set("congestion_control", "true");
    devices.master->stall_in_next_write = 5000;
    devices_start_command("reload", "{}");
    world_run(devices.world, 500);
    assert_int_equal(devices.master->stall_in_next_write, 0);
    world_run(devices.world, 10000);
    devices_settle();
    assert_int_equal(threshold("spine0"), 15);
}

static void bad_values_are_refused(void **state)
{
    static const char *const cases[][3] = {{"cc_table", "0:0,4:1", "'4:1' is not SHIFT:MULTIPLIER"},
                                           {"cc_table", "0:16384", "up to 16383"},
                                           {"cc_victim_mask", "0xfg", "64 hex digits"},
                                           {"cc_ccti_timer", "16:1", "an SL up to 15"},
                                           {"cc_ccti_min", "150", "'150' is not SL:VALUE"},
                                           {"cc_ccti_increase", "0:256", "a value up to 255"}};

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error error;

        assert_false(settings_set(&devices.master->settings, cases[i][0], cases[i][1], &error));
        assert_non_null(strstr(error.text, cases[i][2]));
    }
}

#define CONGESTION_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, devices_tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CONGESTION_TEST(each_setting_arrives_in_its_field),
        CONGESTION_TEST(nothing_is_sent_unless_it_is_asked_for),
        CONGESTION_TEST(only_the_difference_is_written_and_nothing_at_a_failover),
        CONGESTION_TEST(it_is_restored_after_a_bounce_and_by_the_audit),
        CONGESTION_TEST(odd_devices_are_named_and_left),
        DEVICE_TEST_ON_ITS_OWN_FABRIC(a_fabric_that_needs_several_passes_gets_it_everywhere),
        CONGESTION_TEST(a_master_that_stalls_stops_at_the_fence),
        CONGESTION_TEST(bad_values_are_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
