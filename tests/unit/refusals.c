/* Promise 12: what one device keeps refusing is named once and left, and the fabric converges. */
#include "tests/support/device_rig.h"

#include "fabric/pkeys.h"
#include "tests/support/fabrics.h"
#include "tests/support/flood.h"

enum { LONG_WHILE_MS = 120000 };

struct oddity {
    const char *name; /* as the operator reads it */
    const char *node;
    uint16_t attribute;
    enum MAD_FIELDS field; /* a Set that would change it is refused; with none, every Set is */
    bool reads_too;
};

static struct oddity odd;
static unsigned refused;

static bool changes_field(const struct port *entry, const struct umad_smp *smp)
{
    const struct node *node = port_node(devices.fabric, entry);
    const struct port *port = node_is_switch(node)
                                  ? node_port(devices.fabric, node, (uint8_t)be32toh(smp->attr_mod))
                                  : entry;
    const uint8_t *held = odd.attribute == UMAD_SM_ATTR_PORT_INFO ? port->info : node->switch_info;

    if (odd.field == IB_PORT_MKEY_F)
        return field64(smp->data, odd.field) != field64(held, odd.field);
    if (odd.field == IB_SW_STATE_CHANGE_F || odd.field == IB_PORT_STATE_F)
        return field(smp->data, odd.field);
    return !odd.field || field(smp->data, odd.field) != field(held, odd.field);
}

static bool refuses(const struct port *entry, const struct umad_smp *smp)
{
    bool does = odd.node && be16toh(smp->attr_id) == odd.attribute &&
                strcmp(port_node(devices.fabric, entry)->description, odd.node) == 0 &&
                (smp->method == UMAD_METHOD_SET ? changes_field(entry, smp) : odd.reads_too);

    refused += does;
    return does;
}

static void make_odd(struct oddity oddity)
{
    odd = oddity;
    refused = 0;
    devices.hardware->refuses = refuses;
}

static void assert_named_once(void)
{
    assert_int_equal(devices_events("refuses"), 1);
    assert_int_equal(devices_events(odd.name), 1);
    assert_int_equal(devices_events("trying again"), 0);
    assert_true(devices_says(devices.master, "status", odd.name));
    assert_true(devices_says(devices.master, "health", odd.name));
}

static void assert_left_alone(void)
{
    unsigned before = refused;

    world_run(devices.world, LONG_WHILE_MS);
    devices_run("partition-create", "{\"members\": [\"h3\"]}");
    devices_converge();
    assert_int_equal(refused, before);
}

static void is_named_once_and_left(void **state)
{
    devices_set_up(NULL);
    make_odd(*(const struct oddity *)*state);
    /* So that there is something to write in a multicast table. */
    node_store_block(test_node(devices.fabric, "leaf0"), (struct block_key){UMAD_SM_ATTR_MCAST_FT},
                     (uint8_t[BLOCK_SIZE]){[9] = 6});
    devices_set("qos", "true");
    devices_partition("Default=0x7fff, ipoib: ALL=full;\n");
    devices_start();
    assert_named_once();
    assert_true(devices_says(devices.standby, "status", odd.name));
    assert_true(devices_carry("h1", "h3", 0xffff, 0));
    assert_true(devices_carry("h3", "h1", 0xffff, 0));
    assert_left_alone();

    unsigned before = refused;
    size_t sets = devices_table_sets();
    devices_fail_over();
    /* The new master's LID is a new wish. */
    assert_int_equal(refused, before + (strcmp(odd.name, "PortInfo") == 0));
    assert_int_equal(devices_table_sets(), sets);
    assert_named_once();

    devices_run("sweep", "{}");
    devices_converge();
    assert_true(refused > before);
    assert_named_once();

    odd.node = NULL;
    devices_run("sweep", "{}");
    devices_settle();
    assert_false(devices_says(devices.master, "status", "refuses"));
    assert_false(devices_says(devices.master, "health", "refuses"));
    assert_int_equal(devices.hardware->link_bounces, 0);
}

#define ODD_TEST(name, ...)                                                                        \
    {                                                                                              \
        "refusing " name, is_named_once_and_left, NULL, devices_tear_down, &(struct oddity)        \
        {                                                                                          \
            name, __VA_ARGS__                                                                      \
        }                                                                                          \
    }

static const struct oddity multicast_top = {"MulticastFDBTop", "leaf2", UMAD_SM_ATTR_SWITCH_INFO,
                                            IB_SW_MCAST_FDB_TOP_F};

static unsigned top_of(const char *name)
{
    return field(test_node(devices.fabric, name)->switch_info, IB_SW_MCAST_FDB_TOP_F);
}

static void a_refusal_that_passes_is_never_named(void **state)
{
    make_odd(multicast_top);
    site_start(devices.master);
    site_start(devices.standby);
    for (unsigned ms = 0; ms < 5000 && refused < 2; ms++)
        world_run(devices.world, 1);
    odd.node = NULL;
    devices_settle();
    assert_int_equal(top_of("leaf2"), 0xc01f);
    assert_int_equal(devices_events("refuses"), 0);
}

static void a_device_that_resets_is_tried_again(void **state)
{
    make_odd(multicast_top);
    devices_start();
    odd.node = NULL;
    hardware_reboot(devices.hardware, test_node(devices.fabric, "leaf2"));
    devices_settle();
    assert_int_equal(top_of("leaf2"), 0xc01f);
    assert_false(devices_says(devices.master, "status", "refuses"));
}

static void a_new_wish_is_tried_and_not_named_again(void **state)
{
    make_odd(
        (struct oddity){"LifeTimeValue", "leaf2", UMAD_SM_ATTR_SWITCH_INFO, IB_SW_LIFE_TIME_F});
    devices_start();
    devices_settle();
    unsigned before = refused;
    devices_change("packet_life", "17");
    assert_int_equal(refused, before + 1);
    assert_named_once();
    devices_change("packet_life", "0");
    assert_false(devices_says(devices.master, "status", "refuses"));
}

static void use_mfttop_false_never_sets_the_top(void **state)
{
    make_odd(multicast_top);
    devices_set("use_mfttop", "false");
    devices_start();
    assert_int_equal(refused, 0);
    assert_int_equal(top_of("leaf0"), 0);
    devices_change("use_mfttop", "true");
    assert_int_equal(top_of("leaf0"), 0xc01f);
    assert_named_once();
    devices_change("use_mfttop", "false");
    assert_false(devices_says(devices.master, "status", "refuses"));
}

static void a_switch_that_refuses_a_top_has_stale_groups_cleared(void **state)
{
    struct node *leaf = test_node(devices.fabric, "leaf2");
    struct block_key stale = {UMAD_SM_ATTR_MCAST_FT, 0, 9};
    uint8_t block[BLOCK_SIZE];

    make_odd(multicast_top);
    node_store_block(leaf, stale, memset(block, 0xff, sizeof(block)));
    devices_start();
    assert_memory_equal(node_block(leaf, stale), memset(block, 0, sizeof(block)), BLOCK_SIZE);
}

static void a_host_that_refuses_its_keys_gets_no_link(void **state)
{
    make_odd(*(const struct oddity *)*state);
    devices_set("m_key", "0x1234");
    devices_partition("Default=0x7fff: ALL, SELF=full;\nblue=0x12: ALL=full;\n");
    devices_start();
    assert_named_once();
    assert_true(devices_says(devices.master, "health", "\"health\":\"critical\""));
    assert_int_equal(devices_host("h5")->state, PORT_INIT);
    assert_true(devices_carry("h1", "h3", 0x8012, 0));
    assert_left_alone();
    devices_fail_over();
    assert_int_equal(devices_host("h5")->state, PORT_INIT);
    assert_named_once();
    odd.node = NULL;
    devices_bounce("h5");
    devices_settle();
    assert_true(devices_carry("h1", "h5", 0x8012, 0));
    assert_false(devices_says(devices.master, "health", "refuses"));
}

static int set_up_for_case(void **state)
{
    return devices_set_up(NULL);
}

#define KEY_TEST(title, ...)                                                                       \
    {                                                                                              \
        "no link after " title, a_host_that_refuses_its_keys_gets_no_link, set_up_for_case,        \
            devices_tear_down, &(struct oddity)                                                    \
        {                                                                                          \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }

static void withdraw_a_key_from_a_host_that_refuses(void)
{
    devices_partition("Default=0x7fff: ALL, SELF=full;\nblue=0x12: ALL=full;\n");
    devices_start();
    assert_true(devices_carry("h5", "h1", 0x8012, 0));
    make_odd((struct oddity){"P_KeyTable", "h5", UMAD_SM_ATTR_PKEY_TABLE});
    char text[128];
    snprintf(text, sizeof(text), "Default=0x7fff: ALL, SELF=full;\nblue=0x12: %#jx=full;\n",
             (uintmax_t)devices_host("h1")->guid);
    devices_partition(text);
    devices_converge();
    assert_int_equal(port_membership(devices.fabric, devices_host("h5"), 0x12), FULL_MEMBER);
    assert_false(devices_carry("h5", "h1", 0x8012, 0));
    assert_false(devices_carry("h1", "h5", 0x8012, 0));
    assert_named_once();
    assert_true(devices_says(devices.master, "health", "\"health\":\"critical\""));
    assert_left_alone();
}

static void the_switch_filters_a_key_that_a_host_will_not_give_up(void **state)
{
    withdraw_a_key_from_a_host_that_refuses();
    assert_int_equal(devices.hardware->link_bounces, 0);
    assert_true(devices_carry("h0", "h5", 0xffff, 0));
}

static void without_a_filter_that_host_is_taken_out_of_service(void **state)
{
    devices_set("partition_enforcement", "off");
    withdraw_a_key_from_a_host_that_refuses();
    assert_int_equal(devices.hardware->link_bounces, 1);
    assert_int_equal(devices_host("h5")->state, PORT_INIT);
}

static void sa_does_not_admit_a_host_that_refused_the_key(void **state)
{
    struct error error;
    sa_packet reply;

    devices_start();
    devices_run("partition-create", "{\"pkey\": \"0x12\", \"members\": [\"h1\"], \"ipoib\": true}");
    make_odd((struct oddity){"P_KeyTable", "h5", UMAD_SM_ATTR_PKEY_TABLE});
    assert_null(site_command(devices.master, "partition-add",
                             "{\"pkey\": \"0x12\", \"members\": [\"h5\"]}", &error));
    devices_converge();
    sa_packet join =
        member_request(SET, BROADCAST_JOIN, (struct gid){0xff12401b80120000, 0xffffffff},
                       devices_host("h5")->guid, JOIN_FULL);
    wire_put(join.data + AT_GROUP_PKEY, 2, 0x8012);
    assert_int_equal(devices_ask("h5", join, &reply), INVALID);
    assert_int_equal(devices.hardware->link_bounces, 0);
}

static void an_m_key_that_a_port_still_has_stays_on_the_ring(void **state)
{
    static const char *const keys[] = {"0x2222", "0x3333", "0x4444"};

    devices_set("m_key", "0x1111");
    devices_set("m_key_protection", "2");
    devices_start();
    make_odd((struct oddity){"M_Key", "h5", UMAD_SM_ATTR_PORT_INFO, IB_PORT_MKEY_F});
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        devices_set("m_key", keys[i]);
        json_decref(site_command(devices.master, "reload", "{}", &(struct error){""}));
        world_run(devices.world, 10000);
        devices_converge();
    }
    assert_true(devices_says(devices.master, "health", "\"health\":\"critical\""));
    odd.node = NULL;
    devices_run("sweep", "{}");
    world_run(devices.world, 10000);
    devices_settle();
    assert_int_equal(field64(devices_host("h5")->info, IB_PORT_MKEY_F),
                     field64(devices_host("h1")->info, IB_PORT_MKEY_F));
}

static void a_port_that_keeps_an_old_sm_lid_shows_no_other_master(void **state)
{
    devices_start();
    make_odd((struct oddity){"PortInfo", "h5", UMAD_SM_ATTR_PORT_INFO});
    devices_change("lmc", "1"); /* the master's LID is odd, so it must move */
    devices_bounce("h1");
    devices_converge();
    assert_int_equal(devices_events("another master"), 0);
    assert_named_once();
}

static void a_port_that_comes_up_late_gets_the_vls_of_its_armed_peer(void **state)
{
    make_odd((struct oddity){"PortInfo", "h5", UMAD_SM_ATTR_PORT_INFO});
    devices_start();
    assert_int_equal(devices_facing("h5")->state, PORT_ARMED);
    devices_change("max_vls", "1");
    odd.node = NULL;
    devices_run("sweep", "{}");
    devices_settle();
    assert_int_equal(field(devices_host("h5")->info, IB_PORT_OPER_VLS_F),
                     field(devices_facing("h5")->info, IB_PORT_OPER_VLS_F));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ODD_TEST("MulticastFDBTop", "leaf2", UMAD_SM_ATTR_SWITCH_INFO, IB_SW_MCAST_FDB_TOP_F),
        ODD_TEST("LifeTimeValue", "leaf0", UMAD_SM_ATTR_SWITCH_INFO, IB_SW_LIFE_TIME_F),
        ODD_TEST("LinearFDBTop", "spine0", UMAD_SM_ATTR_SWITCH_INFO, IB_SW_LINEAR_FDB_TOP_F),
        ODD_TEST("PortStateChange", "leaf0", UMAD_SM_ATTR_SWITCH_INFO, IB_SW_STATE_CHANGE_F),
        ODD_TEST("LinearForwardingTable", "spine0", UMAD_SM_ATTR_LINEAR_FT),
        ODD_TEST("MulticastForwardingTable", "leaf0", UMAD_SM_ATTR_MCAST_FT),
        ODD_TEST("SLtoVLMappingTable", "leaf0", UMAD_SM_ATTR_SLVL_TABLE),
        ODD_TEST("VLArbitrationTable", "h1", UMAD_SM_ATTR_VL_ARB_TABLE),
        ODD_TEST("HOQLife", "leaf0", UMAD_SM_ATTR_PORT_INFO, IB_PORT_HOQ_LIFE_F),
        ODD_TEST("SubnetTimeOut", "h1", UMAD_SM_ATTR_PORT_INFO, IB_PORT_SUBN_TIMEOUT_F),
        ODD_TEST("PortInfo", "h5", UMAD_SM_ATTR_PORT_INFO),
        ODD_TEST("PortState", "h5", UMAD_SM_ATTR_PORT_INFO, IB_PORT_STATE_F),
        DEVICE_TEST(a_refusal_that_passes_is_never_named),
        DEVICE_TEST(a_device_that_resets_is_tried_again),
        DEVICE_TEST(a_new_wish_is_tried_and_not_named_again),
        DEVICE_TEST(a_switch_that_refuses_a_top_has_stale_groups_cleared),
        KEY_TEST("a P_Key write", "P_KeyTable", "h5", UMAD_SM_ATTR_PKEY_TABLE),
        KEY_TEST("a P_Key read", "P_KeyTable", "h5", UMAD_SM_ATTR_PKEY_TABLE, .reads_too = true),
        KEY_TEST("an M_Key", "M_Key", "h5", UMAD_SM_ATTR_PORT_INFO, IB_PORT_MKEY_F),
        DEVICE_TEST(the_switch_filters_a_key_that_a_host_will_not_give_up),
        DEVICE_TEST(without_a_filter_that_host_is_taken_out_of_service),
        DEVICE_TEST(sa_does_not_admit_a_host_that_refused_the_key),
        DEVICE_TEST(an_m_key_that_a_port_still_has_stays_on_the_ring),
        DEVICE_TEST(a_port_that_keeps_an_old_sm_lid_shows_no_other_master),
        DEVICE_TEST(a_port_that_comes_up_late_gets_the_vls_of_its_armed_peer),
        DEVICE_TEST(use_mfttop_false_never_sets_the_top),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
