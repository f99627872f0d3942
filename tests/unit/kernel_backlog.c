/* Large fabrics that fall silent in parts, under a kernel that takes only so many requests. */
#include "tests/support/unit.h"

#include <sys/param.h>

#include "tests/support/fabrics.h"
#include "tests/support/world.h"

enum { LEAVES = 32, SPINES = 2, HOSTS_EACH = 32, NODES = LEAVES * (HOSTS_EACH + 1) + SPINES };

static struct world *world;
static struct site *first, *second;
static size_t fewest_nodes;

static void settle(millis limit)
{
    struct error why = {""};

    if (!world_settle(world, limit, &why))
        assert_string_equal(why.text, "");
}

static void on_published(void *context, const struct subnet *before, const struct subnet *after)
{
    if (after)
        fewest_nodes = MIN(fewest_nodes, after->topology->nodes.count);
}

static int set_up(void **state)
{
    world = world_new(test_fat_tree(LEAVES, SPINES, HOSTS_EACH), 1);
    site_start(first = world_add_site(world, "h0", 10));
    site_start(second = world_add_site(world, "h32", 5));
    settle(20000);
    fewest_nodes = NODES;
    state_watch(second->member->state, on_published, NULL);
    return 0;
}

static int tear_down(void **state)
{
    world_free(world);
    return 0;
}

static void kill_spine(void)
{
    EACH_PORT_OF(port, world->hardware.fabric, test_node(world->hardware.fabric, "spine0"))
        if (port->peer != NONE)
            hardware_unplug(&world->hardware, port);
}

/* Its successor is then part of the way through telling every port of the new SM LID. */
static void start_takeover(void)
{
    size_t *sets = &world->hardware.sets[UMAD_SM_ATTR_PORT_INFO];

    site_kill(first);
    for (*sets = 0; *sets < 50;)
        world_run(world, 1);
}

static void a_spine_that_dies_in_a_takeover_costs_only_itself(void **state)
{
    start_takeover();
    kill_spine();
    millis died_at = world->now;
    settle(60000);
    assert_int_equal(fewest_nodes, NODES - 1);
    assert_int_equal(world->terms, 2);
    /* Eight tries for each of the ports behind it would take 19 s. */
    assert_in_range(world->now - died_at, 0, 5000);
}

static void a_frozen_master_leaves_no_writes_queued_in_its_kernel(void **state)
{
    start_takeover();
    site_start(first);
    kill_spine();
    world_run(world, 3000);
    site_freeze(second, 20000);
    world_run(world, 10000);
    assert_ptr_equal(world_master(world), first);
    settle(5000);
}

/* Each is polled, and so is its port, every 5 ms for as long as it takes to give it up. */
static void polls_to_silent_members_leave_room_for_the_lease(void **state)
{
    world = world_new(test_fat_tree(3, 2, 2), 1);
    for (const char *const *host = (const char *[]){"h0", "h2", "h4", "h5", NULL}; *host; host++) {
        struct site *site = world_add_site(world, *host, world->site_count ? 1 : 10);

        site_set(site, "poll_ms", "10");
        site_set(site, "takeover_ms", "200");
        site_set(site, "smp_timeout_ms", "1000");
        site_start(site);
    }
    settle(5000);
    unsigned terms = world->terms;
    hardware_unplug(&world->hardware, world->sites[2].hardware_port);
    hardware_unplug(&world->hardware, world->sites[3].hardware_port);
    for (millis end = world->now + 5000; world->now < end; world_run(world, 10))
        assert_ptr_equal(world_master(world), &world->sites[0]);
    settle(5000);
    assert_int_equal(world->terms, terms);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_spine_that_dies_in_a_takeover_costs_only_itself),
        TEST(a_frozen_master_leaves_no_writes_queued_in_its_kernel),
        cmocka_unit_test_teardown(polls_to_silent_members_leave_room_for_the_lease, tear_down),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
