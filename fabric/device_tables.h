/* The facts about each kind of table that devices hold, from the rows of device_tables.def. */
#pragma once

#include "fabric/blocks.h"

enum table_id {
#define DEVICE_TABLE(name, ...) TABLE_##name,
#include "fabric/device_tables.def"
#undef DEVICE_TABLE
    DEVICE_TABLES
};

/* What an attribute modifier, or an SA record, can say of a block. */
enum table_field { PORT_FIELD, BLOCK_FIELD, THIRD_FIELD, RESERVED_FIELD };

enum table_holder {
    AT_END_PORTS = 1,    /* those of adapters and routers, and port 0 of a switch */
    AT_SWITCH_PORTS = 2, /* the external ones */
    AT_SWITCHES = 4,     /* one for the whole switch, which counts as port 0's */
};

/* When, in a sweep, the table is written. */
enum table_stage { STAGE_BEFORE_LINKS, STAGE_BEFORE_ROUTES, STAGE_AFTER_ROUTES };

/* When a port can no longer be believed to hold it. */
enum table_loss { LOST_AT_RESET, LOST_WITH_LINK };

enum { MOST_RECORD_FIELDS = 4 };

struct device_table {
    const char *name; /* the attribute's, as the specification has it */
    uint16_t attribute;
    uint8_t size; /* the bytes of a block that mean something */
    struct {
        uint8_t shift, bits;
    } modifier[RESERVED_FIELD];
    bool names_adapter_port; /* otherwise only a switch is told the port */
    uint32_t every_input; /* a modifier bit: one block stands for each value of the third field */
    unsigned holders;     /* enum table_holder */
    uint32_t capability;  /* what an end port's CapabilityMask must show */
    /* Anything else that a port must show, such as a vendor's ID or a bit in another table. */
    bool (*is_offered)(const struct topology *topology, const struct port *port);
    /* For a block that also holds what the device reports: BLOCK_SIZE bytes, with the bits that a
     * Set can change. Only those are compared, and the reply to a Set must show them. */
    const uint8_t *writable;
    enum table_stage stage;
    enum table_loss lost;
    bool clears_bits_first; /* bits are cleared in every device before any is set */
    bool is_critical;       /* it keeps tenants apart */
    struct {
        uint16_t attribute; /* 0 for none */
        bool needs_sa_key;
        struct {
            uint8_t field, bits;
        } fields[MOST_RECORD_FIELDS]; /* the 48 bits between the LID and the block */
    } record;
};

extern const struct device_table device_tables[DEVICE_TABLES];

/* NULL for an attribute that has no row, such as one that a newer release has mirrored. */
const struct device_table *device_table_of(uint16_t attribute);

bool port_has_table(const struct topology *topology, const struct port *port, enum table_id id);
struct block_key table_key(const struct topology *topology, const struct port *port,
                           enum table_id id, unsigned block, unsigned third);
/* The port field is filled in for an adapter too. */
unsigned table_key_field(const struct device_table *table, struct block_key key,
                         enum table_field field);
/* The block of one input that a key with `every_input` stands for. */
struct block_key table_key_for_input(const struct device_table *table, struct block_key key,
                                     unsigned input);

/* Whether two blocks agree in all that a Set can change. */
bool table_blocks_agree(const struct device_table *table, const uint8_t *a, const uint8_t *b);
/* Whether the block is known to need no Set of `data`. */
bool table_block_is_installed(const struct node *node, struct block_key key, const uint8_t *data);

/* Forgets the blocks that a port loses with its link. */
void port_forget_link_tables(struct node *node, unsigned number);
