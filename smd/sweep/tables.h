/* Keeping the tables of fabric/device_tables.def as they are wanted. Each row names a table_plan,
 * which is all the code that is particular to that table. Private to sweep/. */
#pragma once

#include "fabric/device_tables.h"
#include "smd/sweep/attempts.h"

/* Blocks `first` up to `end`, each with `thirds` values of the third field; 0 counts as 1. */
struct block_range {
    unsigned first, end, thirds;
};

/* Every member may be NULL. A table with neither `plan` nor `plan_port` is only read. */
struct table_plan {
    /* What to read from a port before planning. It is asked again, with a higher pass->round, for
     * as long as that brings anything in. What is not known is simply written. In a table
     * that is only read, a block that the device refuses or ignores counts as zeros. */
    struct block_range (*unread)(const struct pass *pass, const struct port *port);
    bool (*is_worth_keeping)(const struct pass *pass, struct block_key key, const uint8_t *data);

    /* Whether nothing that the plan depends on has changed since the last pass, apart from the
     * nodes themselves, the policy and the settings. If so, `plan_port` is called only for the
     * nodes that have changed. */
    bool (*inputs_stand)(const struct pass *pass);
    /* Calls table_want for each block. It gets each port that has the table and a link. */
    void (*plan_port)(struct pass *pass, const struct port *port);
    /* The same for the whole fabric, on a worker if it likes. False if the last plan stands. */
    bool (*plan)(struct pass *pass);

    /* For a row with `every_input`: whether the switch is to get such a block in one Set. */
    bool (*takes_every_input)(const struct pass *pass, const struct node *node);
    /* Deals with a refused Set, which is then not counted as a refusal. */
    void (*on_refused)(struct pass *pass, const struct port *port, struct block_key key);
};

#define DEVICE_TABLE(name, plan, ...) extern const struct table_plan plan;
#include "fabric/device_tables.def"
#undef DEVICE_TABLE

extern const struct table_plan *const table_plans[DEVICE_TABLES];

/* Plans a write of BLOCK_SIZE bytes, unless the block is known to hold them already. It touches
 * nothing but the pass's list, so a worker may call it. */
void table_want(struct pass *pass, const struct port *port, struct block_key key,
                const uint8_t *data);

/* Whether the node's tables and links are those of the published subnet. */
bool node_is_as_published(const struct pass *pass, const struct node *node);

/* For table_reads.c and table_writes.c. `data` is NULL for a Get. */
struct attempt table_attempt(const struct port *port, struct block_key key, const uint8_t *data);
/* Notes what a device holds. */
void table_take_block(struct node *node, struct block_key key, const uint8_t *data);
