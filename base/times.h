/* Times as people type them. */
#pragma once

#include <stdbool.h>
#include <time.h>

/* For a message about a text that is not a time. */
#define TIME_EXAMPLES                                                                              \
    "an age such as 10m, 2h or 1d, or a time such as '2030-01-31 14:00' or 'yesterday 9:30'"

/* Reads any of these, in any case, and in the local zone unless the text names UTC or an offset:
 *
 *     now    90s    1h30m    1.5 hours ago    -2h    now-2h    @1896098400
 *     2030-01-31    2030/01/31 14:00    2030-01-31T14:00:05.250+01:00    Jan 31 14:00:05
 *     14:00    2:30pm    today    yesterday 14:00
 *
 * A time without a day, or a day without a year, is the last such before `now`. */
bool time_from_text(const char *text, time_t now, time_t *when);
