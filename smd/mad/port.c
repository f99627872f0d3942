#include "smd/mad/port.h"

#include <infiniband/umad_types.h>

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
    enum mad_kind kind = classify(mad);

    if (kind != MAD_KINDS && port->listeners[kind].handle)
        port->listeners[kind].handle(port->listeners[kind].context, mad);
}
