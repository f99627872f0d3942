/* The other members, as the stream shows them, and the channels that carry it. */
#pragma once

#include "sync/replica.h"

/* Version 2 has the frames of 1. Its members also understand records and notes that 1 does not. */
enum { STREAM_VERSION = 2, OLDEST_STREAM_VERSION = 1, MAX_FRAME_SIZE = 32 << 20 };

struct peer_view {
    uint64_t id;
    unsigned version;            /* of the stream, as it last said; 0 if it was never met */
    bool linked;                 /* it has been heard from lately */
    const struct blob *presence; /* the last that it announced; borrowed, and may be NULL */
    /* These three mean something only on the leader. */
    bool in_sync;
    uint64_t batches_behind;
    millis lag; /* since it was last known to have everything; NEVER if it never was */
};

size_t replica_peer_count(const struct replica *replica);
struct peer_view replica_peer_at(const struct replica *replica, size_t index);
/* All zero but for `id` and `lag` if that member has never been met. */
struct peer_view replica_peer(const struct replica *replica, uint64_t id);

/* Tells every peer, now and on meeting, unless it is what was last announced. */
void replica_announce(struct replica *replica, const ProtobufCMessage *presence);
/* Called when a peer connects or announces something new, or its last channel closes. */
void replica_on_peer(struct replica *replica, void (*changed)(void *context, uint64_t id),
                     void *context);
/* A new leader calls this for a member that may still believe in the old one. Barriers then wait
 * for it to follow, for at most `time`, or until any lease from before a restart has run out. */
void replica_expect(struct replica *replica, uint64_t id, millis time);

/* Notes are not retried. False if there is no channel to that member. */
bool replica_send_note(struct replica *replica, uint64_t to, const char *topic,
                       const ProtobufCMessage *body);
/* The message is freed when the handler returns. `topic` is borrowed. */
typedef void note_handler(void *context, uint64_t from, const ProtobufCMessage *body);
void replica_on_note(struct replica *replica, const char *topic,
                     const ProtobufCMessageDescriptor *type, note_handler *handle, void *context);

/* Decides what is taken from a peer. Without a gate, everything is. */
struct replica_gate {
    /* On each new channel, before anything else is sent. `instance` changes when the peer restarts.
     */
    void (*greet)(void *context, uint64_t id, uint64_t instance);
    bool (*may_pass)(void *context, uint64_t id, const char *topic, const ProtobufCMessage *body,
                     bool is_incoming);
    bool (*may_follow)(void *context, uint64_t leader);
    /* A snapshot that is refused is asked for again, at the next heartbeat. */
    bool (*may_replace)(void *context, uint64_t leader, const struct records *snapshot);
};

void replica_set_gate(struct replica *replica, const struct replica_gate *gate, void *context);

/* A transport attaches one channel for each authenticated connection. Messages arrive whole and in
 * order. None of these operations calls back into the replica before it returns. */
struct channel;

struct channel_ops {
    void (*send)(void *connection, const struct blob *message);
    size_t (*backlog)(void *connection);
    /* The transport closes it and then detaches. `why` is NULL if a member dialled itself. */
    void (*close)(void *connection, const char *why);
};

struct channel *channel_attach(struct replica *replica, const struct channel_ops *ops,
                               void *connection);
void channel_receive(struct channel *channel, const uint8_t *message, size_t size);
/* The backlog has shrunk. */
void channel_drained(struct channel *channel);
void channel_detach(struct channel *channel);
