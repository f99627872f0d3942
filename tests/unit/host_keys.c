/* What a host sees when its partitions change: its P_Key table, and what SA then answers. */
#include "tests/support/device_rig.h"

#include "fabric/pkeys.h"
#include "tests/support/fabrics.h"

static unsigned joins, refused_joins;

static sa_packet broadcast_join(const struct port *host, uint16_t pkey)
{
    struct gid mgid = {0xff12401b00000000 | (uint64_t)pkey << 16, 0xffffffff};
    sa_packet join = member_request(SET, BROADCAST_JOIN, mgid, host->guid, JOIN_FULL);

    wire_put(join.data + AT_GROUP_PKEY, 2, pkey);
    return join;
}

static void count_join(void *context, const struct port *port, const struct mad *mad)
{
    joins++;
    refused_joins += ((const struct umad_hdr *)mad->bytes)->status != 0;
}

/* There are enough hosts that the first has its key well before the last. */
static void a_host_that_gains_a_partition_joins_at_the_first_try(void **state)
{
    devices_build(test_fat_tree(8, 2, 12));
    devices_start();
    bool *has_asked = NEW_ARRAY(bool, devices.fabric->ports.count);
    devices.world->host_receives = count_join;
    devices_start_command("partition-create",
                          "{\"pkey\": \"0x12\", \"members\": [\"h[0-95]\"], \"ipoib\": true}");
    for (unsigned ms = 0; ms < 500; ms++) {
        world_run(devices.world, 1);
        EACH_PORT(port, devices.fabric) {
            if (!port_is_end(port) || has_asked[port_index(devices.fabric, port)] ||
                !port_membership(devices.fabric, port, 0x12))
                continue;
            sa_packet join = broadcast_join(port, 0x8012);
            world_ask_sa(devices.world, port, &join, sizeof(join));
            has_asked[port_index(devices.fabric, port)] = true;
        }
    }
    free(has_asked);
    assert_int_equal(joins, 96);
    assert_int_equal(refused_joins, 0);
}

/* As IPoIB does: the broadcast group, and then all-hosts with what that answered. */
static int start_ipoib(const char *name, sa_packet *reply)
{
    sa_packet join = sa_request(SET, UMAD_SA_ATTR_MCMEMBER_REC, GROUP_JOIN);

    assert_int_equal(devices_ask(name, broadcast_join(devices_host(name), 0x8012), reply), 0);
    memcpy(join.data, reply->data, sizeof(join.data));
    gid_write(join.data, (struct gid){0xff12401b80120000, 1});
    return devices_ask(name, join, reply);
}

static void set_ipoib_flags(const char *flags)
{
    char text[256];

    snprintf(text, sizeof(text), "Default=0x7fff: ALL=full;\nblue=0x12, ipoib, %s: ALL=full;\n",
             flags);
    devices_partition(text);
}

static void a_partitions_other_groups_follow_its_broadcast_group(void **state)
{
    static const char *const changes[] = {"mtu=3", "mtu=3, rate=6", "mtu=3, rate=6, sl=3"};
    sa_packet reply;

    devices_set("qos", "true");
    set_ipoib_flags("mtu=4");
    devices_start();
    assert_int_equal(start_ipoib("h1", &reply), 0);
    uint64_t mlid = wire_get(reply.data + AT_MLID, 2);
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        unsigned told = devices_model_of(devices_host("h1"))->reregisters;
        unsigned bystander = devices_model_of(devices_host("h4"))->reregisters;

        set_ipoib_flags(changes[i]);
        devices_settle();
        assert_int_equal(start_ipoib("h3", &reply), 0);
        assert_int_equal(wire_get(reply.data + AT_MLID, 2), mlid);
        assert_int_equal(devices_model_of(devices_host("h1"))->reregisters, told + 1);
        assert_int_equal(devices_model_of(devices_host("h4"))->reregisters, bystander);
    }
    assert_int_equal(reply.data[AT_GROUP_MTU] & 0x3f, 3);
    assert_int_equal(reply.data[AT_GROUP_RATE] & 0x3f, 6);
    assert_int_equal(reply.data[44] >> 4, 3);
}

static void give_index_0(void)
{
    devices_start();
    devices_run("partition-create",
                "{\"pkey\": \"0x12\", \"members\": [\"h1\"], \"index0\": true}");
}

static void status_says_that_index_0_waits_for_a_bounce(void **state)
{
    give_index_0();
    devices_settle();
    assert_int_equal(devices_pkey_at(devices_host("h1"), 0), 0xffff);
    assert_true(devices_says(devices.master, "status", "index 0"));
    assert_true(devices_says(devices.standby, "status", "index 0"));
    devices_bounce("h1");
    assert_int_equal(devices_pkey_at(devices_host("h1"), 0), 0x8012);
    assert_false(devices_says(devices.master, "status", "index 0"));
    assert_false(devices_says(devices.standby, "status", "index 0"));
}

static void the_default_key_fills_a_withdrawn_index_0_and_keeps_its_own(void **state)
{
    const struct port *host = devices_host("h1");

    give_index_0();
    devices_bounce("h1");
    devices_run("partition-delete", "{\"pkey\": \"0x12\"}");
    assert_int_equal(devices_pkey_at(host, 0), 0xffff);
    assert_int_equal(devices_pkey_at(host, 1), 0xffff);
    size_t sets = devices_table_sets();
    devices_fail_over();
    assert_int_equal(devices_table_sets(), sets);

    devices_run("partition-create",
                "{\"pkey\": \"0x13\", \"members\": [\"h1\"], \"index0\": true}");
    assert_int_equal(devices_pkey_at(host, 0), 0x8013);
    devices_run("partition-delete", "{\"pkey\": \"0x13\"}");
    devices_bounce("h1");
    assert_int_equal(devices_pkey_at(host, 0), 0xffff);
    assert_int_equal(devices_pkey_at(host, 1), 0);
    assert_int_equal(devices.hardware->link_bounces, 0);
}

static void a_key_that_no_longer_asks_for_index_0_leaves_it_at_the_next_bounce(void **state)
{
    give_index_0();
    devices_bounce("h1");
    devices_run("partition-add", "{\"pkey\": \"0x12\", \"members\": [\"h1\"], \"replace\": true}");
    assert_int_equal(devices_pkey_at(devices_host("h1"), 0), 0x8012);
    devices_bounce("h1");
    assert_int_equal(devices_pkey_at(devices_host("h1"), 0), 0xffff);
    assert_int_equal(devices_pkey_at(devices_host("h1"), 1), 0x8012);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DEVICE_TEST_ON_ITS_OWN_FABRIC(a_host_that_gains_a_partition_joins_at_the_first_try),
        DEVICE_TEST(a_partitions_other_groups_follow_its_broadcast_group),
        DEVICE_TEST(status_says_that_index_0_waits_for_a_bounce),
        DEVICE_TEST(the_default_key_fills_a_withdrawn_index_0_and_keeps_its_own),
        DEVICE_TEST(a_key_that_no_longer_asks_for_index_0_leaves_it_at_the_next_bounce),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
