/* Finding what an operator means. All of these name a node or a port:
 *
 *     node7 mlx5_0    a name or a description, in any case; its first word alone will do
 *     node7           a host (hosts.h), with or without its domain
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

/* The same, but a host with several adapters gives each of them, in the order of their names. The
 * caller frees `items`. It is empty on failure. */
typedef VECTOR(struct found) found_list;
found_list lookup_all(const struct subnet *subnet, const char *text, struct error *error);

/* A port that has a GUID and a LID: a switch's port 0, or an adapter's first cabled port unless the
 * text names another. */
const struct port *lookup_end_port(const struct subnet *subnet, const char *text,
                                   struct error *error);

/* That port of each node that lookup_all gives. The caller frees `items`. */
found_list lookup_end_ports(const struct subnet *subnet, const char *text, struct error *error);

/* Of another host's ports, the one on the same rail: that of the adapter which is called the same,
 * such as mlx5_2, or else the one in that `place`. */
const struct port *lookup_like_port(const found_list *among, const struct found *port,
                                    size_t place);

/* The GUID of that end port. A GUID, GID or hardware address that is not on the fabric is taken as
 * it is, and needs no subnet. */
bool lookup_port_guid(const struct subnet *subnet, const char *text, uint64_t *guid,
                      struct error *error);
