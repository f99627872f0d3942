#include "smd/state/doubts.h"

#include "proto/subnet.pb-c.h"
#include "smd/state/records.h"

static unsigned unpack(const struct blob *value)
{
    Smd__DoubtRecord *record = record_unpack(RECORD_DOUBT, value);
    unsigned doubts = record ? record->doubts : 0;

    message_free(record);
    return doubts;
}

void doubts_raise(struct replica *replica, uint64_t node_guid, unsigned doubts)
{
    struct record_key key = record_key(RECORD_DOUBT, node_guid);
    Smd__DoubtRecord record = SMD__DOUBT_RECORD__INIT;

    record.doubts = doubts | unpack(record_packed(replica, key));
    record_put(replica, key, &record.base);
}

void doubts_withdraw_all(struct replica *replica)
{
    records_delete_all(replica, RECORD_DOUBT);
}

static void apply(void *topology, const char *key, const struct blob *value)
{
    struct node *node = topology_find_node(topology, record_key_guid(key));

    if (node)
        node->doubts |= unpack(value) & DOUBT_ALL;
}

void doubts_apply(const struct replica *replica, struct topology *topology)
{
    record_each_packed(replica, RECORD_DOUBT, apply, topology);
}

bool doubts_any(const struct replica *replica)
{
    return records_exist(replica, RECORD_DOUBT);
}
