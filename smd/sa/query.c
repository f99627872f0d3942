#include "smd/sa/query.h"

#include <sys/param.h>

#include "smd/sa/internal.h"

enum { RMPP_TYPE_DATA = 1 };

struct sa_filter query_filter(const struct sa_query *query, uint64_t ignored)
{
    const uint16_t *widths = query->attribute->components;
    struct sa_filter filter = {0};
    uint64_t mask = query->mask & ~ignored;

    for (unsigned start = 0; *widths && mask; start += *widths++, mask >>= 1)
        for (unsigned bit = start; mask & 1 && bit < start + *widths; bit++)
            filter.bits[bit / 8] |= 0x80 >> bit % 8;
    return filter;
}

bool query_matches(const struct sa_query *query, const struct sa_filter *filter, const void *record)
{
    const uint8_t *bytes = record;

    for (size_t at = 0; at < query->attribute->stride; at += sizeof(uint64_t))
        if ((read64(bytes + at) ^ read64(query->asked + at)) & read64(filter->bits + at))
            return false;
    return true;
}

static void make_room(struct sa_query *query, size_t size)
{
    if (size <= query->room)
        return;
    query->room = MAX(MAX(size, MAD_SIZE), 2 * query->room);
    query->reply = xrealloc(query->reply, query->room, 1);
}

void query_add(struct sa_query *query, const void *record)
{
    size_t stride = query->attribute->stride, end = SA_HEADER_SIZE + query->count * stride;

    if (query->count >= query->limit) {
        query->overflowed = true;
        return;
    }
    make_room(query, end + stride);
    memcpy(query->reply + end, record, stride);
    query->count++;
}

void query_offer(struct sa_query *query, const struct sa_filter *filter, const void *record)
{
    if (query_matches(query, filter, record))
        query_add(query, record);
}

/* The kernel segments a table (Linux, ib_umad_write in core/user_mad.c). Clients count its records
 * by its length, so it has no padding. */
size_t query_finish(struct sa_query *query, uint16_t mad_status)
{
    uint8_t method = query->request->mad_hdr.method;
    size_t stride = mad_status ? 0 : query->attribute->stride;
    size_t size = SA_HEADER_SIZE + query->count * stride;

    make_room(query, MAD_SIZE);
    struct umad_sa_packet *reply = (struct umad_sa_packet *)query->reply;
    memset(reply, 0, SA_HEADER_SIZE);
    reply->mad_hdr = query->request->mad_hdr;
    reply->mad_hdr.method =
        method == UMAD_METHOD_SET ? UMAD_METHOD_GET_RESP : method | UMAD_METHOD_RESP_MASK;
    reply->mad_hdr.status = htobe16(mad_status);
    reply->attr_offset = htobe16((uint16_t)(stride / 8));
    reply->comp_mask = query->request->comp_mask;
    if (mad_status || (method != UMAD_SA_METHOD_GET_TABLE && method != UMAD_SA_METHOD_GET_MULTI)) {
        memset(query->reply + size, 0, MAD_SIZE - size);
        return MAD_SIZE;
    }
    if (method == UMAD_SA_METHOD_GET_MULTI)
        reply->mad_hdr.attr_id = htobe16(UMAD_SA_ATTR_PATH_REC);
    reply->rmpp_hdr =
        (struct umad_rmpp_hdr){UMAD_RMPP_VERSION, RMPP_TYPE_DATA, UMAD_RMPP_FLAG_ACTIVE};
    return size;
}

const struct port *query_find_gid(const struct sa_query *query, struct gid gid)
{
    const struct sa_view *view = query->view;

    if (gid.prefix != view->subnet->prefix && gid.prefix != LINK_LOCAL_PREFIX)
        return NULL;
    if (gid.guid == query->requester->guid)
        return query->requester;
    const struct port *port = subnet_find_end(view->subnet, gid.guid);
    if (!port && query->sa) {
        const struct alias *alias = registry_alias(query->sa->parts.registry, gid.guid);

        port = alias ? topology_find_port(view->topology, alias->port) : NULL;
    }
    return port && port->lid ? port : NULL;
}
