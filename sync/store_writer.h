/* Carries changes to the store on a worker, so that a slow or full disk never holds the loop.
 * What cannot be written is kept, and tried again. Private to sync/. */
#pragma once

#include "base/loop.h"
#include "sync/store.h"

struct store_writer;

/* By key, so that a full or slow disk cannot make them grow without end. Empty when zeroed. */
struct unsaved {
    struct records puts, erasures;
};

void unsaved_add(struct unsaved *unsaved, const char *key, struct blob *value);
void unsaved_clear(struct unsaved *unsaved);

/* Borrows the store, which must outlive the loop's last job. `written` runs after each attempt. */
struct store_writer *store_writer_new(struct loop *loop, struct store *store, callback *written,
                                      void *context);
/* Whatever is still queued is written before the loop's jobs end. */
void store_writer_free(struct store_writer *writer);

void store_writer_queue(struct store_writer *writer, const char *key, struct blob *value);
/* Takes them over, at no cost for their number. They are written in one transaction. */
void store_writer_queue_all(struct store_writer *writer, struct unsaved *changes);
/* Counts of changes. One is on disk once `store_writer_written` reaches what `store_writer_queued`
 * was. */
uint64_t store_writer_queued(const struct store_writer *writer);
uint64_t store_writer_written(const struct store_writer *writer);
/* Why the last write failed, or NULL. */
const char *store_writer_fault(const struct store_writer *writer);
