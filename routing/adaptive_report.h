/* What the operator is told of adaptive routes, as the JSON of the control API. The caller owns
 * each result. */
#pragma once

#include <jansson.h>

#include "routing/adaptive.h"

json_t *report_adaptive(const struct adaptive_summary *summary);
/* Each group of one switch, with its ports and how many LIDs use it. */
json_t *report_groups(const struct adaptive_table *table, size_t lids);
json_t *report_installed_groups(const struct node *node);

/* The switch whose groups the operator asks for by name; or NULL. */
const struct node *find_listed_switch(const struct subnet *subnet, const char *name,
                                      struct error *error);
