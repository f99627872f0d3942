/* What the parts of a replica share: replica.c (records and log), peers.c (channels), feed.c (the
 * leader's side of the stream), follow.c (the follower's), intake.c (a snapshot as it arrives) and
 * export.c (for backups). Private to sync/. */
#pragma once

#include "proto/sync.pb-c.h"
#include "sync/peers.h"
#include "sync/store_writer.h"

struct channel {
    struct replica *replica;
    const struct channel_ops *ops;
    void *connection;
    struct peer *peer; /* NULL until its Hello */
    bool closing, has_spoken;
    millis heard_at, sent_at;
    struct channel *prev, *next;
};

/* What the leader is sending to one follower. */
struct feed {
    struct channel *channel; /* NULL if it has not subscribed */
    uint64_t subscription;
    struct batch *sending;
    struct records_view *unsent; /* of a snapshot, `sending` is only the next piece */
    bool is_snapshot, has_begun;
    size_t next_change;
    struct stamp sent;
    bool has_acked;
    uint64_t acked;
    millis complete_at; /* when it last had everything; 0 if never */
    millis promised_until;
};

struct peer {
    uint64_t id;
    unsigned version;
    struct blob *presence;
    struct feed feed;
};

typedef VECTOR(struct batch *) batch_list;

/* The records that will replace this member's, and how they differ from those. */
struct intake {
    struct records records;
    struct unsaved unsaved;
    struct batch *watched;
    batch_list old_log;
    uint64_t began_at; /* by the clock of the member's records */
};

struct follow {
    struct channel *channel;
    uint64_t subscription;
    struct batch *arriving;
    struct intake *intake; /* if there is one, `arriving` holds only its stamp */
    uint64_t promised_by;
    millis vouched_at, current_until;
};

struct barrier {
    uint64_t sequence, stored;
    millis deadline;
    barrier_callback *done;
    void *context;
    struct barrier *prev, *next;
};

struct watcher {
    const char *pattern;
    record_visitor *visit;
    void *context;
};

struct note_route {
    const char *topic;
    const ProtobufCMessageDescriptor *type;
    note_handler *handle;
    void *context;
};

struct peer_watch {
    void (*changed)(void *context, uint64_t id);
    void *context;
};

struct replica {
    struct loop *loop;
    struct replica_options options;
    uint64_t instance;
    uint64_t led_epoch; /* never used again, though a split's winner may bring a lower one */
    uint64_t leader;
    millis inherited_until; /* the process before this one may have promised leases until then */
    millis promised_until;  /* the end of the last lease that this process has promised to anyone */
    bool expects_stranger;  /* one who may hold such a lease has never connected */

    struct records records, local;
    struct stamp stamp;
    bool whole; /* false while it holds only what was stored, which no stamp describes */
    struct batch *open;
    batch_list log; /* recent batches, oldest first */
    size_t log_size;
    struct store_writer *writer;
    VECTOR(struct watcher) watchers;
    struct barrier *barriers;
    struct export *exports;
    struct timer commit, heartbeat;

    struct channel *channels;
    VECTOR(struct peer *) peers;
    struct blob *presence;
    VECTOR(struct peer_watch) peer_watches;
    VECTOR(struct note_route) note_routes;
    const struct replica_gate *gate;
    void *gate_context;
    struct follow follow;
};

/* replica.c */
void replica_commit(struct replica *replica);
bool key_is_local(const char *key);
void replica_apply(struct replica *replica, struct batch *batch);
/* Leaves the member's old records and log in `intake`. */
void replica_apply_snapshot(struct replica *replica, struct intake *intake, struct stamp stamp);
void replica_review_barriers(struct replica *replica);

/* peers.c */
void channel_send(struct channel *channel, const Smd__Frame *frame);
struct channel *channel_to(const struct replica *replica, uint64_t id);
void peers_heartbeat(struct replica *replica);
Smd__Stamp stamp_to_wire(struct stamp stamp);
struct stamp stamp_from_wire(const Smd__Stamp *stamp);

/* feed.c */
void feed_on_ack(struct channel *channel, const Smd__Ack *ack);
void feed_pump(struct replica *replica, struct feed *feed);
/* Stops sending, but keeps the promise already made. */
void feed_stop(struct feed *feed);
void feed_describe(const struct replica *replica, const struct feed *feed, struct peer_view *view);

/* follow.c */
void follow_restart(struct replica *replica);
void follow_send_ack(struct replica *replica);
void follow_on_part(struct channel *channel, const Smd__Part *part);
void follow_on_echo(struct channel *channel, const Smd__Echo *echo);

/* intake.c. The member's records must not change while one arrives. */
struct intake *intake_new(const struct replica *replica);
void intake_add(struct replica *replica, struct intake *intake, const struct change *record);
/* After the last record. */
void intake_note_deletions(struct replica *replica, struct intake *intake);
/* On a worker. Accepts NULL. */
void intake_free(struct replica *replica, struct intake *intake);

/* export.c */

/* Before the records are replaced. Each export begins again, in its next turn. */
void exports_rewind(struct replica *replica);
void exports_finish(struct replica *replica);
