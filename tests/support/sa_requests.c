#include "tests/support/sa_requests.h"

uint64_t wire_get(const uint8_t *at, size_t size)
{
    uint64_t value = 0;

    while (size--)
        value = value << 8 | *at++;
    return value;
}

void wire_put(uint8_t *at, size_t size, uint64_t value)
{
    for (; size--; value >>= 8)
        at[size] = (uint8_t)value;
}

struct gid link_local(uint64_t guid)
{
    return (struct gid){0xfe80000000000000, guid};
}

sa_packet sa_request(unsigned method, unsigned attribute, uint64_t mask)
{
    static uint64_t tid = 0xabcd00000000;

    return (sa_packet){
        {1, 3, 2, (uint8_t)method, .tid = htobe64(++tid), .attr_id = htobe16((uint16_t)attribute)},
        .comp_mask = htobe64(mask)};
}

sa_packet trusted(sa_packet request)
{
    request.sm_key[7] = 1;
    return request;
}

sa_packet path_request(const struct port *from, const struct port *to)
{
    sa_packet request = sa_request(GET, UMAD_SA_ATTR_PATH_REC, IPOIB_PATH);

    gid_write(request.data + AT_SGID, link_local(from->guid));
    gid_write(request.data + AT_DGID, link_local(to->guid));
    request.data[AT_PATH_COUNT] = 1;
    wire_put(request.data + AT_PATH_PKEY, 2, 0xffff);
    return request;
}

sa_packet member_request(unsigned method, uint64_t mask, struct gid mgid, uint64_t guid,
                         unsigned state)
{
    sa_packet request = sa_request(method, UMAD_SA_ATTR_MCMEMBER_REC, mask);

    gid_write(request.data, mgid);
    gid_write(request.data + AT_PORT_GID, link_local(guid));
    wire_put(request.data + AT_QKEY, 4, 0x0b1b);
    wire_put(request.data + AT_GROUP_PKEY, 2, 0xffff);
    request.data[AT_GROUP_MTU] = EXACTLY | 4;
    request.data[AT_GROUP_RATE] = EXACTLY | 3;
    request.data[AT_JOIN_STATE] = (uint8_t)state;
    return request;
}

sa_packet service_request(unsigned method, uint64_t id, const struct port *port, uint32_t lease)
{
    sa_packet request = sa_request(method, UMAD_SA_ATTR_SERVICE_REC, 0x17);

    wire_put(request.data, 8, id);
    gid_write(request.data + 8, link_local(port->guid));
    wire_put(request.data + 24, 2, 0xffff);
    wire_put(request.data + 28, 4, lease);
    return request;
}

sa_packet subscription_request(unsigned trap, bool subscribe)
{
    sa_packet request = sa_request(SET, UMAD_ATTR_INFORM_INFO, 0);

    wire_put(request.data + 16, 2, 0xffff);
    request.data[22] = 1;
    request.data[23] = subscribe;
    wire_put(request.data + 24, 2, 0xffff);
    wire_put(request.data + 26, 2, trap);
    wire_put(request.data + 33, 3, 0xffffff);
    return request;
}

sa_packet alias_request(unsigned method, const struct port *port, unsigned index, uint64_t guid)
{
    sa_packet request = sa_request(method, UMAD_SA_ATTR_GUID_INFO_REC, 3 | 0x10U << index % 8);

    wire_put(request.data, 2, port->lid);
    request.data[2] = (uint8_t)(index / 8);
    wire_put(request.data + 8 + index % 8 * 8, 8, guid);
    return request;
}
