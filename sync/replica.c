#include <sys/param.h>

#include <utlist.h>

#include "sync/internal.h"

/* A follower that falls further behind than the log reaches gets a snapshot. */
enum { LOG_BYTES = 16 << 20, LOG_BATCHES = 1024 };

bool key_is_local(const char *key)
{
    return key_matches(key, "local/");
}

static bool apply_change(struct replica *replica, const struct change *change)
{
    struct records *records = key_is_local(change->key) ? &replica->local : &replica->records;
    bool was_stored;

    if (!records_apply_over(records, change, &was_stored))
        return false;
    if (was_stored || change->stored)
        store_writer_queue(replica->writer, change->key, change->stored ? change->value : NULL);
    return true;
}

static void set_stamp(struct replica *replica, struct stamp stamp)
{
    Smd__Stamp epoch = stamp_to_wire((struct stamp){.epoch = stamp.epoch});

    replica->stamp = stamp;
    replica_put(replica, EPOCH_KEY, &epoch.base, STORED);
}

static void trim_log(struct replica *replica, size_t keep)
{
    size_t dropped = 0, count = replica->log.count;

    while (dropped < count &&
           (count - dropped > keep || (replica->log_size > LOG_BYTES && count - dropped > 1))) {
        replica->log_size -= replica->log.items[dropped]->size;
        batch_unref(replica->log.items[dropped++]);
    }
    replica->log.count -= dropped;
    for (size_t i = 0; dropped && i < replica->log.count; i++)
        replica->log.items[i] = replica->log.items[i + dropped];
}

static void append_to_log(struct replica *replica, struct batch *batch)
{
    batch->made_at = loop_now(replica->loop);
    PUSH(replica->log, batch_ref(batch));
    replica->log_size += batch->size;
    trim_log(replica, LOG_BATCHES);
}

static void seal(struct replica *replica, struct stamp stamp)
{
    struct batch *batch = replica->open ? replica->open : batch_new();

    replica->open = NULL;
    batch->after = replica->whole ? replica->stamp : (struct stamp){0};
    batch->stamp = stamp;
    replica->whole = true;
    set_stamp(replica, stamp);
    append_to_log(replica, batch);
    batch_unref(batch);
    EACH(peer, replica->peers)
        feed_pump(replica, &(*peer)->feed);
}

void replica_commit(struct replica *replica)
{
    struct stamp next = replica->stamp;

    next.sequence++;
    if (replica->open)
        seal(replica, next);
}

static void tell_watchers(const struct replica *replica, const struct change *change)
{
    EACH(watcher, replica->watchers)
        if (key_matches(change->key, watcher->pattern))
            watcher->visit(watcher->context, change->key, change->value);
}

void replica_apply(struct replica *replica, struct batch *batch)
{
    VECTOR(const struct change *) effective = {0};

    EACH(change, batch->changes)
        if (!key_is_local(change->key) && apply_change(replica, change))
            PUSH(effective, change);
    append_to_log(replica, batch);
    set_stamp(replica, batch->stamp);
    EACH(change, effective)
        tell_watchers(replica, *change);
    free(effective.items);
}

void replica_apply_snapshot(struct replica *replica, struct intake *intake, struct stamp stamp)
{
    intake_note_deletions(replica, intake);
    exports_rewind(replica);
    struct records old = replica->records;
    replica->records = intake->records;
    intake->records = old;
    store_writer_queue_all(replica->writer, &intake->unsaved);
    intake->old_log = replica->log;
    replica->log = (batch_list){0};
    replica->log_size = 0;
    replica->whole = true;
    set_stamp(replica, stamp);
    EACH(change, intake->watched->changes)
        tell_watchers(replica, change);
}

/* When a barrier may pass if nothing more is heard: now or earlier if it may pass already. */
static millis passes_at(const struct replica *replica, const struct barrier *barrier)
{
    millis at = replica->expects_stranger ? replica->inherited_until : 0;

    if (store_writer_written(replica->writer) < barrier->stored &&
        !store_writer_fault(replica->writer))
        return barrier->deadline;
    EACH(peer, replica->peers) {
        const struct feed *feed = &(*peer)->feed;

        if (!feed->has_acked || feed->acked < barrier->sequence)
            at = MAX(at, MIN(feed->promised_until, barrier->deadline));
    }
    return at;
}

static void release_barrier(struct replica *replica, struct barrier *barrier, bool passed)
{
    struct barrier released = *barrier;

    DL_DELETE(replica->barriers, barrier);
    free(barrier);
    released.done(released.context, passed);
}

static void on_commit_timer(void *context)
{
    struct replica *replica = context;
    millis now = loop_now(replica->loop);

    replica_commit(replica);
    while (replica->barriers && replica->barriers->sequence <= replica->stamp.sequence) {
        millis at = passes_at(replica, replica->barriers);

        if (at > now && replica_leads(replica)) {
            timer_start_within(&replica->commit, at - now);
            break;
        }
        release_barrier(replica, replica->barriers, replica_leads(replica));
    }
}

void replica_review_barriers(struct replica *replica)
{
    if (replica->barriers)
        timer_start_within(&replica->commit, 0);
}

void replica_barrier(struct replica *replica, enum keeping keeping, barrier_callback *done,
                     void *context)
{
    struct barrier *barrier = NEW(struct barrier);

    *barrier = (struct barrier){
        .sequence = replica_leads(replica) ? replica->stamp.sequence + (replica->open != NULL) : 0,
        .stored = keeping == STORED ? store_writer_queued(replica->writer) : 0,
        .deadline = MAX(loop_now(replica->loop) + replica->options.lease, replica->promised_until),
        .done = done,
        .context = context,
    };
    DL_APPEND(replica->barriers, barrier);
    replica_review_barriers(replica);
}

void replica_cancel_barriers(struct replica *replica, const void *context)
{
    struct barrier *barrier, *next;

    DL_FOREACH_SAFE(replica->barriers, barrier, next)
        if (barrier->context == context) {
            DL_DELETE(replica->barriers, barrier);
            free(barrier);
        }
}

void replica_end_barriers(struct replica *replica)
{
    replica_follow(replica, 0);
    while (replica->barriers)
        release_barrier(replica, replica->barriers, false);
}

static void on_stored(void *context)
{
    replica_review_barriers(context);
}

static void on_heartbeat(void *context)
{
    struct replica *replica = context;

    timer_start_on_beat(&replica->heartbeat, replica->options.heartbeat);
    follow_send_ack(replica);
    peers_heartbeat(replica);
}

struct replica *replica_new(struct loop *loop, struct store *store,
                            const struct replica_options *options, struct error *error)
{
    struct batch *stored = store_load(store, error);

    if (!stored)
        return NULL;
    struct replica *replica = NEW(struct replica);
    replica->loop = loop;
    replica->options = *options;
    replica->instance = loop_wall_clock(loop);
    replica->writer = store_writer_new(loop, store, on_stored, replica);
    EACH(change, stored->changes)
        records_apply(key_is_local(change->key) ? &replica->local : &replica->records, change);
    batch_unref(stored);

    Smd__Stamp *epoch = message_unpack(&smd__stamp__descriptor, replica_get(replica, EPOCH_KEY));
    replica->stamp = stamp_from_wire(epoch);
    message_free(epoch);
    replica->inherited_until = loop_now(loop) + options->lease;
    timer_init(&replica->commit, loop, on_commit_timer, replica);
    timer_init(&replica->heartbeat, loop, on_heartbeat, replica);
    timer_start(&replica->heartbeat, options->heartbeat);
    return replica;
}

void replica_retime(struct replica *replica, millis heartbeat, millis lease)
{
    replica->options.heartbeat = heartbeat;
    replica->options.lease = lease;
    timer_start_within(&replica->heartbeat, heartbeat);
}

void replica_free(struct replica *replica)
{
    if (!replica)
        return;
    exports_finish(replica);
    replica_end_barriers(replica);
    timer_stop(&replica->commit);
    timer_stop(&replica->heartbeat);
    store_writer_free(replica->writer);
    trim_log(replica, 0);
    EACH(peer, replica->peers) {
        blob_unref((*peer)->presence);
        free(*peer);
    }
    records_clear(&replica->records);
    records_clear(&replica->local);
    blob_unref(replica->presence);
    free(replica->log.items);
    free(replica->peers.items);
    free(replica->watchers.items);
    free(replica->note_routes.items);
    free(replica->peer_watches.items);
    free(replica);
}

void replica_follow(struct replica *replica, uint64_t leader)
{
    if (replica->leader == leader)
        return;
    replica_commit(replica);
    replica->leader = leader;
    EACH(peer, replica->peers) {
        feed_stop(&(*peer)->feed);
        (*peer)->feed = (struct feed){0};
    }
    follow_restart(replica);
    while (replica->barriers && replica->barriers->sequence)
        release_barrier(replica, replica->barriers, false);
}

void replica_lead(struct replica *replica, uint64_t after_epoch)
{
    replica_follow(replica, replica->options.id);
    replica->led_epoch = MAX(MAX(after_epoch, replica->stamp.epoch), replica->led_epoch) + 1;
    seal(replica, (struct stamp){replica->led_epoch, replica->options.id,
                                 replica->stamp.sequence + 1, loop_wall_clock(replica->loop)});
}

uint64_t replica_id(const struct replica *replica)
{
    return replica->options.id;
}

bool replica_leads(const struct replica *replica)
{
    return replica->leader == replica->options.id;
}

uint64_t replica_leader(const struct replica *replica)
{
    return replica->leader;
}

struct stamp replica_stamp(const struct replica *replica)
{
    return replica->stamp;
}

bool replica_is_saved(const struct replica *replica)
{
    return store_writer_written(replica->writer) == store_writer_queued(replica->writer);
}

const char *replica_store_fault(const struct replica *replica)
{
    return store_writer_fault(replica->writer);
}

static const struct records *records_holding(const struct replica *replica, const char *key)
{
    return key_is_local(key) ? &replica->local : &replica->records;
}

const struct blob *replica_get(const struct replica *replica, const char *key)
{
    const struct record *record = records_find(records_holding(replica, key), key);

    return record ? record->value : NULL;
}

void replica_each(const struct replica *replica, const char *prefix, record_visitor *visit,
                  void *context)
{
    const struct record *record, *next;

    DL_FOREACH_SAFE(records_family(records_holding(replica, prefix), prefix), record, next)
        if (key_matches(record->key, prefix))
            visit(context, record->key, record->value);
}

bool replica_has_any(const struct replica *replica, const char *pattern)
{
    const struct record *record;

    DL_FOREACH(records_family(records_holding(replica, pattern), pattern), record)
        if (key_matches(record->key, pattern))
            return true;
    return false;
}

void replica_watch(struct replica *replica, const char *pattern, record_visitor *visit,
                   void *context)
{
    PUSH(replica->watchers, (struct watcher){pattern, visit, context});
}

bool replica_write(struct replica *replica, const struct change *change)
{
    if (key_is_local(change->key))
        return apply_change(replica, change);
    if (!replica_leads(replica) || !apply_change(replica, change))
        return false;
    if (!replica->open) {
        replica->open = batch_new();
        timer_start_within(&replica->commit, 0);
    }
    batch_add(replica->open, change->key, change->value, change->stored);
    return true;
}

bool replica_put(struct replica *replica, const char *key, const ProtobufCMessage *value,
                 enum keeping keeping)
{
    /* `key` may belong to the record that this deletes. */
    struct change change = {xstrdup(key), value ? message_pack(value) : NULL,
                            value && keeping == STORED};
    bool changed = replica_write(replica, &change);

    free(change.key);
    blob_unref(change.value);
    return changed;
}

void replica_restore(struct replica *replica, const char *key, struct blob *value)
{
    struct change change = {(char *)key, value, value != NULL};

    if (replica_write(replica, &change))
        tell_watchers(replica, &change);
}

void replica_delete(struct replica *replica, const char *key)
{
    replica_put(replica, key, NULL, MIRRORED);
}
