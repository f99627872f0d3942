/* What devices answer, the vendors' attributes included. The input names attributes, and bytes to
 * change in their replies. The master brings the fabric up from those, and the standby takes over.
 */
#include "tests/fuzz/cluster.h"

enum { PAYLOAD_OFFSET = 64, PAYLOAD_SIZE = 64 };

/* It holds for one reply in `period`, or for none if that is 0. */
struct edit {
    uint8_t attribute[2], period, place, value;
};

struct listener {
    mad_handler *handle;
    void *context;
};

static const struct edit *edits;
static size_t edit_count, reply_count;

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void spoil_and_deliver(void *context, const struct mad *sound)
{
    const struct listener *listener = context;
    struct umad_packet packet;
    struct mad spoilt = *sound;

    spoilt.bytes = memcpy(&packet, sound->bytes, sizeof(packet));
    reply_count++;
    for (const struct edit *edit = edits; edit < edits + edit_count; edit++)
        if (memcmp(edit->attribute, &packet.mad_hdr.attr_id, sizeof(edit->attribute)) == 0 &&
            edit->period && reply_count % edit->period == 0)
            ((uint8_t *)&packet)[PAYLOAD_OFFSET + edit->place % PAYLOAD_SIZE] = edit->value;
    listener->handle(listener->context, &spoilt);
}

static void start_behind(struct listener *listener, struct site *site)
{
    site_start(site);
    *listener = (struct listener){site->port.listeners[MAD_SMP_REPLY].handle,
                                  site->port.listeners[MAD_SMP_REPLY].context};
    mad_port_listen(&site->port, MAD_SMP_REPLY, spoil_and_deliver, listener);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct listener listeners[2];

    edits = (const struct edit *)bytes;
    edit_count = size / sizeof(struct edit);
    reply_count = 0;
    cluster_build();
    start_behind(&listeners[0], devices.master);
    start_behind(&listeners[1], devices.standby);
    world_run(devices.world, 1500);
    cluster_read_all(devices.master);
    site_kill(devices.master);
    world_run(devices.world, 1500);
    cluster_end();
    return 0;
}
