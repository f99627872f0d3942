/* The policy through failovers and splits, on hardware that stores and checks keys. */
#include "tests/support/unit.h"

#include "fabric/pkeys.h"
#include "smd/policy/manager.h"
#include "smd/state/records.h"
#include "tests/support/fabrics.h"
#include "tests/support/policy_world.h"

static void assert_m_key(uint64_t key)
{
    EACH_PORT(each, hardware->fabric)
        if (port_is_end(each))
            assert_int_equal(field64(each->info, IB_PORT_MKEY_F), key);
}

static void switch_ports_enforce_and_a_takeover_rewrites_nothing(void **state)
{
    reload_with(first, "qos", "true");
    run(second, "partition-create", "{\"pkey\": 5, \"members\": [\"h1\", \"h3\"]}");
    const struct port *facing = port_peer(hardware->fabric, port("h1", 1));
    assert_int_equal(port_membership(hardware->fabric, facing, 5), FULL_MEMBER);
    assert_true(field(facing->info, IB_PORT_PART_EN_INB_F));
    assert_true(field(facing->info, IB_PORT_PART_EN_OUTB_F));
    assert_false(field(port("spine0", 1)->info, IB_PORT_PART_EN_INB_F));
    world_run(world, 500);
    memset(hardware->sets, 0, sizeof(hardware->sets));
    site_kill(first);
    settle_under(second);
    assert_int_equal(hardware->sets[UMAD_SM_ATTR_PORT_INFO], 10);
    assert_int_equal(hardware->sets[UMAD_SM_ATTR_PKEY_TABLE] +
                         hardware->sets[UMAD_SM_ATTR_SLVL_TABLE] +
                         hardware->sets[UMAD_SM_ATTR_VL_ARB_TABLE],
                     0);
    hardware_reboot(hardware, test_node(hardware->fabric, "leaf0"));
    hardware_reboot(hardware, test_node(hardware->fabric, "h1"));
    settle_under(second);
    assert_int_equal(holds("h1", 5), FULL_MEMBER);
    assert_int_equal(port_membership(hardware->fabric, facing, 5), FULL_MEMBER);
}

static void a_master_that_missed_a_change_leaves_keys_alone_and_then_learns(void **state)
{
    run(first, "partition-create", "{\"pkey\": 5, \"members\": [\"h1\"]}");
    site_kill(third);
    run(first, "partition-add", "{\"pkey\": 5, \"members\": [\"h3\"], \"replace\": true}");
    site_kill(first);
    site_kill(second);
    site_set(third, "priority", "15");
    site_start(third);
    settle_under(third);
    assert_int_equal(holds("h1", 5), NOT_A_MEMBER);
    assert_int_equal(holds("h3", 5), FULL_MEMBER);
    assert_true(says(third, "status", "no peer has confirmed"));
    expect(third, "partition-create", "{\"pkey\": 6}", "may have missed a change");

    site_start(second);
    settle_under(third);
    assert_int_equal(holds("h1", 5), NOT_A_MEMBER);
    run(third, "partition-add", "{\"pkey\": 5, \"members\": [\"h5\"]}");
    assert_int_equal(holds("h3", 5) & holds("h5", 5), FULL_MEMBER);
}

static void after_a_split_only_shared_memberships_apply(void **state)
{
    reload_members(first, "h1");
    site_kill(third);
    site_kill(second);
    reload_members(first, "h3");
    site_kill(first);
    site_start(second);
    settle_under(second);
    reload_members(second, "h5");
    run(second, "routing-engine", "{\"chain\": \"updn\"}");
    site_start(first);
    settle_under(first);
    assert_int_equal(holds("h1", 5), FULL_MEMBER);
    assert_int_equal(holds("h3", 5) | holds("h5", 5), NOT_A_MEMBER);
    assert_true(says(second, "status", "\"forked\": true"));
    expect(first, "partition-create", "{\"pkey\": 6}", "conflicting policies");
    expect(first, "policy-confirm", "{\"version\": \"3\"}", "give an ID");

    run(second, "policy-confirm", "{\"version\": \"4\"}");
    assert_int_equal(holds("h3", 5), NOT_A_MEMBER);
    assert_int_equal(holds("h5", 5), FULL_MEMBER);
    site_start(third);
    settle_under(first);
    assert_true(says(third, "status", "\"forked\": false"));
}

static void protect(const char *level)
{
    site_set(first, "m_key_protection", level);
    reload_with(first, "m_key", "0x5ec2e701");
    settle_under(first);
    assert_m_key(0x5ec2e701);
}

static void keys_change_on_a_running_cluster(void **state)
{
    static const char *const levels[] = {"0", "1", "2"};

    world->terms = 0;
    for (size_t i = 0; i < COUNT_OF(levels); i++) {
        site_set(first, "sm_key", i % 2 ? "0x5ec2e7aa" : "0x5ec2e7bb");
        protect(levels[i]);
        assert_int_equal(field(port("h1", 1)->info, IB_PORT_MKEY_PROT_BITS_F), i);
        reload_with(first, "m_key", "0x5ec2e702");
        settle_under(first);
        assert_m_key(0x5ec2e702);
    }
    assert_int_equal(world->terms, 0);
    const struct policy *policy = policy_current(third->member->policy);
    assert_false(policy_accepts_m_key(policy, 0x5ec2e701));
    assert_false(policy_accepts_sm(policy, 1, 0x5ec2e7aa));
    assert_true(policy_accepts_sm(policy, 1, 0x5ec2e7bb));
    for (const char *const *command = (const char *[]){"status", "policy-show", "policy-history",
                                                       "policy-diff", "events", NULL};
         *command; command++)
        assert_false(says(first, *command, "5ec2e7"));

    site_kill(first);
    settle_under(second);
    run(second, "reload", "{}");
    settle_under(second);
    assert_m_key(0x5ec2e702);
    run(second, "policy-confirm", "{\"keys\": true}");
    settle_under(second);
    assert_m_key(0);
}

static void a_new_key_waits_for_every_member(void **state)
{
    protect("2");
    site_kill(third);
    reload_with(first, "m_key", "0x5ec2e702");
    settle_under(first);
    assert_m_key(0x5ec2e701);
    assert_true(says(first, "status", "the new keys wait until h4"));
    site_start(third);
    settle_under(first);
    assert_m_key(0x5ec2e702);
}

static void no_death_during_a_change_of_key_locks_the_cluster_out(void **state)
{
    protect("2");
    for (unsigned round = 0; round < 12; round++) {
        char key[16];

        snprintf(key, sizeof(key), "%u", 1000 + round);
        site_set(first, "sm_key", key);
        reload_with(first, "m_key", key);
        for (unsigned waited = 0;
             waited < 5000 && policy_current(first->member->policy)->m_key.current != 1000 + round;
             waited++)
            world_run(world, 1);
        world_run(world, round);
        site_kill(first);
        settle_under(second);
        site_start(first);
        settle_under(first);
        assert_m_key(1000 + round);
        world_run(world, 61000); /* or it would count as a crash loop */
    }
}

static void await_a_version(const struct site *site)
{
    struct record_key key = record_only(RECORD_POLICY_HEADS);
    const struct blob *packed = record_packed(site->member->replica, key);
    struct blob *heads = blob_copy(packed->bytes, packed->size);

    for (millis end = world->now + 5000;
         blob_equal(heads, record_packed(site->member->replica, key)); world_run(world, 1))
        assert_true(world->now < end);
    blob_unref(heads);
}

static void kill_a_master_that_has_used_the_next_key_unseen(void)
{
    protect("2");
    site_kill(third);
    world_run(world, 3000);
    run(first, "retire", "{\"name\": \"h4\"}");
    site_set(first, "m_key", "0x5ec2e702");
    site_ask(first, "reload", NULL, NULL, NULL);
    await_a_version(first);
    await_a_version(first);
    first->off_network = true;
    world_run(world, 3000);
    assert_m_key(0x5ec2e702);
    assert_int_equal(policy_current(second->member->policy)->m_key.current, 0x5ec2e701);
    site_kill(first);
}

static void a_successor_that_missed_the_change_to_the_next_key_tries_it(void **state)
{
    kill_a_master_that_has_used_the_next_key_unseen();
    settle_under(second);
}

static size_t dropped_keys_on(const struct site *site)
{
    return policy_head(site->member->policy_manager->stores.versions)->n_dropped_m_keys;
}

/* The successor cannot reach h5, so that port keeps the key which its predecessor gave it. */
static void a_next_key_that_a_reload_replaces_is_still_tried(void **state)
{
    kill_a_master_that_has_used_the_next_key_unseen();
    hardware_unplug(hardware, port("h5", 1));
    settle_under(second);
    reload_with(second, "m_key", "0x5ec2e703");
    reload_with(second, "m_key", "0x5ec2e704");
    assert_int_equal(field64(port("h5", 1)->info, IB_PORT_MKEY_F), 0x5ec2e702);
    hardware_plug(hardware, port("h5", 1));
    settle_under(second);
    assert_int_equal(dropped_keys_on(second), 2);
    run(second, "retire", "{\"name\": \"h0\"}");
    settle_under(second);
    assert_m_key(0x5ec2e704);
    assert_int_equal(dropped_keys_on(second), 0);
}

static bool second_accepts_sm_key(uint64_t key)
{
    return policy_accepts_sm(policy_current(second->member->policy), first->port.guid, key);
}

/* Each change waits for h4. A master that had been cut off after h4 stored the first would use it.
 */
static void a_next_sm_key_that_a_reload_replaces_is_accepted_while_keys_change(void **state)
{
    site_kill(third);
    reload_with(first, "sm_key", "2");
    reload_with(first, "sm_key", "3");
    assert_true(second_accepts_sm_key(2));
    reload_with(first, "sm_key", "1");
    assert_false(second_accepts_sm_key(2) || second_accepts_sm_key(3));
    reload_with(first, "sm_key", "4");
    site_start(third);
    world_run(world, 3000);
    assert_true(second_accepts_sm_key(4));
    assert_false(second_accepts_sm_key(1) || second_accepts_sm_key(2) || second_accepts_sm_key(3));
}

/* No stream of records brings the version, since the member that has it is not its master. */
static void a_member_that_lacks_a_version_asks_at_once(void **state)
{
    site_kill(second);
    hardware_unplug(hardware, port("h2", 1));
    world_run(world, 3000);
    site_start(second);
    world_run(world, 100);
    site_set(first, "subnet_timeout", "15");
    site_ask(first, "reload", NULL, NULL, NULL);
    world_run(world, 300);
    assert_int_equal(second->member->settings.subnet_timeout, 15);

    site_ask(first, "partition-create", json_pack("{ss s[s]}", "name", "late", "members", "h1"),
             NULL, NULL);
    world_run(world, 300);
    assert_int_equal(
        policy_count_named(policy_current(second->member->policy), "late", &(uint16_t){0}), 1);
}

/* It last spoke to most ports when it started, and they then held the old key. */
static void a_successor_tries_no_key_that_has_been_replaced(void **state)
{
    protect("2");
    site_kill(second);
    site_start(second);
    settle_under(first);
    reload_with(first, "m_key", "0x5ec2e702");
    world_run(world, 2000);
    uint64_t timeouts = smps_counts(second->member->smps).timeouts;
    site_kill(first);
    settle_under(second);
    assert_int_equal(smps_counts(second->member->smps).timeouts, timeouts);
}

static void a_port_that_was_away_is_opened_with_the_previous_key(void **state)
{
    protect("2");
    hardware_unplug(hardware, port("h1", 1));
    settle_under(first);
    reload_with(first, "m_key", "0x5ec2e702");
    settle_under(first);
    assert_int_equal(field64(port("h1", 1)->info, IB_PORT_MKEY_F), 0x5ec2e701);
    hardware_plug(hardware, port("h1", 1));
    settle_under(first);
    assert_m_key(0x5ec2e702);
}

static void a_member_that_lost_its_store_gets_the_keys_from_its_peers(void **state)
{
    protect("2");
    site_kill(third);
    site_lose_store(third);
    site_start(third);
    settle_under(first);
    site_kill(first);
    site_kill(second);
    settle_under(third);
    assert_m_key(0x5ec2e701);
}

/* The master hides its SM_Key from this member, which has no stream to learn the M_Key from. */
static void a_member_without_the_m_key_does_not_lead_beside_the_master(void **state)
{
    protect("1");
    site_kill(third);
    site_lose_store(third);
    third->off_network = true;
    world->terms = 0;
    site_start(third);
    world_run(world, 5000);
    assert_int_equal(world->terms, 0);
    third->off_network = false;
    settle_under(first);
    assert_int_equal(policy_current(third->member->policy)->m_key.current, 0x5ec2e701);
}

static void a_link_comes_up_only_with_its_keys(void **state)
{
    const struct port *facing = port_peer(hardware->fabric, port("h1", 1));

    run(first, "partition-create", "{\"pkey\": 5, \"members\": [\"h1\"]}");
    world->loss_percent = 10;
    hardware_reboot(hardware, test_node(hardware->fabric, "h1"));
    assert_int_equal(holds("h1", 5), NOT_A_MEMBER);
    for (unsigned waited = 0; waited < 60000 && facing->state != PORT_ACTIVE; waited++)
        world_run(world, 1);
    assert_int_equal(holds("h1", 5), FULL_MEMBER);
    assert_true(field(facing->info, IB_PORT_PART_EN_INB_F));
}

static struct umad_smp answer;

static bool catch_answer(struct mad_port *from, const ib_mad_addr_t *to, const void *bytes,
                         size_t size, unsigned timeout_ms, unsigned retries)
{
    if (((const struct umad_smp *)bytes)->mgmt_class == UMAD_CLASS_SUBN_LID_ROUTED)
        memcpy(&answer, bytes, sizeof(answer));
    return true;
}

/* From h1, to the master. Returns whether that answers. */
static bool send_smp(uint8_t method, uint16_t attribute, uint64_t m_key)
{
    const struct mad_port_ops *real = first->port.ops;
    struct umad_smp smp = {1,      UMAD_CLASS_SUBN_LID_ROUTED,    1,
                           method, .attr_id = htobe16(attribute), .mkey = htobe64(m_key)};

    answer = (struct umad_smp){0};
    first->port.ops = &(struct mad_port_ops){catch_answer, real->claim};
    mad_port_deliver(
        &first->port,
        &(struct mad){{.lid = htobe16(port("h1", 1)->lid)}, .size = sizeof(smp), .bytes = &smp});
    first->port.ops = real;
    return answer.method;
}

static void sm_info_is_guarded_as_the_protection_level_says(void **state)
{
    protect("0");
    assert_false(send_smp(UMAD_METHOD_SET, UMAD_SM_ATTR_SM_INFO, 0));
    assert_true(send_smp(UMAD_METHOD_GET, UMAD_SM_ATTR_SM_INFO, 0));
    assert_int_equal(field64(answer.data, IB_SMINFO_KEY_F), 1);
    protect("1");
    assert_true(send_smp(UMAD_METHOD_GET, UMAD_SM_ATTR_SM_INFO, 0));
    assert_int_equal(field64(answer.data, IB_SMINFO_KEY_F), 0);
    protect("2");
    assert_false(send_smp(UMAD_METHOD_GET, UMAD_SM_ATTR_SM_INFO, 0));
    assert_true(send_smp(UMAD_METHOD_GET, UMAD_SM_ATTR_SM_INFO, 0x5ec2e701));
    assert_int_equal(field64(answer.data, IB_SMINFO_KEY_F), 1);
    assert_true(send_smp(UMAD_METHOD_TRAP, UMAD_ATTR_NOTICE, 0));
    assert_int_equal(answer.method, UMAD_METHOD_TRAP_REPRESS);
    assert_int_equal(be64toh(answer.mkey), 0x5ec2e701);
}

static void the_allowed_sms_must_include_every_member(void **state)
{
    site_set(first, "allowed_sm", "0x99");
    expect(first, "reload", "{}", "allowed_sm leaves out the member");
    for (size_t i = 0; i < world->site_count; i++) {
        char guid[20];

        snprintf(guid, sizeof(guid), "%jx", (uintmax_t)world->sites[i].port.guid);
        site_set(first, "allowed_sm", guid);
    }
    run(first, "reload", "{}");
    settle_under(first);
    assert_true(policy_accepts_sm(policy_current(second->member->policy), 0x99, 1));
    assert_false(policy_accepts_sm(policy_current(second->member->policy), 0x98, 1));
}

/* The peers' state may prevail when they return, and its ring would lack the new key. */
static void a_member_that_lost_its_store_changes_no_key_without_its_peers(void **state)
{
    protect("1");
    site_kill(first);
    site_kill(second);
    site_kill(third);
    site_lose_store(third);
    site_set(third, "m_key", "0x5ec2e701");
    site_start(third);
    settle_under(third);
    run(third, "reload", "{}");
    reload_with(third, "m_key", "0x5ec2e702");
    settle_under(third);
    assert_m_key(0x5ec2e701);
    assert_true(says(third, "status", "the new keys wait until a peer"));
    site_start(first);
    settle_under(first);
    assert_m_key(0x5ec2e702);
}

static void a_new_key_does_not_wait_once_every_peer_is_retired(void **state)
{
    protect("2");
    site_kill(second);
    site_kill(third);
    world_run(world, 3000);
    run(first, "retire", "{\"name\": \"h2\"}");
    run(first, "retire", "{\"name\": \"h4\"}");
    reload_with(first, "m_key", "0x5ec2e702");
    settle_under(first);
    assert_m_key(0x5ec2e702);
}

/* It cannot clear a switch's PortStateChange, so it sees nothing beyond, and cannot poll its peer.
 */
static void lead_without_store_or_m_key(const char *protection)
{
    protect(protection);
    site_kill(first);
    site_kill(second);
    site_kill(third);
    site_lose_store(first);
    site_set(first, "m_key", "0x5ec2e702");
    hardware_unplug(hardware, port("h1", 1));
    site_start(first);
    world_run(world, 5000);
    assert_ptr_equal(world_master(world), first);
    site_start(second);
    world_run(world, 5000);
    hardware_plug(hardware, port("h1", 1));
    settle_under(first);
    assert_m_key(0x5ec2e701);
}

static void a_master_without_store_or_m_key_gives_way_to_its_peer(void **state)
{
    lead_without_store_or_m_key("0");
    tear_down(state);
    set_up(state);
    lead_without_store_or_m_key("1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(switch_ports_enforce_and_a_takeover_rewrites_nothing),
        TEST(a_master_that_missed_a_change_leaves_keys_alone_and_then_learns),
        TEST(after_a_split_only_shared_memberships_apply),
        TEST(keys_change_on_a_running_cluster),
        TEST(a_new_key_waits_for_every_member),
        TEST(no_death_during_a_change_of_key_locks_the_cluster_out),
        TEST(a_successor_that_missed_the_change_to_the_next_key_tries_it),
        TEST(a_next_key_that_a_reload_replaces_is_still_tried),
        TEST(a_next_sm_key_that_a_reload_replaces_is_accepted_while_keys_change),
        TEST(a_member_that_lacks_a_version_asks_at_once),
        TEST(a_successor_tries_no_key_that_has_been_replaced),
        TEST(a_port_that_was_away_is_opened_with_the_previous_key),
        TEST(a_member_that_lost_its_store_gets_the_keys_from_its_peers),
        TEST(a_member_without_the_m_key_does_not_lead_beside_the_master),
        TEST(a_link_comes_up_only_with_its_keys),
        TEST(sm_info_is_guarded_as_the_protection_level_says),
        TEST(the_allowed_sms_must_include_every_member),
        TEST(a_member_that_lost_its_store_changes_no_key_without_its_peers),
        TEST(a_new_key_does_not_wait_once_every_peer_is_retired),
        TEST(a_master_without_store_or_m_key_gives_way_to_its_peer),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
