/* The search for paths, which PathRecord and MultiPathRecord share. Private to sa/. */
#pragma once

#include "smd/sa/internal.h"

struct path_record {
    uint64_t service_id;
    uint8_t dgid[GID_SIZE], sgid[GID_SIZE];
    uint16_t dlid, slid;
    uint32_t flow_and_hop_limit;
    uint8_t traffic_class, reversible_and_count;
    uint16_t pkey, qos_class_and_sl;
    uint8_t mtu, rate, lifetime, preference, reserved[6];
};

enum {
    PATH_SERVICE_ID = 3,
    PATH_DGID = 1 << 2,
    PATH_SGID = 1 << 3,
    PATH_DLID = 1 << 4,
    PATH_SLID = 1 << 5,
    PATH_FLOW_LABEL = 1 << 8,
    PATH_TRAFFIC_CLASS = 1 << 10,
    PATH_REVERSIBLE = 1 << 11,
    PATH_COUNT = 1 << 12,
    PATH_PKEY = 1 << 13,
    PATH_QOS_CLASS = 1 << 14,
    PATH_SL = 1 << 15,
};

enum { PATH_MTU_COMPONENT = 16, PATH_RATE_COMPONENT = 18, PATH_LIFETIME_COMPONENT = 20 };

enum { REVERSIBLE_BIT = 0x80, COUNT_BITS = 0x7f, SL_BITS = 0xf, FLOW_BITS = 0x0fffff00 };
enum { HOP_LIMIT_BITS = 0xff };

/* The LIDs of a port that a path may use. */
struct path_end {
    const struct port *port;
    struct gid gid;
    unsigned lid, lids;
};

struct path_search {
    struct sa_query *query;
    const struct sa_view *view;
    struct path_record asked;
    uint64_t mask;
    size_t each_pair; /* how many paths are wanted */
    size_t tries_left;
};

/* `gid` and `lid` are NULL where the request does not name them; it names one at least. */
bool path_find_end(const struct sa_query *query, const uint8_t *gid, const uint16_t *lid,
                   struct path_end *end);
/* Offers the pairs of LIDs numbered from `first` to before `end`. The earliest share no LID, and so
 * as few links as the routing allows. */
void path_offer(struct path_search *search, const struct path_end *from, const struct path_end *to,
                unsigned first, unsigned end);
