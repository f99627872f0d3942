/* One member's copy of the replicated records. The leader changes them, and streams the changes in
 * stamped batches; followers apply each batch whole. Who leads is decided elsewhere.
 *
 * Everything runs on the loop's thread. Callbacks must not free the replica. */
#pragma once

#include "base/framing.h"
#include "base/loop.h"
#include "sync/store.h"

struct replica;

struct replica_options {
    uint64_t id;
    const char *cluster;
    millis heartbeat;
    millis lease; /* how long a barrier waits for a follower that has gone quiet */
};

/* Borrows the store, and starts from what it holds. NULL if that cannot be read. */
struct replica *replica_new(struct loop *loop, struct store *store,
                            const struct replica_options *options, struct error *error);
/* Every channel must have been detached. */
/* Changes those two options. */
void replica_retime(struct replica *replica, millis heartbeat, millis lease);
void replica_free(struct replica *replica);

/* Roles. Following 0 follows nobody, and keeps the records as they are. */
void replica_lead(struct replica *replica, uint64_t after_epoch);
void replica_follow(struct replica *replica, uint64_t leader);
uint64_t replica_id(const struct replica *replica);
bool replica_leads(const struct replica *replica);
uint64_t replica_leader(const struct replica *replica);
struct stamp replica_stamp(const struct replica *replica);
/* Whether the records held everything on which `leader` had passed a barrier by `time`. */
bool replica_was_current(const struct replica *replica, uint64_t leader, millis time);
/* How long ago a leader last vouched for the records; NEVER if none has. */
millis replica_staleness(const struct replica *replica);
/* Whether every change that should be on this member's disk is. */
bool replica_is_saved(const struct replica *replica);
/* Why the store cannot be written, or NULL. */
const char *replica_store_fault(const struct replica *replica);

/* Reading. A value is borrowed, until the records next change. */
const struct blob *replica_get(const struct replica *replica, const char *key);
/* `value` is NULL for a deletion. */
typedef void record_visitor(void *context, const char *key, const struct blob *value);
/* `prefix` ends in a slash. In no set order; the visitor may delete the record that it is given,
 * and no other. */
void replica_each(const struct replica *replica, const char *prefix, record_visitor *visit,
                  void *context);
bool replica_has_any(const struct replica *replica, const char *pattern);
/* Reports changes that arrive from a leader, after their whole batch is applied. `pattern` is as
 * for key_matches, and borrowed. Watchers last as long as the replica. */
void replica_watch(struct replica *replica, const char *pattern, record_visitor *visit,
                   void *context);

/* Writing. Changes show at once, and those of one turn of the loop travel as one batch. They are
 * ignored unless this replica leads. Keys under "local/" are the exception: any member writes its
 * own, and they are stored but never sent. A NULL value deletes. Returns whether anything changed.
 */
enum keeping { MIRRORED, STORED };
bool replica_put(struct replica *replica, const char *key, const ProtobufCMessage *value,
                 enum keeping keeping);
/* The same, for a value that is packed already. It borrows the change. */
bool replica_write(struct replica *replica, const struct change *change);
void replica_delete(struct replica *replica, const char *key);
/* Writes or deletes a stored record behind the backs of its readers, and so tells its watchers. */
void replica_restore(struct replica *replica, const char *key, struct blob *value);
/* Gathers the stored records that are not local, and their epoch, as they were at one moment. It
 * takes many turns of the loop, or ends in replica_free. `done` owns the batch, and may hand it to
 * a worker. */
typedef void export_callback(void *context, struct batch *records);
void replica_export(struct replica *replica, export_callback *done, void *context);

/* Calls back, never at once, when every follower has the changes made so far or has been waited for
 * as long as it was promised. With STORED it also waits, as briefly, for this member's disk.
 * `passed` is false if this replica stopped leading first. */
typedef void barrier_callback(void *context, bool passed);
void replica_barrier(struct replica *replica, enum keeping keeping, barrier_callback *done,
                     void *context);
void replica_cancel_barriers(struct replica *replica, const void *context);
/* For shutting down: stops leading, and fails every barrier now. */
void replica_end_barriers(struct replica *replica);
