#include "tests/support/adaptive_rig.h"

enum { PACKETS_EACH_PAIR = 8 };

void adaptive_rig_build(struct topology *fabric, const char *engine)
{
    devices_build(fabric);
    adaptive_model_install(devices.hardware);
    devices_set("routing_engine", engine);
}

unsigned adaptive_rig_switches_on(void)
{
    unsigned count = 0;

    EACH_NODE(node, devices.fabric)
        count += adaptive_model_is_on(node);
    return count;
}

void adaptive_rig_assert_sound(void)
{
    const struct topology *known = state_subnet(devices.master->member->state)->topology;
    VECTOR(const struct port *) hosts = {0};
    VECTOR(uint16_t) lids = {0};
    uint64_t dice = devices.world->now;

    EACH_PORT(port, known)
        if (port_is_end(port) && port->number) {
            PUSH(hosts, topology_find_port(devices.fabric, port->guid));
            PUSH(lids, port->lid);
        }
    EACH(from, hosts)
        EACH(to, hosts)
            for (unsigned sl = 0; sl < PACKETS_EACH_PAIR; sl++)
                assert_ptr_equal(adaptive_model_carry(*from, (*to)->lid, sl, &dice), *to);
    assert_false(adaptive_model_can_deadlock(lids.items, lids.count));
    free(hosts.items);
    free(lids.items);
}
