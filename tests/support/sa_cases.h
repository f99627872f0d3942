/* What the unit tests of SA share: a rig on four leaves with two hosts each, for every case. */
#pragma once

#include "tests/support/unit.h"

#include "tests/support/fabrics.h"
#include "tests/support/sa_rig.h"

static struct sa_rig *rig;

static inline int open_rig(void **state)
{
    rig = sa_rig_new(test_fat_tree(4, 2, 2), "auto");
    return 0;
}

static inline int close_rig(void **state)
{
    sa_rig_free(rig);
    return 0;
}

static inline void use_fabric(struct topology *fabric, const char *engine)
{
    sa_rig_free(rig);
    rig = sa_rig_new(fabric, engine);
}

static inline struct port *host(unsigned number)
{
    return sa_rig_host(rig, number);
}

static inline struct sa_answer ask(unsigned from, sa_packet request)
{
    return sa_rig_ask(rig, host(from), request);
}

static inline sa_packet with_mask(sa_packet request, unsigned method, uint64_t mask)
{
    request.mad_hdr.method = (uint8_t)method;
    request.comp_mask = htobe64(mask);
    return request;
}

/* h1 and h2 are tenants of 0x8001, with h3 as its limited member; h4 is a tenant of 0x8002. They
 * are limited in the default partition. */
static inline void make_tenants(void)
{
    sa_rig_set_pkeys(rig, host(1), (uint16_t[]){0x7fff, 0x8001, 0});
    sa_rig_set_pkeys(rig, host(2), (uint16_t[]){0x7fff, 0x8001, 0});
    sa_rig_set_pkeys(rig, host(3), (uint16_t[]){0x7fff, 0x0001, 0});
    sa_rig_set_pkeys(rig, host(4), (uint16_t[]){0x7fff, 0x8002, 0});
    sa_rig_publish(rig);
}

static inline void set_link(struct port *port, unsigned mbps, uint8_t mtu)
{
    port->mbps = port_peer(rig->fabric, port)->mbps = mbps;
    port->mtu = port_peer(rig->fabric, port)->mtu = mtu;
    sa_rig_publish(rig);
}

/* Takes a host off the fabric, and returns the fabric as it was, for plug_back. */
static inline struct topology *unplug(unsigned number)
{
    struct topology *whole = topology_copy(rig->fabric);

    topology_disconnect(rig->fabric, host(number));
    topology_finish(rig->fabric, rig->port.guid);
    sa_rig_publish(rig);
    return whole;
}

static inline void plug_back(struct topology *whole)
{
    topology_free(rig->fabric);
    rig->fabric = whole;
    sa_rig_publish(rig);
}

#define SA_CASE(name) cmocka_unit_test_setup_teardown(name, open_rig, close_rig)
