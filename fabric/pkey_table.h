/* Fitting the keys that a port should hold into the table that it has, and moving none. */
#pragma once

#include "fabric/policy.h"
#include "fabric/subnet.h"

/* More than any adapter has. Slots beyond it are left alone. */
enum { MOST_PKEY_SLOTS = 1024 };

struct pkey_table {
    unsigned capacity;
    uint16_t slots[MOST_PKEY_SLOTS];
};

unsigned pkey_table_capacity(const struct topology *topology, const struct port *port);
/* Blocks that are not known count as empty, and make it return false. */
bool pkey_table_load(const struct topology *topology, const struct port *port,
                     struct pkey_table *table);

struct pkey_placement {
    uint16_t homeless; /* a key that did not fit, or 0 */
    bool index0_waits; /* index 0 is not as it should be, and cannot be changed now */
};

/* What may be done to give index 0 the key that asks for it, or else the default key. */
enum index0_freedom {
    MAY_ONLY_ADD,
    MAY_COPY, /* an index 0 that is free gets a second entry of the key, which QPs can go on using
               */
    MAY_MOVE, /* no QP can be using the port */
};

/* Drops the keys that the policy governs and does not want here. */
struct pkey_placement pkey_table_place(struct pkey_table *table, const struct policy *policy,
                                       const port_keys *wanted, enum index0_freedom freedom);
/* Says which ports are PORT_INDEX0_WAITS. False if none is. */
bool pkey_index0_note(const struct topology *topology, struct error *note);

/* Fills a switch port's table from that of the end port in front of it. Returns a key that did not
 * fit, or 0. */
uint16_t pkey_table_mirror(struct pkey_table *facing, const struct pkey_table *end);
/* Adds further keys to such a table, where they were `before` if that slot is free. Returns a key
 * that did not fit, or 0. */
uint16_t pkey_table_admit(struct pkey_table *facing, const struct pkey_table *before,
                          const uint16_t *keys, size_t count);

/* The switch port that is to enforce an end port's keys, or NULL. */
const struct port *policy_enforcing_port(const struct policy *policy,
                                         const struct topology *topology, const struct port *end);

/* These look at the end ports `among`, or with NULL at all. */

/* Whether the ports that the policy puts in that partition have room for all their keys. */
bool policy_key_fits(const struct policy *policy, const struct subnet *subnet,
                     const guid_list *among, uint16_t pkey, struct error *error);
/* Whether every port, or only every member, is as the policy wants about that key. */
bool policy_key_is_installed(const struct policy *policy, const struct subnet *subnet,
                             const guid_list *among, uint16_t pkey, bool members_only,
                             struct error *error);
