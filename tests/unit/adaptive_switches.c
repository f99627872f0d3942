/* Adaptive routing on the strict model: what is written, what is proved first, and what is said. */
#include "tests/support/adaptive_rig.h"

#include "fabric/blocks.h"
#include "tests/support/fabrics.h"

enum { LONG_WHILE_MS = 60000, VENDOR = 0xff, LEAVES = 4, SPINES = 3, HOSTS_EACH = 5 };

static struct node *device(const char *name)
{
    return test_node(devices.fabric, name);
}

static int set_up(void **state)
{
    adaptive_rig_build(test_fat_tree(LEAVES, SPINES, HOSTS_EACH), "ar_updn");
    return 0;
}

static void start(void)
{
    devices_start();
    devices_settle();
}

static unsigned choices(const char *at, const char *to, unsigned sl)
{
    uint8_t ports[UINT8_MAX + 1];

    return adaptive_model_choices(device(at), devices_host(to)->lid, sl, ports);
}

static struct port *uplink(const char *leaf, const char *spine)
{
    EACH_PORT_OF(port, devices.fabric, device(leaf))
        if (port->peer != NONE &&
            port_node(devices.fabric, port_peer(devices.fabric, port)) == device(spine))
            return port;
    abort();
}

static void assert_answer_has(const char *command, const char *arguments, const char *text)
{
    json_t *answer = site_command(devices.master, command, arguments, &(struct error){""});
    char *all = json_dumps(answer, JSON_COMPACT);

    assert_non_null(all);
    assert_contains(all, text);
    free(all);
    json_decref(answer);
}

static void every_leaf_spreads_over_every_spine(void **state)
{
    start();
    assert_int_equal(adaptive_rig_switches_on(), LEAVES);
    assert_int_equal(choices("leaf0", "h19", 0), SPINES);
    assert_int_equal(choices("leaf3", "h19", 0), 1);
    adaptive_rig_assert_sound();
    assert_int_equal(devices_events("adaptive routing is on in 4 switches"), 1);
    assert_answer_has("routing", "{\"groups\": \"leaf1\"}", "\"lids\":15}]");
    assert_answer_has("plan", "{\"groups\": \"leaf1\"}", "\"lids\":15}]");
    assert_answer_has("verify", "{}", "\"first_loss\":null,\"credit_loop\":null");
    assert_false(devices_says(devices.master, "probe", "\"fails\""));
    assert_true(devices_says(devices.master, "probe", "agree with the LFT"));
}

static void nothing_is_rewritten_by_audits_a_reboot_of_a_host_or_a_failover(void **state)
{
    start();
    size_t sets = devices.hardware->sets[VENDOR];
    world_run(devices.world, LONG_WHILE_MS);
    devices_bounce("h7");
    devices_fail_over();
    world_run(devices.world, LONG_WHILE_MS);
    assert_int_equal(devices.hardware->sets[VENDOR], sets);
    assert_answer_has("routing", "{}", "\"adaptive\":{\"switches\":4,");
    adaptive_rig_assert_sound();
}

static void a_new_host_does_not_pause_it(void **state)
{
    hardware_unplug(devices.hardware, devices_host("h19"));
    start();
    hardware_plug(devices.hardware, devices_host("h19"));
    devices_settle();
    assert_int_equal(choices("leaf0", "h19", 0), SPINES);
    assert_int_equal(choices("leaf3", "h0", 0), SPINES);
    assert_int_equal(adaptive_model_of(device("leaf0"))->times_stopped, 0);
}

static bool refuses_general_info(const struct port *entry, const struct umad_smp *smp)
{
    return be16toh(smp->attr_id) == ATTR_GENERAL_INFO &&
           port_node(devices.fabric, entry) == device("leaf1");
}

static void a_switch_whose_capabilities_were_lost_is_asked_again_before_routes_move(void **state)
{
    devices_set("sweep_interval_ms", "600000");
    devices.hardware->refuses = refuses_general_info;
    start();
    assert_false(adaptive_model_is_on(device("leaf1")));
    devices.hardware->refuses = NULL;
    hardware_unplug(devices.hardware, uplink("leaf2", "spine0"));
    devices_settle();
    assert_true(adaptive_model_is_on(device("leaf1")));
}

static void the_audit_restores_a_group_and_verify_names_it(void **state)
{
    start();
    struct block_key key = {0xff21};
    uint8_t astray[BLOCK_SIZE];
    memcpy(astray, node_block(device("leaf1"), key), BLOCK_SIZE);
    astray[63] = 0xff;
    node_store_block(device("leaf1"), key, astray);
    assert_answer_has("verify", "{}", "leaf1 may send LID");
    adaptive_rig_assert_sound();
    node_store_block(device("leaf1"), key, astray);
    world_run(devices.world, LONG_WHILE_MS);
    assert_int_equal(choices("leaf1", "h19", 0), SPINES);
}

static void a_lost_link_leaves_the_groups_and_no_packet_loops_meanwhile(void **state)
{
    start();
    adaptive_model_forbid_loops();
    EACH_NODE(node, devices.fabric)
        adaptive_model_of(node)->lft_spares_groups = true;
    for (unsigned leaf = 0; leaf < LEAVES; leaf++) {
        char name[16];

        snprintf(name, sizeof(name), "leaf%u", leaf);
        struct port *port = uplink(name, "spine1");
        hardware_unplug(devices.hardware, port);
        devices_settle();
        assert_int_equal(choices(name, leaf ? "h0" : "h19", 0), SPINES - 1);
        adaptive_rig_assert_sound();
        hardware_plug(devices.hardware, port);
        devices_settle();
        devices_run("reroute", "{}");
        assert_int_equal(choices(name, leaf ? "h0" : "h19", 0), SPINES);
    }
    assert_string_equal(devices.hardware->misuse.text, "");
}

static void a_repair_renumbers_no_group(void **state)
{
    start();
    hardware_unplug(devices.hardware, uplink("leaf1", "spine1"));
    devices_settle();
    assert_answer_has("routing", "{\"groups\": \"leaf0\"}",
                      "[{\"group\":1,\"ports\":[6,7,8],\"lids\":10},{\"group\":2,");
}

static void a_drained_switch_can_be_unplugged_without_loss(void **state)
{
    start();
    devices_run("drain", "{\"target\": \"spine2\"}");
    EACH_PORT_OF(port, devices.fabric, device("spine2"))
        hardware_unplug(devices.hardware, port);
    assert_int_equal(choices("leaf1", "h19", 0), SPINES - 1);
    adaptive_rig_assert_sound();
}

static void a_job_moves_static_routes_within_their_groups_without_a_pause(void **state)
{
    start();
    size_t sets = devices.hardware->sets[UMAD_SM_ATTR_LINEAR_FT];
    devices_run("job-start", "{\"name\": \"7\", \"hosts\": [\"h[0,3,6,9,12,15,18,1,7,13]\"]}");
    assert_true(devices.hardware->sets[UMAD_SM_ATTR_LINEAR_FT] > sets);
    assert_int_equal(choices("leaf0", "h18", 0), SPINES);
    adaptive_rig_assert_sound();
    devices_run("job-end", "{\"name\": \"7\"}");
    devices_settle();
    adaptive_rig_assert_sound();
    assert_int_equal(choices("leaf0", "h18", 0), SPINES);
    assert_int_equal(adaptive_model_of(device("leaf0"))->times_stopped, 0);
}

static void only_the_chosen_sls_and_capable_switches_are_adaptive(void **state)
{
    devices_set("adaptive_sl_mask", "0xfffe");
    nvidia_model_of(device("leaf1"))->capabilities = 0;
    adaptive_model_of(device("leaf2"))->cannot_select_sls = true;
    start();
    assert_int_equal(choices("leaf0", "h19", 0), 1);
    assert_int_equal(choices("leaf0", "h19", 9), SPINES);
    assert_int_equal(adaptive_rig_switches_on(), LEAVES - 2);
    adaptive_rig_assert_sound();
    devices_change("adaptive_sl_mask", "0xffff");
    assert_int_equal(choices("leaf2", "h19", 0), SPINES);
    devices_change("adaptive_transport_mask", "8");
    assert_int_equal(choices("leaf2", "h19", 0), 1);
}

static void a_static_engine_switches_off_what_smd_switched_on(void **state)
{
    start();
    devices_fail_over();
    devices_change("routing_engine", "updn");
    assert_int_equal(adaptive_rig_switches_on(), 0);
    assert_answer_has("routing", "{}", "\"adaptive\":null");
}

static void leave_all_on(void)
{
    EACH_NODE(node, devices.fabric)
        if (node_is_switch(node))
            adaptive_model_leave_on(node);
}

static void another_sms_groups_are_named_and_left_until_asked(void **state)
{
    leave_all_on();
    devices_set("routing_engine", "auto");
    start();
    world_run(devices.world, LONG_WHILE_MS);
    assert_int_equal(devices_events("adaptive routing is on in 7 switches"), 1);
    assert_true(devices_says(devices.standby, "status", "set stop_foreign_adaptive"));
    assert_answer_has("verify", "{}", "\"unverified\":\"adaptive routing is on");
    assert_int_equal(devices.hardware->sets[VENDOR], 0);
    devices_change("stop_foreign_adaptive", "true");
    assert_int_equal(adaptive_rig_switches_on(), 0);
    assert_false(devices_says(devices.master, "status", "adaptive routing is on"));
    assert_answer_has("verify", "{}", "\"unverified\":null");
}

static void an_adaptive_engine_replaces_another_sms_groups(void **state)
{
    leave_all_on();
    devices_set("keep_found_routes", "true");
    start();
    assert_int_equal(adaptive_rig_switches_on(), LEAVES);
    adaptive_rig_assert_sound();
}

static void a_switch_that_stays_on_is_named_and_the_fabric_converges(void **state)
{
    leave_all_on();
    adaptive_model_of(device("spine1"))->quirk = WILL_NOT_SWITCH_OFF;
    start();
    assert_int_equal(adaptive_rig_switches_on(), 1);
    assert_true(
        devices_says(devices.master, "status", "adaptive routing is on in 1 switch (spine1)"));
}

static void an_observer_does_not_call_such_routes_verified(void **state)
{
    devices_set("routing_engine", "auto");
    start();
    struct site *observer = world_add_site(devices.world, "h9", 1);
    site_set(observer, "routing_engine", "ar_updn");
    observer->settings.observe = true;
    observer->off_network = true; /* or it would take the cluster's engine */
    site_start(observer);
    assert_true(devices_says(observer, "observe", "\"routes_verify\":true"));
    adaptive_model_leave_on(device("leaf2"));
    assert_true(devices_says(observer, "observe",
                             "\"routes_verify\":false,\"routes_fault\":\"adaptive routing is on"));
    assert_true(devices_says(observer, "observe", "\"what\":\"adaptive routing\""));
    assert_int_equal(devices.hardware->sets[VENDOR], 0);
}

static const struct {
    const char *message;
    bool shows_in_gets;
} surprises[ADAPTIVE_QUIRKS] = {
    [INFO_NEEDS_OTHER_MODIFIER] =
        {"Get of ARInfo with modifier 0, expected status 0, but status 0x001c", true},
    [INFO_IS_BLANK] = {"expected a GroupCap above 0, but 0 came", true},
    [INFO_IS_IGNORED] = {"Get of ARInfo with modifier 0, expected an answer, but none came", true},
    [TABLE_MODIFIER_IS_THE_LID] = {"modifier 1, expected static port", true},
    [TABLE_BLOCK_IS_SHIFTED] = {"modifier 1, expected static port", true},
    [TABLE_ENTRY_IS_REVERSED] = {"as in the LFT, but 0 came", true},
    [TABLE_HAS_ITS_OWN_PORTS] = {"as in the LFT, but 0 came", true},
    [TABLE_SET_LANDS_ELSEWHERE] = {"Get of ARLinearForwardingTable with modifier 0, expected 80"},
    [TABLE_SET_SPOILS_THE_LFT] = {"Get of LinearForwardingTable with modifier 0, expected ff"},
    [TABLE_REFUSES_FREE] = {"Set of ARLinearForwardingTable with modifier 0, expected status 0"},
    [GROUP_BLOCK_IS_SHIFTED] = {"Get of ARGroupTable with modifier 0, expected 00"},
    [GROUP_MODIFIER_IS_THE_GROUP] = {"Get of ARGroupTable with modifier 0, expected 00"},
    [GROUP_SET_IS_IGNORED] = {"expected an answer, but none came in 4 sweeps"},
    [SUBGROUPS_COUNT_FROM_ONE] = {"Set of ARInfo with modifier 0, expected 2c0000"},
    [WILL_NOT_SWITCH_ON] = {"Set of ARInfo with modifier 0, expected 2c000009"},
    [SWITCHING_ON_SPOILS_THE_LFT] = {"Get of LinearForwardingTable with modifier 0, expected ff"},
};

static void set_quirk(enum adaptive_quirk quirk)
{
    EACH_NODE(node, devices.fabric)
        adaptive_model_of(node)->quirk = quirk;
}

static void a_switch_that_differs_leaves_the_fabric_whole_and_static(void **state)
{
    for (enum adaptive_quirk quirk = AS_GUESSED + 1; quirk < ADAPTIVE_QUIRKS; quirk++) {
        unsigned written_to = 0;

        set_up(state);
        set_quirk(quirk);
        site_start(devices.master);
        site_start(devices.standby);
        world_run(devices.world, LONG_WHILE_MS);
        devices_settle();
        assert_answer_has("routing", "{}", surprises[quirk].message);
        assert_int_equal(devices_events("adaptive routing is off until"), 1);
        assert_int_equal(adaptive_rig_switches_on(), 0);
        adaptive_rig_assert_sound();
        EACH_NODE(node, devices.fabric)
            written_to += adaptive_model_of(node)->sets > 0;
        assert_int_equal(written_to, !surprises[quirk].shows_in_gets);
        assert_int_equal(devices_says(devices.master, "probe", "\"fails\""),
                         surprises[quirk].shows_in_gets);
        size_t sets = devices.hardware->sets[VENDOR];
        devices_fail_over();
        assert_int_equal(devices.hardware->sets[VENDOR], sets);
        set_quirk(AS_GUESSED);
        devices_run("sweep", "{}");
        assert_int_equal(adaptive_rig_switches_on(), LEAVES);
        devices_tear_down(state);
    }
}

static void one_late_surprise_switches_the_others_off(void **state)
{
    adaptive_model_of(device("leaf3"))->quirk = WILL_NOT_SWITCH_ON;
    start();
    assert_int_equal(adaptive_rig_switches_on(), 0);
    assert_true(devices_says(devices.master, "status", "leaf3 is not as smd expects"));
}

#define ADAPTIVE_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, devices_tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ADAPTIVE_TEST(every_leaf_spreads_over_every_spine),
        ADAPTIVE_TEST(nothing_is_rewritten_by_audits_a_reboot_of_a_host_or_a_failover),
        ADAPTIVE_TEST(a_new_host_does_not_pause_it),
        ADAPTIVE_TEST(a_switch_whose_capabilities_were_lost_is_asked_again_before_routes_move),
        ADAPTIVE_TEST(the_audit_restores_a_group_and_verify_names_it),
        ADAPTIVE_TEST(a_lost_link_leaves_the_groups_and_no_packet_loops_meanwhile),
        ADAPTIVE_TEST(a_repair_renumbers_no_group),
        ADAPTIVE_TEST(a_drained_switch_can_be_unplugged_without_loss),
        ADAPTIVE_TEST(a_job_moves_static_routes_within_their_groups_without_a_pause),
        ADAPTIVE_TEST(only_the_chosen_sls_and_capable_switches_are_adaptive),
        ADAPTIVE_TEST(a_static_engine_switches_off_what_smd_switched_on),
        ADAPTIVE_TEST(another_sms_groups_are_named_and_left_until_asked),
        ADAPTIVE_TEST(an_adaptive_engine_replaces_another_sms_groups),
        ADAPTIVE_TEST(a_switch_that_stays_on_is_named_and_the_fabric_converges),
        ADAPTIVE_TEST(an_observer_does_not_call_such_routes_verified),
        cmocka_unit_test(a_switch_that_differs_leaves_the_fabric_whole_and_static),
        ADAPTIVE_TEST(one_late_surprise_switches_the_others_off),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
