#include "fabric/groups.h"

#include <arpa/inet.h>
#include <endian.h>
#include <infiniband/umad_sa.h>
#include <infiniband/umad_sa_mcm.h>
#include <string.h>

enum { IPV4_SIGNATURE = 0x401b, IPV6_SIGNATURE = 0x601b };

struct gid gid_read(const void *bytes)
{
    uint64_t halves[2];

    memcpy(halves, bytes, GID_SIZE);
    return (struct gid){be64toh(halves[0]), be64toh(halves[1])};
}

void gid_write(void *bytes, struct gid gid)
{
    uint64_t halves[2] = {htobe64(gid.prefix), htobe64(gid.guid)};

    memcpy(bytes, halves, GID_SIZE);
}

struct gid_text gid_text(struct gid gid)
{
    struct gid_text text;
    uint8_t bytes[GID_SIZE];

    gid_write(bytes, gid);
    inet_ntop(AF_INET6, bytes, text.text, sizeof(text.text));
    return text;
}

struct group_parameters group_from_record(const struct umad_sa_mcmember_record *record)
{
    struct group_parameters group = {.mgid = gid_read(record->mgid),
                                     .qkey = be32toh(record->qkey),
                                     .pkey = be16toh(record->pkey),
                                     .mtu = umad_sa_get_rate_mtu_or_life(record->mtu),
                                     .rate = umad_sa_get_rate_mtu_or_life(record->rate),
                                     .lifetime = umad_sa_get_rate_mtu_or_life(record->pkt_life),
                                     .traffic_class = record->tclass};

    umad_sa_mcm_get_sl_flow_hop(record->sl_flow_hop, &group.sl, &group.flow_label,
                                &group.hop_limit);
    return group;
}

/* ffXX:SIGNATURE:P_KEY:... */
static bool is_ipoib(struct gid mgid, uint16_t signature)
{
    return gid_is_multicast(mgid) && (uint16_t)(mgid.prefix >> 32) == signature;
}

uint16_t mgid_ipoib_pkey(struct gid mgid)
{
    return is_ipoib(mgid, IPV4_SIGNATURE) || is_ipoib(mgid, IPV6_SIGNATURE)
               ? (uint16_t)(mgid.prefix >> 16)
               : 0;
}

bool mgid_is_ipoib_broadcast(struct gid mgid)
{
    return is_ipoib(mgid, IPV4_SIGNATURE) && mgid.guid == UINT32_MAX;
}

bool mgid_is_solicited_node(struct gid mgid)
{
    return is_ipoib(mgid, IPV6_SIGNATURE) && mgid.guid >> 24 == 0x1ff;
}
