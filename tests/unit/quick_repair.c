/* What a master asks, computes and writes before a loss is repaired, on whole clusters. */
#include "tests/support/device_rig.h"

#include "routing/routing.h"
#include "smd/state/lid_records.h"
#include "tests/support/fabrics.h"

enum { RADIX = 8, SWITCHES = 5 * RADIX * RADIX / 4, HOSTS = RADIX * RADIX * RADIX / 4 };
enum { ALL_ROUTES = SWITCHES * (SWITCHES + HOSTS) };

static size_t routes_followed, passes, lft_sets_before_a_pkey;

static void read_log(enum log_level level, const char *line)
{
    static const char prefix[] = "routing followed ";

    if (strncmp(line, prefix, strlen(prefix)) == 0)
        routes_followed += strtoul(line + strlen(prefix), NULL, 10);
    passes += strstr(line, "discovering took") != NULL;
}

static int set_up(void **state)
{
    devices_build(test_deep_tree(RADIX));
    devices_set("routing_engine", "ftree");
    devices_start();
    devices_settle();
    log_set_sink(read_log);
    log_set_level(LEVEL_DEBUG);
    memset(devices.hardware->gets, 0, sizeof(devices.hardware->gets));
    memset(devices.hardware->sets, 0, sizeof(devices.hardware->sets));
    return 0;
}

static struct port *uplink_above(const char *host, unsigned nth)
{
    const struct node *leaf = port_node(devices.fabric, devices_facing(host));

    return node_port(devices.fabric, leaf, RADIX / 2 + 1 + nth);
}

static size_t *lft_sets(void)
{
    return &devices.hardware->sets[UMAD_SM_ATTR_LINEAR_FT];
}

static void lose_until_written(struct port *port)
{
    routes_followed = *lft_sets() = 0;
    hardware_unplug(devices.hardware, port);
    for (unsigned ms = 0; !*lft_sets() && ms < 10000; ms++)
        world_run(devices.world, 1);
    assert_in_range(routes_followed, 1, ALL_ROUTES / 4);
}

static void each_of_many_repairs_follows_few_routes(void **state)
{
    static const char *const hosts[] = {"h20", "h40", "h60", "h80", "h100", "h120"};

    for (size_t i = 0; i < COUNT_OF(hosts); i++) {
        lose_until_written(uplink_above(hosts[i], i % (RADIX / 2)));
        devices_converge();
    }
    devices_settle();
}

static void a_takeover_that_finds_a_cable_lost_follows_few_routes(void **state)
{
    site_kill(devices.master);
    lose_until_written(uplink_above("h100", 1));
    devices.master = devices.standby;
    devices_settle();
}

static void note_first_pkey(const struct port *entry, const struct umad_smp *smp)
{
    if (be16toh(smp->attr_id) == UMAD_SM_ATTR_PKEY_TABLE && lft_sets_before_a_pkey == SIZE_MAX)
        lft_sets_before_a_pkey = *lft_sets();
}

/* The sweeper is held, so that one sweep finds the loss and a new partition. */
static void sweep_with_a_partition(struct port *lost, struct port *bounced)
{
    sweeper_hold(devices.master->member->sweeper, true);
    hardware_unplug(devices.hardware, lost);
    if (bounced) {
        hardware_unplug(devices.hardware, bounced);
        hardware_plug(devices.hardware, bounced);
    }
    sweeper_look_everywhere(devices.master->member->sweeper, CHECK);
    devices_start_command("partition-create", "{\"pkey\": 5, \"members\": [\"h5\"]}");
    world_run(devices.world, 100);
    lft_sets_before_a_pkey = SIZE_MAX;
    devices.hardware->sees_set = note_first_pkey;
    sweeper_hold(devices.master->member->sweeper, false);
    devices_settle();
    assert_int_not_equal(*lft_sets(), 0);
}

static void a_repair_is_written_before_other_tables(void **state)
{
    sweep_with_a_partition(uplink_above("h100", 1), NULL);
    assert_int_equal(lft_sets_before_a_pkey, *lft_sets());
}

static void routes_wait_for_the_tables_of_a_link_that_comes_up(void **state)
{
    sweep_with_a_partition(uplink_above("h100", 1), uplink_above("h40", 2));
    assert_int_equal(lft_sets_before_a_pkey, 0);
}

/* On hardware each SMP to a dead switch would wait for all its timeouts. */
static void a_dead_spine_is_asked_nothing(void **state)
{
    static const char *const hosts[] = {"h20", "h40", "h60", "h80"};
    struct member *member = devices.master->member;
    uint64_t timeouts = smps_counts(member->smps).timeouts;

    for (unsigned i = 0; i < COUNT_OF(hosts); i++) {
        struct node *spine =
            port_node(devices.fabric, port_peer(devices.fabric, uplink_above(hosts[i], i)));

        sweeper_look_at(member->sweeper, spine->guid, READ);
        EACH_PORT_OF(port, devices.fabric, spine)
            if (port->peer != NONE)
                hardware_unplug(devices.hardware, port);
        devices_settle();
        assert_null(topology_find_node(state_subnet(member->state)->topology, spine->guid));
        assert_int_equal(smps_counts(member->smps).timeouts, timeouts);
    }
}

/* Such as that of a lost cable's far end, which comes when the survey has begun. */
static void a_trap_that_brings_no_news_is_only_surveyed(void **state)
{
    const struct node *leaf = port_node(devices.fabric, devices_facing("h100"));

    passes = 0;
    sweeper_look_at(devices.master->member->sweeper, leaf->guid, READ);
    world_run(devices.world, 100);
    assert_int_not_equal(devices.hardware->gets[UMAD_SM_ATTR_NODE_DESC], 0);
    assert_int_equal(passes, 0);
    assert_true(sweeper_status(devices.master->member->sweeper).converged);
}

static void a_repair_does_not_pass_over_a_lid_that_was_given(void **state)
{
    enum { FREE_LID = 250 };

    lid_records_put(devices.master->member->replica,
                    (struct lid_claim){devices_host("h9")->guid, FREE_LID, .insists = true});
    hardware_unplug(devices.hardware, uplink_above("h100", 1));
    devices_converge();
    assert_int_equal(devices_host("h9")->lid, FREE_LID);
}

/* A new master holds the tables that it reads back against this digest. */
static void the_published_digest_is_that_of_the_repaired_tables(void **state)
{
    hardware_unplug(devices.hardware, uplink_above("h100", 1));
    devices_settle();
    const struct subnet *subnet = state_subnet(devices.master->member->state);
    struct routing_request request = {subnet->topology, "ftree", &subnet->routing};
    struct routing_result result;

    assert_true(routing_plan(&request, &result, &(struct error){0}));
    assert_int_equal(subnet->routing.tables, result.memo.tables);
    routing_result_clear(&result);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, devices_tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(each_of_many_repairs_follows_few_routes),
        TEST(a_takeover_that_finds_a_cable_lost_follows_few_routes),
        TEST(a_repair_is_written_before_other_tables),
        TEST(routes_wait_for_the_tables_of_a_link_that_comes_up),
        TEST(a_dead_spine_is_asked_nothing),
        TEST(a_trap_that_brings_no_news_is_only_surveyed),
        TEST(a_repair_does_not_pass_over_a_lid_that_was_given),
        TEST(the_published_digest_is_that_of_the_repaired_tables),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
