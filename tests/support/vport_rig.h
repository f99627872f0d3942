/* The device rig, with virtual functions on every adapter and virtual_ports on. */
#pragma once

#include "tests/support/device_rig.h"
#include "tests/support/fabrics.h"
#include "tests/support/vport_model.h"

#define VM(number) (0x0200000000001000ULL + (number))

static inline int vports_set_up_on(struct topology *fabric)
{
    devices_build(fabric);
    vport_model_install(devices.hardware);
    devices_set("virtual_ports", "true");
    return 0;
}

static inline int vports_set_up(void **state)
{
    return vports_set_up_on(test_fat_tree(3, 2, 2));
}

static inline int vports_tear_down(void **state)
{
    vport_model_remove();
    return devices_tear_down(state);
}

#define VPORT_TEST(name) cmocka_unit_test_setup_teardown(name, vports_set_up, vports_tear_down)

static inline struct vport_adapter *adapter_of(const char *host)
{
    return vport_model_of(devices_host(host));
}

static inline struct vport_function *start_vm(const char *host, unsigned index, uint64_t guid)
{
    return vport_model_start(devices_host(host), index, guid);
}

/* Long enough for a trap to be sent, and far shorter than the light sweep's interval. */
static inline void follow_traps(void)
{
    world_run(devices.world, 250);
    devices_converge();
}

static inline bool vms_talk(const char *a, unsigned a_index, const char *b, unsigned b_index,
                            uint16_t pkey)
{
    return vport_model_carries(devices_host(a), a_index, devices_host(b), b_index, pkey) &&
           vport_model_carries(devices_host(b), b_index, devices_host(a), a_index, pkey);
}
