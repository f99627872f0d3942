/* What a master does when cables come and go, on whole clusters in virtual time. */
#include "tests/support/unit.h"

#include <stdio.h>

#include "tests/support/fabrics.h"
#include "tests/support/world.h"

enum { HOLD_DOWN_MS = 60000, UPLINK = 4 };

static struct world *world;
static struct hardware *hardware;
static struct site *first, *second;

static void settle(void)
{
    struct error why = {""};

    world_run(world, 300);
    if (!world_settle(world, 4000, &why))
        assert_string_equal(why.text, "");
}

/* Since the last call. */
static size_t blocks_written(void)
{
    size_t count = hardware->sets[UMAD_SM_ATTR_LINEAR_FT];

    hardware->sets[UMAD_SM_ATTR_LINEAR_FT] = 0;
    return count;
}

static void start_world(struct topology *fabric)
{
    world = world_new(fabric, 1);
    hardware = &world->hardware;
    site_start(first = world_add_site(world, "h0", 10));
    site_start(second = world_add_site(world, "h3", 5));
    settle();
    blocks_written();
}

static int set_up(void **state)
{
    start_world(test_fat_tree(4, 3, 3));
    return 0;
}

static int tear_down(void **state)
{
    world_free(world);
    return 0;
}

static struct port *port(const char *node, unsigned number)
{
    return test_port(hardware->fabric, node, number);
}

/* How many hosts the switch really sends by that port. */
static unsigned hosts_by(const char *node, unsigned number)
{
    unsigned count = 0;

    EACH_PORT(end, hardware->fabric)
        count += end->number && end->lid &&
                 lft_lookup(test_node(hardware->fabric, node)->lft, end->lid) == number;
    return count;
}

/* The command's answer as text, or its error. */
static const char *ask(const char *command, const char *arguments)
{
    static char answer[8192];
    struct error error;
    json_t *result = site_command(world_master(world), command, arguments, &error);
    char *text = result ? json_dumps(result, 0) : NULL;

    snprintf(answer, sizeof(answer), "%s", text ? text : error.text);
    free(text);
    json_decref(result);
    return answer;
}

static void bounce(struct port *bounced)
{
    hardware_unplug(hardware, bounced);
    settle();
    hardware_plug(hardware, bounced);
    settle();
}

static void fail_over(void)
{
    site_kill(first);
    settle();
    assert_ptr_equal(world_master(world), second);
}

static void a_host_that_reboots_costs_no_table_write(void **state)
{
    bounce(port("h11", 1));
    hardware_reboot(hardware, test_node(hardware->fabric, "h7"));
    world_run(world, 2ULL * HOLD_DOWN_MS);
    settle();
    assert_int_equal(blocks_written(), 0);
}

static void a_trap_has_only_the_switches_concerned_read(void **state)
{
    world_free(world);
    start_world(test_fat_tree(20, 3, 3));
    memset(hardware->gets, 0, sizeof(hardware->gets));
    hardware_unplug(hardware, port("leaf2", UPLINK));
    settle();
    assert_int_equal(hosts_by("leaf2", UPLINK), 0);
    assert_int_equal(hardware->gets[UMAD_SM_ATTR_LINEAR_FT], 0);
    assert_in_range(hardware->gets[UMAD_SM_ATTR_NODE_DESC], 2, 6); /* of 23 switches */
}

static void balance_returns_after_the_hold_down_even_across_a_failover(void **state)
{
    bounce(port("leaf2", UPLINK));
    blocks_written();
    world_run(world, HOLD_DOWN_MS / 2);
    fail_over();
    world_run(world, HOLD_DOWN_MS - 5000);
    assert_int_equal(blocks_written(), 0);
    assert_int_equal(hosts_by("leaf2", UPLINK), 0);
    assert_contains(ask("status", "{}"), "\"converged\": true");
    world_run(world, 6000);
    assert_int_equal(hosts_by("leaf2", UPLINK), 3);
    assert_contains(ask("routing", "{}"), "\"rebalance_due\": false");
}

static void a_hold_allows_only_repairs(void **state)
{
    ask("routing-hold", "{\"on\": true}");
    bounce(port("leaf2", UPLINK));
    assert_int_not_equal(blocks_written(), 0);
    fail_over();
    ask("routing-engine", "{\"chain\": \"updn\"}");
    assert_contains(ask("reroute", "{}"), "routing is on hold");
    world_run(world, 3ULL * HOLD_DOWN_MS);
    assert_int_equal(blocks_written(), 0);
    assert_contains(ask("status", "{}"), "a change of engine waits");
    assert_contains(ask("routing-hold", "{\"on\": false}"), "\"engine\": \"updn\"");
    assert_int_equal(hosts_by("leaf2", UPLINK), 3);
}

static void a_flapping_link_is_kept_out_until_released(void **state)
{
    for (unsigned fall = 0; fall < 5; fall++) {
        assert_contains(ask("routing", "{}"), "\"quarantined\": []");
        bounce(port("leaf2", UPLINK));
    }
    fail_over();
    ask("reroute", "{}");
    assert_int_equal(hosts_by("leaf2", UPLINK), 0);
    assert_contains(ask("status", "{}"), "leaf2[4] - spine0[3] is in quarantine");
    blocks_written();
    bounce(port("leaf2", UPLINK));
    assert_int_equal(blocks_written(), 0);

    hardware_unplug(hardware, port("leaf2", UPLINK + 1));
    hardware_unplug(hardware, port("leaf2", UPLINK + 2));
    settle();
    assert_int_equal(hosts_by("leaf2", UPLINK), 9); /* it is the last one */
    hardware_plug(hardware, port("leaf2", UPLINK + 1));
    hardware_plug(hardware, port("leaf2", UPLINK + 2));
    settle();
    assert_int_equal(hosts_by("leaf2", UPLINK), 0);

    ask("port", "{\"action\": \"release\", \"target\": \"spine0[3]\"}");
    world_run(world, HOLD_DOWN_MS + 1000);
    assert_int_equal(hosts_by("leaf2", UPLINK), 3);
}

static void falls_are_counted_across_a_failover_until_the_link_is_quiet(void **state)
{
    bounce(port("leaf2", UPLINK));
    world_run(world, 301000);
    for (unsigned fall = 0; fall < 5; fall++) {
        if (fall == 3)
            fail_over();
        assert_contains(ask("routing", "{}"), "\"quarantined\": []");
        bounce(port("leaf2", UPLINK));
    }
    assert_contains(ask("status", "{}"), "is in quarantine");
}

static void a_drained_switch_can_be_unplugged_without_a_write(void **state)
{
    assert_contains(ask("drain", "{\"target\": \"leaf3\"}"), "would not reach h9 and 2 more");
    assert_string_equal(ask("drain", "{\"target\": \"spine1\"}"),
                        "{\"name\": \"spine1\", \"changed\": true}");
    blocks_written();
    for (unsigned leaf = 1; leaf <= 4; leaf++)
        hardware_unplug(hardware, port("spine1", leaf));
    settle();
    assert_int_equal(blocks_written(), 0);
    assert_contains(ask("undrain", "{\"target\": \"spine1\"}"), "{\"name\": \"spine1\"");
    assert_contains(ask("routing", "{}"), "\"drained\": []");
}

static void the_last_link_is_never_called_safe(void **state)
{
    ask("drain", "{\"target\": \"leaf2[4]\"}");
    ask("drain", "{\"target\": \"leaf2[5]\"}");
    assert_contains(ask("drain", "{\"target\": \"leaf2[6]\"}"), "would not reach leaf2 and 3 more");
    assert_int_equal(hosts_by("leaf2", 6), 9);
}

static void verify_reports_a_bad_entry_and_mends_it(void **state)
{
    struct blob **table = &test_node(hardware->fabric, "leaf1")->lft;

    assert_contains(ask("verify", "{}"), "\"first_loss\": null");
    assert_int_equal(blocks_written(), 0);
    blob_edit(table, (*table)->size, NO_ROUTE)[port("h9", 1)->lid] = 1;
    const char *answer = ask("verify", "{}");
    assert_contains(answer, "\"lost_host_pairs\": 3");
    assert_contains(answer, "leaf1 cannot reach h9");
    assert_contains(answer, "\"blocks_altered\": 1");
    assert_int_equal(blocks_written(), 1);
    settle();
}

static void a_restart_keeps_repaired_routes(void **state)
{
    hardware_unplug(hardware, port("leaf2", UPLINK));
    settle();
    blocks_written();
    site_kill(second);
    site_kill(first);
    site_start(first);
    settle();
    world_run(world, 2ULL * HOLD_DOWN_MS);
    assert_int_equal(blocks_written(), 0);
}

static void a_trap_storm_is_coalesced(void **state)
{
    uint64_t sweeps = sweeper_status(first->member->sweeper).sweeps;

    for (unsigned trap = 0; trap < 1000; trap++) {
        sweeper_look_at(first->member->sweeper, test_node(hardware->fabric, "leaf2")->guid, READ);
        world_run(world, 2);
    }
    assert_in_range(sweeper_status(first->member->sweeper).sweeps - sweeps, 10, 25);
}

static void a_duplicate_guid_is_isolated_and_both_places_are_named(void **state)
{
    struct port *original = port("h7", 1), *clone = port("h10", 1);

    hardware_unplug(hardware, clone);
    settle();
    clone->guid = original->guid;
    memcpy(port_node(hardware->fabric, clone)->info, port_node(hardware->fabric, original)->info,
           NODE_INFO_SIZE);
    hardware_plug(hardware, clone);
    world_run(world, 25000);
    assert_contains(ask("status", "{}"),
                    "beyond leaf3[2] has a duplicate GUID, and is left out: h7 (");
    assert_contains(ask("status", "{}"), ") is beyond leaf2[2]");
    assert_int_equal(clone->state, PORT_INIT);
    assert_int_equal(original->state, PORT_ACTIVE);
}

static void note_duplicates(void *any, const struct event *event)
{
    *(bool *)any |= strstr(event->text, "duplicate") != NULL;
}

static void count_unsafe_changes(void *count, const struct event *event)
{
    *(unsigned *)count +=
        strstr(event->text, "found no safe order") && strstr(event->text, "credit loop through s");
}

static void a_change_with_no_safe_order_is_announced(void **state)
{
    unsigned count = 0;

    world_free(world);
    start_world(test_grid(5, 5, 1, false));
    events_each(first->member->events, 0, count_unsafe_changes, &count);
    assert_int_equal(count, 0);
    assert_contains(ask("plan", "{\"engine\": \"dor\"}"), "\"credit_loop_on_the_way\": \"credit");
    ask("routing-engine", "{\"chain\": \"dor\"}");
    settle();
    events_each(first->member->events, 0, count_unsafe_changes, &count);
    assert_int_equal(count, 1);
}

static void swap_cables(struct port *a, struct port *b)
{
    struct hardware_port *ports = hardware->ports;
    uint32_t left = port_index(hardware->fabric, a), right = port_index(hardware->fabric, b);
    uint32_t was_left = a->peer, was_right = b->peer;

    hardware_unplug(hardware, a);
    hardware_unplug(hardware, b);
    ports[ports[left].cable = was_right].cable = left;
    ports[ports[right].cable = was_left].cable = right;
    hardware_plug(hardware, a);
    hardware_plug(hardware, b);
}

static void a_cable_moved_during_a_sweep_is_no_duplicate(void **state)
{
    bool any = false;

    for (millis delay = 0; delay < 60; delay++) {
        sweeper_look_everywhere(first->member->sweeper, PROBE);
        world_run(world, delay);
        swap_cables(port("h1", 1), port("h10", 1));
        settle();
    }
    events_each(first->member->events, 0, note_duplicates, &any);
    assert_false(any);
}

/* An M_Key that the master lacks makes a node drop every SMP. */
static void fifty_silent_nodes_do_not_hold_up_a_repair(void **state)
{
    world_free(world);
    start_world(test_fat_tree(4, 3, 20));
    for (unsigned host = 30; host < 80; host++) {
        char name[8];

        snprintf(name, sizeof(name), "h%u", host);
        hardware_reboot(hardware, test_node(hardware->fabric, name));
        set_field64(port(name, 1)->info, IB_PORT_MKEY_F, 0xbad);
        set_field(port(name, 1)->info, IB_PORT_MKEY_PROT_BITS_F, 2);
    }
    hardware_reboot(hardware, test_node(hardware->fabric, "h25"));
    world_run(world, 3000);
    assert_int_equal(port("h25", 1)->state, PORT_ACTIVE);
    assert_contains(ask("status", "{}"), "42 more nodes do not answer");
    hardware_unplug(hardware, port("leaf2", 21));
    world_run(world, 500);
    for (unsigned host = 1; host <= 20; host++) {
        unsigned lid = port_peer(hardware->fabric, port("leaf0", host))->lid;

        assert_in_range(lft_lookup(test_node(hardware->fabric, "leaf2")->lft, lid), 22, 23);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_host_that_reboots_costs_no_table_write, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_trap_has_only_the_switches_concerned_read, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(balance_returns_after_the_hold_down_even_across_a_failover,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_hold_allows_only_repairs, set_up, tear_down),
        cmocka_unit_test_setup_teardown(falls_are_counted_across_a_failover_until_the_link_is_quiet,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_flapping_link_is_kept_out_until_released, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_drained_switch_can_be_unplugged_without_a_write, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(the_last_link_is_never_called_safe, set_up, tear_down),
        cmocka_unit_test_setup_teardown(verify_reports_a_bad_entry_and_mends_it, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_restart_keeps_repaired_routes, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_trap_storm_is_coalesced, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_duplicate_guid_is_isolated_and_both_places_are_named,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_cable_moved_during_a_sweep_is_no_duplicate, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_change_with_no_safe_order_is_announced, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(fifty_silent_nodes_do_not_hold_up_a_repair, set_up,
                                        tear_down),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
