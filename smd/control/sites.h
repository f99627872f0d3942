/* Where each member serves HTTP, so that a page can move to another when its own dies. A member
 * learns its own address from the command "http-url", which the server adds, and tells its peers.
 */
#pragma once

#include "smd/control/control.h"

struct sites;

/* Borrows all three, and adds the command "sites". */
struct sites *sites_new(struct loop *loop, struct control *control, struct replica *replica,
                        uint64_t own_guid);
void sites_free(struct sites *sites);

/* A status section: gives each member its "url". */
void sites_add_to_status(void *sites, json_t *status);
