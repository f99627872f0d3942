/* The blocks of a node's tables, other than its LFT, that are known to be installed. The kinds
 * are in device_tables.def. A block that is absent is unknown, and is read or rewritten. */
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
bool node_holds_block(const struct node *node, struct block_key key, const uint8_t *data);

/* For walking them all, in order of attribute, port and modifier. */
size_t node_block_count(const struct node *node);
const uint8_t *node_block_at(const struct node *node, size_t index, struct block_key *key);
/* Where that attribute's blocks start, or would. */
size_t node_first_block(const struct node *node, uint16_t attribute);

/* Sets `key`, which the caller declares, to that of each block of one attribute. */
#define EACH_BLOCK(index, key, node, wanted)                                                       \
    for (size_t index = node_first_block(node, wanted);                                            \
         index < node_block_count(node) && node_block_at(node, index, &(key)) &&                   \
         (key).attribute == (wanted);                                                              \
         index++)
