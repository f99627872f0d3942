/* Slow work that clients cause, such as hashing a password. It is done in order on one worker, so
 * that however many clients ask, routing and the store still have theirs. */
#pragma once

#include "base/loop.h"

struct errands;

struct errands *errands_new(struct loop *loop);
/* Each errand that is left is abandoned: now or, if a worker has it, when that ends. Accepts NULL.
 */
void errands_free(struct errands *errands);

/* Runs `work` on the worker, and then `done` on the loop. */
typedef void errand_done(void *context, bool is_abandoned);
void errands_add(struct errands *errands, callback *work, errand_done *done, void *context);
