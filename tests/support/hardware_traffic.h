/* LID-routed packets on a model fabric: they follow the tables that are installed, or are dropped.
 */
#pragma once

#include "tests/support/hardware.h"

struct data_packet {
    unsigned lid;  /* unicast or multicast */
    uint16_t pkey; /* as the sender holds it */
    unsigned sl;
    unsigned size; /* of the payload, which each link's MTU must hold */
};

/* Adds to `copies`, which is by port, what each end port receives. */
void hardware_send(struct hardware *hardware, const struct port *from,
                   const struct data_packet *packet, unsigned *copies);
