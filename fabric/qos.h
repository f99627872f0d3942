/* Quality of service as it is wanted: the tables of each type of port, and rules for paths. */
#pragma once

#include "base/text.h"
#include "fabric/partitions.h"

enum { SL_COUNT = 16, DROP_VL = 15, MAX_ARBITRATION_ENTRIES = 64 };

enum qos_port_type { QOS_ADAPTER, QOS_ROUTER, QOS_SWITCH_PORT_0, QOS_SWITCH_PORT, QOS_PORT_TYPES };

struct arbitration {
    unsigned count;
    struct {
        uint8_t vl, weight;
    } entries[MAX_ARBITRATION_ENTRIES];
};

struct qos_tables {
    unsigned max_vls, high_limit;
    uint8_t sl2vl[SL_COUNT];
    bool sl2vl_given;
    struct arbitration high, low;
};

enum qos_port_type qos_port_type(const struct topology *topology, const struct port *port);

struct range {
    uint64_t first, last;
};

typedef VECTOR(struct range) ranges;
typedef VECTOR(uint32_t) index_list;

bool ranges_hold(const ranges *list, uint64_t value);

struct port_group {
    char *name;
    ranges guids, pkeys;
    text_list port_names; /* "description/P1" */
    unsigned sets;        /* a bit for each enum port_set */
};

/* A member that is -1 is not set. `mtu` and `rate` are SA's codes. */
struct qos_level {
    char *name;
    int sl, mtu, rate, life;
    ranges pkeys;
};

/* A criterion that is empty matches anything. */
struct qos_rule {
    index_list sources, destinations; /* port groups */
    bool either_end;                  /* one of those two is enough */
    ranges pkeys, services, classes;
    uint32_t level;
};

/* Empty when zeroed. It owns everything in it. */
struct qos_rules {
    VECTOR(struct port_group) groups;
    VECTOR(struct qos_level) levels;
    VECTOR(struct qos_rule) rules;
    uint32_t default_level; /* if there are levels */
};

void qos_rules_clear(struct qos_rules *rules);

/* A path that SA is asked for. Rules see only what the request names. */
struct path_question {
    const struct port *source, *destination; /* end ports */
    uint16_t pkey;                           /* the one that the path will use */
    bool names_pkey, names_service, names_class;
    uint64_t service_id;
    unsigned qos_class;
    uint64_t master_guid;
};

/* That of the first rule that matches, or else the default. NULL if there are no levels. */
const struct qos_level *qos_level_for(const struct qos_rules *rules,
                                      const struct topology *topology,
                                      const struct path_question *question);
