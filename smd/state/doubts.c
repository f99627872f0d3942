#include "smd/state/doubts.h"

#include "proto/subnet.pb-c.h"
#include "smd/state/keys.h"

static const char prefix[] = "doubt/";

static unsigned unpack(const struct blob *value)
{
    Smd__DoubtRecord *record = message_unpack(&smd__doubt_record__descriptor, value);
    unsigned doubts = record ? record->doubts : 0;

    message_free(record);
    return doubts;
}

void doubts_raise(struct replica *replica, uint64_t node_guid, unsigned doubts)
{
    struct record_key key = record_key(prefix, node_guid);
    Smd__DoubtRecord record = SMD__DOUBT_RECORD__INIT;

    record.doubts = doubts | unpack(replica_get(replica, key.text));
    replica_put(replica, key.text, &record.base, MIRRORED);
}

static void withdraw(void *replica, const char *key, const struct blob *value)
{
    replica_delete(replica, key);
}

void doubts_withdraw_all(struct replica *replica)
{
    replica_each(replica, prefix, withdraw, replica);
}

static void apply(void *topology, const char *key, const struct blob *value)
{
    struct node *node = topology_find_node(topology, record_key_guid(key));

    if (node)
        node->doubts |= unpack(value) & DOUBT_ALL;
}

void doubts_apply(const struct replica *replica, struct topology *topology)
{
    replica_each(replica, prefix, apply, topology);
}

static void note_one(void *any, const char *key, const struct blob *value)
{
    *(bool *)any = true;
}

bool doubts_any(const struct replica *replica)
{
    bool any = false;

    replica_each(replica, prefix, note_one, &any);
    return any;
}
