#include <sys/param.h>

#include <utlist.h>

#include "sync/internal.h"

/* In leases: TCP alone would take many minutes to give up on a host that has lost power. */
enum { SILENT_LEASES = 5, MAX_PEERS = 64 };

Smd__Stamp stamp_to_wire(struct stamp stamp)
{
    Smd__Stamp wire = SMD__STAMP__INIT;

    wire.epoch = stamp.epoch;
    wire.leader = stamp.leader;
    wire.sequence = stamp.sequence;
    wire.began = stamp.began;
    return wire;
}

struct stamp stamp_from_wire(const Smd__Stamp *stamp)
{
    return stamp ? (struct stamp){stamp->epoch, stamp->leader, stamp->sequence, stamp->began}
                 : (struct stamp){0};
}

static struct peer *find_peer(const struct replica *replica, uint64_t id)
{
    EACH(peer, replica->peers)
        if ((*peer)->id == id)
            return *peer;
    return NULL;
}

/* Members dial each other, so there may be two. The one heard from last is surely alive. */
struct channel *channel_to(const struct replica *replica, uint64_t id)
{
    struct channel *channel, *best = NULL;

    DL_FOREACH(replica->channels, channel)
        if (channel->peer && channel->peer->id == id && !channel->closing &&
            (!best || channel->heard_at > best->heard_at + replica->options.lease))
            best = channel;
    return best;
}

void channel_send(struct channel *channel, const Smd__Frame *frame)
{
    if (channel->closing)
        return;
    struct blob *message = message_pack(&frame->base);
    channel->sent_at = loop_now(channel->replica->loop);
    channel->ops->send(channel->connection, message);
    blob_unref(message);
}

static void refuse(struct channel *channel, const char *why)
{
    if (!channel->closing)
        channel->ops->close(channel->connection, why);
    channel->closing = true;
}

static void send_presence(struct channel *channel)
{
    const struct blob *presence = channel->replica->presence;
    Smd__Frame frame = SMD__FRAME__INIT;

    if (!presence || !channel->peer)
        return;
    frame.body_case = SMD__FRAME__BODY_PRESENCE;
    frame.presence = bytes_field(presence->bytes, presence->size);
    channel_send(channel, &frame);
}

struct channel *channel_attach(struct replica *replica, const struct channel_ops *ops,
                               void *connection)
{
    struct channel *channel = NEW(struct channel);
    Smd__Hello hello = SMD__HELLO__INIT;
    Smd__Frame frame = SMD__FRAME__INIT;

    *channel = (struct channel){replica, ops, connection, .heard_at = loop_now(replica->loop)};
    DL_APPEND(replica->channels, channel);
    hello.version = STREAM_VERSION;
    hello.oldest_version = OLDEST_STREAM_VERSION;
    hello.cluster = (char *)replica->options.cluster;
    hello.id = replica->options.id;
    hello.instance = replica->instance;
    frame.body_case = SMD__FRAME__BODY_HELLO;
    frame.hello = &hello;
    channel_send(channel, &frame);
    return channel;
}

static void report_change(struct replica *replica, const struct peer *peer)
{
    EACH(watch, replica->peer_watches)
        watch->changed(watch->context, peer->id);
}

void channel_detach(struct channel *channel)
{
    struct replica *replica = channel->replica;
    struct peer *peer = channel->peer;
    bool was_followed = replica->follow.channel == channel;

    if (peer && peer->feed.channel == channel)
        feed_stop(&peer->feed);
    DL_DELETE(replica->channels, channel);
    free(channel);
    if (was_followed)
        follow_restart(replica);
    if (peer && !channel_to(replica, peer->id))
        report_change(replica, peer);
}

void channel_drained(struct channel *channel)
{
    if (channel->peer && channel->peer->feed.channel == channel)
        feed_pump(channel->replica, &channel->peer->feed);
}

static bool is_welcome(const struct replica *replica, const Smd__Hello *hello, struct error *why)
{
    if (hello->oldest_version > STREAM_VERSION || hello->version < OLDEST_STREAM_VERSION)
        return fail(why, "it speaks stream versions %u to %u, and this member %d to %d",
                    hello->oldest_version, hello->version, OLDEST_STREAM_VERSION, STREAM_VERSION);
    if (strcmp(hello->cluster, replica->options.cluster) != 0)
        return fail(why, "it belongs to cluster '%.64s', not '%s'", hello->cluster,
                    replica->options.cluster);
    if (!hello->id || hello->id == replica->options.id)
        return fail(why, "it has this member's own port GUID, or none");
    if (!find_peer(replica, hello->id) && replica->peers.count == MAX_PEERS)
        return fail(why, "a cluster holds at most %d other members", MAX_PEERS);
    return true;
}

static void on_hello(struct channel *channel, const Smd__Hello *hello)
{
    struct replica *replica = channel->replica;
    struct error why;

    if (!is_welcome(replica, hello, &why)) {
        bool is_self = hello->id == replica->options.id && hello->instance == replica->instance;

        refuse(channel, is_self ? NULL : why.text);
        return;
    }
    channel->peer = find_peer(replica, hello->id);
    if (!channel->peer) {
        channel->peer = NEW(struct peer);
        channel->peer->id = hello->id;
        PUSH(replica->peers, channel->peer);
    }
    channel->peer->version = hello->version;
    if (replica->gate)
        replica->gate->greet(replica->gate_context, hello->id, hello->instance);
    send_presence(channel);
    follow_send_ack(replica);
    report_change(replica, channel->peer);
}

static void on_presence(struct channel *channel, ProtobufCBinaryData presence)
{
    /* Two channels do not keep order between them, so only one is believed. */
    if (channel->peer->presence && channel_to(channel->replica, channel->peer->id) != channel)
        return;
    struct blob *said = blob_copy(presence.data, presence.len);
    bool is_news = !blob_equal(said, channel->peer->presence);
    blob_replace(&channel->peer->presence, said);
    if (is_news || !channel->has_spoken)
        report_change(channel->replica, channel->peer);
    channel->has_spoken = true;
}

static bool may_pass(const struct replica *replica, uint64_t id, const char *topic,
                     const ProtobufCMessage *body, bool is_incoming)
{
    return !replica->gate ||
           replica->gate->may_pass(replica->gate_context, id, topic, body, is_incoming);
}

static void on_note(struct channel *channel, const Smd__Note *note)
{
    EACH(route, channel->replica->note_routes) {
        ProtobufCMessage *body =
            strcmp(route->topic, note->topic)
                ? NULL
                : protobuf_c_message_unpack(route->type, NULL, note->body.len, note->body.data);

        if (body && may_pass(channel->replica, channel->peer->id, note->topic, body, true))
            route->handle(route->context, channel->peer->id, body);
        message_free(body);
    }
}

static void dispatch(struct channel *channel, const Smd__Frame *frame)
{
    switch (frame->body_case) {
    case SMD__FRAME__BODY_PRESENCE:
        on_presence(channel, frame->presence);
        break;
    case SMD__FRAME__BODY_ACK:
        feed_on_ack(channel, frame->ack);
        break;
    case SMD__FRAME__BODY_PART:
        follow_on_part(channel, frame->part);
        break;
    case SMD__FRAME__BODY_ECHO:
        follow_on_echo(channel, frame->echo);
        break;
    case SMD__FRAME__BODY_NOTE:
        on_note(channel, frame->note);
        break;
    default:
        break;
    }
}

void channel_receive(struct channel *channel, const uint8_t *message, size_t size)
{
    if (channel->closing)
        return;
    Smd__Frame *frame = smd__frame__unpack(NULL, size, message);
    channel->heard_at = loop_now(channel->replica->loop);
    if (!frame)
        refuse(channel, "it sent a malformed frame");
    else if (channel->peer)
        dispatch(channel, frame);
    else if (frame->body_case == SMD__FRAME__BODY_HELLO)
        on_hello(channel, frame->hello);
    else
        refuse(channel, "it did not start with a greeting");
    message_free(frame);
}

void peers_heartbeat(struct replica *replica)
{
    millis now = loop_now(replica->loop);
    struct channel *channel;

    DL_FOREACH(replica->channels, channel) {
        if (now - channel->heard_at > SILENT_LEASES * replica->options.lease)
            refuse(channel, "it has gone silent");
        else if (now - channel->sent_at < replica->options.lease / 4)
            continue;
        /* Saying it again keeps the channel alive, and covers a change of the believed channel. */
        else if (replica->presence && channel->peer)
            send_presence(channel);
        else
            channel_send(channel, &(Smd__Frame)SMD__FRAME__INIT);
    }
}

size_t replica_peer_count(const struct replica *replica)
{
    return replica->peers.count;
}

struct peer_view replica_peer_at(const struct replica *replica, size_t index)
{
    return replica_peer(replica, replica->peers.items[index]->id);
}

struct peer_view replica_peer(const struct replica *replica, uint64_t id)
{
    const struct peer *peer = find_peer(replica, id);
    const struct channel *channel = channel_to(replica, id);
    struct peer_view view = {.id = id, .lag = NEVER};

    if (!peer)
        return view;
    view.linked = channel && loop_now(replica->loop) - channel->heard_at < replica->options.lease;
    view.version = peer->version;
    view.presence = peer->presence;
    feed_describe(replica, &peer->feed, &view);
    return view;
}

void replica_announce(struct replica *replica, const ProtobufCMessage *presence)
{
    struct blob *packed = message_pack(presence);
    bool is_new = !blob_equal(packed, replica->presence);
    struct channel *channel;

    blob_replace(&replica->presence, packed);
    DL_FOREACH(replica->channels, channel)
        if (is_new)
            send_presence(channel);
}

void replica_on_peer(struct replica *replica, void (*changed)(void *context, uint64_t id),
                     void *context)
{
    PUSH(replica->peer_watches, (struct peer_watch){changed, context});
}

void replica_set_gate(struct replica *replica, const struct replica_gate *gate, void *context)
{
    replica->gate = gate;
    replica->gate_context = context;
}

void replica_expect(struct replica *replica, uint64_t id, millis time)
{
    struct peer *peer = find_peer(replica, id);

    replica->expects_stranger |= !peer;
    if (peer)
        peer->feed.promised_until = MAX(MAX(peer->feed.promised_until, replica->inherited_until),
                                        loop_now(replica->loop) + time);
}

bool replica_send_note(struct replica *replica, uint64_t to, const char *topic,
                       const ProtobufCMessage *body)
{
    struct channel *channel = channel_to(replica, to);
    Smd__Note note = SMD__NOTE__INIT;
    Smd__Frame frame = SMD__FRAME__INIT;

    if (!channel || !may_pass(replica, to, topic, body, false))
        return false;
    struct blob *packed = message_pack(body);
    note.topic = (char *)topic;
    note.body = bytes_field(packed->bytes, packed->size);
    frame.body_case = SMD__FRAME__BODY_NOTE;
    frame.note = &note;
    channel_send(channel, &frame);
    blob_unref(packed);
    return true;
}

void replica_on_note(struct replica *replica, const char *topic,
                     const ProtobufCMessageDescriptor *type, note_handler *handle, void *context)
{
    PUSH(replica->note_routes, (struct note_route){topic, type, handle, context});
}
