/* GIDs, and what describes a multicast group. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { FIRST_MLID = 0xc000, MLID_COUNT = 0x3fff, GID_SIZE = 16 };

enum join_state {
    JOIN_FULL = 1,
    JOIN_NON_MEMBER = 2,
    JOIN_SEND_ONLY = 4,
    JOIN_SEND_ONLY_FULL = 8,
    JOIN_RECEIVES = JOIN_FULL | JOIN_NON_MEMBER,
    JOIN_ANY_FULL = JOIN_FULL | JOIN_SEND_ONLY_FULL, /* these create a group, and keep it alive */
};

struct umad_sa_mcmember_record;

/* In host order. */
struct gid {
    uint64_t prefix, guid;
};

/* MTU, rate and lifetime are SA's codes, without a selector. The scope is in the MGID. */
struct group_parameters {
    struct gid mgid;
    uint32_t qkey, flow_label;
    uint16_t pkey;
    uint8_t mtu, rate, lifetime, sl, traffic_class, hop_limit;
};

struct group_parameters group_from_record(const struct umad_sa_mcmember_record *record);

/* To and from GID_SIZE bytes in wire order. */
struct gid gid_read(const void *bytes);
void gid_write(void *bytes, struct gid gid);

struct gid_text {
    char text[48];
};
struct gid_text gid_text(struct gid gid);

static inline bool gid_equal(struct gid a, struct gid b)
{
    return a.prefix == b.prefix && a.guid == b.guid;
}

static inline bool gid_is_multicast(struct gid gid)
{
    return gid.prefix >> 56 == 0xff;
}

static inline unsigned mgid_scope(struct gid mgid)
{
    return mgid.prefix >> 48 & 0xf;
}

/* The P_Key that is part of an IPoIB group's name; 0 for any other group. */
uint16_t mgid_ipoib_pkey(struct gid mgid);
bool mgid_is_ipoib_broadcast(struct gid mgid);
/* IPv6 gives each address one of these, for neighbour discovery. */
bool mgid_is_solicited_node(struct gid mgid);
