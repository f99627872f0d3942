#include "tests/support/fabrics.h"

#include <assert.h>
#include <stdio.h>

#include "fabric/lids.h"
#include "routing/routing.h"

enum { WIDTH_4X = 2, SPEED_QDR = 4, MTU_4096 = 5, VLS_8 = 4 };

unsigned test_random(uint64_t *state, unsigned limit)
{
    uint64_t mixed = *state += 0x9e3779b97f4a7c15U;

    assert(limit);
    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9U;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111ebU;
    return (unsigned)((mixed ^ mixed >> 31) % limit);
}

static void power_up(struct port *port, enum port_state state, uint32_t capabilities)
{
    set_field(port->info, IB_PORT_STATE_F, state);
    set_field(port->info, IB_PORT_CAPMASK_F, capabilities);
    set_field(port->info, IB_PORT_LINK_WIDTH_ACTIVE_F, WIDTH_4X);
    set_field(port->info, IB_PORT_LINK_SPEED_ACTIVE_F, SPEED_QDR);
    set_field(port->info, IB_PORT_MTU_CAP_F, MTU_4096);
    set_field(port->info, IB_PORT_NEIGHBOR_MTU_F, MTU_4096);
    set_field(port->info, IB_PORT_VL_CAP_F, VLS_8);
    set_field(port->info, IB_PORT_OPER_VLS_F, VLS_8);
    port_set_info(port, port->info);
}

static struct node *add(struct topology *topology, const char *name, enum node_type type,
                        unsigned ports)
{
    uint64_t guid = 0x100 * (topology->nodes.count + 1);
    uint32_t index = topology_add_node(topology, guid, type, ports);
    struct node *node = &topology->nodes.items[index];

    snprintf(node->description, sizeof(node->description), "%s", name);
    set_field64(node->info, IB_NODE_GUID_F, guid);
    set_field(node->info, IB_NODE_TYPE_F, type);
    set_field(node->info, IB_NODE_NPORTS_F, ports);
    set_field(node->info, IB_NODE_PARTITION_CAP_F, type == NODE_SWITCH ? 8 : 128);
    return node;
}

uint32_t test_add_switch(struct topology *topology, const char *name, unsigned ports)
{
    struct node *node = add(topology, name, NODE_SWITCH, ports);

    set_field(node->switch_info, IB_SW_LINEAR_FDB_CAP_F, MAX_UNICAST_LID + 1);
    set_field(node->switch_info, IB_SW_MCAST_FDB_CAP_F, 1024);
    set_field(node->switch_info, IB_SW_PARTITION_ENFORCE_CAP_F, 32);
    topology_name_port(topology, node_port(topology, node, 0), node->guid);
    EACH_PORT_OF(port, topology, node)
        power_up(port, port->number ? PORT_DOWN : PORT_ACTIVE, 0);
    return node_index(topology, node);
}

uint32_t test_add_host(struct topology *topology, const char *name, unsigned ports)
{
    return node_index(topology, add(topology, name, NODE_ADAPTER, ports));
}

static struct port *take_free_port(struct topology *topology, uint32_t index)
{
    const struct node *node = &topology->nodes.items[index];

    EACH_PORT_OF(port, topology, node)
        if (port->number && port->state <= PORT_DOWN) {
            power_up(port, PORT_INIT, node_is_switch(node) ? 0 : CAP_CLIENT_REREGISTER);
            if (!node_is_switch(node))
                topology_name_port(topology, port, node->guid + port->number);
            return port;
        }
    abort();
}

void test_cable(struct topology *topology, uint32_t a, uint32_t b)
{
    struct port *first = take_free_port(topology, a);

    topology_connect(topology, first, take_free_port(topology, b));
}

void test_address(struct topology *topology, unsigned lmc)
{
    topology_finish(topology, 0);
    free(lids_assign(topology, &(lid_book){0}, lmc).moves.items);
}

void test_route(struct topology *topology, const char *chain)
{
    struct routing_result result;
    struct error error;
    bool routed = routing_plan(&(struct routing_request){topology, chain}, &result, &error);

    assert(routed);
    EACH_NODE(node, topology)
        blob_replace(&node->lft, blob_ref(result.tables[node_index(topology, node)]));
    routing_result_clear(&result);
}

struct node *test_node(const struct topology *topology, const char *name)
{
    EACH_NODE(node, topology)
        if (strcmp(node->description, name) == 0)
            return node;
    abort();
}

struct port *test_port(const struct topology *topology, const char *name, unsigned number)
{
    return node_port(topology, test_node(topology, name), number);
}

static void add_switches(struct topology *topology, const char *stem, unsigned count,
                         unsigned ports)
{
    for (unsigned i = 0; i < count; i++) {
        char name[32];

        snprintf(name, sizeof(name), "%s%u", stem, i);
        test_add_switch(topology, name, ports);
    }
}

static void add_hosts(struct topology *topology, uint32_t leaf, unsigned count, unsigned *total)
{
    while (count--) {
        char name[32];

        snprintf(name, sizeof(name), "h%u", (*total)++);
        test_cable(topology, test_add_host(topology, name, 1), leaf);
    }
}

struct topology *test_fat_tree(unsigned leaves, unsigned spines, unsigned hosts_each)
{
    struct topology *topology = topology_new();
    unsigned hosts = 0;

    add_switches(topology, "leaf", leaves, hosts_each + spines);
    add_switches(topology, "spine", spines, leaves);
    for (uint32_t leaf = 0; leaf < leaves; leaf++) {
        add_hosts(topology, leaf, hosts_each, &hosts);
        for (uint32_t spine = 0; spine < spines; spine++)
            test_cable(topology, leaf, leaves + spine);
    }
    test_address(topology, 0);
    return topology;
}

struct topology *test_deep_tree(unsigned radix)
{
    struct topology *topology = topology_new();
    unsigned half = radix / 2, leaves = radix * half, hosts = 0;

    add_switches(topology, "leaf", leaves, radix);
    add_switches(topology, "spine", leaves, radix);
    add_switches(topology, "core", half * half, radix);
    for (uint32_t at = 0; at < leaves; at++)
        add_hosts(topology, at, half, &hosts);
    /* Each pod numbers its spines differently, as real cabling may. */
    for (uint32_t at = 0; at < leaves; at++)
        for (uint32_t up = 0; up < half; up++) {
            test_cable(topology, at, leaves + at / half * half + up);
            test_cable(topology, leaves + at, 2 * leaves + (at + at / half) % half * half + up);
        }
    test_address(topology, 0);
    return topology;
}

struct topology *test_grid(unsigned x, unsigned y, unsigned z, bool wraps)
{
    struct topology *topology = topology_new();
    const unsigned sides[] = {x, y, z}, count = x * y * z;
    unsigned hosts = 0;

    assert(x && y && z);
    add_switches(topology, "s", count, 7);
    for (uint32_t at = 0; at < count; at++)
        add_hosts(topology, at, 1, &hosts);
    for (unsigned axis = 0, stride = 1; axis < 3; stride *= sides[axis++])
        for (uint32_t at = 0; at < count; at++) {
            unsigned place = at / stride % sides[axis];

            if (place + 1 < sides[axis])
                test_cable(topology, at, at + stride);
            else if (wraps && place > 1)
                test_cable(topology, at, at - place * stride);
        }
    test_address(topology, 0);
    return topology;
}

struct topology *test_dragonfly(unsigned groups, unsigned size)
{
    struct topology *topology = topology_new();
    unsigned leaves = groups * size, hosts = 0;

    add_switches(topology, "leaf", leaves, 2 * size);
    add_switches(topology, "spine", leaves, size + groups);
    for (uint32_t at = 0; at < leaves; at++) {
        add_hosts(topology, at, size, &hosts);
        for (uint32_t spine = 0; spine < size; spine++)
            test_cable(topology, at, leaves + at / size * size + spine);
        for (uint32_t other = at + size; other < leaves; other += size)
            test_cable(topology, leaves + at, leaves + other);
    }
    test_address(topology, 0);
    return topology;
}

struct topology *test_ring(unsigned switches)
{
    struct topology *topology = topology_new();
    unsigned hosts = 0;

    add_switches(topology, "s", switches, 3);
    for (uint32_t at = 0; at < switches; at++)
        add_hosts(topology, at, 1, &hosts);
    for (uint32_t at = 0; at < switches; at++)
        test_cable(topology, at, (at + 1) % switches);
    test_address(topology, 0);
    return topology;
}

struct topology *test_random_fabric(unsigned switches, uint64_t seed)
{
    struct topology *topology = topology_new();
    unsigned hosts = 0;

    add_switches(topology, "s", switches, 48);
    for (uint32_t at = 0; at < switches; at++) {
        add_hosts(topology, at, test_random(&seed, 4), &hosts);
        if (at)
            test_cable(topology, at, test_random(&seed, at));
    }
    for (unsigned extra = test_random(&seed, 2 * switches); extra; extra--) {
        uint32_t from = test_random(&seed, switches);

        test_cable(topology, from, test_random(&seed, switches));
    }
    test_address(topology, 0);
    return topology;
}
