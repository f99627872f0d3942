/* What is wanted in a port's PortInfo. A Set carries all of it at once, but it is kept in parts, so
 * that a port which refuses one part still gets the others. Private to sweep/. */
#pragma once

#include "smd/sweep/pass.h"

struct port_part {
    const char *name; /* by the specification's word for the field */
    /* Writes its fields as the port should show them, or leaves them if it has no wish. */
    void (*put)(const struct pass *pass, const struct port *port, uint8_t *info);
    bool is_critical;
};

/* Every Set carries the first: the LIDs, the MTU and the VLs. */
enum { PART_BASE, PART_M_KEY, PART_PREFIX, PART_SM_SL, PORT_PARTS = 14 };
enum {
    ALL_PARTS = (1 << PORT_PARTS) - 1,
    PARTS_FOR_ANY_MASTER = ALL_PARTS & ~(1 << PART_BASE | 1 << PART_SM_SL),
};
extern const struct port_part port_parts[PORT_PARTS];

/* The port's PortInfo once it has the parts whose bits are in `parts`. */
void port_parts_put(const struct pass *pass, const struct port *port, unsigned parts,
                    uint8_t *info);
/* The data of the Set that brings that about, and changes no state. */
void port_parts_compose(const struct pass *pass, const struct port *port, unsigned parts,
                        uint8_t *data);
/* A digest of how the port differs from those parts; 0 if it does not. */
uint64_t port_parts_difference(const struct pass *pass, const struct port *port, unsigned parts);

/* A base port 0 has no link, and its state means nothing. */
bool port_has_state(const struct pass *pass, const struct port *port);
/* How many data VLs the port will have once it is set up. */
unsigned port_planned_vls(const struct pass *pass, const struct port *port);
