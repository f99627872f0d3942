#include "smd/mad/port.h"

void mad_port_listen(struct mad_port *port, enum mad_kind kind, mad_handler *handle, void *context)
{
    port->listeners[kind].handle = handle;
    port->listeners[kind].context = context;
}

static enum mad_kind classify(const struct mad *mad)
{
    const struct umad_hdr *header = mad->bytes;

    switch (header->mgmt_class) {
    case UMAD_CLASS_SUBN_LID_ROUTED:
    case UMAD_CLASS_SUBN_DIRECTED_ROUTE:
        return mad->error || header->method & UMAD_METHOD_RESP_MASK ? MAD_SMP_REPLY
                                                                    : MAD_SMP_REQUEST;
    case UMAD_CLASS_CONG_MGMT:
        return MAD_SMP_REPLY;
    case UMAD_CLASS_SUBN_ADM:
        return MAD_SA;
    case UMAD_CLASS_PERF_MGMT:
        return MAD_PERFORMANCE;
    default:
        return MAD_KINDS;
    }
}

void mad_port_deliver(struct mad_port *port, const struct mad *mad)
{
    const struct umad_hdr *header = mad->bytes;
    enum mad_kind kind = classify(mad);

    /* A table that timed out comes back as a response, with the TID of whoever asked for it (Linux,
     * send_handler in core/user_mad.c). */
    if (kind == MAD_SA && mad_is_response(header) == !mad->error)
        outstanding_end(&port->sa_requests, (uint32_t)be64toh(header->tid));
    if (kind != MAD_KINDS && port->listeners[kind].handle)
        port->listeners[kind].handle(port->listeners[kind].context, mad);
}

bool mad_port_has_sa_room(struct mad_port *port, millis now)
{
    outstanding_prune(&port->sa_requests, now);
    return port->sa_requests.count < KERNEL_SA_REQUESTS;
}

void mad_port_send_sa_request(struct mad_port *port, const ib_mad_addr_t *to, const void *bytes,
                              millis now, unsigned timeout_ms)
{
    const struct umad_hdr *header = bytes;

    if (mad_port_has_sa_room(port, now) && mad_port_send(port, to, bytes, MAD_SIZE, timeout_ms, 0))
        outstanding_add(&port->sa_requests, (uint32_t)be64toh(header->tid), be16toh(to->lid), now,
                        timeout_ms);
}
