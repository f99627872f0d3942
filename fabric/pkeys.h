/* The P_Key tables that are installed in ports. */
#pragma once

#include "fabric/blocks.h"

enum { PKEY_FULL = 0x8000, PKEY_DEFAULT = 0x7fff, PKEYS_PER_BLOCK = 32 };

/* Bits. A policy may ask for both entries; a table that holds both counts as full. */
enum membership { NOT_A_MEMBER, LIMITED_MEMBER, FULL_MEMBER, BOTH_MEMBER };

/* A key that is about to be written to an end port. Those of one port lie together. */
struct coming_pkey {
    uint64_t port;
    uint16_t pkey;
};

unsigned pkey_capacity(const struct topology *topology, const struct port *port);
struct block_key pkey_block_key(const struct topology *topology, const struct port *port,
                                unsigned block);

uint16_t pkey_in_block(const uint8_t *block, unsigned slot);
void pkey_put_in_block(uint8_t *block, unsigned slot, uint16_t pkey);

/* NULL if that block is not known. */
const uint8_t *port_pkey_block(const struct topology *topology, const struct port *port,
                               unsigned block);

/* The rest see a table up to its first unknown block. */

struct held_pkey {
    const struct topology *topology;
    const struct port *port;
    uint16_t pkey, index;
    uint16_t next;
    const uint8_t *block;
};

bool held_pkey_next(struct held_pkey *held);

/* Gives `held.pkey` and `held.index` for each slot that is not empty. */
#define EACH_PKEY(held, topology, port)                                                            \
    for (struct held_pkey held = {topology, port}; held_pkey_next(&held);)

/* Where the port holds that key as a full member; 0 if it does not. */
uint16_t port_full_pkey_index(const struct topology *topology, const struct port *port,
                              uint16_t pkey);
/* Bit 15 of `pkey` is ignored. */
enum membership port_membership(const struct topology *topology, const struct port *port,
                                uint16_t pkey);
bool ports_share_pkey(const struct topology *topology, const struct port *a, const struct port *b,
                      uint16_t pkey);
