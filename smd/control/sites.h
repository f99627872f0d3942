/* Where each member serves HTTP, so that a page can move to another when its own dies. */
#pragma once

#include "smd/control/control.h"

struct sites;

/* Borrows both. */
struct sites *sites_new(struct loop *loop, struct replica *replica, uint64_t own_guid);
/* Copies this member's URL, and tells the peers from now on. */
void sites_set_own_url(struct sites *sites, const char *url);
void sites_free(struct sites *sites);

/* A status section: gives each member its "url". */
void sites_add_to_status(void *sites, json_t *status);
