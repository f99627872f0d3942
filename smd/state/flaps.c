#include "smd/state/flaps.h"

#include "proto/flaps.pb-c.h"
#include "smd/state/records.h"

struct forgetting {
    struct replica *replica;
    millis before;
};

static void forget_if_quiet(void *context, const char *key, const void *message)
{
    const struct forgetting *forgetting = context;

    if (((const Smd__FlapRecord *)message)->last_ms < forgetting->before)
        replica_delete(forgetting->replica, key);
}

void flaps_forget_before(struct replica *replica, millis time)
{
    record_each(replica, RECORD_FLAP, forget_if_quiet, &(struct forgetting){replica, time});
}

/* Members find the ends of a link in different orders. */
static struct record_key key_of(const struct topology *topology, const struct port *port)
{
    const struct port *peer = port_peer(topology, port);
    uint64_t near = port_node(topology, port)->guid, far = port_node(topology, peer)->guid;
    bool is_first = near != far ? near < far : port->number < peer->number;

    return record_named(RECORD_FLAP, "%016" PRIx64 "/%u", is_first ? near : far,
                        is_first ? port->number : peer->number);
}

bool flaps_count_fall(struct replica *replica, const struct topology *topology,
                      const struct port *port, millis now, unsigned limit)
{
    struct record_key key = key_of(topology, port);
    Smd__FlapRecord *before = record_read(replica, key), record = SMD__FLAP_RECORD__INIT;

    record.falls = (before ? before->falls : 0) + 1;
    record.last_ms = now;
    message_free(before);
    record_put(replica, key, record.falls < limit ? &record.base : NULL);
    return record.falls >= limit;
}
