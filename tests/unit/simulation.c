/* Random faults from a seed, on whole clusters; see tests/simulation/.
 * `simulation FIRST COUNT [PROCESSES]` runs other seeds. */
#include "tests/support/unit.h"

#include <stdio.h>

#include "tests/simulation/run.h"

enum { TEST_SEEDS = 200, MOST_TEST_SEEDS = 2000, REPLAYED_SEEDS = 15 };

static void promises_hold_under_random_faults(void **state)
{
    unsigned failures = 0;

    for (uint64_t seed = 1; seed <= (tally_is_complete() ? TEST_SEEDS : MOST_TEST_SEEDS); seed++) {
        struct error why;

        if (play_seed(seed, &(uint64_t){0}, &why))
            continue;
        printf("seed %ju: %s\n  see it with: SMD_TEST_LOG=1 build/tests/simulation %ju 1\n",
               (uintmax_t)seed, why.text, (uintmax_t)seed);
        failures++;
    }
    tally_print();
    assert_int_equal(failures, 0);
    assert_true(tally_is_complete());
}

static uint64_t trace_of(uint64_t seed)
{
    uint64_t trace;

    play_seed(seed, &trace, &(struct error){0});
    return trace;
}

static void a_seed_replays_exactly_whatever_ran_before(void **state)
{
    uint64_t traces[REPLAYED_SEEDS];

    for (uint64_t seed = 0; seed < REPLAYED_SEEDS; seed++)
        traces[seed] = trace_of(seed);
    for (uint64_t seed = REPLAYED_SEEDS; seed--;)
        assert_int_equal(trace_of(seed), traces[seed]);
    assert_int_not_equal(traces[0], traces[1]);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(promises_hold_under_random_faults),
        cmocka_unit_test(a_seed_replays_exactly_whatever_ran_before),
    };
    const char *detail = getenv("SMD_TEST_LOG");

    setlinebuf(stdout);
    tally_open();
    log_set_level(LEVEL_ERROR);
    stores_prepare();
    if (detail)
        log_set_level(strcmp(detail, "2") == 0 ? LEVEL_DEBUG : LEVEL_INFO);
    if (argc < 3)
        return cmocka_run_group_tests(tests, NULL, NULL);
    uint64_t count = strtoull(argv[2], NULL, 10);
    unsigned failures = soak(strtoull(argv[1], NULL, 10), count,
                             argc > 3 ? (unsigned)strtoul(argv[3], NULL, 10) : 1);
    if (count >= TEST_SEEDS)
        tally_print();
    return failures > 0;
}
