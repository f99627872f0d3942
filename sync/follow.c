/* The follower's side of the stream. */
#include "sync/internal.h"

static void drop_arriving(struct replica *replica)
{
    batch_unref(replica->follow.arriving);
    intake_free(replica, replica->follow.intake);
    replica->follow.arriving = NULL;
    replica->follow.intake = NULL;
}

static void unsubscribe(struct replica *replica)
{
    drop_arriving(replica);
    replica->follow.channel = NULL;
    replica->follow.subscription++;
}

void follow_restart(struct replica *replica)
{
    unsubscribe(replica);
    follow_send_ack(replica);
}

void follow_send_ack(struct replica *replica)
{
    struct follow *follow = &replica->follow;
    Smd__Stamp have = stamp_to_wire(replica->stamp);
    Smd__Ack ack = SMD__ACK__INIT;
    Smd__Frame frame = SMD__FRAME__INIT;

    if (!follow->channel &&
        (!replica->gate || replica->gate->may_follow(replica->gate_context, replica->leader)))
        follow->channel = channel_to(replica, replica->leader);
    if (!follow->channel)
        return;
    ack.subscription = follow->subscription;
    ack.have = replica->whole ? &have : NULL;
    ack.clock = loop_now(replica->loop);
    frame.body_case = SMD__FRAME__BODY_ACK;
    frame.ack = &ack;
    channel_send(follow->channel, &frame);
}

static bool is_subscribed(const struct channel *channel, uint64_t subscription)
{
    const struct follow *follow = &channel->replica->follow;

    return follow->channel == channel && follow->subscription == subscription;
}

static bool fits(const struct replica *replica, const Smd__Part *part)
{
    const struct batch *arriving = replica->follow.arriving;

    if (!arriving || !stamp_equal(arriving->stamp, stamp_from_wire(part->stamp)) ||
        !part->after != !!replica->follow.intake)
        return false;
    return !part->after ||
           (replica->whole && stamp_equal(stamp_from_wire(part->after), replica->stamp));
}

/* What has arrived is taken out first, since a watcher may change whom this member follows. */
static void apply_arrived(struct replica *replica)
{
    struct batch *batch = replica->follow.arriving;
    struct intake *intake = replica->follow.intake;

    replica->follow.arriving = NULL;
    replica->follow.intake = NULL;
    if (intake)
        replica_apply_snapshot(replica, intake, batch->stamp);
    else
        replica_apply(replica, batch);
    intake_free(replica, intake);
    batch_unref(batch);
}

void follow_on_part(struct channel *channel, const Smd__Part *part)
{
    struct replica *replica = channel->replica;
    struct follow *follow = &replica->follow;

    if (!is_subscribed(channel, part->subscription))
        return;
    if (part->first) {
        drop_arriving(replica);
        follow->intake = part->after ? NULL : intake_new(replica);
        follow->arriving = batch_new();
        follow->arriving->after = stamp_from_wire(part->after);
        follow->arriving->stamp = stamp_from_wire(part->stamp);
    }
    if (!fits(replica, part)) {
        follow_restart(replica);
        return;
    }
    for (size_t i = 0; i < part->n_changes; i++) {
        const Smd__Change *change = part->changes[i];
        struct blob *value =
            change->deleted ? NULL : blob_copy(change->value.data, change->value.len);

        if (follow->intake)
            intake_add(replica, follow->intake,
                       &(struct change){change->key, value, change->stored});
        else
            batch_add(follow->arriving, change->key, value, change->stored);
        blob_unref(value);
    }
    if (!part->last)
        return;
    if (!part->after && replica->gate &&
        !replica->gate->may_replace(replica->gate_context, channel->peer->id,
                                    &follow->intake->records)) {
        unsubscribe(replica);
        return;
    }
    apply_arrived(replica);
    follow_send_ack(replica);
}

/* The lease runs from this member's own clock, as echoed. Time of arrival would not do: a member
 * that was frozen reads old frames late. */
void follow_on_echo(struct channel *channel, const Smd__Echo *echo)
{
    struct follow *follow = &channel->replica->follow;

    if (!is_subscribed(channel, echo->subscription))
        return;
    follow->promised_by = channel->peer->id;
    follow->vouched_at = echo->clock;
    follow->current_until = echo->clock + echo->lease_ms;
}

bool replica_was_current(const struct replica *replica, uint64_t leader, millis time)
{
    return replica->stamp.leader == leader && replica->follow.promised_by == leader &&
           time < replica->follow.current_until;
}

millis replica_staleness(const struct replica *replica)
{
    return replica->follow.promised_by ? loop_now(replica->loop) - replica->follow.vouched_at
                                       : NEVER;
}
