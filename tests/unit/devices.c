/* What smd writes to ports and switches, and when it writes it again. */
#include "tests/support/device_rig.h"

#include "fabric/pkeys.h"
#include "fabric/speeds.h"
#include "fabric/vl_map.h"
#include "proto/cluster.pb-c.h"
#include "proto/sync.pb-c.h"
#include "smd/state/records.h"
#include "tests/support/fabrics.h"

enum { LONG_WHILE_MS = 120000, FDR_EDR_HDR = 7 };

static struct port *uplink(void)
{
    return test_port(devices.fabric, "spine0", 1);
}

static void assert_quiet(void)
{
    size_t sets = devices_sets();

    world_run(devices.world, LONG_WHILE_MS);
    sweeper_replan(devices.master->member->sweeper);
    devices_converge();
    assert_int_equal(devices_sets(), sets);
}

static void settings_reach_links_that_are_active(void **state)
{
    const struct {
        const char *name, *text;
        const uint8_t *attribute;
        enum MAD_FIELDS field;
        unsigned value;
        size_t sets; /* one for each port or switch that the setting is about */
    } cases[] = {
        {"hoq_life", "12", uplink()->info, IB_PORT_HOQ_LIFE_F, 12, 12},
        {"leaf_hoq_life", "11", devices_facing("h3")->info, IB_PORT_HOQ_LIFE_F, 11, 6},
        {"vl_stall_count", "3", uplink()->info, IB_PORT_VL_STALL_COUNT_F, 3, 18},
        {"error_threshold", "5", devices_host("h3")->info, IB_PORT_OVERRUN_ERR_F, 5, 24},
        {"subnet_timeout", "20", devices_host("h3")->info, IB_PORT_SUBN_TIMEOUT_F, 20, 11},
        {"packet_life", "15", test_node(devices.fabric, "leaf1")->switch_info, IB_SW_LIFE_TIME_F,
         15, 5},
    };

    devices_start();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        size_t sets = devices_sets();

        devices_change(cases[i].name, cases[i].text);
        assert_int_equal(field(cases[i].attribute, cases[i].field), cases[i].value);
        assert_int_equal(devices_sets() - sets, cases[i].sets);
    }
    assert_int_equal(state_subnet(devices.master->member->state)->timeout, 20);
    assert_int_equal(devices.hardware->link_bounces, 0);
    assert_int_equal(devices_model_of(devices_host("h3"))->reregisters, 0);
    assert_quiet();
}

static void a_new_lmc_reaches_every_host(void **state)
{
    devices_start();
    devices_change("lmc", "2");
    devices_settle();
    assert_int_equal(devices_host("h3")->lmc, 2);
    assert_int_equal(devices.hardware->link_bounces, 0);
}

static void a_shorter_sweep_interval_counts_at_once(void **state)
{
    devices_set("sweep_interval_ms", "3600000");
    devices_start();
    devices_change("sweep_interval_ms", "1000");
    uint64_t sweeps = sweeper_status(devices.master->member->sweeper).sweeps;
    world_run(devices.world, 3000);
    assert_true(sweeper_status(devices.master->member->sweeper).sweeps > sweeps);
}

/* As ibsim does with several fields. */
static bool forget_stall_count(const struct port *entry, const struct umad_smp *smp)
{
    if (be16toh(smp->attr_id) == UMAD_SM_ATTR_PORT_INFO && smp->method == UMAD_METHOD_SET)
        set_field((uint8_t *)smp->data, IB_PORT_VL_STALL_COUNT_F, 0);
    return false;
}

static void a_field_that_does_not_read_back_is_written_once(void **state)
{
    devices.hardware->refuses = forget_stall_count;
    devices_start();
    assert_quiet();
    devices_change("hoq_life", "12");
    assert_int_equal(field(uplink()->info, IB_PORT_HOQ_LIFE_F), 12);
    assert_quiet();
    size_t sets = devices.hardware->sets[UMAD_SM_ATTR_PORT_INFO];
    devices_fail_over();
    assert_int_equal(devices.hardware->sets[UMAD_SM_ATTR_PORT_INFO] - sets, 11);

    set_field(uplink()->info, IB_PORT_HOQ_LIFE_F, 3);
    world_run(devices.world, LONG_WHILE_MS);
    assert_int_equal(field(uplink()->info, IB_PORT_HOQ_LIFE_F), 12);
}

/* Returns how many need another SL than 0. */
static unsigned assert_each_port_has_the_sl_of_its_path_to_sa(void)
{
    const struct subnet *subnet = state_subnet(devices.master->member->state);
    const struct port *master = topology_find_port(subnet->topology, subnet->sm_guid);
    unsigned others = 0;

    EACH_PORT(port, subnet->topology) {
        if (!port_is_end(port))
            continue;
        unsigned sl = vl_map_path_sl(&subnet->routing, subnet->topology, port, master);
        assert_int_equal(
            field(topology_find_port(devices.fabric, port->guid)->info, IB_PORT_SMSL_F), sl);
        others += sl != 0;
    }
    return others;
}

static void master_sm_sl_is_the_sl_of_the_path_to_the_master(void **state)
{
    devices_build(test_grid(5, 5, 1, true));
    devices_set("routing_engine", "torus-2QoS");
    devices_start();
    assert_each_port_has_the_sl_of_its_path_to_sa();
    devices_fail_over();
    assert_true(assert_each_port_has_the_sl_of_its_path_to_sa() > 0);
    devices_settle();

    /* Under another engine the hosts must look SA up again. */
    struct port *host = devices_host("h3");
    EACH_PORT(port, devices.fabric)
        host = port->number && port_is_end(port) && field(port->info, IB_PORT_SMSL_F) ? port : host;
    unsigned told = devices_model_of(host)->reregisters;
    devices_set("routing_engine", "updn");
    devices_run("reload", "{}");
    devices_settle();
    assert_int_equal(assert_each_port_has_the_sl_of_its_path_to_sa(), 0);
    assert_int_equal(devices_model_of(host)->reregisters, told + 1);
}

static void a_switch_port_that_fell_to_init_gets_its_tables_again(void **state)
{
    struct block_key arbitration = {UMAD_SM_ATTR_VL_ARB_TABLE, 0,
                                    1 << 16 | devices_facing("h5")->number};

    devices.hardware->ports_forget = true;
    devices_set("qos", "true");
    devices_set("qos_sl2vl", "0,1,2,3,4,5,6,15,0,1,2,3,4,5,6,7");
    devices_start();
    devices_run("partition-create", "{\"pkey\": \"0x12\", \"members\": [\"h1\", \"h5\"]}");
    for (unsigned seen_down = 0; seen_down < 2; seen_down++) {
        hardware_unplug(devices.hardware, devices_host("h5"));
        world_run(devices.world, seen_down * 1000);
        size_t sets = devices.hardware->sets[UMAD_SM_ATTR_SLVL_TABLE];
        hardware_plug(devices.hardware, devices_host("h5"));
        world_run(devices.world, 1000);
        devices_settle();
        assert_true(devices_carry("h1", "h5", 0x8012, 0));
        assert_non_null(node_block(port_node(devices.fabric, devices_facing("h5")), arbitration));
        /* The host's map, and the switch's from each input to that one port. */
        assert_int_equal(devices.hardware->sets[UMAD_SM_ATTR_SLVL_TABLE] - sets,
                         2 + port_node(devices.fabric, devices_facing("h5"))->last_port);
    }
}

static void lose_the_policy(void)
{
    Smd__Damage damage = SMD__DAMAGE__INIT;

    damage.unnamed = true;
    struct blob *packed = message_pack(&damage.base);
    replica_restore(devices.master->member->replica, DAMAGE_KEY, packed);
    blob_unref(packed);
}

static void a_new_link_comes_up_while_the_policy_is_lost(void **state)
{
    struct port *host = devices_host("h5");

    hardware_unplug(devices.hardware, host);
    devices_start();
    devices_run("partition-create", "{\"pkey\": \"0x12\", \"members\": [\"h1\"]}");
    lose_the_policy();
    hardware_plug(devices.hardware, host);
    world_run(devices.world, 1000);
    assert_int_equal(host->state, PORT_ACTIVE);
    assert_int_equal(port_membership(devices.fabric, host, PKEY_DEFAULT), LIMITED_MEMBER);
}

static bool refuses_pkey_writes(const struct port *entry, const struct umad_smp *smp)
{
    return entry == devices_host("h5") && smp->method == UMAD_METHOD_SET &&
           be16toh(smp->attr_id) == UMAD_SM_ATTR_PKEY_TABLE;
}

/* What is left of the policy names no partition, but the part that is lost may have. */
static void a_lost_policy_keeps_a_port_down_until_it_takes_its_keys(void **state)
{
    struct port *host = devices_host("h5");

    hardware_unplug(devices.hardware, host);
    devices_start();
    lose_the_policy();
    devices.hardware->refuses = refuses_pkey_writes;
    hardware_plug(devices.hardware, host);
    world_run(devices.world, 1000);
    assert_int_equal(host->state, PORT_INIT);
    hardware_unplug(devices.hardware, host);
    world_run(devices.world, 1000);
    devices.hardware->refuses = NULL;
    hardware_plug(devices.hardware, host);
    world_run(devices.world, 1000);
    assert_int_equal(host->state, PORT_ACTIVE);
    assert_int_equal(port_membership(devices.fabric, host, PKEY_DEFAULT), LIMITED_MEMBER);
}

static void the_audit_mends_keys_and_qos(void **state)
{
    struct node *leaf = port_node(devices.fabric, devices_facing("h5"));
    struct block_key arbitration = {UMAD_SM_ATTR_VL_ARB_TABLE, 0, 1 << 16 | 1};
    uint8_t keys[BLOCK_SIZE] = {0xff, 0xff, 0x80, 0x12}, weights[BLOCK_SIZE];

    devices_set("qos", "true");
    devices_start();
    devices_run("partition-create", "{\"pkey\": \"0x12\", \"members\": [\"h1\"]}");
    assert_quiet();
    memcpy(weights, node_block(leaf, arbitration), BLOCK_SIZE);
    node_store_block(leaf, arbitration, keys);
    node_store_block(port_node(devices.fabric, devices_host("h5")),
                     pkey_block_key(devices.fabric, devices_host("h5"), 0), keys);
    world_run(devices.world, LONG_WHILE_MS);
    assert_int_equal(port_membership(devices.fabric, devices_host("h5"), 0x12), NOT_A_MEMBER);
    assert_memory_equal(node_block(leaf, arbitration), weights, BLOCK_SIZE);
}

static void offer_three_speeds(void)
{
    EACH_PORT(port, devices.fabric) {
        set_field(port->info, IB_PORT_LINK_SPEED_EXT_SUPPORTED_F, FDR_EDR_HDR);
        set_field(port->info, IB_PORT_LINK_SPEED_EXT_ENABLED_F, FDR_EDR_HDR);
        set_field(port->info, IB_PORT_LINK_SPEED_SUPPORTED_F, 7);
        set_field(port->info, IB_PORT_LINK_SPEED_ENABLED_F, 7);
        set_field(port->info, IB_PORT_LINK_WIDTH_SUPPORTED_F, 3);
        set_field(port->info, IB_PORT_LINK_WIDTH_ENABLED_F, 3);
    }
}

static void force_a_low_speed(struct port *port)
{
    set_field(port->info, IB_PORT_LINK_SPEED_EXT_ENABLED_F, 1);
    set_field(port->info, IB_PORT_LINK_SPEED_ENABLED_F, 1);
    set_field(port->info, IB_PORT_LINK_WIDTH_ENABLED_F, 1);
}

static void assert_enabled(const struct port *port, unsigned width, unsigned speed, unsigned ext)
{
    assert_int_equal(field(port->info, IB_PORT_LINK_WIDTH_ENABLED_F), width);
    assert_int_equal(field(port->info, IB_PORT_LINK_SPEED_ENABLED_F), speed);
    assert_int_equal(field(port->info, IB_PORT_LINK_SPEED_EXT_ENABLED_F), ext);
}

static void a_link_that_was_forced_slow_trains_fast_again(void **state)
{
    offer_three_speeds();
    devices_start();
    force_a_low_speed(devices_facing("h3"));
    devices_bounce("h3");
    assert_string_equal(port_speed(devices.fabric, devices_host("h3"))->name, "FDR");
    assert_enabled(devices_facing("h3"), 3, 7, FDR_EDR_HDR);
    assert_int_equal(devices.hardware->link_bounces, 0);
    devices_run("port", "{\"action\": \"reset\", \"target\": \"h3\"}");
    devices_settle();
    assert_string_equal(port_speed(devices.fabric, devices_host("h3"))->name, "HDR");
}

static void link_speeds_can_be_forced_or_left_alone(void **state)
{
    offer_three_speeds();
    devices_set("force_link_width", "0");
    devices_set("force_link_speed", "0");
    devices_set("force_link_speed_ext", "0");
    force_a_low_speed(uplink());
    devices_start();
    assert_enabled(uplink(), 1, 1, 1);
    devices_change("force_link_width", "2");
    devices_change("force_link_speed", "3");
    devices_change("force_link_speed_ext", "11"); /* NDR too, which these ports lack */
    assert_enabled(uplink(), 2, 3, 3);
    devices_change("force_link_speed_ext", "30");
    assert_enabled(devices_host("h3"), 2, 3, 0);
    assert_quiet();
    assert_int_equal(devices.hardware->link_bounces, 0);
}

static unsigned all_ports_sets;

static bool count_all_ports_sets(const struct port *entry, const struct umad_smp *smp)
{
    all_ports_sets +=
        be16toh(smp->attr_id) == UMAD_SM_ATTR_SLVL_TABLE && be32toh(smp->attr_mod) >> 16;
    return false;
}

static bool refuse_all_ports_sets(const struct port *entry, const struct umad_smp *smp)
{
    return be16toh(smp->attr_id) == UMAD_SM_ATTR_SLVL_TABLE && be32toh(smp->attr_mod) >> 16;
}

static void start_with_switches_that_offer_the_all_ports_form(void)
{
    all_ports_sets = 0;
    EACH_NODE(node, devices.fabric)
        set_field(node->switch_info, IB_SW_OPT_SLTOVL_MAPPING_F, 1);
    devices_set("qos", "true");
    devices_set("qos_swe_sl2vl", "0,15,2,3,4,5,6,7,0,1,2,3,4,5,6,7");
    devices_start();
    assert_true(devices_carry("h1", "h5", 0xffff, 0));
    assert_false(devices_carry("h1", "h5", 0xffff, 1));
}

static void the_all_ports_form_of_sl2vl_is_off_by_default(void **state)
{
    devices.hardware->refuses = count_all_ports_sets;
    start_with_switches_that_offer_the_all_ports_form();
    assert_int_equal(all_ports_sets, 0);
}

/* The master cannot tell a switch that is slow from one that says nothing. */
static void the_all_ports_form_is_waited_for_longer(void **state)
{
    devices.hardware->refuses = count_all_ports_sets;
    devices_set("use_optimized_slvl", "true");
    start_with_switches_that_offer_the_all_ports_form();
    assert_true(all_ports_sets > 0);
    devices_set("qos_swe_sl2vl", "0,1,2,3,4,5,6,7,0,1,2,3,4,5,6,7");
    devices.hardware->drops = refuse_all_ports_sets;
    uint64_t timeouts = smps_counts(devices.master->member->smps).timeouts;
    devices_start_command("reload", "{}");
    world_run(devices.world, 450);
    assert_int_equal(smps_counts(devices.master->member->smps).timeouts, timeouts);
    world_run(devices.world, 250);
    assert_true(smps_counts(devices.master->member->smps).timeouts > timeouts);
}

static void a_switch_that_refuses_the_all_ports_form_gets_each_input(void **state)
{
    devices.hardware->refuses = refuse_all_ports_sets;
    devices_set("use_optimized_slvl", "true");
    start_with_switches_that_offer_the_all_ports_form();
    assert_int_equal(devices_events("refuses"), 0);
}

static void start_with_a_leased_m_key(void)
{
    devices_set("m_key", "0x1234");
    devices_set("m_key_protection", "2");
    devices_set("m_key_lease_s", "30");
    devices_start();
}

/* What ibportstate would learn of the host's M_Key without knowing it; 0 if nothing. */
static uint64_t m_key_as_a_stranger_reads_it(const char *host)
{
    struct umad_smp smp = {.method = UMAD_METHOD_GET, .attr_id = htobe16(UMAD_SM_ATTR_PORT_INFO)};

    return hardware_answer(devices.hardware, devices_host(host), &smp)
               ? field64(smp.data, IB_PORT_MKEY_F)
               : 0;
}

static void no_m_key_lease_ends_under_a_master(void **state)
{
    devices_set("sweep_interval_ms", "600000");
    start_with_a_leased_m_key();
    for (unsigned second = 0; second < 100; second++) {
        assert_int_equal(m_key_as_a_stranger_reads_it("h5"), 0);
        world_run(devices.world, 1000);
    }
}

static void protection_is_restored_after_an_m_key_lease_has_ended(void **state)
{
    start_with_a_leased_m_key();
    site_kill(devices.standby);
    site_kill(devices.master);
    assert_int_equal(m_key_as_a_stranger_reads_it("h5"), 0);
    world_run(devices.world, 31000);
    assert_int_equal(m_key_as_a_stranger_reads_it("h5"), 0x1234);
    devices_start();
    assert_int_equal(m_key_as_a_stranger_reads_it("h5"), 0);
}

static void a_port_trains_again_after_a_reset_and_after_enable(void **state)
{
    char enable[96];

    snprintf(enable, sizeof(enable), "{\"action\": \"enable\", \"target\": \"%s\"}",
             port_label(devices.fabric, devices_facing("h3")).text);
    devices.hardware->trains_slowly = true;
    devices_start();
    unsigned lid = devices_host("h3")->lid;
    for (unsigned disabled = 0; disabled < 2; disabled++) {
        devices_run("port", disabled ? "{\"action\": \"disable\", \"target\": \"h3\"}"
                                     : "{\"action\": \"reset\", \"target\": \"h3\"}");
        world_run(devices.world, 3000);
        if (disabled) {
            hardware_finish_training(devices.hardware);
            world_run(devices.world, LONG_WHILE_MS);
            assert_true(port_is_disabled(devices_facing("h3")));
            devices_run("port", enable);
        }
        assert_int_equal(devices_host("h3")->state, PORT_DOWN);
        hardware_finish_training(devices.hardware);
        world_run(devices.world, 500);
        assert_true(devices_carry("h1", "h3", 0xffff, 0));
        assert_int_equal(devices_host("h3")->lid, lid);
        devices_settle();
    }
}

static void assert_waits_for_the_upgrade(const char *command, const char *arguments)
{
    struct error error;

    assert_null(site_command(devices.master, command, arguments, &error));
    assert_non_null(strstr(error.text, "until every member is upgraded"));
}

static void the_rates_of_xdr_can_be_asked_for_once_every_member_knows_them(void **state)
{
    const char *create = "{\"members\": [\"h1\"], \"ipoib\": true, \"rate_gbps\": 2400}";
    Smd__MemberRecord older = SMD__MEMBER_RECORD__INIT;

    devices_start();
    older.name = "older";
    record_put(devices.master->member->replica, record_key(RECORD_MEMBER, 0x77), &older.base);
    devices_set("ipoib_rate", "25");
    assert_waits_for_the_upgrade("reload", "{}");
    assert_waits_for_the_upgrade("partition-create", create);

    older.stream_version = 2;
    record_put(devices.master->member->replica, record_key(RECORD_MEMBER, 0x77), &older.base);
    devices_partition("Default=0x7fff: ALL=full;\nfast=0x12, ipoib, rate=25: ALL=full;\n");
    devices_run("partition-create", create);
    assert_true(devices_says(devices.master, "partition-list", "\"rate_gbps\":1600"));
    assert_true(devices_says(devices.master, "partition-list", "\"rate_gbps\":2400"));
}

/* It has more ports than a pass queues SMPs for at one time. */
static void every_port_of_a_large_fabric_is_activated(void **state)
{
    devices_build(test_deep_tree(16));
    site_start(devices.master);
    devices_settle();
    EACH_PORT(port, devices.fabric)
        if (port->number)
            assert_int_equal(port->state, PORT_ACTIVE);
}

static unsigned vls_of(const struct port *port)
{
    return vl_code_to_count(field(port->info, IB_PORT_OPER_VLS_F));
}

/* As a late Set of another master's leaves them. Each end in turn is the one that was changed. */
static void the_ends_of_an_active_link_come_to_agree_on_their_vls(void **state)
{
    struct port *ends[] = {devices_host("h5"), devices_facing("h3"),
                           test_port(devices.fabric, "spine1", 2)};

    devices_set("qos", "true");
    devices_start();
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        assert_int_equal(vls_of(ends[i]), 8);
        set_field(ends[i]->info, IB_PORT_OPER_VLS_F, 2);
    }
    world_run(devices.world, 3 * (millis)devices.master->settings.sweep_interval_ms);
    devices_settle();
    for (size_t i = 0; i < COUNT_OF(ends); i++)
        assert_int_equal(vls_of(port_peer(devices.fabric, ends[i])), 2);
    assert_int_equal(devices.hardware->link_bounces, 0);
    assert_true(devices_carry("h5", "h3", 0xffff, 7));
    assert_true(devices_carry("h3", "h5", 0xffff, 7));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DEVICE_TEST(settings_reach_links_that_are_active),
        DEVICE_TEST(a_new_lmc_reaches_every_host),
        DEVICE_TEST(a_shorter_sweep_interval_counts_at_once),
        DEVICE_TEST(a_field_that_does_not_read_back_is_written_once),
        DEVICE_TEST_ON_ITS_OWN_FABRIC(master_sm_sl_is_the_sl_of_the_path_to_the_master),
        DEVICE_TEST(a_switch_port_that_fell_to_init_gets_its_tables_again),
        DEVICE_TEST(a_new_link_comes_up_while_the_policy_is_lost),
        DEVICE_TEST(a_lost_policy_keeps_a_port_down_until_it_takes_its_keys),
        DEVICE_TEST(the_audit_mends_keys_and_qos),
        DEVICE_TEST(a_link_that_was_forced_slow_trains_fast_again),
        DEVICE_TEST(the_all_ports_form_of_sl2vl_is_off_by_default),
        DEVICE_TEST(no_m_key_lease_ends_under_a_master),
        DEVICE_TEST(protection_is_restored_after_an_m_key_lease_has_ended),
        DEVICE_TEST(a_port_trains_again_after_a_reset_and_after_enable),
        DEVICE_TEST(the_rates_of_xdr_can_be_asked_for_once_every_member_knows_them),
        DEVICE_TEST(link_speeds_can_be_forced_or_left_alone),
        DEVICE_TEST(the_all_ports_form_is_waited_for_longer),
        DEVICE_TEST(a_switch_that_refuses_the_all_ports_form_gets_each_input),
        DEVICE_TEST_ON_ITS_OWN_FABRIC(every_port_of_a_large_fabric_is_activated),
        DEVICE_TEST(the_ends_of_an_active_link_come_to_agree_on_their_vls),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
