/* The kernel's MAD layer on each member's host. It goes on working while the member is frozen. */
#include <errno.h>
#include <sys/param.h>

#include "tests/support/kernel_limits.h"
#include "tests/support/world_internal.h"

static void hand_to_member(struct world *world, struct packet *packet)
{
    size_t size = packet->bytes->size;
    uint8_t *bytes = blob_edit(&packet->bytes, MAX(size, MAD_SIZE), 0);

    mad_port_deliver(&packet->reader->port,
                     &(struct mad){packet->address, packet->error, size, bytes});
}

static struct awaited *find_awaited(const struct site *site, const struct umad_hdr *header)
{
    EACH(awaited, site->awaited)
        if (awaited->mad.mad_hdr.mgmt_class == header->mgmt_class &&
            (uint32_t)be64toh(awaited->mad.mad_hdr.tid) == (uint32_t)be64toh(header->tid))
            return awaited;
    return NULL;
}

/* The kernel's timers fire up to an eighth late, so its wait ends after its sender's. */
static void start_waiting(struct site *site, struct awaited *request, millis now)
{
    request->until = now + request->wait + request->wait / 8;
    world_transmit(site, &request->to, &request->mad, sizeof(request->mad), request->term, now);
}

static void stop_waiting(struct site *site, struct awaited *request)
{
    unsigned class = request->mad.mad_hdr.mgmt_class;
    const struct awaited *end = site->awaited.items + --site->awaited.count;

    memmove(request, request + 1, (size_t)(end - request) * sizeof(*request));
    EACH(next, site->awaited)
        if (next->until == NEVER && next->mad.mad_hdr.mgmt_class == class) {
            start_waiting(site, next, site->world->now);
            return;
        }
}

/* A response is discarded unless its request is still waiting. */
void world_kernel_receive(struct site *site, const struct packet *packet)
{
    const struct umad_hdr *header = (const void *)packet->bytes->bytes;

    if (mad_is_response(header)) {
        struct awaited *request = find_awaited(site, header);

        if (!request)
            return;
        stop_waiting(site, request);
    }
    world_post(site->world,
               (struct packet){site->world->now, hand_to_member, site, .address = packet->address,
                               .bytes = blob_ref(packet->bytes)});
}

/* Only the header comes back. */
millis world_expire_requests(struct site *site)
{
    millis next = NEVER;

    for (size_t i = 0; i < site->awaited.count;) {
        struct awaited *request = &site->awaited.items[i];

        if (request->until > site->world->now) {
            next = MIN(next, request->until);
            i++;
            continue;
        }
        world_post(site->world, (struct packet){site->world->now, hand_to_member, site,
                                                .address = request->to, .error = ETIMEDOUT,
                                                .bytes = blob_copy(&request->mad.mad_hdr,
                                                                   sizeof(struct umad_hdr))});
        stop_waiting(site, request);
    }
    return next;
}

/* The term in which this write has passed the fence; 0 for any other MAD, and for the one write
 * that a stall catches past the fence, which is allowed to escape. */
static millis pass_fence(struct site *site, const struct umad_hdr *header, unsigned retries)
{
    if ((header->mgmt_class != UMAD_CLASS_SUBN_DIRECTED_ROUTE &&
         header->mgmt_class != UMAD_CLASS_CONG_MGMT) ||
        header->method != UMAD_METHOD_SET || be16toh(header->attr_id) == UMAD_SM_ATTR_SM_INFO)
        return 0;
    if (retries)
        hardware_note_misuse(&site->world->hardware,
                             "a Set that the kernel would retry past the fence");
    if (!site->stall_in_next_write || site->writes_before_stall--)
        return MAX(site->serving_since, 1);
    site->clock += site->stall_in_next_write;
    site->world->pkeys_escaped |= be16toh(header->attr_id) == UMAD_SM_ATTR_PKEY_TABLE;
    site->stall_in_next_write = site->writes_before_stall = 0;
    return 0;
}

static bool has_room(const struct site *site, unsigned class)
{
    unsigned count = 0;

    EACH(awaited, site->awaited)
        count += awaited->mad.mad_hdr.mgmt_class == class;
    return count < kernel_request_limit(class);
}

static bool send_mad(struct mad_port *port, const ib_mad_addr_t *to, const void *bytes, size_t size,
                     unsigned timeout_ms, unsigned retries)
{
    struct site *site = (struct site *)port;
    const struct umad_hdr *header = bytes;

    if (!site->member)
        return false;
    if (timeout_ms && (mad_is_response(header) || find_awaited(site, header)))
        hardware_note_misuse(&site->world->hardware, "a response with a timeout, or a TID in use");
    millis term = pass_fence(site, header, retries);
    if (!timeout_ms) {
        world_transmit(site, to, bytes, size, term, site->clock);
        return true;
    }
    struct awaited request = {*(const struct umad_packet *)bytes, *to,
                              (millis)timeout_ms * (retries + 1), term, NEVER};
    if (has_room(site, header->mgmt_class))
        start_waiting(site, &request, site->clock);
    else
        site->world->backlogged++;
    PUSH(site->awaited, request);
    return true;
}

static bool claim(struct mad_port *port, bool is_sm)
{
    struct site *site = (struct site *)port;

    hardware_set_is_sm(&site->world->hardware, site->hardware_port, is_sm);
    return true;
}

const struct mad_port_ops world_port_ops = {send_mad, claim};
