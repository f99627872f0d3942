/* How adaptive routing stands, as the master last recorded it. */
#pragma once

#include "routing/adaptive.h"
#include "sync/replica.h"

struct adaptive_state {
    struct error fault;    /* what a switch did that smd did not expect; or empty */
    struct error obstacle; /* any other reason why the routes are static; or empty */
    struct adaptive_summary summary;
};

/* False, with `state` zeroed, unless an adaptive engine has routed. */
bool adaptive_state_read(const struct replica *replica, struct adaptive_state *state);
/* NULL deletes it. */
void adaptive_state_write(struct replica *replica, const struct adaptive_state *state);
