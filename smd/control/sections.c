#include "smd/control/sections.h"

#include "base/text.h"
#include "smd/state/damage.h"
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

static void add_set_aside(void *status, const Smd__SetAside *store)
{
    json_array_append_new(json_object_get(json_object_get(status, "store"), "set_aside"),
                          json_pack("{so so so}", "member", json_printable(store->member), "path",
                                    json_printable(store->path), "reason",
                                    json_printable(store->reason)));
    status_warn(
        status,
        "%s has set a store aside, since it %s; move or delete %s on that host to end this warning",
        store->member, store->reason, store->path);
}

void damage_add_status(void *damage, json_t *status)
{
    bool hides_policy;
    Smd__Damage *record = damage_losses(damage, &hides_policy);
    json_t *lost = json_array();

    for (size_t i = 0; record && i < record->n_losses; i++)
        json_array_append_new(lost, json_printable(record->losses[i]->key));
    json_object_set_new(
        status, "store",
        json_pack("{so sb s[]}", "lost", lost, "policy_lost", hides_policy, "set_aside"));
    if (hides_policy)
        status_warn(
            status,
            "damage to a store has taken part of the policy, so ports in use keep their keys and "
            "other ports get none; start a peer, restore a backup, or check `smctl partition list` "
            "and "
            "run `smctl policy confirm`");
    damage_each_set_aside(damage, add_set_aside, status);
    message_free(record);
}
