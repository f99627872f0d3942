/* Records on disk, in SQLite, each with a checksum. One thread at a time may use a store. */
#pragma once

#include "base/error.h"
#include "sync/records.h"

struct store;

/* Locks the file against other processes. One from a later release is refused. One that SQLite
 * cannot read is set aside, and leaves only the record "damage". ":memory:" keeps nothing on disk.
 */
struct store *store_open(const char *path, struct error *error);
void store_close(struct store *store);

/* Every sound record, as a batch that the caller owns, in which the last under a key counts. If any
 * is damaged, the file is set aside, and the record "damage" names them. NULL on failure. */
struct batch *store_load(struct store *store, struct error *error);
/* All of the batch reaches the disk, or none of it. */
bool store_write(struct store *store, const struct batch *batch, struct error *error);

/* Keeps the file as PATH.foreign, and goes on with a new one, which holds only the record
 * "local/set-aside". `reason` continues "The store ...". */
bool store_set_aside_foreign(struct store *store, const char *reason, struct error *error);
