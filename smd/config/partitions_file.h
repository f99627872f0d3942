/* OpenSM's partitions.conf. */
#pragma once

#include "base/scan.h"
#include "fabric/partitions.h"

enum {
    PARTITIONS_FILE_LIMIT = 4 << 20,
    PARTITIONS_MOST_SETS = 1024,
    PARTITIONS_MOST_GROUPS = 8192
};

struct partition_defaults {
    uint8_t mtu, rate; /* of groups, as SA's codes */
    bool qos;          /* without it, a partition's sl is ignored */
};

/* Adds to `partitions`. After a failure they hold a part of the text, and are good only to clear.
 */
bool partitions_parse(const struct scan *scan, struct partition_defaults defaults,
                      struct partitions *partitions);
