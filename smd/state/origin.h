/* Whether two members' records are those of one cluster and, if they are not, whose give way. */
#pragma once

#include "proto/identity.pb-c.h"
#include "smd/state/records.h"

/* Each fills in what the records say, up to `has_policy`. Release the result with message_free. */
Smd__Origin *origin_of_replica(const struct replica *replica);
Smd__Origin *origin_of_snapshot(const struct records *snapshot, uint64_t leader);

bool origin_is_empty(const Smd__Origin *origin);
bool origin_names(const Smd__Origin *origin, uint64_t member);
bool origin_knows_policy(const Smd__Origin *origin, uint64_t id);

bool origins_are_related(const Smd__Origin *a, const Smd__Origin *b);
/* Of two that are not related, exactly one prevails. */
bool origin_prevails(const Smd__Origin *origin, const Smd__Origin *other);

enum fit { FIT_UNKNOWN, FIT_THIS_FABRIC, FIT_ANOTHER_FABRIC };

/* Compares the ports that have LIDs on record with those of a survey, this member's own aside. */
enum fit origin_fit(const struct replica *replica, const struct topology *topology);
