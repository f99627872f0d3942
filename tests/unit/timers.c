/* The loop's timers. */
#include "tests/support/unit.h"

#include "tests/support/virtual_loop.h"

static void do_nothing(void *context)
{
}

static void chores_that_start_apart_come_due_together(void **state)
{
    millis clock = 1003;
    struct loop *loop = virtual_loop_new(&clock);
    struct timer quick, slow;

    timer_init(&quick, loop, do_nothing, NULL);
    timer_init(&slow, loop, do_nothing, NULL);
    timer_start_on_beat(&slow, 100);
    assert_int_equal(slow.due, 1103);
    clock += 82;
    timer_start_on_beat(&quick, 25);
    assert_int_equal(quick.due, slow.due);
    clock = quick.due;
    timer_start_on_beat(&quick, 25);
    assert_int_equal(quick.due, 1128);
    timer_stop(&quick);
    timer_stop(&slow);
    virtual_loop_free(loop);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(chores_that_start_apart_come_due_together),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
