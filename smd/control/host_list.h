/* Turning what a scheduler calls its hosts into port GUIDs. Besides all that lookup.h takes:
 *
 *     node7                each port of each adapter whose name or description starts so
 *     node[01-16,20],io1   a Slurm host list of such names
 *     ALL_CAS              and the other keywords of partitions.conf
 */
#pragma once

#include "base/error.h"
#include "fabric/partitions.h"
#include "fabric/subnet.h"

enum { MOST_HOSTS_NAMED = 65536 };

/* Appends to `members`, with `guid` and `set` filled in. `subnet` may be NULL. The caller frees
 * `items`, whatever the result. */
bool host_list_resolve(const struct subnet *subnet, const char *const *texts, size_t count,
                       member_list *members, struct error *error);
