/* What `smctl plan` and `smctl verify` tell the operator, as the JSON of the control API. */
#pragma once

#include <jansson.h>

#include "routing/routing.h"

/* Routes a fabric as it would be without some links and switches: `without` is an array of their
 * names, or NULL. If the subnet has no tables, the whole fabric is routed first, to compare with.
 * `groups_of` names a switch whose adaptive groups are to be listed, or is NULL.
 * The request's `topology` and `previous` are not used. The caller owns the result, which is NULL
 * on failure. */
json_t *report_plan(const struct subnet *subnet, struct routing_request request, json_t *without,
                    const char *groups_of, struct error *error);

/* Checks the tables and groups that are installed. The caller owns the result. */
json_t *report_installed(const struct topology *topology, const struct routing_memo *memo);
