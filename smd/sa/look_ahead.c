/* A path in a large fabric waits for memory three times over: for the GUID, the port and the route.
 * The waits of several queries overlap if they are begun together. No answer depends on this. */
#include "smd/sa/path.h"

static const struct port *named_destination(const struct sa_view *view,
                                            const struct sa_request *request)
{
    const struct umad_sa_packet *packet = (const struct umad_sa_packet *)request->bytes;
    const struct path_record *asked = (const struct path_record *)(request->bytes + SA_HEADER_SIZE);

    if (packet->mad_hdr.attr_id != htobe16(UMAD_SA_ATTR_PATH_REC))
        return NULL;
    return be64toh(packet->comp_mask) & PATH_DGID
               ? topology_find_port(view->topology, read64(asked->dgid + sizeof(uint64_t)))
               : subnet_port_by_lid(view->subnet, be16toh(asked->dlid));
}

void sa_look_ahead(const struct sa_view *view, const struct sa_queue *queue)
{
    const struct sa_request *requests[SA_LOOK_AHEAD];
    const struct port *sources[SA_LOOK_AHEAD], *destinations[SA_LOOK_AHEAD];
    size_t count = sa_queue_peek(queue, requests, SA_LOOK_AHEAD);

    for (size_t i = 0; i < count; i++) {
        sources[i] = subnet_port_by_lid(view->subnet, be16toh(requests[i]->address.lid));
        destinations[i] = named_destination(view, requests[i]);
        __builtin_prefetch(sources[i]);
        __builtin_prefetch(destinations[i]);
    }
    for (size_t i = 0; i < count; i++) {
        if (!sources[i] || !destinations[i])
            continue;
        routes_prefetch(view->routes, sources[i], destinations[i]);
        __builtin_prefetch(view_pkeys(view, sources[i]).items);
        __builtin_prefetch(view_pkeys(view, destinations[i]).items);
    }
}
