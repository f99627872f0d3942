#include "smd/sa/path.h"

#include "fabric/pkeys.h"
#include "fabric/trace.h"

struct path_record {
    uint64_t service_id;
    uint64_t dgid[2], sgid[2];
    uint16_t dlid, slid;
    uint32_t flow_and_hop_limit;
    uint8_t traffic_class, reversible;
    uint16_t pkey, qos_class_and_sl;
    uint8_t mtu, rate, lifetime, preference, reserved[6];
};

enum { SERVICE_ID = 3, DGID = 1 << 2, SGID = 1 << 3, DLID = 1 << 4, SLID = 1 << 5, PKEY = 1 << 13 };

static const struct port *find_end(const struct subnet *subnet, bool by_gid, const uint64_t *gid,
                                   uint16_t lid)
{
    if (!by_gid)
        return subnet_port_by_lid(subnet, be16toh(lid));
    if (be64toh(gid[0]) != subnet->prefix && be64toh(gid[0]) != LINK_LOCAL_PREFIX)
        return NULL;
    return topology_find_port(subnet->topology, be64toh(gid[1]));
}

static uint8_t exactly(unsigned value)
{
    return umad_sa_set_rate_mtu_or_life(UMAD_SA_SELECTOR_EXACTLY, (uint8_t)value);
}

unsigned path_get(const struct subnet *subnet, const struct port *requester,
                  const struct umad_sa_packet *request, uint8_t *record)
{
    const struct topology *topology = subnet->topology;
    uint64_t mask = be64toh(request->comp_mask);
    struct path_record asked;
    struct trace there, back;

    memcpy(&asked, request->data, sizeof(asked));
    if (!(mask & (DGID | DLID)) || !(mask & (SGID | SLID)))
        return UMAD_SA_STATUS_INSUF_COMPS;
    const struct port *from = find_end(subnet, mask & SGID, asked.sgid, asked.slid);
    const struct port *to = find_end(subnet, mask & DGID, asked.dgid, asked.dlid);
    if (!from || !to || !ports_first_shared_pkey(topology, requester, from) ||
        !ports_first_shared_pkey(topology, requester, to))
        return UMAD_SA_STATUS_NO_RECORDS;
    uint16_t pkey = mask & PKEY ? be16toh(asked.pkey) : ports_first_shared_pkey(topology, from, to);
    uint16_t slid = mask & SGID ? from->lid : be16toh(asked.slid);
    uint16_t dlid = mask & DGID ? to->lid : be16toh(asked.dlid);
    if (!ports_share_pkey(topology, from, to, pkey) || !trace_route(topology, from, dlid, &there))
        return UMAD_SA_STATUS_NO_RECORDS;

    struct path_record path = {
        .service_id = mask & SERVICE_ID ? asked.service_id : 0,
        .dgid = {htobe64(subnet->prefix), htobe64(to->guid)},
        .sgid = {htobe64(subnet->prefix), htobe64(from->guid)},
        .dlid = htobe16(dlid),
        .slid = htobe16(slid),
        .reversible = trace_route(topology, to, slid, &back) ? 0x80 : 0,
        .pkey = htobe16(pkey),
        .mtu = exactly(there.mtu),
        .rate = exactly(rate_code_from_mbps(there.mbps)),
        .lifetime = exactly(from == to ? 0 : subnet->timeout),
    };
    memcpy(record, &path, sizeof(path));
    return UMAD_SA_STATUS_SUCCESS;
}
