/* A node's tallies, to and from its record. They are kept nowhere else, so a standby spends nothing
 * on them until it is asked, and a new master carries the totals on. */
#pragma once

#include "fabric/topology.h"
#include "smd/telemetry/tally.h"
#include "sync/replica.h"

/* What a node's performance agent offers. These values are mirrored. */
enum ability {
    ABILITY_KNOWN = 1,
    ABILITY_WAIT = 2,         /* PortXmitWait */
    ABILITY_WIDE_TRAFFIC = 4, /* 64-bit data and packet counters */
    ABILITY_WIDE_ALL = 8,     /* the others too */
};

enum { MISSES_UNTIL_SILENT = 3 };

struct node_tallies {
    unsigned abilities;
    unsigned misses; /* rounds in a row in which it did not answer */
    unsigned last_port;
    struct tally ports[]; /* by number */
};

/* Borrowed, until the records next change; NULL if there is none. */
const struct blob *tallies_record(const struct replica *replica, uint64_t node_guid);
/* `record` may be NULL. The caller frees the result. Any thread may call this. */
struct node_tallies *tallies_unpack(const struct blob *record, const struct node *node);
void tallies_put(struct replica *replica, uint64_t node_guid, const struct node_tallies *tallies);
/* Drops the records of nodes that are not in `topology`. */
void tallies_prune(struct replica *replica, const struct topology *topology);
