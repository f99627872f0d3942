#include "smd/telemetry/tally.h"
#include "tests/support/fabrics.h"
#include "tests/support/unit.h"

enum { MINUTE_MS = 60000 };

static const struct settings limits = {.link_error_limit = 120,
                                       .link_discard_limit = 1000,
                                       .link_flap_limit = 3,
                                       .link_wait_limit = 1000000};

static struct tally tally;
static struct reading port;
static millis now;

static unsigned read_after(unsigned minutes, enum counter counter, uint64_t added)
{
    port.values[counter] += added;
    tally_add(&tally, &port, now += (millis)minutes * MINUTE_MS, &limits);
    return tally.conditions;
}

static int set_up(void **state)
{
    tally = (struct tally){0};
    port = (struct reading){0};
    now = 1;
    return (int)read_after(0, SYMBOL_ERRORS, 5000);
}

static void a_limit_is_raised_once_and_fades(void **state)
{
    assert_int_equal(read_after(1, RECEIVE_ERRORS, 119), 0);
    assert_int_equal(read_after(1, SYMBOL_ERRORS, 5), CONDITION_ERRORS);
    assert_int_equal(read_after(30, SYMBOL_ERRORS, 0), CONDITION_ERRORS);
    assert_int_equal(read_after(30, SYMBOL_ERRORS, 0), 0);
}

static void a_reboot_is_not_a_bad_cable(void **state)
{
    port.values[LINK_DOWNS]++;
    assert_int_equal(read_after(1, SYMBOL_ERRORS, 60000), 0);
    assert_int_equal(read_after(1, LINK_DOWNS, 1), 0);
    assert_int_equal(read_after(1, LINK_DOWNS, 1), CONDITION_FLAPPING);
}

static void errors_that_come_ever_sooner_are_flagged_before_the_limit(void **state)
{
    for (unsigned minutes = 640; minutes > 10; minutes /= 4)
        assert_int_equal(read_after(minutes, SYMBOL_ERRORS, 5), 0);
    assert_int_equal(read_after(10, SYMBOL_ERRORS, 5), CONDITION_CLIMBING);
    assert_int_equal(read_after(61, SYMBOL_ERRORS, 0), 0);
}

static void errors_that_double_are_a_climb_and_one_burst_is_not(void **state)
{
    for (unsigned count = 10; count < 80; count *= 2)
        assert_false(read_after(1, SYMBOL_ERRORS, count) & CONDITION_CLIMBING);
    assert_true(read_after(1, SYMBOL_ERRORS, 80) & CONDITION_CLIMBING);
    set_up(state);
    assert_int_equal(read_after(600, SYMBOL_ERRORS, 100), 0);
}

/* A month of polls, each with one chance in `odds` of an error. */
static void steady_random_errors_are_not_a_climb(void **state)
{
    for (unsigned odds = 2; odds < 200; odds *= 3) {
        uint64_t dice = odds;

        set_up(state);
        for (int poll = 0; poll < 30 * 24 * 60; poll++)
            assert_int_equal(read_after(1, SYMBOL_ERRORS, !test_random(&dice, odds)), 0);
    }
}

static void rates_are_in_bytes_and_ignore_a_clock_that_goes_back(void **state)
{
    read_after(1, TRANSMIT_BYTES, 15000);
    assert_float_equal(tally.sent, 1000, 0.01);
    now -= MINUTE_MS;
    read_after(0, TRANSMIT_BYTES, 5);
    assert_float_equal(tally.sent, 1000, 0.01);
    assert_int_equal(tally.totals[TRANSMIT_BYTES], 60020);
}

#define TEST(name) cmocka_unit_test_setup(name, set_up)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_limit_is_raised_once_and_fades),
        TEST(a_reboot_is_not_a_bad_cable),
        TEST(errors_that_come_ever_sooner_are_flagged_before_the_limit),
        TEST(errors_that_double_are_a_climb_and_one_burst_is_not),
        TEST(steady_random_errors_are_not_a_climb),
        TEST(rates_are_in_bytes_and_ignore_a_clock_that_goes_back),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
