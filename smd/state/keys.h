/* The keys of records that are about one GUID. */
#pragma once

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fabric/topology.h"
#include "sync/replica.h"

struct record_key {
    char text[48];
};

/* `prefix` ends in a slash. */
static inline struct record_key record_key(const char *prefix, uint64_t guid)
{
    struct record_key key;

    snprintf(key.text, sizeof(key.text), "%s%016" PRIx64, prefix, guid);
    return key;
}

static inline uint64_t record_key_guid(const char *key)
{
    const char *slash = strchr(key, '/');

    return slash ? strtoull(slash + 1, NULL, 16) : 0;
}

/* Deletes the records under `prefix` whose GUID is that of no node in `topology`. */
void records_of_absent_nodes_drop(struct replica *replica, const char *prefix,
                                  const struct topology *topology);
