/* The members' network: ordered and reliable, but it can stall for any length of time. */
#include <sys/param.h>

#include "tests/support/world_internal.h"

/* One end of a connection. */
struct wire {
    struct site *site;
    struct wire *far;
    struct channel *channel; /* NULL once this end is closed */
    size_t unsent;
};

bool world_wire_is_held(const struct wire *wire)
{
    return wire->site->off_network || wire->far->site->off_network;
}

static millis arrival(const struct wire *from)
{
    return from->site->clock + 1 + from->site->world->stream_lag_ms;
}

static void detach(struct wire *wire)
{
    struct channel *channel = wire->channel;

    wire->channel = NULL;
    if (channel)
        channel_detach(channel);
}

static void on_closed(struct world *world, struct packet *packet)
{
    detach(packet->wire);
}

static void hang_up(struct wire *wire)
{
    world_post(wire->site->world,
               (struct packet){arrival(wire), on_closed, wire->far->site, .wire = wire->far});
    detach(wire);
}

static void on_drained(struct world *world, struct packet *packet)
{
    if (packet->wire->channel)
        channel_drained(packet->wire->channel);
}

static void on_message(struct world *world, struct packet *packet)
{
    struct wire *sender = packet->wire->far;

    sender->unsent -= packet->bytes->size;
    if (packet->bytes->size > 1024 && sender->channel)
        world_post(world, (struct packet){world->now, on_drained, sender->site, .wire = sender});
    if (packet->wire->channel)
        channel_receive(packet->wire->channel, packet->bytes->bytes, packet->bytes->size);
}

static void send_message(void *context, const struct blob *message)
{
    struct wire *wire = context;

    wire->unsent += message->size;
    world_post(wire->site->world,
               (struct packet){arrival(wire), on_message, wire->far->site, .wire = wire->far,
                               .bytes = blob_ref((struct blob *)message)});
}

static size_t backlog(void *context)
{
    return ((struct wire *)context)->unsent;
}

static void close_now(struct world *world, struct packet *packet)
{
    struct wire *wire;

    memcpy(&wire, packet->bytes->bytes, sizeof(wire));
    if (wire->channel)
        hang_up(wire);
}

static void close_wire(void *context, const char *why)
{
    struct wire *wire = context;

    world_post(wire->site->world, (struct packet){wire->site->clock, close_now, wire->site,
                                                  .bytes = blob_copy(&wire, sizeof(wire))});
}

static bool is_connected(const struct world *world, const struct site *a, const struct site *b)
{
    EACH(wire, world->wires)
        if ((*wire)->site == a && (*wire)->far->site == b && (*wire)->channel &&
            (*wire)->far->channel)
            return true;
    return false;
}

static void connect_pair(struct world *world, struct site *a, struct site *b)
{
    static const struct channel_ops ops = {send_message, backlog, close_wire};
    struct wire *near = NEW(struct wire), *far = NEW(struct wire);

    *near = (struct wire){a, far};
    *far = (struct wire){b, near};
    PUSH(world->wires, near);
    PUSH(world->wires, far);
    a->clock = b->clock = world->now;
    near->channel = channel_attach(a->member->replica, &ops, near);
    far->channel = channel_attach(b->member->replica, &ops, far);
}

void world_connect_all(struct world *world)
{
    for (struct site *a = world->sites; a < world->sites + world->site_count; a++)
        for (struct site *b = world->sites; b < a; b++)
            if (site_is_awake(a) && site_is_awake(b) && !a->off_network && !b->off_network &&
                !is_connected(world, a, b))
                connect_pair(world, a, b);
}

void world_disconnect(struct world *world, struct site *site)
{
    EACH(wire, world->wires)
        if ((*wire)->site == site && (*wire)->channel)
            hang_up(*wire);
}

void world_free_wires(struct world *world)
{
    EACH(wire, world->wires)
        free(*wire);
    free(world->wires.items);
}
