/* A loop in virtual time. Offloaded work runs on the caller's thread, a moment later. */
#pragma once

#include "base/loop.h"

/* Loops that are given the same clock share it. */
struct loop *virtual_loop_new(millis *clock);
/* Finishes any offloaded work first. */
void virtual_loop_free(struct loop *loop);

/* When something is next due; NEVER if nothing is. */
millis virtual_loop_next(const struct loop *loop);
/* Does what is due now, and leaves the clock alone. */
void virtual_loop_turn(struct loop *loop);
/* For a loop that has its clock to itself. */
void virtual_loop_run(struct loop *loop, millis duration);
/* While hung, offloaded work does not finish. */
void virtual_loop_hang_workers(struct loop *loop, bool hung);
/* Some jobs then take up to that long, so that later ones overtake them. 0 ends this. */
void virtual_loop_slow_workers(struct loop *loop, unsigned slowest_ms, uint64_t *dice);
