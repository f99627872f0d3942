/* The blocks of a node's tables, other than its LFT, that are known to be installed: P_Key, MFT,
 * SL2VL, VLArb, GUIDInfo. A block that is absent is unknown, and is read or rewritten. */
#pragma once

#include "fabric/topology.h"

/* In an SL2VL modifier: the block serves every input port. */
enum { SL2VL_EVERY_INPUT = 1 << 17 };

struct block_key {
    uint16_t attribute;
    uint8_t port; /* the adapter's port that holds it; 0 on a switch, where the modifier says */
    uint32_t modifier;
};

/* BLOCK_SIZE bytes, valid until the node's blocks next change; NULL if unknown. */
const uint8_t *node_block(const struct node *node, struct block_key key);
void node_store_block(struct node *node, struct block_key key, const uint8_t *data);
void node_forget_block(struct node *node, struct block_key key);
/* An adapter's port may have been reset while its other ports were not. */
void node_forget_port_blocks(struct node *node, unsigned port);

/* For walking them all, in order of attribute, port and modifier. */
size_t node_block_count(const struct node *node);
const uint8_t *node_block_at(const struct node *node, size_t index, struct block_key *key);
