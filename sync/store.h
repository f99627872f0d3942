/* Records on disk, in SQLite. One thread at a time may use a store. */
#pragma once

#include "base/error.h"
#include "sync/records.h"

struct store;

/* Locks the file against other processes. A corrupt file is renamed to PATH.corrupt, and the store
 * starts empty. One from a later release is refused. ":memory:" keeps nothing on disk. */
struct store *store_open(const char *path, struct error *error);
void store_close(struct store *store);

/* Every record, as a batch that the caller owns; NULL on failure. */
struct batch *store_load(struct store *store, struct error *error);
/* All of the batch reaches the disk, or none of it. */
bool store_write(struct store *store, const struct batch *batch, struct error *error);
