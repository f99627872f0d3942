/* Which nodes of a fabric play the parts that scenarios name: sm1 to sm3, their switches leaf1 to
 * leaf3, and host1 to host3, which are other hosts on those switches. */
#pragma once

#include "base/text.h"
#include "fabric/topology.h"

enum { MEMBERS = 3 };

/* Ports of the topology, which is borrowed. A part that the fabric cannot fill is NULL. */
struct cast {
    const struct topology *topology;
    const struct port *members[MEMBERS], *leaves[MEMBERS], *hosts[MEMBERS];
};

/* A small fat tree, for when no topology is given. The caller frees it. */
struct topology *cast_default_fabric(void);
/* A file's fabric as ibsim makes it, with each port's GUID its node's plus its number. The caller
 * frees the result, which is NULL on failure. */
struct topology *cast_read_fabric(const char *path, struct error *error);

/* Members go on the hosts in `wanted`, by description or GUID, and then on hosts of their own
 * choosing, each on another switch where there are enough. */
bool cast_choose(struct cast *cast, const struct topology *topology, const text_list *wanted,
                 struct error *error);

/* A part, or any node by its description or GUID. For a switch, its port 0. */
const struct port *cast_find(const struct cast *cast, const char *name, struct error *error);
