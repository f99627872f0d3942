/* NVIDIA's attributes for adaptive routing, and what a switch is known to hold of them.
 *
 * The layouts are those of the GPL-or-BSD headers of NVIDIA's OpenSM and ibis. Those give no
 * attribute modifiers, so smd/sweep/adaptive_write.c has each switch confirm them. */
#pragma once

#include "fabric/blocks.h"

enum { ATTR_AR_INFO = 0xff20, ATTR_AR_GROUPS = 0xff21, ATTR_AR_LFT = 0xff23 };
enum { AR_INFO_SIZE = 16, AR_GROUPS_PER_BLOCK = 2, AR_LIDS_PER_BLOCK = 16 };
enum { EVERY_SL = 0xffff, EVERY_TRANSPORT = 0xf };

/* smd leaves group 0 empty, and lets that number stand for a LID that is routed statically. */
enum { NO_GROUP = 0 };

enum { PORT_MASK_WORDS = 4 };

struct port_mask {
    uint64_t words[PORT_MASK_WORDS];
};

static inline void port_mask_add(struct port_mask *set, unsigned port)
{
    set->words[port / 64] |= 1ULL << port % 64;
}

static inline bool port_mask_has(const struct port_mask *set, unsigned port)
{
    return set->words[port / 64] >> port % 64 & 1;
}

static inline bool port_mask_equal(const struct port_mask *a, const struct port_mask *b)
{
    return memcmp(a, b, sizeof(*a)) == 0;
}

/* Fills in up to 256 ports, and returns how many. */
unsigned port_mask_list(const struct port_mask *set, uint8_t *ports);

struct ar_info {
    bool is_on;
    bool recovers; /* it steers round a dead link by itself, which also uses the groups */
    bool can_select_sls, selects_sls, can_select_transports;
    unsigned subgroups; /* as the field has it */
    unsigned group_top, group_capacity;
    unsigned sls, transports; /* masks of those that are routed adaptively */
};

struct ar_info ar_info_read(const uint8_t *data);
/* Changes only what a Set can change. */
void ar_info_write(uint8_t *data, const struct ar_info *info);

/* These take the block that holds that group, or that LID. */
struct port_mask ar_group_read(const uint8_t *block, unsigned group);
void ar_group_write(uint8_t *block, unsigned group, const struct port_mask *ports);
void ar_entry_write(uint8_t *block, unsigned lid, unsigned static_port, unsigned group);

/* The read that proves the adaptive table's layout and modifier: its static ports are the LFT's. */
bool ar_block_matches_lft(const uint8_t *data, unsigned block, const struct blob *lft,
                          struct error *why);
/* A block beyond the first, whose ports are unlikely to match by chance. */
unsigned ar_telling_block(const struct blob *lft);

static inline struct block_key ar_key(uint16_t attribute, unsigned block)
{
    return (struct block_key){attribute, 0, block};
}

/* Whether the port's node is a switch whose GeneralInfo shows the capability. */
bool offers_adaptive_routing(const struct topology *topology, const struct port *port);

/* All zeros if the switch's ARInfo is not known. */
struct ar_info node_ar_info(const struct node *node);
/* Whether its groups may steer packets. */
bool node_is_adaptive(const struct node *node);
/* Whether smd has written its groups. It never reads another SM's into the mirror. */
bool node_has_known_groups(const struct node *node);
/* False if the group is not known. */
bool node_ar_group(const struct node *node, unsigned group, struct port_mask *ports);
/* NO_GROUP if the LID is static, and NONE if that is not known. */
uint32_t node_ar_group_of(const struct node *node, unsigned lid);
/* The same for the AR_LIDS_PER_BLOCK LIDs of a block. False if any is not known. */
bool node_ar_groups_of(const struct node *node, unsigned block, uint16_t *groups);
void node_forget_ar_tables(struct node *node);

/* How many switches route adaptively by groups that smd has not written. If any, `what` says so. */
size_t count_foreign_adaptive(const struct topology *topology, struct error *what);
#define FOREIGN_ADAPTIVE_ADVICE                                                                    \
    "set stop_foreign_adaptive to switch it off, or use an adaptive engine"
