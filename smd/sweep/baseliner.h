/* Keeps a baseline (routing/baseline.h) of the published routes, so that a repair costs in
 * proportion to the damage. It is made on a worker, and nothing waits for it. */
#pragma once

#include "routing/baseline.h"
#include "smd/state/state.h"

struct baseliner;

/* Borrows both. */
struct baseliner *baseliner_new(struct loop *loop, const struct state *state);
void baseliner_free(struct baseliner *baseliner);

/* The published routes, or the cables under them, may have changed. */
void baseliner_renew(struct baseliner *baseliner);
/* Forgets the baseline, and any that is being made. */
void baseliner_stop(struct baseliner *baseliner);
/* It may be out of date, or NULL. Borrowed until the loop's next turn. */
const struct baseline *baseliner_latest(const struct baseliner *baseliner);
