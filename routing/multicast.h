/* Multicast routing: members in, forwarding tables out.
 *
 * Each MLID uses the part of one spanning tree that joins its members, so no packet goes round.
 * The trees are chosen to hold no credit loop with the unicast routes. A host's join or leave
 * changes one branch, and moves nothing. */
#pragma once

#include "fabric/blocks.h"
#include "fabric/groups.h"
#include "routing/routing.h"

enum { MLIDS_PER_BLOCK = 32, PORTS_PER_POSITION = 16 };

struct tree_member {
    uint64_t port_guid;
    uint16_t mlid;
    bool receives; /* otherwise it only sends */
    uint8_t sl;    /* its group's */
};

/* All borrowed. */
struct multicast_request {
    const struct topology *topology;
    struct routing_result
        *routing; /* with no `tables` if the installed ones stand; may gain `waits` */
    struct tree_member *members; /* reordered; may repeat a port, or name one that is absent */
    size_t count;
    unsigned blocks;
    bool checks_installed; /* even trees that are installed already */
};

/* `data` is borrowed for the length of the call. */
typedef void mft_visitor(void *context, const struct node *node, struct block_key key,
                         const uint8_t *data);

/* Visits each switch's first `blocks` blocks, in every position and as far as its table goes; or
 * perhaps none, if all are installed. Where it finds no trees that are free of credit loops it
 * still gives tables, but names a loop and returns false. */
bool multicast_route(const struct multicast_request *request, mft_visitor *visit, void *context,
                     struct error *loop);

/* How many MLIDs every switch can forward. */
unsigned multicast_capacity(const struct topology *topology);

/* The shape of a switch's table. */
unsigned mft_blocks(const struct node *node);
unsigned mft_positions(const struct node *node);
struct block_key mft_key(unsigned block, unsigned position);
unsigned mft_key_block(struct block_key key);
unsigned mft_key_position(struct block_key key);
