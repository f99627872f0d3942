/* Carries changes to the store on a worker, so that a slow or full disk never holds the loop.
 * What cannot be written is kept, and tried again. Private to sync/. */
#pragma once

#include "base/loop.h"
#include "sync/store.h"

struct keeper;

/* Borrows the store, which must outlive the loop's last job. `written` runs after each attempt. */
struct keeper *keeper_new(struct loop *loop, struct store *store, callback *written, void *context);
/* Whatever is still queued is written before the loop's jobs end. */
void keeper_free(struct keeper *keeper);

void keeper_queue(struct keeper *keeper, const char *key, struct blob *value);
/* Counts of changes. One is on disk once `keeper_written` reaches what `keeper_queued` was. */
uint64_t keeper_queued(const struct keeper *keeper);
uint64_t keeper_written(const struct keeper *keeper);
/* Why the last write failed, or NULL. */
const char *keeper_fault(const struct keeper *keeper);
