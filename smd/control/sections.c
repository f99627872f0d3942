#include "smd/control/sections.h"

#include "smd/telemetry/poller.h"

void poller_add_status(void *poller, json_t *status)
{
    struct poller_counts counts = poller_counts(poller);

    json_object_set_new(
        status, "counters",
        json_pack("{sI sI sI sI sI}", "rounds", (json_int_t)counts.rounds, "last_ms",
                  (json_int_t)counts.last_round, "queries", (json_int_t)counts.queries, "timeouts",
                  (json_int_t)counts.timeouts, "resets", (json_int_t)counts.resets));
}

void events_add_status(void *events, json_t *status)
{
    json_object_set_new(status, "last_event", json_integer((json_int_t)events_last(events)));
}
