/* The P_Key tables that are installed in ports. */
#pragma once

#include "fabric/blocks.h"

enum { PKEY_FULL = 0x8000, PKEY_DEFAULT = 0x7fff, PKEYS_PER_BLOCK = 32 };

/* Bits. A policy may ask for both entries; a table that holds both counts as full. */
enum membership { NOT_A_MEMBER, LIMITED_MEMBER, FULL_MEMBER, BOTH_MEMBER };

unsigned pkey_capacity(const struct topology *topology, const struct port *port);
struct block_key pkey_block_key(const struct topology *topology, const struct port *port,
                                unsigned block);

uint16_t pkey_in_block(const uint8_t *block, unsigned slot);
void pkey_put_in_block(uint8_t *block, unsigned slot, uint16_t pkey);

/* These see a table up to its first unknown block. Bit 15 of `pkey` is ignored. */
enum membership port_membership(const struct topology *topology, const struct port *port,
                                uint16_t pkey);
bool ports_share_pkey(const struct topology *topology, const struct port *a, const struct port *b,
                      uint16_t pkey);
/* The first key in a's table with which the two can talk, as a holds it; 0 if there is none. */
uint16_t ports_first_shared_pkey(const struct topology *topology, const struct port *a,
                                 const struct port *b);
