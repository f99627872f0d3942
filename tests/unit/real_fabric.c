/* What ibsim lets pass and a real fabric punishes, one thing at a time. umad.c has the rest. */
#include "tests/support/unit.h"

#include "fabric/pkeys.h"
#include "fabric/speeds.h"
#include "tests/support/fabrics.h"
#include "tests/support/ipoib_hosts.h"
#include "tests/support/sa_requests.h"
#include "tests/support/world.h"

enum { HOST_RETRY_MS = 100, ANSWERED = 0, NO_ANSWER = -1 };

static struct world *world;
static struct hardware *hardware;
static ipoib_hosts hosts;
static sa_packet reply;

static void build(struct topology *fabric)
{
    world = world_new(fabric, 1);
    hardware = &world->hardware;
}

static int set_up(void **state)
{
    build(test_fat_tree(3, 2, 2));
    return 0;
}

static int tear_down(void **state)
{
    world_free(world);
    free(hosts.items);
    hosts = (ipoib_hosts){0};
    return 0;
}

static struct port *host(const char *name)
{
    return test_port(hardware->fabric, name, 1);
}

/* It fails on any misuse that the model has noted, too. */
static void settle_under(const struct site *master)
{
    struct error why = {""};

    if (!world_settle(world, 9000, &why))
        assert_string_equal(why.text, "");
    assert_ptr_equal(world_master(world), master);
}

static struct site *lead(struct site *site)
{
    site_start(site);
    settle_under(site);
    return site;
}

static struct site *lead_from(const char *node)
{
    return lead(world_add_site(world, node, 10));
}

static struct site *stand_by_on(const char *node, const struct site *master)
{
    struct site *site = world_add_site(world, node, 5);

    site_start(site);
    settle_under(master);
    return site;
}

static void run(struct site *site, const char *command, const char *arguments)
{
    struct error error;

    json_decref(site_command(site, command, arguments, &error));
    assert_string_equal(error.text, "");
}

static void keep_reply(void *context, const struct port *port, const struct mad *mad)
{
    memcpy(&reply, mad->bytes, sizeof(reply));
}

/* Returns the status, as a host has it by the time that it would ask again. */
static int ask_path(const char *from, const char *to)
{
    sa_packet request = path_request(host(from), host(to));

    reply = (sa_packet){0};
    world->host_receives = keep_reply;
    world_ask_sa(world, host(from), &request, sizeof(request));
    world_run(world, HOST_RETRY_MS);
    return reply.mad_hdr.method ? be16toh(reply.mad_hdr.status) : NO_ANSWER;
}

static bool carries(const char *from, const char *to, uint16_t pkey, unsigned sl)
{
    return hardware_carry(hardware, host(from), host(to)->lid, pkey, sl) == host(to);
}

static void assert_broadcast_works(void)
{
    struct error why = {""};

    assert_true(ipoib_hosts_all_joined(&hosts, world));
    ipoib_hosts_hear_each_other(&hosts, world, &why);
    assert_string_equal(why.text, "");
}

static void lost_smps_are_asked_again(void **state)
{
    world->loss_percent = 10;
    assert_true(smps_counts(lead_from("h0")->member->smps).timeouts > 0);
}

static unsigned drops_with_node_window(const char *window)
{
    build(test_fat_tree(2, 1, 30));
    struct site *site = world_add_site(world, "h0", 10);

    if (window)
        site_set(site, "smp_node_window", window);
    lead(site);
    return world->vl15_drops;
}

static void no_switch_is_sent_more_than_vl15_holds(void **state)
{
    assert_true(drops_with_node_window("32") > 0);
    world_free(world);
    assert_int_equal(drops_with_node_window(NULL), 0);
}

static void a_directed_reply_keeps_its_hop_pointer(void **state)
{
    struct site *standby = stand_by_on("h2", lead_from("h0"));
    struct cluster_report report = cluster_report(standby->member->cluster);

    assert_int_equal(report.master->guid, host("h0")->guid);
    free(report.sms.items);
}

static void the_first_hop_is_the_port_that_smd_runs_on(void **state)
{
    struct topology *fabric = topology_new();
    uint32_t near = test_add_switch(fabric, "near", 4), far = test_add_switch(fabric, "far", 4);
    uint32_t dual = test_add_host(fabric, "dual", 2);

    test_cable(fabric, near, far);
    test_cable(fabric, dual, far);
    test_cable(fabric, dual, near);
    test_address(fabric, 0);
    build(fabric);
    struct site *site = world_add_site(world, "dual", 10);

    site->hardware_port = test_port(fabric, "dual", 2);
    site->port.guid = site->hardware_port->guid;
    lead(site);
    assert_int_equal(field(host("dual")->info, IB_PORT_SMLID_F), site->hardware_port->lid);
}

/* With IsSM still up, only the error's status shows that nobody is there. */
static void a_prompt_error_is_no_sign_of_life(void **state)
{
    struct site *master = lead_from("h0"), *standby = stand_by_on("h2", master);

    site_kill(master);
    hardware_set_is_sm(hardware, master->hardware_port, true);
    settle_under(standby);
}

static void no_set_echoes_a_state_or_lacks_a_lid(void **state)
{
    struct site *master = lead_from("h0");

    run(master, "port", "{\"action\": \"reset\", \"target\": \"h3\"}");
    settle_under(master);
    assert_int_equal(hardware->link_bounces, 1);
}

static void both_ends_of_a_link_get_the_lower_mtu_and_vls(void **state)
{
    const struct port *ends[] = {host("h3"), port_peer(hardware->fabric, host("h3"))};

    set_field(host("h3")->info, IB_PORT_MTU_CAP_F, 4);
    set_field(host("h3")->info, IB_PORT_VL_CAP_F, 2);
    lead_from("h0");
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        assert_int_equal(field(ends[i]->info, IB_PORT_NEIGHBOR_MTU_F), 4);
        assert_int_equal(field(ends[i]->info, IB_PORT_OPER_VLS_F), 2);
    }
    assert_int_equal(field(host("h3")->info, IB_PORT_SMSL_F), 0);
    assert_int_equal(field(host("h3")->info, IB_PORT_SUBN_TIMEOUT_F), 18);
}

static void hosts_find_the_new_sa_after_a_failover(void **state)
{
    struct site *master = lead_from("h0"), *standby = stand_by_on("h2", master);

    site_kill(master);
    assert_int_equal(ask_path("h1", "h5"), NO_ANSWER);
    settle_under(standby);
    assert_int_equal(ask_path("h1", "h5"), ANSWERED);
}

static void paths_have_the_rates_beyond_hdr(void **state)
{
    static const struct {
        const char *link;
        unsigned rate_code;
    } cases[] = {{"4xNDR", 21}, {"4xXDR", 23}, {"8xXDR", 25}, {"12xXDR", 26}};

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        tear_down(state);
        set_up(state);
        EACH_PORT(port, hardware->fabric) {
            link_from_name(cases[i].link, port->info);
            link_vouch_for_speeds(port->info);
        }
        lead_from("h0");
        assert_int_equal(ask_path("h1", "h5"), ANSWERED);
        assert_int_equal(reply.data[AT_PATH_RATE] & 0x3f, cases[i].rate_code);
    }
}

static void a_low_multicast_top_is_raised_within_a_small_table(void **state)
{
    EACH_NODE(node, hardware->fabric) {
        set_field(node->switch_info, IB_SW_MCAST_FDB_TOP_F, 0xbfff);
        set_field(node->switch_info, IB_SW_MCAST_FDB_CAP_F, 8);
    }
    struct site *master = lead_from("h0");

    ipoib_hosts_add(&hosts, world, "h1");
    ipoib_hosts_add(&hosts, world, "h5");
    ipoib_hosts_run(&hosts, world, HOST_RETRY_MS);
    settle_under(master);
    assert_broadcast_works();
    assert_int_equal(
        field(test_node(hardware->fabric, "leaf0")->switch_info, IB_SW_MCAST_FDB_TOP_F), 0xc007);
}

/* SA must still be reached, although the default key has left the master's index 0. */
static void traffic_passes_within_a_partition_and_not_beyond(void **state)
{
    EACH_NODE(node, hardware->fabric) {
        set_field(node->switch_info, IB_SW_PARTITION_ENF_INB_F, 1);
        set_field(node->switch_info, IB_SW_PARTITION_ENF_OUTB_F, 1);
    }
    struct site *master = lead_from("h0");

    stand_by_on("h2", master);
    run(master, "partition-create",
        "{\"pkey\": \"0x12\", \"members\": [\"h0\", \"h1\", \"h5\"], \"index0\": true}");
    hardware_unplug(hardware, host("h0"));
    hardware_plug(hardware, host("h0"));
    world_run(world, 500);
    settle_under(master);
    assert_int_equal(port_full_pkey_index(hardware->fabric, host("h0"), PKEY_DEFAULT), 1);
    assert_true(carries("h1", "h5", 0x8012, 0));
    assert_false(carries("h1", "h3", 0x8012, 0));
    assert_false(carries("h3", "h5", 0x8012, 0));
    assert_int_equal(ask_path("h3", "h5"), ANSWERED);
}

static void every_sl_has_a_vl_on_a_link_with_few(void **state)
{
    struct site *site = world_add_site(world, "h0", 10);

    set_field(host("h5")->info, IB_PORT_VL_CAP_F, 2);
    site_set(site, "qos", "true");
    site_set(site, "qos_sl2vl", "0,1,2,3,4,5,6,7,0,1,2,3,4,5,6,15");
    lead(site);
    for (unsigned sl = 0; sl < 16; sl++) {
        assert_int_equal(carries("h1", "h5", 0xffff, sl), sl < 15);
        assert_int_equal(carries("h5", "h1", 0xffff, sl), sl < 15);
    }
}

static void traps_are_repressed_with_their_tid_and_the_m_key(void **state)
{
    struct site *site = world_add_site(world, "h0", 10);

    site_set(site, "m_key", "0x1234");
    lead(site);
    hardware_unplug(hardware, test_port(hardware->fabric, "spine0", 2));
    world_run(world, 500);
    EACH_PORT(port, hardware->fabric)
        assert_int_equal(hardware->ports[port_index(hardware->fabric, port)].trap, 0);
}

static void an_enhanced_port_0_is_activated_and_can_lead(void **state)
{
    const struct node *enhanced = test_node(hardware->fabric, "leaf0");

    while (!node_has_enhanced_port0(enhanced))
        enhanced++;
    struct site *master = lead_from(enhanced->description);

    assert_int_equal(master->hardware_port->state, PORT_ACTIVE);
    assert_int_equal(master->hardware_port->mtu,
                     field(master->hardware_port->info, IB_PORT_MTU_CAP_F));
}

static void a_burst_of_joins_is_answered_before_the_hosts_ask_again(void **state)
{
    build(test_fat_tree(8, 2, 12));
    struct site *master = lead_from("h0");

    stand_by_on("h20", master);
    EACH_NODE(node, hardware->fabric)
        if (!node_is_switch(node))
            ipoib_hosts_add(&hosts, world, node->description);
    ipoib_hosts_run(&hosts, world, HOST_RETRY_MS);
    assert_broadcast_works();
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
#define TEST_ON_ITS_OWN_FABRIC(name) cmocka_unit_test_teardown(name, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(lost_smps_are_asked_again),
        TEST_ON_ITS_OWN_FABRIC(no_switch_is_sent_more_than_vl15_holds),
        TEST(a_directed_reply_keeps_its_hop_pointer),
        TEST_ON_ITS_OWN_FABRIC(the_first_hop_is_the_port_that_smd_runs_on),
        TEST(a_prompt_error_is_no_sign_of_life),
        TEST(no_set_echoes_a_state_or_lacks_a_lid),
        TEST(both_ends_of_a_link_get_the_lower_mtu_and_vls),
        TEST(hosts_find_the_new_sa_after_a_failover),
        TEST(paths_have_the_rates_beyond_hdr),
        TEST(a_low_multicast_top_is_raised_within_a_small_table),
        TEST(traffic_passes_within_a_partition_and_not_beyond),
        TEST(every_sl_has_a_vl_on_a_link_with_few),
        TEST(traps_are_repressed_with_their_tid_and_the_m_key),
        TEST(an_enhanced_port_0_is_activated_and_can_lead),
        TEST_ON_ITS_OWN_FABRIC(a_burst_of_joins_is_answered_before_the_hosts_ask_again),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
