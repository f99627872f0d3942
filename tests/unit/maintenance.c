/* Drains, swaps and a kept plan on a running cluster, and what health says of them. */
#include "tests/support/unit.h"

#include "tests/support/policy_world.h"

/* Each leaf has three hosts, and then spine0 and spine1 on ports 4 and 5. A spare switch and a
 * spare adapter wait unplugged. */
static int set_up_spares(void **state)
{
    struct topology *fabric = test_fat_tree(4, 2, 3);

    test_add_switch(fabric, "spare", 4);
    test_add_host(fabric, "new", 1);
    test_cable(fabric, node_index(fabric, test_node(fabric, "spare")),
               node_index(fabric, test_node(fabric, "new")));
    topology_finish(fabric, 0);
    world = world_new(fabric, 1);
    hardware = &world->hardware;
    hardware_unplug(hardware, port("new", 1));
    first = add_site("h0", 10);
    second = add_site("h3", 5);
    settle_under(first);
    return 0;
}

static void plug(struct port *a, struct port *b)
{
    hardware_unplug(hardware, a);
    hardware_unplug(hardware, b);
    hardware->ports[port_index(hardware->fabric, a)].cable = port_index(hardware->fabric, b);
    hardware->ports[port_index(hardware->fabric, b)].cable = port_index(hardware->fabric, a);
    hardware_plug(hardware, a);
}

static void unplug_all(const char *name)
{
    EACH_PORT_OF(each, hardware->fabric, test_node(hardware->fabric, name))
        hardware_unplug(hardware, each);
    settle_under(world_master(world));
}

/* Compact JSON, which lasts until the next call. */
static const char *answer(struct site *site, const char *command, const char *arguments)
{
    static char text[1 << 16];
    struct error error = {""};
    json_t *result = site_command(site, command, arguments, &error);

    assert_string_equal(error.text, "");
    text[json_dumpb(result, text, sizeof(text) - 1, JSON_COMPACT)] = '\0';
    json_decref(result);
    return text;
}

/* The kinds of the problems that health lists. The model's nodes keep no counters. */
static const char *problems(struct site *site)
{
    static char kinds[1024];
    json_t *health = site_command(site, "health", "{}", &(struct error){0}), *problem;
    size_t index, length = 0;

    kinds[0] = '\0';
    json_array_foreach(json_object_get(health, "problems"), index, problem)
        if (!strstr(text_at(problem, "text"), "for its counters"))
            length += (size_t)snprintf(kinds + length, sizeof(kinds) - length, "%s%s %s",
                                       length ? ", " : "", text_at(problem, "severity"),
                                       text_at(problem, "kind"));
    json_decref(health);
    return kinds;
}

static void refuse_warning(void *context, const struct event *event)
{
    if (event->level <= LEVEL_WARNING && !strstr(event->text, "for its counters"))
        assert_string_equal(event->text, "no warning");
}

static unsigned routes_out_of(const struct port *exit)
{
    unsigned routes = 0;

    EACH_PORT(end, hardware->fabric)
        routes += port_is_end(end) && end->peer != NONE && end->lid &&
                  lft_lookup(port_node(hardware->fabric, exit)->lft, end->lid) == exit->number;
    return routes;
}

static void a_drain_keeps_its_story_through_a_failover_and_can_be_repeated(void **state)
{
    static const char drain[] = "{\"target\": \"spine1\", \"reason\": \"fan\"}";

    assert_contains(answer(second, "drain", drain), "\"changed\":true");
    assert_contains(answer(first, "drain", drain), "\"changed\":false");
    assert_contains(answer(first, "drain", "{\"target\": \"spine1\"}"), "\"changed\":false");
    expect(first, "undrain", "{\"target\": \"leaf0[5]\"}", "drained with its switch");
    site_kill(first);
    settle_under(second);
    assert_contains(answer(second, "drains", "{}"), "\"reason\":\"fan\",\"author\":\"");
    assert_null(strstr(answer(second, "drains", "{}"), "\"author\":\"\""));
    assert_contains(answer(second, "undrain", "{\"target\": \"spine1\"}"), "\"changed\":true");
    assert_contains(answer(second, "undrain", "{\"target\": \"spine1\"}"), "\"changed\":false");
    assert_contains(answer(second, "port", "{\"action\": \"release\", \"target\": \"leaf0[5]\"}"),
                    "\"changed\":false");
    expect(second, "undrain", "{\"target\": \"spine9\"}", "spine9");
}

static void drain_for_a_minute(const char *target)
{
    char *drain = xasprintf("{\"target\": \"%s\", \"expires_ms\": %ju}", target,
                            (uintmax_t)loop_wall_clock(first->loop) + 60000);

    run(first, "drain", drain);
    free(drain);
}

static void a_drain_expires_unless_its_switch_is_away(void **state)
{
    expect(first, "drain", "{\"target\": \"spine1\", \"expires_ms\": 1}", "passed already");
    drain_for_a_minute("leaf2[5]");
    world_run(world, 50000);
    assert_string_equal(problems(first), "notice drained");
    world_run(world, 30000);
    assert_string_equal(answer(second, "drains", "{}"), "{\"drains\":[]}");

    drain_for_a_minute("spine1");
    unplug_all("spine1");
    world_run(world, 80000);
    assert_string_equal(problems(first), "warning drained");
}

static void a_swapped_spine_stays_out_until_its_crossed_cables_are_moved(void **state)
{
    uint64_t before = events_last(first->member->events);

    run(first, "drain", "{\"target\": \"spine1\"}");
    unplug_all("spine1");
    assert_string_equal(problems(second), "notice drained");
    plug(port("leaf0", 5), port("spare", 2));
    settle_under(first);
    assert_string_equal(problems(second), "warning miscabled, notice drained");
    plug(port("leaf1", 5), port("spare", 1));
    plug(port("leaf2", 5), port("spare", 3));
    plug(port("leaf3", 5), port("spare", 4));
    settle_under(first);
    run(first, "reroute", "{}");
    assert_int_equal(routes_out_of(port("leaf2", 5)), 0);
    assert_contains(answer(second, "drains", "{}"), "from spare[2] to spare[1]");
    assert_contains(answer(second, "drains", "{}"), "from spare[1] to spare[2]");
    expect(first, "undrain", "{\"target\": \"spare\"}", "2 of its cables are wrong");

    plug(port("leaf0", 5), port("spare", 1));
    plug(port("leaf1", 5), port("spare", 2));
    settle_under(first);
    assert_string_equal(problems(first), "notice drained");
    run(first, "undrain", "{\"target\": \"spine1\"}");
    run(first, "reroute", "{}");
    assert_int_not_equal(routes_out_of(port("leaf2", 5)), 0);
    assert_string_equal(problems(first), "");
    events_each(first->member->events, before, refuse_warning, NULL);
}

static void keep_the_cabling(bool enforce)
{
    json_t *plan = site_command(second, "cables-plan", "{}", &(struct error){0});
    json_t *keep = json_pack("{ss sb}", "csv", text_at(plan, "text"), "enforce", enforce);
    char *arguments = json_dumps(keep, 0);

    assert_contains(answer(second, "cables-keep", arguments), "\"changed\":true");
    assert_contains(answer(second, "cables-keep", arguments), "\"changed\":false");
    free(arguments);
    json_decref(keep);
    json_decref(plan);
}

static void an_enforced_plan_keeps_routes_off_wrong_cables_under_any_master(void **state)
{
    expect(first, "cables-check", "{}", "keeps no plan");
    expect(first, "cables-keep", "{\"csv\": \"a,1,b,2\"}", "not one cable");
    keep_the_cabling(true);
    site_kill(first);
    settle_under(second);
    plug(port("leaf2", 5), port("spine1", 4));
    plug(port("leaf3", 5), port("spine1", 3));
    settle_under(second);
    run(second, "reroute", "{}");
    assert_int_equal(routes_out_of(port("leaf2", 5)) + routes_out_of(port("leaf3", 5)), 0);
    assert_string_equal(problems(second), "warning member, warning miscabled, warning miscabled");
    run(second, "cables-drop", "{}");
    run(second, "reroute", "{}");
    assert_int_not_equal(routes_out_of(port("leaf2", 5)), 0);
}

static void a_cable_between_leaves_is_noticed_until_a_plan_has_it(void **state)
{
    plug(port("leaf2", 1), port("leaf3", 1));
    settle_under(first);
    assert_string_equal(problems(second), "warning misfit");
    keep_the_cabling(false);
    assert_string_equal(problems(second), "");
}

static void a_swapped_adapter_is_offered_replace(void **state)
{
    char command[64], arguments[96];

    snprintf(command, sizeof(command), "smctl replace 0x%016jx 0x%016jx",
             (uintmax_t)port("h7", 1)->guid, (uintmax_t)port("new", 1)->guid);
    unplug_all("h7");
    plug(port("leaf2", 2), port("new", 1));
    settle_under(first);
    assert_contains(answer(second, "health", "{}"), command);
    snprintf(arguments, sizeof(arguments), "{\"old\": \"%u\", \"new\": \"new\"}",
             port("h7", 1)->lid);
    run(first, "replace", arguments);
    world_run(world, 3000);
    assert_string_equal(problems(first), "");
}

static void a_dead_switch_is_one_problem_with_the_hosts_that_it_cuts_off(void **state)
{
    unplug_all("leaf3");
    assert_string_equal(problems(second), "warning down");
    assert_contains(answer(second, "health", "{}"), "the switch leaf3 has been gone");
    assert_contains(answer(second, "health", "{}"), "It cuts off 3 adapters: h9, h10, h11.");
}

static const struct node *mute;

static bool is_mute(const struct port *entry, const struct umad_smp *smp)
{
    return port_node(hardware->fabric, entry) == mute;
}

static void a_silent_node_is_listed_once(void **state)
{
    static const char *const names[] = {"h7", "spine1"};

    hardware->drops = is_mute;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        mute = test_node(hardware->fabric, names[i]);
        json_decref(site_command(first, "sweep", "{}", &(struct error){0}));
        world_run(world, 60000);
        assert_string_equal(problems(first), "warning silent");
    }
}

static void a_fabric_without_a_broadcast_group_is_not_well(void **state)
{
    assert_string_equal(problems(second), "");
    reload_members(first, "h2");
    settle_under(first);
    assert_contains(problems(first), "warning no-broadcast-group");
    assert_contains(problems(second), "warning no-broadcast-group");
}

static void an_observer_reports_ports_that_no_sm_has_set_up(void **state)
{
    site_kill(first);
    site_kill(second);
    plug(port("leaf2", 2), port("h7", 1));
    third = world_add_site(world, "h9", 1);
    third->settings.observe = true;
    site_start(third);
    world_run(world, 5000);
    assert_contains(problems(third), "critical unconfigured");
    assert_contains(answer(third, "health", "{}"), "such as h7[1]");
}

static bool stays_in_init(const struct port *entry, const struct umad_smp *smp)
{
    return is_mute(entry, smp) && smp->method == UMAD_METHOD_SET &&
           be16toh(smp->attr_id) == UMAD_SM_ATTR_PORT_INFO;
}

static void a_standby_reports_ports_that_a_foreign_master_leaves_inactive(void **state)
{
    site_kill(second);
    third = world_add_site(world, "h9", 1);
    site_set(third, "cluster", "another");
    site_start(third);
    world_run(world, 100000);
    assert_contains(problems(third), "critical foreign-sm");
    assert_null(strstr(problems(third), "unconfigured"));
    mute = test_node(hardware->fabric, "h7");
    hardware->refuses = stays_in_init;
    plug(port("leaf2", 2), port("h7", 1));
    world_run(world, 70000);
    assert_contains(answer(third, "health", "{}"), "has not made Active, such as h7[1]");
}

#define SPARES_TEST(name) cmocka_unit_test_setup_teardown(name, set_up_spares, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        SPARES_TEST(a_drain_keeps_its_story_through_a_failover_and_can_be_repeated),
        SPARES_TEST(a_drain_expires_unless_its_switch_is_away),
        SPARES_TEST(a_swapped_spine_stays_out_until_its_crossed_cables_are_moved),
        SPARES_TEST(an_enforced_plan_keeps_routes_off_wrong_cables_under_any_master),
        SPARES_TEST(a_cable_between_leaves_is_noticed_until_a_plan_has_it),
        SPARES_TEST(a_swapped_adapter_is_offered_replace),
        SPARES_TEST(a_dead_switch_is_one_problem_with_the_hosts_that_it_cuts_off),
        SPARES_TEST(a_silent_node_is_listed_once),
        SPARES_TEST(a_fabric_without_a_broadcast_group_is_not_well),
        SPARES_TEST(a_standby_reports_ports_that_a_foreign_master_leaves_inactive),
        SPARES_TEST(an_observer_reports_ports_that_no_sm_has_set_up),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
