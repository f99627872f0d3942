/* Turning what a scheduler calls its hosts into port GUIDs. Besides all that lookup.h takes:
 *
 *     node7                each port of each adapter whose name or description starts so
 *     node[01-16,20],io1   a Slurm host list of such names
 *     ALL_CAS              and the other keywords of partitions.conf
 */
#pragma once

#include "base/text.h"
#include "fabric/partitions.h"
#include "fabric/subnet.h"

enum { MOST_HOSTS_NAMED = 65536 };

/* Appends to `members`, with `guid` and `set` filled in. `subnet` may be NULL. The caller frees
 * `items`, whatever the result. */
bool host_list_resolve(const struct subnet *subnet, const char *const *texts, size_t count,
                       member_list *members, struct error *error);

/* Its two steps, for callers that need to know which host a port is of. */

/* The names in the lists, in order. The caller clears `names`, whatever the result. */
bool host_list_expand(const struct subnet *subnet, const char *const *texts, size_t count,
                      text_list *names, struct error *error);
/* As lookup_port_guid. `slow_lookups` starts at 0, and limits what one command may cost. */
bool host_list_look_up(const struct subnet *subnet, const char *name, size_t *slow_lookups,
                       uint64_t *guid, struct error *error);
