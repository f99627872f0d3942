/* The fabric process: the strict model of tests/support/hardware.h, with the kernel's adapters for
 * its hosts. Adapter N of the soft_hca module is the model's host hN, and virtual functions follow
 * those. */
#pragma once

#include "tests/kernel/module/messages.h"
#include "tests/support/hardware_traffic.h"

enum { TRAP_REPEAT_MS = 1000 };

struct fabric {
    struct hardware hardware;
    int channel; /* /dev/soft_hca */
    unsigned host_count;
    struct port *hosts[HCA_ADAPTERS];
    unsigned vport_indexes[HCA_ADAPTERS]; /* 0 for a physical port */
    struct hca_port told[HCA_ADAPTERS];   /* what the module knows of each */
    uint64_t *trap_due;                   /* by port: when it may send its trap again */
};

/* adapters.c */

/* Tells the module of each port that has changed. */
void adapters_update(struct fabric *fabric);
/* Hands the message to the host that has this port. A switch has none. */
void adapters_deliver(struct fabric *fabric, const struct port *to, struct hca_message *message);
/* Takes all that the hosts have sent. */
void adapters_serve(struct fabric *fabric);

/* functions.c */

/* It becomes the next adapter. Start the first before any SM has seen the fabric. */
void functions_start(struct fabric *fabric, struct port *host, unsigned index, bool shares_lid);
/* Turns the description of its physical port into the function's. */
void functions_describe(const struct fabric *fabric, unsigned number, struct hca_port *port);
/* Whether that adapter is a function, and a unicast packet that has reached its port is for it. */
bool functions_is_addressed(const struct fabric *fabric, unsigned number,
                            const struct hca_packet *packet);

/* smps.c */

/* A packet from QP0. */
void smps_carry(struct fabric *fabric, struct port *from, struct hca_message *message);
/* What a host asks of its own adapter. */
void smps_answer_locally(struct fabric *fabric, struct port *host, struct hca_message *message);
/* Sends each new trap, and repeats those that have not been repressed. */
void smps_send_traps(struct fabric *fabric, uint64_t now_ms);
