/* SA requests as hosts send them. Offsets and masks are spelled out here, apart from the product's.
 */
#pragma once

#include <infiniband/umad_sa.h>

#include "fabric/groups.h"
#include "fabric/topology.h"

typedef struct umad_sa_packet sa_packet;

enum { GET = 0x01, SET = 0x02, GET_TABLE = 0x12, GET_MULTI = 0x14, DELETE = 0x15 };

/* Linux's component masks. */
enum {
    IPOIB_PATH = 0x340c,
    RDMA_CM_PATH = 0x780f,
    BROADCAST_JOIN = 0x10083,
    GROUP_JOIN = 0x173f7,
    RDMA_CM_JOIN = 0x130c7,
    GROUP_LEAVE = 0x10003,
};

enum {
    NO_RESOURCES = 0x100,
    INVALID = 0x200,
    NO_RECORDS = 0x300,
    TOO_MANY = 0x400,
    INVALID_GID = 0x500,
    INSUFFICIENT = 0x600,
    DENIED = 0x700,
};

/* Where the fields of a PathRecord are. */
enum {
    AT_DGID = 8,
    AT_SGID = 24,
    AT_DLID = 40,
    AT_SLID = 42,
    AT_PATH_COUNT = 49,
    AT_PATH_PKEY = 50,
    AT_PATH_SL = 53,
    AT_PATH_MTU = 54,
    AT_PATH_RATE = 55,
    AT_PATH_LIFE = 56,
};

/* And those of an MCMemberRecord. */
enum {
    AT_PORT_GID = 16,
    AT_QKEY = 32,
    AT_MLID = 36,
    AT_GROUP_MTU = 38,
    AT_GROUP_PKEY = 40,
    AT_GROUP_RATE = 42,
    AT_JOIN_STATE = 48,
};

enum { GREATER = 0x00, LESS = 0x40, EXACTLY = 0x80 };

#define BROADCAST_MGID ((struct gid){0xff12401bffff0000, 0xffffffff})

uint64_t wire_get(const uint8_t *at, size_t size);
void wire_put(uint8_t *at, size_t size, uint64_t value);
struct gid link_local(uint64_t guid);

/* Each gets a TID of its own. */
sa_packet sa_request(unsigned method, unsigned attribute, uint64_t mask);
sa_packet trusted(sa_packet request);
/* As IPoIB asks, in the default partition. */
sa_packet path_request(const struct port *from, const struct port *to);
/* With the parameters of the default broadcast group. */
sa_packet member_request(unsigned method, uint64_t mask, struct gid mgid, uint64_t guid,
                         unsigned state);
sa_packet service_request(unsigned method, uint64_t id, const struct port *port, uint32_t lease);
/* For one trap, from anywhere, as srp_daemon asks. */
sa_packet subscription_request(unsigned trap, bool subscribe);
sa_packet alias_request(unsigned method, const struct port *port, unsigned index, uint64_t guid);
