/* Which router leads to which other subnet: OpenSM's prefix-routes.conf. */
#pragma once

#include "base/scan.h"
#include "fabric/topology.h"

/* The caller owns the blob, which is NULL on failure. */
struct blob *prefix_routes_parse(const struct scan *scan);
struct blob *prefix_routes_read(const char *path, struct error *error);
/* `routes` may be NULL, here and below. */
void prefix_routes_write(FILE *out, const struct blob *routes);

/* The router port with the lowest GUID, or NULL. */
const struct port *topology_first_router(const struct topology *topology);
/* The port that the first matching line names, among the lines whose router is on the fabric; or
 * NULL. `any_router` is the one that a GUID of `*` stands for. */
const struct port *prefix_routes_find(const struct blob *routes, const struct topology *topology,
                                      const struct port *any_router, uint64_t prefix);
