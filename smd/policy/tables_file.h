/* `smctl reroute` takes in an edit of the master's lfts_file, and nothing else of its files. */
#pragma once

#include "smd/policy/change.h"

/* On the master. A copy that nobody has edited changes nothing, since it may be out of date. */
void tables_file_read_again(struct policy_manager *manager, struct policy_request request);
