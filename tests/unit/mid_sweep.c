/* Devices that change while a sweep is writing to them. */
#include "tests/support/device_rig.h"

#include "fabric/blocks.h"
#include "fabric/pkeys.h"
#include "tests/support/fabrics.h"

static void (*interruption)(void);

static void interrupt_once(const struct port *entry, const struct umad_smp *smp)
{
    devices.hardware->sees_set = NULL;
    interruption();
}

/* The sweep that is interrupted at its first write sets every SwitchInfo and PortInfo. */
static void interrupt_a_sweep(void (*how)(void))
{
    interruption = how;
    devices.hardware->sees_set = interrupt_once;
    devices_set("packet_life", "15");
    devices_set("leaf_hoq_life", "15");
    devices_set("hoq_life", "15");
    devices_change("subnet_timeout", "15");
    assert_null(devices.hardware->sees_set);
    /* Much longer, and the audit would mend what the sweep had missed. */
    world_run(devices.world, 1000);
}

static void reboot_leaf(void)
{
    hardware_reboot(devices.hardware, port_node(devices.fabric, devices_facing("h5")));
}

/* The sweep's own Sets restore the LID and the LinearFDBTop whose loss would show the reset. */
static void a_switch_that_reboots_gets_its_tables_again(void **state)
{
    devices_start();
    interrupt_a_sweep(reboot_leaf);
    assert_true(devices_carry("h1", "h5", 0xffff, 0));
}

static void bounce_link(void)
{
    hardware_unplug(devices.hardware, devices_host("h5"));
    hardware_plug(devices.hardware, devices_host("h5"));
}

static void a_port_whose_link_bounces_gets_its_keys_again(void **state)
{
    devices.hardware->ports_forget = true;
    devices_start();
    devices_run("partition-create", "{\"pkey\": \"0x12\", \"members\": [\"h1\", \"h5\"]}");
    interrupt_a_sweep(bounce_link);
    assert_true(devices_carry("h1", "h5", 0x8012, 0));
}

static void unplug_once_keyed(const struct port *entry, const struct umad_smp *smp)
{
    if (be16toh(smp->attr_id) != UMAD_SM_ATTR_PORT_INFO ||
        !port_membership(devices.fabric, devices_facing("h5"), 0x12))
        return;
    devices.hardware->sees_set = NULL;
    hardware_unplug(devices.hardware, devices_host("h5"));
}

/* No survey sees the port in any state but Init. */
static void a_link_that_fails_before_it_is_armed_gets_its_keys_again(void **state)
{
    struct port *host = devices_host("h5");

    devices.hardware->ports_forget = true;
    devices_start();
    devices_run("partition-create", "{\"pkey\": \"0x12\", \"members\": [\"h1\", \"h5\"]}");
    hardware_unplug(devices.hardware, host);
    world_run(devices.world, 1000);
    hardware_plug(devices.hardware, host);
    devices.hardware->sees_set = unplug_once_keyed;
    while (devices.hardware->sees_set)
        world_run(devices.world, 1);
    world_run(devices.world, 20);
    hardware_plug(devices.hardware, host);
    world_run(devices.world, 5000);
    assert_true(devices_carry("h1", "h5", 0x8012, 0));
}

/* Once both ends of h5's link have their keys, and before either is armed. */
static void interrupt_once_keyed(const struct port *entry, const struct umad_smp *smp)
{
    if (be16toh(smp->attr_id) == UMAD_SM_ATTR_PORT_INFO &&
        port_membership(devices.fabric, devices_facing("h5"), 0x12) &&
        port_membership(devices.fabric, devices_host("h5"), 0x12))
        interrupt_once(entry, smp);
}

static void reboot_host(void)
{
    hardware_reboot(devices.hardware, port_node(devices.fabric, devices_host("h5")));
}

static void interrupt_a_link_that_comes_up(void (*how)(void))
{
    devices_start();
    devices_partition("Default=0x7fff : ALL=limited ; open=0x12 : ALL=full ;");
    hardware_unplug(devices.hardware, devices_host("h5"));
    reboot_host();
    world_run(devices.world, 1000);
    interruption = how;
    devices.hardware->sees_set = interrupt_once_keyed;
    hardware_plug(devices.hardware, devices_host("h5"));
    for (unsigned waited = 0; devices_facing("h5")->state != PORT_ACTIVE; waited++) {
        assert_true(waited < 20000);
        world_run(devices.world, 1);
    }
    assert_null(devices.hardware->sees_set);
}

/* The Set that arms the port gives it its LID too, so no sign of the reset is left. */
static void a_host_that_reboots_before_it_is_armed_comes_up_with_its_keys(void **state)
{
    interrupt_a_link_that_comes_up(reboot_host);
    assert_int_equal(port_membership(devices.fabric, devices_host("h5"), PKEY_DEFAULT),
                     LIMITED_MEMBER);
    assert_int_equal(port_membership(devices.fabric, devices_host("h5"), 0x12), FULL_MEMBER);
}

static void a_link_that_bounces_before_it_is_armed_comes_up_with_its_keys(void **state)
{
    devices.hardware->ports_forget = true;
    interrupt_a_link_that_comes_up(bounce_link);
    assert_int_equal(port_membership(devices.fabric, devices_facing("h5"), 0x12), FULL_MEMBER);
}

static bool refuses_to_arm(const struct port *entry, const struct umad_smp *smp)
{
    return smp->method == UMAD_METHOD_SET && be16toh(smp->attr_id) == UMAD_SM_ATTR_PORT_INFO &&
           field(smp->data, IB_PORT_STATE_F) == PORT_ARMED;
}

static void a_link_that_bounces_while_it_is_left_in_init_gets_its_keys_again(void **state)
{
    devices.hardware->ports_forget = true;
    devices_start();
    devices_run("partition-create", "{\"pkey\": \"0x12\", \"members\": [\"h1\", \"h5\"]}");
    devices.hardware->refuses = refuses_to_arm;
    for (unsigned times = 2; times; times--) {
        bounce_link();
        world_run(devices.world, 1000);
    }
    assert_int_equal(devices_host("h5")->state, PORT_INIT);
    devices.hardware->refuses = NULL;
    devices_run("sweep", "{}");
    world_run(devices.world, 500);
    assert_true(devices_carry("h1", "h5", 0x8012, 0));
}

static void interrupt_at_the_top(const struct port *entry, const struct umad_smp *smp)
{
    if (entry->node == devices_facing("h5")->node &&
        be16toh(smp->attr_id) == UMAD_SM_ATTR_SWITCH_INFO &&
        field(smp->data, IB_SW_LINEAR_FDB_TOP_F))
        interrupt_once(entry, smp);
}

static void a_switch_that_reboots_again_as_it_comes_up_gets_its_routes_again(void **state)
{
    devices_start();
    reboot_leaf();
    interruption = reboot_leaf;
    devices.hardware->sees_set = interrupt_at_the_top;
    world_run(devices.world, 1000);
    assert_null(devices.hardware->sees_set);
    assert_true(devices_carry("h1", "h5", 0xffff, 0));
}

static void flap_neighbour(const struct port *entry, const struct umad_smp *smp)
{
    if (be16toh(smp->attr_id) != UMAD_SM_ATTR_PORT_INFO || entry != devices_host("h5"))
        return;
    hardware_unplug(devices.hardware, devices_host("h4"));
    hardware_plug(devices.hardware, devices_host("h4"));
}

static void a_link_comes_up_beside_one_that_flaps(void **state)
{
    devices_start();
    bounce_link();
    devices.hardware->sees_set = flap_neighbour;
    world_run(devices.world, 1000);
    assert_true(devices_carry("h1", "h5", 0xffff, 0));
}

static enum port_state state_asked;

static void activate_for_another_sm(const struct port *entry, const struct umad_smp *smp)
{
    struct port *host = devices_host("h5");

    if (entry != host || be16toh(smp->attr_id) != UMAD_SM_ATTR_PORT_INFO ||
        field(smp->data, IB_PORT_STATE_F) != state_asked)
        return;
    devices.hardware->sees_set = NULL;
    devices_model_of(host)->sa_lid = devices_host("h2")->lid;
    set_field(host->info, IB_PORT_SMLID_F, devices_host("h2")->lid);
    set_field(host->info, IB_PORT_STATE_F, PORT_ACTIVE);
    port_set_info(host, host->info);
}

/* As a write does that escapes a stall. An Active host takes a new SM LID only if it is told. */
static void a_host_that_another_sm_activates_is_told_to_reregister(void **state)
{
    static const enum port_state states[] = {PORT_NO_CHANGE, PORT_ARMED, PORT_ACTIVE};

    devices_start();
    for (size_t i = 0; i < COUNT_OF(states); i++) {
        state_asked = states[i];
        bounce_link();
        devices.hardware->sees_set = activate_for_another_sm;
        world_run(devices.world, 1000);
        assert_null(devices.hardware->sees_set);
        assert_int_equal(devices_model_of(devices_host("h5"))->sa_lid, devices_host("h0")->lid);
    }
}

/* A later Set has put the master's LID back, so no read shows where the host was sent. */
static void a_host_that_an_escaped_write_reached_is_told_to_reregister(void **state)
{
    struct port *host = devices_host("h5");

    devices_start();
    devices_model_of(host)->sa_lid = devices_host("h2")->lid;
    sweeper_doubt(devices.master->member->sweeper, port_node(devices.fabric, host)->guid);
    world_run(devices.world, 1000);
    assert_int_equal(devices_model_of(host)->sa_lid, devices_host("h0")->lid);
}

static bool cut_the_way_to_h5(const struct port *entry, const struct umad_smp *smp)
{
    struct node *leaf = port_node(devices.fabric, devices_facing("h5"));

    if (entry != devices_host("h5"))
        return false;
    devices.hardware->drops = NULL;
    hardware_unplug(devices.hardware, node_port(devices.fabric, leaf, 3));
    return true;
}

static void a_host_whose_way_breaks_as_it_is_read_stays_in_the_subnet(void **state)
{
    devices_start();
    devices.hardware->drops = cut_the_way_to_h5;
    sweeper_look_at(devices.master->member->sweeper,
                    port_node(devices.fabric, devices_host("h5"))->guid, CHECK);
    world_run(devices.world, 3000);
    assert_null(devices.hardware->drops);
    assert_int_equal(devices_events("does not answer"), 0);
    assert_true(devices_carry("h1", "h5", 0xffff, 0));
}

/* A lone switch is a mesh, so torus-2QoS routes it, and declines when its uplinks return. */
static void every_port_gets_a_map_when_an_engine_with_vls_gives_way(void **state)
{
    const struct node *leaf = port_node(devices.fabric, devices_facing("h0"));

    EACH_PORT(port, devices.fabric) {
        set_field(port->info, IB_PORT_VL_ARBITRATION_LOW_CAP_F, 0);
        set_field(port->info, IB_PORT_VL_ARBITRATION_HIGH_CAP_F, 0);
    }
    devices_set("routing_engine", "torus-2QoS,ftree");
    for (uint8_t uplink = 3; uplink <= 4; uplink++)
        hardware_unplug(devices.hardware, node_port(devices.fabric, leaf, uplink));
    site_start(devices.master);
    devices_converge();
    for (uint8_t uplink = 3; uplink <= 4; uplink++)
        hardware_plug(devices.hardware, node_port(devices.fabric, leaf, uplink));
    world_run(devices.world, 1000);
    devices_settle();
    for (uint8_t output = 1; output <= 4; output++)
        assert_non_null(
            node_block(leaf, (struct block_key){UMAD_SM_ATTR_SLVL_TABLE, 0, 1 << 8 | output}));
}

static bool bounce_before_far_end_is_read(const struct port *entry, const struct umad_smp *smp)
{
    struct port *far_end = test_port(devices.fabric, "leaf2", 4);

    if (entry->node != far_end->node || be16toh(smp->attr_id) != UMAD_SM_ATTR_PORT_INFO)
        return false;
    devices.hardware->drops = NULL;
    hardware_unplug(devices.hardware, far_end);
    hardware_plug(devices.hardware, far_end);
    EACH_PORT(port, devices.fabric)
        devices_model_of(port)->trap = 0;
    return false;
}

/* With the traps lost the spine's end seems Active, and no port is activated beside one in Init. */
static void a_link_that_bounces_between_the_reads_of_its_ends_comes_up(void **state)
{
    devices_start();
    devices.hardware->drops = bounce_before_far_end_is_read;
    devices_start_command("sweep", "{}");
    world_run(devices.world, 1000);
    assert_null(devices.hardware->drops);
    devices_settle();
    assert_int_equal(devices_events("refuses"), 0);
}

/* Nothing says which key it has at the end of the new route. */
static void a_host_whose_way_breaks_is_asked_with_every_m_key(void **state)
{
    devices_set("m_key", "0x1111");
    devices_set("m_key_protection", "2");
    devices_start();
    devices_change("m_key", "0x2222");
    world_run(devices.world, 1000);
    set_field64(devices_host("h5")->info, IB_PORT_MKEY_F, 0x1111);
    devices.hardware->drops = cut_the_way_to_h5;
    sweeper_look_at(devices.master->member->sweeper,
                    port_node(devices.fabric, devices_host("h5"))->guid, CHECK);
    devices_converge();
    assert_null(devices.hardware->drops);
    assert_int_equal(devices_events("does not answer"), 0);
    assert_true(devices_carry("h1", "h5", 0xffff, 0));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DEVICE_TEST(a_switch_that_reboots_gets_its_tables_again),
        DEVICE_TEST(a_port_whose_link_bounces_gets_its_keys_again),
        DEVICE_TEST(a_link_that_fails_before_it_is_armed_gets_its_keys_again),
        DEVICE_TEST(a_host_that_reboots_before_it_is_armed_comes_up_with_its_keys),
        DEVICE_TEST(a_link_that_bounces_before_it_is_armed_comes_up_with_its_keys),
        DEVICE_TEST(a_link_that_bounces_while_it_is_left_in_init_gets_its_keys_again),
        DEVICE_TEST(a_switch_that_reboots_again_as_it_comes_up_gets_its_routes_again),
        DEVICE_TEST(a_link_comes_up_beside_one_that_flaps),
        DEVICE_TEST(a_host_that_another_sm_activates_is_told_to_reregister),
        DEVICE_TEST(a_host_that_an_escaped_write_reached_is_told_to_reregister),
        DEVICE_TEST(a_host_whose_way_breaks_as_it_is_read_stays_in_the_subnet),
        DEVICE_TEST(every_port_gets_a_map_when_an_engine_with_vls_gives_way),
        DEVICE_TEST(a_link_that_bounces_between_the_reads_of_its_ends_comes_up),
        DEVICE_TEST(a_host_whose_way_breaks_is_asked_with_every_m_key),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
