/* What the parts of the world share. */
#pragma once

#include "sync/peers.h"
#include "tests/support/world.h"

/* A request that the kernel holds: it waits for the reply, or in the backlog for its turn. */
struct awaited {
    struct umad_packet mad;
    ib_mad_addr_t to;
    millis wait, term;
    millis until; /* NEVER while it is in the backlog */
};

struct packet {
    millis due;
    void (*arrive)(struct world *world, struct packet *packet);
    struct site *reader; /* it waits while this site is frozen, and is dropped when that dies */
    const struct site *sender; /* set by world_post */
    struct port *port;         /* where it is */
    ib_mad_addr_t address;
    uint16_t source_lid; /* 0 for its port's own */
    int error;
    millis term; /* of a write that the fence let pass: since when its sender had been serving */
    struct wire *wire;
    struct blob *bytes;
    struct packet *prev, *next;
};

/* world.c. Takes over `packet.bytes`. */
void world_post(struct world *world, struct packet packet);
void world_break(struct world *world, const char *what, const struct site *site);

/* world_kernel.c */
extern const struct mad_port_ops world_port_ops;
void world_kernel_receive(struct site *site, const struct packet *packet);
/* Returns when the next one expires. */
millis world_expire_requests(struct site *site);

/* world_umad.c */
void world_transmit(struct site *site, const ib_mad_addr_t *to, const void *bytes, size_t size,
                    millis term, millis when);
void world_repeat_traps(struct world *world);

/* world_masters.c. `term` is as in a packet. */
void world_check_right_to_write(struct world *world, const struct site *writer, millis term);

/* world_tcp.c */
void world_connect_all(struct world *world);
void world_disconnect(struct world *world, struct site *site);
bool world_wire_is_held(const struct wire *wire);
void world_free_wires(struct world *world);
