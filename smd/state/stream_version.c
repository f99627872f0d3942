#include "smd/state/stream_version.h"

#include <sys/param.h>

#include "proto/cluster.pb-c.h"
#include "smd/state/records.h"

struct lowest {
    const struct replica *replica;
    unsigned version;
};

static void count_absent(void *context, const char *key, const void *message)
{
    const Smd__MemberRecord *record = message;
    struct lowest *lowest = context;
    uint64_t guid = record_key_guid(key);
    struct peer_view peer = replica_peer(lowest->replica, guid);

    if (guid == replica_id(lowest->replica) || peer.linked)
        return;
    lowest->version = MIN(lowest->version, MAX(record->stream_version, 1U));
    /* It may have come and gone while there was no master to record it. */
    if (peer.version)
        lowest->version = MIN(lowest->version, peer.version);
}

bool members_all_speak(const struct replica *replica, unsigned version)
{
    struct lowest lowest = {replica, STREAM_VERSION};

    record_each(replica, RECORD_MEMBER, count_absent, &lowest);
    for (size_t i = 0; i < replica_peer_count(replica); i++) {
        struct peer_view peer = replica_peer_at(replica, i);

        if (peer.linked)
            lowest.version = MIN(lowest.version, peer.version);
    }
    return lowest.version >= version;
}
