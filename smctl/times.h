/* Times, as smctl takes and prints them: in the zone of whoever runs it. */
#pragma once

#include "smctl/command.h"

/* Adds the argument NAME_ms if the option NAME was given. Returns 0, or the status to exit with. */
int take_time_option(const struct invocation *invocation, const char *name);
/* The same for --since and --until, which must be in that order. */
int take_period(const struct invocation *invocation);

struct time_label {
    char text[40];
};

/* Such as "2030-01-31 14:00:05". */
struct time_label time_label(json_int_t ms);

/* One line, which starts with its time. */
void print_event(json_t *event);

/* For an answer that is one page of a list in order of time: if there is more, says how to get it.
 */
void print_way_to_earlier(json_t *result, const char *list);
