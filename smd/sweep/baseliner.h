/* Keeps a baseline (routing/baseline.h) of the published routes, so that a repair costs in
 * proportion to the damage. It is made on a worker, and nothing waits for it. A standby keeps one
 * too, for the repairs that follow a takeover. */
#pragma once

#include "routing/baseline.h"
#include "smd/state/state.h"

struct baseliner;

/* Borrows both, and watches the state, which must publish nothing once this is freed. */
struct baseliner *baseliner_new(struct loop *loop, struct state *state);
void baseliner_free(struct baseliner *baseliner);

/* It may be out of date, or NULL. Borrowed until the loop's next turn. Accepts NULL. */
const struct baseline *baseliner_latest(const struct baseliner *baseliner);
