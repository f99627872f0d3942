#include "tests/support/sa_cases.h"

static const struct gid app = {0xff12401bffff0000, 0x1234};

static struct sa_answer join(unsigned number, struct gid mgid, unsigned state)
{
    return ask(number, member_request(SET, GROUP_JOIN, mgid, host(number)->guid, state));
}

static struct sa_answer leave(unsigned number, struct gid mgid, unsigned state)
{
    return ask(number, member_request(DELETE, GROUP_LEAVE, mgid, host(number)->guid, state));
}

static sa_packet broadcast_join(unsigned number)
{
    return member_request(SET, BROADCAST_JOIN, BROADCAST_MGID, host(number)->guid, JOIN_FULL);
}

static const struct group *group(struct gid mgid)
{
    return registry_group(rig->parts.registry, mgid);
}

static void the_broadcast_group_is_there_at_0xc000(void **state)
{
    uint8_t wanted[56] = {[AT_QKEY + 2] = 0x0b,  0x1b, 0xc0, 0x00, 0x84, 0, 0xff, 0xff, 0x83, 0x92,
                          [AT_JOIN_STATE] = 0x21};

    gid_write(wanted, BROADCAST_MGID);
    gid_write(wanted + AT_PORT_GID, link_local(host(3)->guid));
    assert_memory_equal(ask(3, broadcast_join(3)).records, wanted, sizeof(wanted));
    assert_int_equal(leave(3, BROADCAST_MGID, JOIN_FULL).status, 0);
    assert_non_null(group(BROADCAST_MGID));
}

static void join_states_add_up_and_the_last_full_member_ends_the_group(void **state)
{
    assert_int_equal(join(1, app, JOIN_NON_MEMBER).status, INVALID);
    assert_int_equal(join(1, app, JOIN_SEND_ONLY).status, INVALID);
    assert_int_equal(ask(1, member_request(SET, BROADCAST_JOIN, app, host(1)->guid, 1)).status,
                     INSUFFICIENT);
    assert_int_equal(sa_rig_count(rig, SA_JOINS_TO_NOTHING), 3);
    assert_int_equal(sa_rig_events(rig, "refused"), 0);
    assert_int_equal(wire_get(join(1, app, JOIN_SEND_ONLY_FULL).records + AT_MLID, 2), 0xc001);
    assert_int_equal(join(1, app, JOIN_NON_MEMBER).records[AT_JOIN_STATE], 0x2a);
    assert_int_equal(join(2, app, JOIN_SEND_ONLY).status, 0);
    assert_int_equal(join(3, app, JOIN_FULL).status, 0);
    assert_int_equal(leave(1, app, JOIN_FULL).status, INVALID);
    assert_int_equal(leave(1, app, JOIN_SEND_ONLY_FULL).records[AT_JOIN_STATE], 0x22);
    assert_int_equal(group(app)->members.count, 3);
    assert_int_equal(leave(3, app, JOIN_FULL).status, 0);
    assert_null(group(app));
    assert_null(registry_read(rig->parts.registry)->holders);
}

static void a_rejoin_changes_no_record_and_a_burst_is_one_update(void **state)
{
    sa_rig_run(rig, 100);
    rig->replans = 0;
    for (unsigned number = 0; number < 8; number++) {
        sa_packet request = broadcast_join(number);

        sa_rig_post(rig, host(number), &request, sizeof(request));
        sa_rig_run(rig, 1);
    }
    sa_rig_run(rig, 100);
    assert_int_equal(rig->sent.count, 8);
    assert_int_equal(rig->replans, 1);
    struct stamp before = replica_stamp(rig->parts.replica);
    assert_int_equal(ask(3, broadcast_join(3)).status, 0);
    sa_rig_run(rig, 100);
    assert_true(stamp_equal(before, replica_stamp(rig->parts.replica)));
    assert_int_equal(rig->replans, 1);
}

static void a_refusal_names_both_values_once(void **state)
{
    set_link(host(3), 2500, 5);
    set_link(host(4), 40000, 3);
    for (int retry = 0; retry < 5; retry++) {
        assert_int_equal(ask(3, broadcast_join(3)).status, INVALID);
        assert_int_equal(ask(4, broadcast_join(4)).status, INVALID);
        sa_rig_run(rig, 20000);
    }
    assert_int_equal(sa_rig_events(rig,
                                   "refused h3[1]'s join of ff12:401b:ffff::ffff:ffff: link is "
                                   "2.5 Gb/s, group needs 10"),
                     1);
    assert_int_equal(sa_rig_events(rig, "link MTU is 1024, group needs 2048"), 1);
    assert_int_equal(sa_rig_count(rig, SA_REFUSED), 10);

    sa_packet request = with_mask(broadcast_join(5), SET, GROUP_JOIN);
    request.data[AT_QKEY + 3] = 0x1c;
    assert_int_equal(ask(5, request).status, INVALID);
    assert_int_equal(sa_rig_events(rig, "it asks for Q_Key 0xb1c, group has 0xb1b"), 1);
    request = broadcast_join(5);
    wire_put(request.data + 4, 2, 0x8005);
    assert_int_equal(ask(5, request).status, INSUFFICIENT);
    assert_int_equal(sa_rig_events(rig, "partition 0x0005 has no IPoIB broadcast group"), 1);
}

static void a_new_group_suits_the_slowest_host_unless_asked(void **state)
{
    set_link(host(3), 20000, 4);
    struct sa_answer made =
        ask(1, member_request(SET, RDMA_CM_JOIN, (struct gid){0}, host(1)->guid, 1));
    assert_int_equal(wire_get(made.records, 4), 0xff12a01b);
    assert_int_equal(made.records[AT_GROUP_MTU], EXACTLY | 4);
    assert_int_equal(made.records[AT_GROUP_RATE], EXACTLY | 6);
    sa_packet request = member_request(SET, GROUP_JOIN, app, host(1)->guid, 1);
    request.data[AT_GROUP_MTU] = EXACTLY | 5;
    assert_int_equal(ask(1, request).records[AT_GROUP_MTU], EXACTLY | 5);
}

static void tenants_keep_to_their_own_groups(void **state)
{
    struct gid theirs = {0xff12401b80010000, 1}, squatted = {0xff12401b80010000, 2};
    sa_packet request = member_request(SET, GROUP_JOIN, theirs, host(1)->guid, 1);
    sa_packet list = sa_request(GET_TABLE, UMAD_SA_ATTR_MCMEMBER_REC, 0);

    make_tenants();
    wire_put(request.data + AT_GROUP_PKEY, 2, 0x8001);
    assert_int_equal(ask(1, request).status, 0);
    gid_write(request.data + AT_PORT_GID, link_local(host(4)->guid));
    assert_int_equal(ask(4, request).status, INVALID);
    gid_write(request.data, squatted);
    wire_put(request.data + AT_GROUP_PKEY, 2, 0x8002);
    assert_int_equal(ask(4, request).status, INVALID);
    assert_int_equal(ask(4, list).count, 1);
    assert_int_equal(ask(2, list).count, 2);

    sa_rig_set_pkeys(rig, host(1), (uint16_t[]){0x7fff, 0});
    sa_rig_publish(rig);
    sa_rig_run(rig, 1100);
    assert_null(group(theirs));
}

static void members_are_hidden_without_the_key(void **state)
{
    sa_packet list = sa_request(GET_TABLE, UMAD_SA_ATTR_MCMEMBER_REC, 0);

    ask(1, broadcast_join(1));
    ask(2, broadcast_join(2));
    struct sa_answer plain = ask(3, list);
    assert_int_equal(plain.count, 1);
    assert_int_equal(wire_get(plain.records + AT_PORT_GID + 8, 8), 0);
    assert_int_equal(plain.records[AT_JOIN_STATE], 0x20);
    assert_int_equal(ask(3, with_mask(broadcast_join(1), GET, 3)).status, NO_RECORDS);
    assert_int_equal(ask(1, with_mask(broadcast_join(1), GET, 3)).status, 0);
    assert_int_equal(ask(3, trusted(list)).count, 2);
}

static void only_a_proxy_membership_is_open_to_others(void **state)
{
    ask(1, broadcast_join(1));
    assert_int_equal(ask(2, with_mask(broadcast_join(1), DELETE, GROUP_LEAVE)).status, INVALID);
    assert_int_equal(ask(2, broadcast_join(1)).status, INVALID);
    assert_int_equal(ask(2, broadcast_join(3)).records[AT_JOIN_STATE + 1], 0x80);
    assert_int_equal(ask(4, with_mask(broadcast_join(3), DELETE, GROUP_LEAVE)).status, 0);
}

static void ten_thousand_solicited_node_groups_share_sixteen_mlids(void **state)
{
    for (uint64_t n = 0; n < 10000; n++)
        assert_int_equal(join(n % 8, (struct gid){0xff12601bffff0000, 0x1ff000000 + n}, 1).status,
                         0);
    assert_int_equal(registry_mlids_used(rig->parts.registry), 1 + 16);
    assert_int_equal(wire_get(join(1, app, 1).records + AT_MLID, 2), 0xc011);
}

static void mlids_and_ports_have_limits(void **state)
{
    set_field(test_node(rig->fabric, "leaf2")->switch_info, IB_SW_MCAST_FDB_CAP_F, 4);
    sa_rig_publish(rig);
    rig->settings.groups_per_port = 2;
    assert_int_equal(join(1, (struct gid){app.prefix, 1}, 1).status, 0);
    assert_int_equal(join(1, (struct gid){app.prefix, 2}, 1).status, 0);
    assert_int_equal(join(1, (struct gid){app.prefix, 3}, 1).status, NO_RESOURCES);
    assert_int_equal(join(1, (struct gid){app.prefix, 2}, 1).status, 0);
    assert_int_equal(join(2, (struct gid){app.prefix, 3}, 1).status, 0);
    assert_int_equal(join(2, app, 1).status, NO_RESOURCES);
    assert_int_equal(sa_rig_events(rig, "all 4 MLIDs"), 1);
    leave(1, (struct gid){app.prefix, 2}, 1);
    assert_int_equal(wire_get(join(2, app, 1).records + AT_MLID, 2), 0xc002);
    set_field(test_node(rig->fabric, "leaf1")->switch_info, IB_SW_MCAST_FDB_CAP_F, 2);
    sa_rig_publish(rig);
    sa_rig_run(rig, 3000);
    assert_int_equal(sa_rig_events(rig, "will not forward the groups from 0xc002 on"), 1);
}

static void a_vanished_port_keeps_everything_for_the_grace_period(void **state)
{
    uint64_t guid = host(5)->guid;

    join(5, app, JOIN_FULL);
    ask(5, service_request(SET, 1, host(5), PERMANENT_LEASE));
    ask(5, subscription_request(144, true));
    ask(5, alias_request(SET, host(5), 1, 0));
    for (int outage = 0; outage < 2; outage++) {
        struct topology *whole = unplug(5);

        sa_rig_run(rig, 290000);
        plug_back(whole);
        sa_rig_run(rig, 2000);
    }
    const struct holder *kept = registry_holder(rig->parts.registry, guid);
    assert_true(kept->groups && kept->services && kept->subscriptions.count && kept->aliases.count);
    topology_free(unplug(5));
    sa_rig_run(rig, 303000);
    assert_null(registry_read(rig->parts.registry)->holders);
    assert_null(group(app));
}

static void install_partition(uint8_t mtu)
{
    struct policy *policy = policy_new();

    policy->has_partition_file = true;
    if (mtu)
        partition_add_broadcast(partitions_ensure(&policy->partitions, 1, "storage"),
                                (struct preset_group){.mtu = mtu, .rate = 7});
    policy_finish(policy);
    policy_install(rig->parts.policy, policy);
}

static void broadcast_groups_follow_the_policy(void **state)
{
    struct gid storage = {0xff12401b80010000, 0xffffffff};

    install_partition(4);
    assert_null(group(BROADCAST_MGID));
    assert_int_equal(group(storage)->mlid, 0xc001);
    install_partition(5);
    assert_int_equal(group(storage)->mlid, 0xc001);
    assert_int_equal(group(storage)->parameters.mtu, 5);
    install_partition(0);
    assert_null(group(storage));
}

static void seeded_mlids_win_and_wait_for_their_members(void **state)
{
    struct group_parameters seed = group(BROADCAST_MGID)->parameters;
    struct gid forgotten = {app.prefix, 9}, found = {0xff12401b80070000, 0xffffffff};

    sa_serve(rig->sa, false);
    registry_seed_group(rig->parts.registry, &seed, 0xc005);
    seed.mgid = app;
    registry_seed_group(rig->parts.registry, &seed, 0xc000);
    seed.mgid = forgotten;
    registry_seed_group(rig->parts.registry, &seed, 0xc002);
    seed.mgid = found;
    seed.pkey = 0x8007;
    registry_seed_group(rig->parts.registry, &seed, 0xc003);
    sa_serve(rig->sa, true);
    sa_rig_run(rig, 5000);
    assert_int_equal(wire_get(ask(1, broadcast_join(1)).records + AT_MLID, 2), 0xc005);
    assert_int_equal(wire_get(join(1, app, 1).records + AT_MLID, 2), 0xc000);
    assert_non_null(group(forgotten));
    sa_rig_run(rig, 300000);
    assert_true(!group(forgotten) && group(app) && group(BROADCAST_MGID)->preconfigured);
    assert_int_equal(group(found)->mlid, 0xc003);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SA_CASE(the_broadcast_group_is_there_at_0xc000),
        SA_CASE(join_states_add_up_and_the_last_full_member_ends_the_group),
        SA_CASE(a_rejoin_changes_no_record_and_a_burst_is_one_update),
        SA_CASE(a_refusal_names_both_values_once),
        SA_CASE(a_new_group_suits_the_slowest_host_unless_asked),
        SA_CASE(tenants_keep_to_their_own_groups),
        SA_CASE(members_are_hidden_without_the_key),
        SA_CASE(only_a_proxy_membership_is_open_to_others),
        SA_CASE(ten_thousand_solicited_node_groups_share_sixteen_mlids),
        SA_CASE(mlids_and_ports_have_limits),
        SA_CASE(a_vanished_port_keeps_everything_for_the_grace_period),
        SA_CASE(broadcast_groups_follow_the_policy),
        SA_CASE(seeded_mlids_win_and_wait_for_their_members),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
