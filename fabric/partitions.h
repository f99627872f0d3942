/* Partitions as they are wanted: their keys, their members and their multicast groups. */
#pragma once

#include <stdio.h>

#include "fabric/groups.h"
#include "fabric/pkeys.h"

enum { PARTITION_NAME_SIZE = 64, IPOIB_QKEY = 0x0b1b, LINK_LOCAL_SCOPE = 2 };

/* A multicast group that exists before anyone joins it. `mtu` and `rate` are SA's codes. */
struct preset_group {
    uint8_t mgid[GID_SIZE];
    uint16_t pkey; /* with bit 15 set */
    uint32_t qkey, flow_label;
    uint8_t mtu, rate, sl, traffic_class, scope;
};

typedef VECTOR(struct preset_group) preset_groups;

/* All but the lifetime, which is no part of a policy. */
struct group_parameters preset_parameters(const struct preset_group *preset);

/* ALL_VPORTS is only for the partition file, since older members reject it in a record. */
enum port_set {
    ONE_PORT,
    ALL_PORTS,
    ALL_ADAPTERS,
    ALL_SWITCHES,
    ALL_ROUTERS,
    MASTER_PORT,
    ALL_VPORTS
};

/* As partitions.conf spells them, indexed by the enums. */
extern const char *const port_set_names[ALL_VPORTS + 1];
extern const char *const membership_names[BOTH_MEMBER + 1];

struct partition_member {
    uint64_t guid; /* for ONE_PORT */
    uint8_t set, membership;
    bool index0;
    bool added; /* by a command, not by the file */
};

/* Tells members apart, sets of ports too. Never 0. */
static inline uint64_t member_identity(const struct partition_member *member)
{
    return member->set ? ~(uint64_t)member->set : member->guid;
}

typedef VECTOR(struct partition_member) member_list;

/* One line of one partition, in an index that answers for a port. */
struct grant {
    uint64_t guid; /* 0 for a set of ports */
    uint32_t order;
    uint16_t pkey;
    uint8_t set, membership;
    bool index0;
    uint64_t made; /* as in struct tenant; 0 for the file's */
};

struct partition {
    char name[PARTITION_NAME_SIZE];
    uint16_t pkey; /* without bit 15 */
    uint8_t sl;
    bool added;
    member_list members; /* where two name one port, the later counts */
    preset_groups groups;
};

/* The caller clears the copy. */
struct partition partition_copy(const struct partition *partition);
void partition_clear(struct partition *partition);
bool partition_same_groups(const struct partition *a, const struct partition *b);
/* Members must be in the same order. */
bool partition_equal(const struct partition *a, const struct partition *b);

/* Empty when zeroed. It owns its arrays. */
struct partitions {
    VECTOR(struct partition) list;
    struct guid_map by_key;
};

void partitions_clear(struct partitions *partitions);
/* Bit 15 is ignored. NULL if absent. */
struct partition *partitions_find(const struct partitions *partitions, unsigned pkey);
struct partition *partitions_find_name(const struct partitions *partitions, const char *name);
/* Finds or appends. Pointers to partitions do not survive this call. */
struct partition *partitions_ensure(struct partitions *partitions, unsigned pkey, const char *name);

/* A group with the same MGID is left as it is. */
void partition_add_group(struct partition *partition, struct preset_group group);
/* Adds the IPoIB broadcast group, with the parameters of `like`. */
void partition_add_broadcast(struct partition *partition, struct preset_group like);
/* NULL if the partition does not carry IPoIB. */
const struct preset_group *partition_broadcast(const struct partition *partition);

bool port_set_holds(enum port_set set, const struct topology *topology, const struct port *end,
                    uint64_t master_guid);

/* In the syntax of partitions.conf, with lines short enough for OpenSM. */
void partition_write(FILE *out, const struct partition *partition);
void partitions_write(FILE *out, const struct partitions *partitions);
