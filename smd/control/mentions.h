/* Whether a text of the events or the audit trail speaks of a node. */
#pragma once

#include "base/text.h"
#include "fabric/subnet.h"

/* What was typed, and the names of the nodes that it means on today's fabric, which may be NULL.
 * The caller clears the list. */
text_list names_of_node(const struct subnet *subnet, const char *typed);

/* In any case, and only as a whole: "node1" is not in "node10", nor in "gpu-node1". */
bool text_mentions(const char *text, const text_list *names);
