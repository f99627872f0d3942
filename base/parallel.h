/* Spreading pure work over the processor's cores. */
#pragma once

#include <stddef.h>

enum { MOST_WORKERS = 32 };

/* `worker` is below MOST_WORKERS, and no two calls with the same one overlap. */
typedef void parallel_task(void *context, unsigned worker, size_t item);

/* Runs the task for each item, in no set order, and returns when all are done. `cost` is a rough
 * count of the steps in one item: a small job stays on the calling thread. */
void parallel_for(size_t items, size_t cost, parallel_task *task, void *context);

/* Runs `task` at a lower scheduling priority than the caller's, and waits for it. It takes a thread
 * of its own, because without privilege a thread cannot get its priority back. */
void run_niced(void (*task)(void *context), void *context);
