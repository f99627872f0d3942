/* Clients leave the loop time for the election, however much they ask. */
#include "tests/support/unit.h"

#include "smd/control/control.h"
#include "tests/support/fabrics.h"
#include "tests/support/virtual_loop.h"
#include "tests/support/world.h"

enum { CROWD = 500 };

static struct world *world;
static struct site *site;
static unsigned answered, refused, failed;
static millis call_takes;

static int set_up(void **state)
{
    world = world_new(test_fat_tree(3, 2, 2), 1);
    site_start(site = world_add_site(world, "h0", 10));
    assert_true(world_settle(world, 4000, &(struct error){""}));
    answered = refused = failed = 0;
    call_takes = 0;
    return 0;
}

static int tear_down(void **state)
{
    world_free(world);
    return 0;
}

static void on_answer(void *context, enum outcome outcome, char *text, size_t size)
{
    answered += outcome == OUTCOME_OK;
    refused += outcome == OUTCOME_UNAVAILABLE;
    failed += outcome == OUTCOME_FAILED;
    site->clock += call_takes;
    free(text);
}

static void ask(const char *client, unsigned calls)
{
    while (calls--)
        control_submit(
            site->member->control,
            &(struct submission){"whoami", .done = on_answer, .caller = caller_within_smd(client)});
}

static void a_crowd_of_calls_is_served_over_many_turns(void **state)
{
    ask("a crowd", CROWD);
    virtual_loop_turn(site->loop);
    assert_in_range(answered, 1, CROWD / 10);
    world_run(world, 100);
    assert_int_equal(answered, CROWD);
}

static void slow_calls_get_half_of_the_loop(void **state)
{
    call_takes = 50;
    ask("a crowd", CROWD);
    world_run(world, 2000);
    assert_in_range(answered * call_takes, 900, 1100);
    assert_int_equal(world->terms, 1);
}

static void a_call_past_the_limit_is_refused(void **state)
{
    ask("a crowd", 1024 + 1);
    ask("a probe", 1);
    assert_int_equal(refused, 1);
    world_run(world, 100);
    assert_int_equal(answered, 1024 + 1);
}

static void submit(const char *command)
{
    site_submit(site, &(struct submission){command, .done = on_answer,
                                           .caller = caller_within_smd("a client")});
}

/* After the slow `verify`, the `sweep` would wait for seconds, and might meet a later term. */
static void a_sweep_that_waits_its_turn_fails_when_the_master_changes(void **state)
{
    struct site *other = world_add_site(world, "h2", 5);

    site_start(other);
    assert_true(world_settle(world, 4000, &(struct error){""}));
    virtual_loop_hang_workers(site->loop, true);
    submit("verify");
    world_run(world, 3000);
    submit("sweep");
    site_ask(site, "handover", NULL, NULL, NULL);
    virtual_loop_hang_workers(site->loop, false);
    world_run(world, 1000);
    assert_ptr_equal(world_master(world), other);
    assert_int_equal(answered, 1);
    assert_int_equal(failed, 1);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_crowd_of_calls_is_served_over_many_turns),
        TEST(slow_calls_get_half_of_the_loop),
        TEST(a_call_past_the_limit_is_refused),
        TEST(a_sweep_that_waits_its_turn_fails_when_the_master_changes),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
