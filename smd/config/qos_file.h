/* OpenSM's qos-policy.conf. */
#pragma once

#include "base/scan.h"
#include "fabric/qos.h"

enum { QOS_FILE_LIMIT = 1 << 20 };

/* `rules` starts empty, and the caller clears it whatever the result. Port groups may name
 * `partitions`. */
bool qos_rules_parse(const struct scan *scan, const struct partitions *partitions,
                     struct qos_rules *rules);
