/* Multicast routing: members in, forwarding tables out.
 *
 * Each MLID uses the part of one spanning tree that joins its members, so it holds no loop. The
 * trees depend on the cabling alone: a join or a leave changes one branch, and moves nothing. */
#pragma once

#include "fabric/blocks.h"
#include "fabric/groups.h"

enum { MLIDS_PER_BLOCK = 32, PORTS_PER_POSITION = 16 };

struct tree_member {
    uint64_t port_guid;
    uint16_t mlid;
    bool receives; /* otherwise it only sends */
};

/* `data` is borrowed for the length of the call. */
typedef void mft_visitor(void *context, const struct node *node, struct block_key key,
                         const uint8_t *data);

/* Visits each switch's first `blocks` blocks, in every position and as far as its table goes.
 * `members` is reordered; it may repeat a port, or name one that is absent. */
void multicast_route(const struct topology *topology, struct tree_member *members, size_t count,
                     unsigned blocks, mft_visitor *visit, void *context);

/* How many MLIDs every switch can forward. */
unsigned multicast_capacity(const struct topology *topology);

/* The shape of a switch's table. */
unsigned mft_blocks(const struct node *node);
unsigned mft_positions(const struct node *node);
struct block_key mft_key(unsigned block, unsigned position);
unsigned mft_key_block(struct block_key key);
unsigned mft_key_position(struct block_key key);
