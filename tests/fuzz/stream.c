/* Bytes from a peer, through the frame decoder, into a follower and into a leader. */
#include "smd/state/state.h"
#include "sync/peers.h"
#include "tests/support/virtual_loop.h"

/* The seed introduces itself with this id. */
enum { PEER = 2 };

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void send_nowhere(void *connection, const struct blob *message)
{
}

static size_t no_backlog(void *connection)
{
    return 0;
}

static void stay_open(void *connection, const char *why)
{
}

static void feed(bool leads, const uint8_t *bytes, size_t size)
{
    static const struct channel_ops ops = {send_nowhere, no_backlog, stay_open};
    struct error error;
    struct loop *loop = virtual_loop_new(&(millis){1});
    struct store *store = store_open(":memory:", &error);
    struct replica *replica =
        replica_new(loop, store, &(struct replica_options){1, "", 100, 1000}, &error);
    struct state *state = state_new(loop, replica);
    struct channel *channel = channel_attach(replica, &ops, NULL);
    struct frame_reader reader = {.limit = 1 << 16};
    struct blob *frame;

    if (leads)
        replica_lead(replica, 0);
    else
        replica_follow(replica, PEER);
    while (size && frame_read(&reader, &bytes, &size, &frame) == FRAME_READY) {
        channel_receive(channel, frame->bytes, frame->size);
        blob_unref(frame);
        virtual_loop_run(loop, 30);
    }
    frame_reader_clear(&reader);
    channel_detach(channel);
    replica_free(replica);
    state_free(state);
    virtual_loop_free(loop);
    store_close(store);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    feed(false, bytes, size);
    feed(true, bytes, size);
    return 0;
}
