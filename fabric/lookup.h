/* Finding what an operator means. All of these name a node or a port:
 *
 *     node7 mlx5_0    a name or a description, in any case; its first word alone will do
 *     leaf3[12]       any of these forms, and a port number
 *     42              a LID, which may be in hex up to 0xbfff
 *     0x0002c903...   a port's or a node's GUID, also without 0x or with colons
 *     fe80::2:c903:1:2, 80:00:02:08:fe:80:...      a GID, or an IPoIB hardware address
 *
 * Results point into the topology. On failure they are NULL or false, and `error` says why. */
#pragma once

#include "base/error.h"
#include "fabric/subnet.h"

/* `port` is NULL if the text names a node, and none of its ports in particular. */
struct found {
    const struct node *node;
    const struct port *port;
};

/* `subnet` and `text` may be NULL, which is an error. */
bool lookup(const struct subnet *subnet, const char *text, struct found *found,
            struct error *error);

/* A port that has a GUID and a LID: a switch's port 0, or an adapter's first cabled port unless the
 * text names another. */
const struct port *lookup_end_port(const struct subnet *subnet, const char *text,
                                   struct error *error);

/* The GUID of that end port. A GUID, GID or hardware address that is not on the fabric is taken as
 * it is, and needs no subnet. */
bool lookup_port_guid(const struct subnet *subnet, const char *text, uint64_t *guid,
                      struct error *error);
