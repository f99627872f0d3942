/* Congestion control, as Annex A10 of the specification has it: what its attributes hold, and how a
 * port is addressed. They are longer than a block, so a block keeps only a digest of one. */
#pragma once

#include <infiniband/umad.h>

#include "fabric/subnet.h"

/* Their IDs are also those of SMP attributes, so smd puts the class in the upper byte. */
enum {
    ATTR_CONGESTION_INFO = IB_CC_CLASS << 8 | IB_CC_ATTR_CONGESTION_INFO,
    ATTR_SWITCH_CONGESTION = IB_CC_CLASS << 8 | IB_CC_ATTR_SWITCH_CONGESTION_SETTING,
    ATTR_CA_CONGESTION = IB_CC_CLASS << 8 | IB_CC_ATTR_CA_CONGESTION_SETTING,
    ATTR_CONGESTION_TABLE = IB_CC_CLASS << 8 | IB_CC_ATTR_CONGESTION_CONTROL_TABLE,
};

static inline bool attribute_is_congestion(uint16_t attribute)
{
    return attribute >> 8 == IB_CC_CLASS;
}

enum { CCT_BLOCK_ENTRIES = 64, CCT_BLOCKS = 2, CCT_ENTRIES = CCT_BLOCKS * CCT_BLOCK_ENTRIES };
enum { CONGESTION_CLASS_VERSION = 2, PORT_MASK_SIZE = 32, CONGESTION_SLS = 16 };

/* The bits of SwitchCongestionSetting's Control_Map. */
enum {
    SETS_VICTIM_MASK = 1,
    SETS_CREDIT_MASK = 2,
    SETS_THRESHOLD = 4,
    SETS_STARVATION = 8,
    SETS_MARKING_RATE = 16,
};

/* The attributes as they travel: big-endian. */
struct switch_congestion {
    uint32_t control_map;
    uint8_t victim_mask[PORT_MASK_SIZE], credit_mask[PORT_MASK_SIZE]; /* port 0 is the last bit */
    uint8_t threshold;                                                /* in the high nibble */
    uint8_t packet_size;
    uint8_t starvation_threshold; /* likewise */
    uint8_t reserved;
    uint16_t starvation_delay, marking_rate;
};

struct ca_congestion {
    uint16_t port_control, control_map;
    struct {
        uint16_t timer;
        uint8_t increase, trigger, minimum, reserved[3];
    } sls[CONGESTION_SLS];
};

struct congestion_table_block {
    uint16_t limit, reserved;
    uint16_t entries[CCT_BLOCK_ENTRIES]; /* a shift of 2 bits, and a multiplier of 14 */
};

/* What every device is to hold. */
struct congestion {
    struct switch_congestion switches;
    struct ca_congestion adapters;
    struct congestion_table_block table[CCT_BLOCKS];
};

/* How many blocks of the table are in use; at least 1. */
unsigned congestion_table_blocks(const struct congestion *wanted);
/* The payload of a Set, which points into `wanted`. */
const void *congestion_payload(const struct congestion *wanted, uint16_t attribute,
                               uint32_t modifier, size_t *size);
/* Makes BLOCK_SIZE bytes of a payload. Two give the same block if they agree in all that a Set of
 * `wanted` would change in that node. */
void congestion_condense(const struct congestion *wanted, const struct node *node,
                         uint16_t attribute, uint32_t modifier, const void *payload,
                         uint8_t *block);

bool congestion_info_offers_it(const struct node *node, const uint8_t *info);

enum congestion_support {
    CONGESTION_UNASKED,
    CONGESTION_LACKING, /* it refuses or ignores CongestionInfo, or has no table */
    CONGESTION_OFFERED,
};

/* Switches and hosts, but no router or aggregation node. */
bool port_may_control_congestion(const struct topology *topology, const struct port *end);
bool port_is_on_adapter(const struct topology *topology, const struct port *end);
enum congestion_support port_congestion_support(const struct topology *topology,
                                                const struct port *end);

/* Where `own` reaches the agents on an end port's QP1. */
ib_mad_addr_t general_services_address(const struct topology *topology,
                                       const struct routing_memo *routing, const struct port *own,
                                       const struct port *end);
