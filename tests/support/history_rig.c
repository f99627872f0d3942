#include "tests/support/history_rig.h"

#include "smd/state/records.h"

struct history_rig *history_rig_new(struct topology *fabric, unsigned history_mb)
{
    struct history_rig *rig = NEW(struct history_rig);
    struct error error;

    rig->clock = 1;
    rig->settings = (struct settings){.counter_query_rate = 400,
                                      .history_mb = history_mb,
                                      .history_interval_ms = 60000,
                                      .link_error_limit = 120,
                                      .link_discard_limit = 1000,
                                      .link_flap_limit = 3,
                                      .link_wait_limit = 1000000};
    rig->loop = virtual_loop_new(&rig->clock);
    rig->store = store_open(":memory:", &error);
    rig->replica = replica_new(rig->loop, rig->store,
                               &(struct replica_options){1, "test", 60000, 600000}, &error);
    rig->state = state_new(rig->loop, rig->replica);
    replica_lead(rig->replica, 0);
    state_publish(rig->state, subnet_new(fabric, &(struct routing_memo){0}));
    rig->poller = poller_new(&(struct poller_parts){rig->loop, &rig->port, rig->replica, rig->state,
                                                    .settings = &rig->settings});
    rig->recorder = recorder_new(
        &(struct recorder_parts){rig->loop, rig->replica, rig->state, &rig->settings, rig->poller});
    return rig;
}

void history_rig_free(struct history_rig *rig)
{
    poller_free(rig->poller);
    replica_free(rig->replica);
    recorder_free(rig->recorder);
    state_free(rig->state);
    virtual_loop_free(rig->loop);
    store_close(rig->store);
    free(rig);
}

static void add_size(void *size, const char *key, const struct blob *value)
{
    *(size_t *)size += value->size;
}

size_t history_size(const struct replica *replica)
{
    size_t size = 0;

    record_each_packed(replica, RECORD_LINK_SAMPLE, add_size, &size);
    record_each_packed(replica, RECORD_LINK_LIST, add_size, &size);
    return size;
}
