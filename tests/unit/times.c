/* Times as people type them. */
#include "base/times.h"
#include "base/alloc.h"
#include "tests/support/unit.h"

/* 2030-01-31 14:00 UTC, which is 15:00 in the tests' zone. */
enum { NOW = 1896098400, HOUR = 3600, DAY = 24 * HOUR };

static void each_form_gives_its_time(void **state)
{
    static const struct {
        const char *text;
        long before_now;
    } cases[] = {
        {"now", 0},
        {"90s", 90},
        {" 10 min ", 600},
        {"1h30m", 5400},
        {"1.5 Hours ago", 5400},
        {"-2h", 2 * HOUR},
        {"now-1d", DAY},
        {"@1896098399", 1},
        {"14:00", HOUR},
        {"16:00", DAY - HOUR},
        {"2:30pm", HOUR / 2},
        {"9 AM", 6 * HOUR},
        {"today", 15 * HOUR},
        {"Yesterday 14:00", DAY + HOUR},
        {"2030-01-31", 15 * HOUR},
        {"2030/01/31 14:00", HOUR},
        {"2030-01-31T14:59:30", 30},
        {"2030-01-31 14:59:30.250", 30},
        {"2030-01-31T13:00:00Z", HOUR},
        {"2030-01-31 13:00 utc", HOUR},
        {"2030-01-31T08:00:00-05:00", HOUR},
        {"Jan 30 15:00:00", DAY},
        {"Dec 31 15:00", 31 * DAY},
        {"2029-07-31 16:00", 184 * DAY}, /* in summer time */
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        time_t when = 0;

        if (!time_from_text(cases[i].text, NOW, &when) || NOW - when != cases[i].before_now)
            assert_string_equal(cases[i].text, "read as the right time");
    }
}

static void what_is_no_time_or_could_be_several_is_refused(void **state)
{
    static const char *const texts[] = {"",         "10",         "2 months", "1.2.3h",
                                        "25:00",    "2030-02-30", "01/02/30", "14:00 PST",
                                        "nowadays", "99999999w",  "@"};

    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (time_from_text(texts[i], NOW, &(time_t){0}))
            assert_string_equal(texts[i], "refused");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_form_gives_its_time),
        cmocka_unit_test(what_is_no_time_or_could_be_several_is_refused),
    };

    setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", true);
    tzset();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
