/* What the table of commands promises, on whole clusters in virtual time. */
#include "tests/support/unit.h"

#include "tests/support/fabrics.h"
#include "tests/support/world.h"

enum { SHORT_STALL_MS = 30 };

static struct world *world;
static struct site *master, *standby, *third;

static int set_up(void **state)
{
    struct error why;

    world = world_new(test_fat_tree(3, 2, 2), 1);
    site_start(master = world_add_site(world, "h0", 10));
    site_start(standby = world_add_site(world, "h2", 5));
    site_start(third = world_add_site(world, "h4", 1));
    assert_true(world_settle(world, 4000, &why));
    return 0;
}

static int tear_down(void **state)
{
    world_free(world);
    return 0;
}

/* Each of these commands adds an event with its change. */
static void assert_answer_awaits_standby(struct site *asked, const char *command,
                                         const char *arguments)
{
    uint64_t before = events_last(master->member->events);
    struct error error;

    site_freeze(standby, SHORT_STALL_MS);
    json_decref(site_command(asked, command, arguments, &error));
    assert_string_equal(error.text, "");
    assert_int_equal(events_last(standby->member->events), before + 1);
}

static void a_change_is_answered_only_once_the_standby_has_it(void **state)
{
    assert_answer_awaits_standby(master, "annotate", "{\"text\": \"a note\"}");
    assert_answer_awaits_standby(third, "annotate", "{\"text\": \"passed on\"}");
    assert_answer_awaits_standby(master, "forget-cables", "{}");
    site_kill(third);
    world_run(world, 10000);
    assert_answer_awaits_standby(master, "retire", "{\"name\": \"h4\"}");
}

static void a_call_without_a_required_argument_never_reaches_its_handler(void **state)
{
    unsigned checked = 0;

    for (const struct command *command = commands; command < commands + command_count; command++)
        EACH_ARGUMENT(argument, command) {
            struct error error;

            if (!command->name || !argument_is_required(argument))
                continue;
            assert_null(site_command(standby, command->name, "{}", &error));
            assert_contains(error.text, "that command needs");
            checked++;
        }
    assert_true(checked > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_change_is_answered_only_once_the_standby_has_it, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(
            a_call_without_a_required_argument_never_reaches_its_handler, set_up, tear_down),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
