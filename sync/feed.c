/* The leader's side of the stream. It sends only as fast as a follower reads, from records that it
 * shares with the log, so a slow follower costs neither time nor memory. */
#include <sys/param.h>

#include "base/crash_point.h"
#include "sync/internal.h"

enum { PART_BYTES = 64 << 10, PARTS_IN_A_TURN = 3, BACKLOG_BYTES = 512 << 10 };

static struct batch *batch_after(const struct replica *replica, struct stamp stamp)
{
    for (size_t i = replica->log.count; stamp.epoch && i--;)
        if (stamp_equal(replica->log.items[i]->after, stamp))
            return replica->log.items[i];
    return NULL;
}

static bool has_sent_all(const struct replica *replica, const struct feed *feed)
{
    return !feed->sending && stamp_equal(feed->sent, replica->stamp);
}

static void start_next(struct replica *replica, struct feed *feed)
{
    struct batch *next = batch_after(replica, feed->sent);

    feed->is_snapshot = !next;
    feed->next_change = 0;
    feed->has_begun = false;
    feed->sending = next ? batch_ref(next) : batch_new();
    if (feed->is_snapshot) {
        feed->sending->stamp = replica->stamp;
        feed->unsent = records_view_open(&replica->records);
    }
}

static void read_on_in_snapshot(struct feed *feed)
{
    struct batch *piece = batch_new();

    piece->stamp = feed->sending->stamp;
    batch_unref(feed->sending);
    feed->sending = piece;
    feed->next_change = 0;
    if (!records_view_read(feed->unsent, piece, PART_BYTES)) {
        records_view_close(feed->unsent);
        feed->unsent = NULL;
    }
}

static void send_part(struct feed *feed)
{
    const struct batch *batch = feed->sending;
    Smd__Stamp after = stamp_to_wire(batch->after), stamp = stamp_to_wire(batch->stamp);
    Smd__Part part = SMD__PART__INIT;
    Smd__Frame frame = SMD__FRAME__INIT;
    VECTOR(Smd__Change) changes = {0};
    VECTOR(Smd__Change *) pointers = {0};
    /* A drill's snapshot is small, and would otherwise have no middle to crash in. */
    size_t limit = crash_point_is_armed(CRASH_IN_SNAPSHOT) ? 4096 : PART_BYTES;

    part.first = !feed->has_begun;
    feed->has_begun = true;
    for (size_t size = 0; size < limit && feed->next_change < batch->changes.count;) {
        const struct change *change = &batch->changes.items[feed->next_change++];
        Smd__Change wire = SMD__CHANGE__INIT;

        wire.key = change->key;
        wire.deleted = !change->value;
        wire.stored = change->stored;
        if (change->value)
            wire.value = bytes_field(change->value->bytes, change->value->size);
        size += strlen(wire.key) + wire.value.len;
        PUSH(changes, wire);
    }
    EACH(change, changes)
        PUSH(pointers, change);
    part.last = !feed->unsent && feed->next_change == batch->changes.count;
    if (feed->is_snapshot && part.last)
        crash_point(CRASH_IN_SNAPSHOT);
    part.subscription = feed->subscription;
    part.after = feed->is_snapshot ? NULL : &after;
    part.stamp = &stamp;
    part.changes = pointers.items;
    part.n_changes = pointers.count;
    frame.body_case = SMD__FRAME__BODY_PART;
    frame.part = &part;
    channel_send(feed->channel, &frame);
    free(changes.items);
    free(pointers.items);
    if (part.last) {
        feed->sent = batch->stamp;
        batch_unref(feed->sending);
        feed->sending = NULL;
    }
}

void feed_pump(struct replica *replica, struct feed *feed)
{
    struct channel *channel = feed->channel;
    size_t parts = 0;

    /* A snapshot must match its stamp, so changes not yet sealed hold it back; sealing pumps. */
    while (channel && !channel->closing && !has_sent_all(replica, feed) &&
           (feed->sending || !replica->open) && parts++ < PARTS_IN_A_TURN &&
           channel->ops->backlog(channel->connection) < BACKLOG_BYTES) {
        if (!feed->sending)
            start_next(replica, feed);
        if (feed->unsent && feed->next_change == feed->sending->changes.count)
            read_on_in_snapshot(feed);
        send_part(feed);
    }
}

void feed_stop(struct feed *feed)
{
    batch_unref(feed->sending);
    feed->sending = NULL;
    records_view_close(feed->unsent);
    feed->unsent = NULL;
    feed->channel = NULL;
}

/* The age of the oldest batch that the follower lacks. */
static millis backlog_age(const struct replica *replica, const struct feed *feed)
{
    uint64_t behind = replica->stamp.sequence - feed->acked;

    if (!feed->has_acked || behind > replica->log.count)
        return NEVER;
    return behind
               ? loop_now(replica->loop) - replica->log.items[replica->log.count - behind]->made_at
               : 0;
}

static void promise(struct replica *replica, struct feed *feed, uint64_t clock)
{
    Smd__Echo echo = SMD__ECHO__INIT;
    Smd__Frame frame = SMD__FRAME__INIT;

    /* The lease may have been shortened, and this echo may never arrive. */
    feed->promised_until =
        MAX(feed->promised_until, loop_now(replica->loop) + replica->options.lease);
    replica->promised_until = MAX(replica->promised_until, feed->promised_until);
    echo.subscription = feed->subscription;
    echo.clock = clock;
    echo.lease_ms = (uint32_t)replica->options.lease;
    frame.body_case = SMD__FRAME__BODY_ECHO;
    frame.echo = &echo;
    channel_send(feed->channel, &frame);
}

void feed_on_ack(struct channel *channel, const Smd__Ack *ack)
{
    struct replica *replica = channel->replica;
    struct feed *feed = &channel->peer->feed;
    struct stamp have = stamp_from_wire(ack->have), ours = replica->stamp;

    if (!replica_leads(replica))
        return;
    if (feed->channel != channel || feed->subscription != ack->subscription) {
        feed_stop(feed);
        feed->channel = channel;
        feed->subscription = ack->subscription;
        feed->sent = have;
    }
    feed->acked = ours.sequence = MIN(have.sequence, ours.sequence);
    feed->has_acked = stamp_equal(have, ours);
    replica_commit(replica);
    feed_pump(replica, feed);

    millis age = backlog_age(replica, feed);
    if (age != NEVER)
        feed->complete_at = loop_now(replica->loop) - age;
    /* A follower that lags gets no new promise, so that it delays barriers only once. */
    if (age < replica->options.lease / 2 && has_sent_all(replica, feed))
        promise(replica, feed, ack->clock);
    replica_review_barriers(replica);
}

void feed_describe(const struct replica *replica, const struct feed *feed, struct peer_view *view)
{
    millis now = loop_now(replica->loop);

    if (!replica_leads(replica) || !feed->complete_at)
        return;
    view->batches_behind = replica->stamp.sequence - feed->acked;
    view->in_sync = feed->channel && feed->has_acked && now < feed->promised_until;
    view->lag = view->in_sync ? backlog_age(replica, feed) : now - feed->complete_at;
}
