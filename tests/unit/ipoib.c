/* Linux hosts start IPoIB under a whole cluster, on the strict fabric model, and lose the master.
 */
#include "tests/support/unit.h"

#include "fabric/blocks.h"
#include "routing/multicast.h"
#include "tests/support/fabrics.h"
#include "tests/support/flood.h"
#include "tests/support/sa_requests.h"
#include "tests/support/world.h"

/* h0 and h1 run smd. */
enum { FIRST_HOST = 2, HOSTS = 12, GROUPS_EACH = 5, SETTLE_MS = 20000 };

static struct world *world;
static struct topology *fabric;
static struct site *first, *second;
static sa_packet reply, report;
static uint16_t mlids[HOSTS][GROUPS_EACH];

static struct port *host(unsigned number)
{
    char name[16];

    snprintf(name, sizeof(name), "h%u", number);
    return test_port(fabric, name, 1);
}

static void on_host_mad(void *context, const struct port *port, const struct mad *mad)
{
    bool is_report = ((const struct umad_hdr *)mad->bytes)->method == UMAD_METHOD_REPORT;

    memcpy(is_report ? &report : &reply, mad->bytes, mad->size < MAD_SIZE ? mad->size : MAD_SIZE);
}

static void settle(void)
{
    struct error why;

    world_run(world, 50);
    if (!world_settle(world, SETTLE_MS, &why))
        assert_string_equal(why.text, "");
}

/* Returns at the very moment of the reply. */
static int attempt(unsigned from, sa_packet request, unsigned patience_ms)
{
    reply.mad_hdr.tid = 0;
    world_ask_sa(world, host(from), &request, sizeof(request));
    while (patience_ms-- && reply.mad_hdr.tid != request.mad_hdr.tid)
        world_run(world, 1);
    return reply.mad_hdr.tid == request.mad_hdr.tid ? be16toh(reply.mad_hdr.status) : -1;
}

/* Linux repeats a request after 100 ms. */
static const uint8_t *ask(unsigned from, sa_packet request)
{
    assert_int_equal(attempt(from, request, 100), 0);
    return reply.data;
}

static struct gid solicited_node(unsigned number)
{
    return (struct gid){0xff12601bffff0000, 0x1ff000000 | (host(number)->guid & 0xffffff)};
}

/* The broadcast group, and then with its parameters all-hosts, all-nodes, its own solicited-node
 * group and, only to send to, a neighbour's. */
static void start_ipoib(unsigned number, uint16_t *joined)
{
    unsigned neighbour = number + 1 < HOSTS ? number + 1 : FIRST_HOST;
    struct gid groups[] = {BROADCAST_MGID,
                           {0xff12401bffff0000, 1},
                           {0xff12601bffff0000, 1},
                           solicited_node(number),
                           solicited_node(neighbour)};
    sa_packet join = member_request(SET, BROADCAST_JOIN, groups[0], host(number)->guid, JOIN_FULL);

    assert_true(wire_get(ask(number, sa_request(GET, UMAD_ATTR_CLASS_PORT_INFO, 0)) + 4, 4) >> 5 &
                1 << 12);
    for (size_t i = 0; i < GROUPS_EACH; i++) {
        if (i) {
            join = sa_request(SET, UMAD_SA_ATTR_MCMEMBER_REC, GROUP_JOIN);
            memcpy(join.data, reply.data, sizeof(join.data));
            gid_write(join.data, groups[i]);
            join.data[AT_JOIN_STATE] = i == 4 ? JOIN_SEND_ONLY_FULL : JOIN_FULL;
        }
        joined[i] = (uint16_t)wire_get(ask(number, join) + AT_MLID, 2);
    }
    assert_int_equal(
        wire_get(ask(number, path_request(host(number), host(neighbour))) + AT_DLID, 2),
        host(neighbour)->lid);
}

static void start_all(void)
{
    for (unsigned number = FIRST_HOST; number < HOSTS; number++)
        start_ipoib(number, mlids[number]);
    settle();
}

/* To every other host, or else to `only`. */
static void assert_reaches(unsigned sender, unsigned mlid, const struct port *only)
{
    unsigned *copies = NEW_ARRAY(unsigned, fabric->ports.count);

    assert_true(flood_from(fabric, host(sender), mlid, copies));
    for (unsigned number = FIRST_HOST; number < HOSTS; number++)
        if (only ? host(number) == only : number != sender)
            copies[port_index(fabric, host(number))]--;
    EACH_PORT(port, fabric)
        assert_int_equal(copies[port_index(fabric, port)], 0);
    free(copies);
}

static void assert_ipoib_works(void)
{
    for (unsigned number = FIRST_HOST; number < HOSTS; number++) {
        assert_int_equal(mlids[number][0], 0xc000);
        for (size_t i = 0; i < 3; i++)
            assert_reaches(number, mlids[number][i], NULL);
        assert_reaches(number, mlids[number][4],
                       host(number + 1 < HOSTS ? number + 1 : FIRST_HOST));
    }
}

static size_t table_writes(void)
{
    const size_t *sets = world->hardware.sets;

    return sets[UMAD_SM_ATTR_MCAST_FT] + sets[UMAD_SM_ATTR_LINEAR_FT] +
           sets[UMAD_SM_ATTR_GUID_INFO] + sets[UMAD_SM_ATTR_PKEY_TABLE];
}

static int set_up(void **state)
{
    world = world_new(test_fat_tree(4, 2, 3), 1);
    world->host_receives = on_host_mad;
    fabric = world->hardware.fabric;
    first = world_add_site(world, "h0", 9);
    second = world_add_site(world, "h1", 5);
    site_start(first);
    site_start(second);
    settle();
    return 0;
}

static int tear_down(void **state)
{
    world_free(world);
    return 0;
}

static void a_failover_keeps_every_group_and_writes_no_table(void **state)
{
    uint16_t again[GROUPS_EACH];

    start_all();
    assert_ipoib_works();
    size_t writes = table_writes();
    site_kill(first);
    settle();
    assert_ipoib_works();
    struct stamp before = replica_stamp(second->member->replica);
    for (unsigned number = FIRST_HOST; number < HOSTS; number++) {
        assert_int_equal(world->hardware.ports[port_index(fabric, host(number))].sa_lid,
                         host(1)->lid);
        start_ipoib(number, again);
        assert_memory_equal(again, mlids[number], sizeof(again));
    }
    assert_true(stamp_equal(before, replica_stamp(second->member->replica)));
    settle();
    assert_ipoib_works();
    assert_int_equal(table_writes(), writes);
}

static void what_was_acknowledged_survives_the_master(void **state)
{
    struct gid late = {0xff12401bffff0000, 0x77};

    ask(2, subscription_request(144, true));
    ask(3, service_request(SET, 5, host(3), 1000));
    uint64_t alias = wire_get(ask(4, alias_request(SET, host(4), 1, 0)) + 16, 8);
    world_run(world, 100000);
    ask(5, member_request(SET, GROUP_JOIN, late, host(5)->guid, JOIN_FULL));
    unsigned mlid = wire_get(ask(4, member_request(SET, GROUP_JOIN, late, alias, 1)) + AT_MLID, 2);
    site_kill(first);
    settle();

    assert_reaches(5, mlid, host(4));
    assert_in_range(wire_get(ask(6, service_request(GET, 5, host(3), 0)) + 28, 4), 890, 930);
    const uint8_t *guids =
        node_block(port_node(fabric, host(4)), (struct block_key){UMAD_SM_ATTR_GUID_INFO, 1, 0});
    assert_int_equal(wire_get(guids, 8), host(4)->guid);
    assert_int_equal(wire_get(guids + 8, 8), alias);
    memset(&report, 0, sizeof(report));
    hardware_set_is_sm(&world->hardware, host(7), true);
    world_run(world, 500);
    assert_int_equal(wire_get(report.data + 4, 2), 144);
    assert_int_equal(wire_get(report.data + 6, 2), host(7)->lid);
    hardware_set_is_sm(&world->hardware, host(7), false);

    ask(4, alias_request(DELETE, host(4), 1, 0));
    settle();
    guids =
        node_block(port_node(fabric, host(4)), (struct block_key){UMAD_SM_ATTR_GUID_INFO, 1, 0});
    assert_int_equal(wire_get(guids + 8, 8), 0);
}

static void a_join_waits_for_a_standby_but_not_for_ever(void **state)
{
    second->off_network = true;
    sa_packet join = member_request(SET, BROADCAST_JOIN, BROADCAST_MGID, host(2)->guid, 1);
    assert_int_equal(attempt(2, join, 100), -1);
    assert_int_equal(attempt(2, join, 1000), 0);
    second->off_network = false;
}

static void a_restart_from_disk_writes_no_table(void **state)
{
    start_all();
    size_t writes = world->hardware.sets[UMAD_SM_ATTR_MCAST_FT];
    site_kill(second);
    site_kill(first);
    site_start(first);
    settle();
    assert_ipoib_works();
    assert_int_equal(world->hardware.sets[UMAD_SM_ATTR_MCAST_FT], writes);
}

/* Lets the fabric change for a while, during which no broadcast may ever loop. */
static void watch_for_loops(void)
{
    unsigned *copies = NEW_ARRAY(unsigned, fabric->ports.count);

    for (unsigned ms = 0; ms < 300; ms++) {
        world_run(world, 1);
        for (unsigned number = FIRST_HOST; number < HOSTS; number++)
            assert_true(flood_from(fabric, host(number), 0xc000, copies));
    }
    free(copies);
    settle();
    assert_ipoib_works();
}

static void trees_are_repaired_and_never_loop_meanwhile(void **state)
{
    static const char *const spines[] = {"spine0", "spine1"};

    start_all();
    for (unsigned cable = 0; cable < 8; cable++) {
        struct port *port = test_port(fabric, spines[cable % 2], 1 + cable / 2);

        hardware_unplug(&world->hardware, port);
        watch_for_loops();
        hardware_plug(&world->hardware, port);
        world_run(world, 120000); /* so that the cable is not taken for a flapping one */
        watch_for_loops();
    }
    hardware_reboot(&world->hardware, test_node(fabric, "leaf2"));
    watch_for_loops();
}

static void an_earlier_sms_entries_are_cleared(void **state)
{
    uint8_t everywhere[BLOCK_SIZE];

    site_kill(second);
    site_kill(first);
    site_lose_store(first);
    memset(everywhere, 0xff, sizeof(everywhere));
    EACH_NODE(node, fabric) {
        uint8_t *info = node_port(fabric, node, 0)->info;
        bool has_top = node->description[0] == 's';

        if (!node_is_switch(node))
            continue;
        set_field(node->switch_info, IB_SW_MCAST_FDB_TOP_F, has_top ? 0xc3ff : 0);
        if (!has_top)
            set_field(info, IB_PORT_CAPMASK_F, field(info, IB_PORT_CAPMASK_F) & ~CAP_MULTICAST_TOP);
        node_store_block(node, mft_key(0, 0), everywhere);
        node_store_block(node, mft_key(9, 0), everywhere);
    }
    site_start(first);
    settle();
    unsigned *copies = NEW_ARRAY(unsigned, fabric->ports.count);
    for (unsigned mlid = 0xc000; mlid < 0xc400; mlid++)
        assert_true(flood_from(fabric, host(2), mlid, copies));
    EACH_PORT(port, fabric)
        assert_int_equal(copies[port_index(fabric, port)], 0);
    free(copies);
    assert_int_equal(field(test_node(fabric, "spine0")->switch_info, IB_SW_MCAST_FDB_TOP_F),
                     0xc01f);
    start_all();
    assert_ipoib_works();
}

static void the_audit_mends_a_table_that_was_changed_behind_smds_back(void **state)
{
    start_all();
    node_store_block(test_node(fabric, "leaf2"), mft_key(0, 0), (uint8_t[BLOCK_SIZE]){0});
    world_run(world, 120000);
    assert_ipoib_works();
}

static void count_loops(void *count, const struct event *event)
{
    *(unsigned *)count +=
        strstr(event->text, "no multicast tree") && strstr(event->text, "credit loop through s");
}

/* On SL 0 a tree must keep off the datelines, and on SL 3 it must cross them. */
static void a_group_with_no_safe_tree_is_delivered_and_named_once(void **state)
{
    struct gid other = {0xff12401bffff0000, 0x77};
    unsigned count = 0, mlid = 0;

    world_free(world);
    world = world_new(test_grid(7, 7, 1, true), 1);
    world->host_receives = on_host_mad;
    fabric = world->hardware.fabric;
    first = world_add_site(world, "h0", 9);
    site_set(first, "routing_engine", "torus-2QoS");
    site_start(first);
    settle();
    assert_string_equal(state_subnet(first->member->state)->routing.engine, "torus-2QoS");
    start_all();
    assert_ipoib_works();
    events_each(first->member->events, 0, count_loops, &count);
    assert_int_equal(count, 0);
    for (unsigned number = FIRST_HOST; number < HOSTS; number++) {
        sa_packet join = member_request(SET, GROUP_JOIN, other, host(number)->guid, JOIN_FULL);

        join.data[AT_JOIN_STATE - 4] = 3 << 4; /* the SL */
        mlid = wire_get(ask(number, join) + AT_MLID, 2);
        settle();
    }
    assert_reaches(FIRST_HOST, mlid, NULL);
    events_each(first->member->events, 0, count_loops, &count);
    assert_int_equal(count, 1);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_failover_keeps_every_group_and_writes_no_table),
        TEST(what_was_acknowledged_survives_the_master),
        TEST(a_join_waits_for_a_standby_but_not_for_ever),
        TEST(a_restart_from_disk_writes_no_table),
        TEST(trees_are_repaired_and_never_loop_meanwhile),
        TEST(an_earlier_sms_entries_are_cleared),
        TEST(the_audit_mends_a_table_that_was_changed_behind_smds_back),
        TEST(a_group_with_no_safe_tree_is_delivered_and_named_once),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
