#include "tests/support/sa_cases.h"

#include "fabric/lids.h"
#include "fabric/trace.h"
#include "fabric/vl_map.h"
#include "smd/sa/internal.h"
#include "smd/state/doubts.h"

enum { BY_GIDS = 0xc, BY_LIDS = 0x30, REVERSIBLE = 0x800, BY_COUNT = 0x1000, BY_SL = 0x8000 };

static void ipoib_and_rdma_cm_get_whole_records(void **state)
{
    sa_packet request = with_mask(path_request(host(1), host(6)), GET, RDMA_CM_PATH);
    uint8_t wanted[64] = {[AT_PATH_COUNT] = 0x80, 0xff, 0xff, 0x12, 0x30, 0x85, 0x87, 0x92};

    gid_write(wanted + AT_DGID, link_local(host(6)->guid));
    gid_write(wanted + AT_SGID, link_local(host(1)->guid));
    wire_put(wanted + AT_DLID, 2, host(6)->lid);
    wire_put(wanted + AT_SLID, 2, host(1)->lid);
    wire_put(wanted, 8, 0x1060000000003db);
    wire_put(request.data, 8, 0x1060000000003db);
    wire_put(request.data + 52, 2, 0x1230);
    assert_memory_equal(ask(1, request).records, wanted, sizeof(wanted));
    memset(wanted, 0, 8);
    wire_put(wanted + 52, 2, 0);
    assert_memory_equal(ask(1, path_request(host(1), host(6))).records, wanted, sizeof(wanted));
    assert_int_equal(ask(1, path_request(host(1), host(1))).records[AT_PATH_LIFE], EXACTLY);
}

static void every_path_is_as_wide_as_its_route(void **state)
{
    uint64_t dice = 1;
    struct trace trace;

    use_fabric(test_random_fabric(12, 3), "auto");
    EACH_PORT(port, rig->fabric)
        if (port->peer != NONE)
            set_link(port, 10000U << test_random(&dice, 4), (uint8_t)(3 + test_random(&dice, 3)));
    struct sa_answer all = ask(0, sa_request(GET_TABLE, UMAD_SA_ATTR_PATH_REC, 0));
    const struct subnet *subnet = state_subnet(rig->parts.state);
    size_t routes = 0;
    EACH_PORT(from, rig->fabric)
        EACH_PORT(to, rig->fabric)
            routes += from->lid && to->lid && trace_route(rig->fabric, from, to->lid, &trace);
    assert_int_equal(all.count, routes);
    for (const uint8_t *path = all.records; path < all.records + all.count * 64; path += 64) {
        assert_true(trace_route(subnet->topology,
                                subnet_port_by_lid(subnet, wire_get(path + AT_SLID, 2)),
                                wire_get(path + AT_DLID, 2), &trace));
        assert_int_equal(path[AT_PATH_MTU], EXACTLY | trace.mtu);
        assert_int_equal(path[AT_PATH_RATE], EXACTLY | rate_code_from_mbps(trace.mbps));
    }
}

/* After the routing, so that the tables lead into dead ends, loops and the wrong hosts. */
static void damage_at_random(struct topology *fabric, uint64_t *dice)
{
    EACH_PORT(port, fabric) {
        struct port *peer = port_peer(fabric, port);

        if (!peer)
            continue;
        port->mtu = (uint8_t)(3 + test_random(dice, 3));
        port->mbps = peer->mbps = 10000U << test_random(dice, 5);
        if (!test_random(dice, 40))
            topology_disconnect(fabric, port);
    }
    EACH_NODE(node, fabric)
        for (unsigned left = node->lft ? test_random(dice, 4) : 0; left; left--)
            blob_edit(&node->lft, node->lft->size, 0)[test_random(dice, lids_top(fabric) + 1)] =
                (uint8_t)test_random(dice, node->last_port + 2U);
}

static void assert_leg_is_traced(const struct topology *fabric, struct leg leg,
                                 const struct port *from, unsigned lid)
{
    struct trace trace;

    assert_int_equal(leg.arrives, trace_route(fabric, from, lid, &trace));
    if (leg.arrives && trace.hops) {
        assert_int_equal(leg.width.mtu, trace.mtu);
        assert_int_equal(leg.width.mbps, trace.mbps);
    }
}

/* Returns how many do not arrive. */
static size_t compare_with_traces(const struct subnet *subnet, const struct routes *routes)
{
    size_t lost = 0;

    for (unsigned a = 1; a <= subnet->top_lid; a++)
        for (unsigned b = 1; b <= a; b++) {
            const struct port *from = subnet_port_by_lid(subnet, a),
                              *to = subnet_port_by_lid(subnet, b);

            if (!from || !to)
                continue;
            struct round_trip trip = routes_round_trip(routes, from, a, to, b);
            assert_leg_is_traced(subnet->topology, trip.there, from, b);
            assert_leg_is_traced(subnet->topology, trip.back, to, a);
            lost += !trip.there.arrives;
        }
    return lost;
}

static void the_index_and_the_walk_agree_with_a_trace_on_damaged_fabrics(void **state)
{
    size_t lost = 0;

    for (uint64_t seed = 1; seed <= 40; seed++) {
        struct topology *fabric = seed % 2 ? test_random_fabric(12, seed) : test_deep_tree(4);
        uint64_t dice = seed;

        test_address(fabric, seed % 3);
        test_route(fabric, "auto");
        damage_at_random(fabric, &dice);
        struct subnet *subnet = subnet_new(fabric, &(struct routing_memo){0});
        struct routes *routes = routes_new(subnet);
        lost += compare_with_traces(subnet, routes);
        while (routes_extend_index(routes))
            continue;
        compare_with_traces(subnet, routes);
        routes_free(routes);
        subnet_unref(subnet);
    }
    assert_true(lost > 1000);
}

static bool is_indexed_after_queries(void)
{
    for (size_t left = routes_index_cost(sa_view(rig->sa)->routes) + 3; left; left--)
        ask(1, path_request(host(1), host(6)));
    sa_rig_run(rig, 1);
    return sa_view(rig->sa)->is_indexed;
}

static void an_index_waits_for_a_repair_and_ends_with_its_subnet(void **state)
{
    doubts_raise(rig->parts.replica, port_node(rig->fabric, host(1))->guid, DOUBT_PORTS);
    assert_false(is_indexed_after_queries());
    doubts_withdraw_all(rig->parts.replica);
    assert_true(is_indexed_after_queries());
    assert_int_equal(ask(1, path_request(host(1), host(6))).records[AT_PATH_MTU], EXACTLY | 5);
    set_link(host(6), 40000, 3);
    assert_int_equal(ask(1, path_request(host(1), host(6))).records[AT_PATH_MTU], EXACTLY | 3);
}

static void set_all_links(unsigned mbps, unsigned capabilities)
{
    EACH_PORT(port, rig->fabric) {
        port->mbps = mbps;
        set_field(port->info, IB_PORT_CAPMASK_F, CAP_MASK_2);
        set_field(port->info, IB_PORT_CAPMASK2_F, capabilities);
    }
    sa_rig_publish(rig);
}

static void rates_run_from_sdr_to_xdr_as_far_as_the_ends_understand(void **state)
{
    static const unsigned cases[][3] = {
        {2500, 0, 2},           {56000, 0, 12},         {100000, 0, 16},
        {200000, 0, 17},        {50000, 0, 7},          {50000, CAP2_WIDTH_2X, 20},
        {400000, 0, 18},        {400000, CAP2_NDR, 21}, {800000, CAP2_HDR, 22},
        {800000, CAP2_NDR, 23},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        set_all_links(cases[i][0], cases[i][1]);
        assert_int_equal(ask(1, path_request(host(1), host(6))).records[AT_PATH_RATE],
                         EXACTLY | cases[i][2]);
    }
}

static void selectors_lower_or_refuse(void **state)
{
    /* The route has MTU code 5, 40 Gb/s and lifetime 18. */
    static const int cases[][3] = {
        {AT_PATH_MTU, LESS | 4, 3},       {AT_PATH_MTU, EXACTLY | 2, 2},
        {AT_PATH_MTU, GREATER | 4, 5},    {AT_PATH_MTU, GREATER | 5, -1},
        {AT_PATH_MTU, LESS | 1, -1},      {AT_PATH_MTU, 0xc1, 5},
        {AT_PATH_MTU, EXACTLY, -1},       {AT_PATH_RATE, LESS | 7, 4},
        {AT_PATH_RATE, GREATER | 11, 7},  {AT_PATH_RATE, EXACTLY | 3, 3},
        {AT_PATH_RATE, GREATER | 12, -1}, {AT_PATH_RATE, LESS | 2, -1},
        {AT_PATH_RATE, EXACTLY | 16, -1}, {AT_PATH_LIFE, LESS | 10, 9},
        {AT_PATH_LIFE, GREATER | 18, -1},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int at = cases[i][0];
        sa_packet request = path_request(host(1), host(6));

        request.data[at] = (uint8_t)cases[i][1];
        struct sa_answer answer =
            ask(1, with_mask(request, GET, BY_GIDS | 3U << (16 + 2 * (at - AT_PATH_MTU))));
        assert_int_equal(answer.status, cases[i][2] < 0 ? NO_RECORDS : 0);
        if (!answer.status)
            assert_int_equal(answer.records[at], EXACTLY | cases[i][2]);
    }
}

static void a_broken_way_back_is_not_reversible(void **state)
{
    struct node *leaf = test_node(rig->fabric, "leaf3");
    sa_packet request = path_request(host(1), host(6));

    blob_edit(&leaf->lft, leaf->lft->size, 0)[host(1)->lid] = NO_ROUTE;
    sa_rig_publish(rig);
    assert_int_equal(ask(1, request).records[AT_PATH_COUNT], 0);
    request.data[AT_PATH_COUNT] = 0x81;
    assert_int_equal(ask(1, with_mask(request, GET, BY_GIDS | REVERSIBLE)).status, NO_RECORDS);
    assert_int_equal(ask(6, path_request(host(6), host(1))).status, NO_RECORDS);
}

static void partitions_decide_who_gets_a_path(void **state)
{
    make_tenants();
    assert_int_equal(ask(1, path_request(host(1), host(2))).status, NO_RECORDS);
    struct sa_answer any = ask(3, with_mask(path_request(host(3), host(2)), GET, BY_GIDS));
    assert_int_equal(wire_get(any.records + AT_PATH_PKEY, 2), 0x0001);
    assert_int_equal(ask(1, with_mask(path_request(host(1), host(4)), GET, BY_GIDS)).status,
                     NO_RECORDS);
    assert_int_equal(ask(4, with_mask(path_request(host(1), host(2)), GET, BY_GIDS)).status,
                     NO_RECORDS);
    assert_int_equal(ask(4, path_request(host(4), host(0))).status, 0);
}

static void the_policy_gives_the_sl(void **state)
{
    struct policy *policy = policy_new();
    sa_packet request = path_request(host(1), host(2));

    make_tenants();
    partitions_ensure(&policy->partitions, 1, "storage")->sl = 4;
    policy_finish(policy);
    policy_install(rig->parts.policy, policy);
    assert_int_equal(ask(1, with_mask(request, GET, BY_GIDS)).records[AT_PATH_SL], 4);
    request.data[AT_PATH_SL] = 2;
    assert_int_equal(ask(1, with_mask(request, GET, BY_GIDS | BY_SL)).records[AT_PATH_SL], 2);
}

static void the_engine_keeps_its_sl_bits(void **state)
{
    blob_replace(&rig->routing.vl_map, vl_map_new(rig->fabric, VLS_LAYERED, (struct vl_use){2, 1}));
    struct vl_map vl_map = vl_map_open(rig->routing.vl_map);
    memset(vl_map.sls, 1, vl_map.switches * vl_map.switches);
    sa_rig_publish(rig);
    sa_packet request = path_request(host(1), host(6));
    assert_int_equal(ask(1, request).records[AT_PATH_SL], 1);
    assert_int_equal(ask(1, with_mask(request, GET, BY_GIDS | BY_SL)).status, NO_RECORDS);
    request.data[AT_PATH_SL] = 3;
    assert_int_equal(ask(1, with_mask(request, GET, BY_GIDS | BY_SL)).records[AT_PATH_SL], 3);
}

static void all_lids_of_a_port_share_its_turn(void **state)
{
    struct topology *fabric = test_fat_tree(4, 2, 2);

    test_address(fabric, 2);
    use_fabric(fabric, "auto");
    const struct subnet *subnet = sa_view(rig->sa)->subnet;
    const struct port *port = subnet_port_by_lid(subnet, host(1)->lid);
    for (unsigned offset = 0; offset < 4; offset++)
        assert_int_equal(
            sa_line_of(subnet, port, &(ib_mad_addr_t){.lid = htobe16(port->lid + offset)}),
            port->lid);
}

static void lmc_gives_distinct_paths(void **state)
{
    struct topology *fabric = test_fat_tree(4, 2, 2);
    bool seen[4][4] = {0};

    test_address(fabric, 2);
    use_fabric(fabric, "auto");
    sa_packet request = path_request(host(1), host(6));
    assert_int_equal(ask(1, with_mask(request, GET, BY_GIDS)).count, 1);
    struct sa_answer all = ask(1, with_mask(request, GET_TABLE, BY_GIDS));
    assert_int_equal(all.count, 16);
    for (size_t i = 0; i < all.count; i++) {
        uint64_t from = wire_get(all.records + 64 * i + AT_SLID, 2) - host(1)->lid;
        uint64_t to = wire_get(all.records + 64 * i + AT_DLID, 2) - host(6)->lid;

        assert_true(from < 4 && to < 4 && !seen[from][to] && (i >= 4 || from == to));
        seen[from][to] = true;
    }
    request.data[AT_PATH_COUNT] = 3;
    assert_int_equal(ask(1, with_mask(request, GET_TABLE, BY_GIDS | BY_COUNT)).count, 3);
    wire_put(request.data + AT_SLID, 2, host(1)->lid + 1U);
    wire_put(request.data + AT_DLID, 2, host(6)->lid + 3U);
    all = ask(1, with_mask(request, GET_TABLE, BY_LIDS));
    assert_int_equal(all.count, 1);
    assert_memory_equal(all.records + AT_DLID, request.data + AT_DLID, 4);
}

static void ends_may_be_open_unknown_or_groups(void **state)
{
    sa_packet request = path_request(host(1), host(6));

    assert_int_equal(ask(1, with_mask(request, GET_TABLE, 0x8)).count, 14);
    assert_int_equal(ask(1, with_mask(request, GET, 0x8)).status, TOO_MANY);
    gid_write(request.data + AT_DGID, link_local(0xdead));
    assert_int_equal(ask(1, request).status, NO_RECORDS);
    struct sa_answer none = ask(1, with_mask(request, GET_TABLE, BY_GIDS));
    assert_true(none.status == 0 && none.count == 0);
    gid_write(request.data + AT_DGID, (struct gid){0xfec0000000000001, host(6)->guid});
    assert_int_equal(ask(1, request).status, NO_RECORDS);
    gid_write(request.data + AT_DGID, BROADCAST_MGID);
    assert_int_equal(wire_get(ask(1, request).records + AT_DLID, 2), 0xc000);
}

static void multipath_spreads_over_the_pairs(void **state)
{
    sa_packet request = sa_request(GET_MULTI, UMAD_SA_ATTR_MULTI_PATH_REC, 3 << 19 | 1 << 6);

    request.data[5] = 3;
    request.data[15] = request.data[16] = 2;
    for (unsigned i = 0; i < 4; i++)
        gid_write(request.data + 24 + 16 * i, link_local(host(2 * i)->guid));
    struct sa_answer paths = ask(0, request);
    assert_int_equal(paths.count, 3);
    assert_int_equal(wire_get(paths.records + AT_SLID, 2), host(0)->lid);
    assert_int_equal(wire_get(paths.records + AT_DLID, 2), host(4)->lid);
    assert_int_equal(wire_get(paths.records + 64 + AT_SLID, 2), host(2)->lid);
    assert_int_equal(wire_get(paths.records + 64 + AT_DLID, 2), host(6)->lid);
    request.data[16] = 3;
    assert_int_equal(ask(0, request).status, INVALID_GID);
    request.data[16] = 200;
    assert_int_equal(ask(0, request).status, INVALID);
}

/* Hosts 0 and 1 are on one leaf, and 2, 4 and 6 each on another. */
static void multipath_gives_independent_paths_if_asked(void **state)
{
    static const unsigned ends[] = {0, 1, 2, 4, 5, 6};
    sa_packet request = sa_request(GET_MULTI, UMAD_SA_ATTR_MULTI_PATH_REC, 3 << 19 | 1 << 6);

    use_fabric(test_fat_tree(4, 2, 2), "auto");
    request.data[5] = 2;
    request.data[14] = 1 << 6;
    request.data[15] = request.data[16] = 3;
    for (size_t i = 0; i < COUNT_OF(ends); i++)
        gid_write(request.data + 24 + 16 * i, link_local(host(ends[i])->guid));
    assert_int_equal(wire_get(ask(0, request).records + 64 + AT_SLID, 2), host(1)->lid);
    struct sa_answer paths = ask(0, with_mask(request, GET_MULTI, 3 << 19 | 1 << 17 | 1 << 6));
    assert_int_equal(paths.count, 2);
    assert_int_equal(wire_get(paths.records + AT_SLID, 2), host(0)->lid);
    assert_int_equal(wire_get(paths.records + AT_DLID, 2), host(4)->lid);
    assert_int_equal(wire_get(paths.records + 64 + AT_SLID, 2), host(2)->lid);
    assert_int_equal(wire_get(paths.records + 64 + AT_DLID, 2), host(6)->lid);
    request.data[5] = 100;
    assert_int_equal(ask(0, with_mask(request, GET_MULTI, 3 << 19 | 1 << 17 | 1 << 6)).count, 9);
}

static void a_table_past_the_limit_is_refused(void **state)
{
    use_fabric(test_fat_tree(12, 2, 12), "auto");
    assert_int_equal(ask(0, sa_request(GET_TABLE, UMAD_SA_ATTR_PATH_REC, 0)).status, 0);
    rig->settings.sa_table_mib = 1;
    assert_int_equal(ask(0, sa_request(GET_TABLE, UMAD_SA_ATTR_PATH_REC, 0)).status, NO_RESOURCES);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SA_CASE(ipoib_and_rdma_cm_get_whole_records),
        SA_CASE(every_path_is_as_wide_as_its_route),
        cmocka_unit_test(the_index_and_the_walk_agree_with_a_trace_on_damaged_fabrics),
        SA_CASE(an_index_waits_for_a_repair_and_ends_with_its_subnet),
        SA_CASE(rates_run_from_sdr_to_xdr_as_far_as_the_ends_understand),
        SA_CASE(selectors_lower_or_refuse),
        SA_CASE(a_broken_way_back_is_not_reversible),
        SA_CASE(partitions_decide_who_gets_a_path),
        SA_CASE(the_policy_gives_the_sl),
        SA_CASE(the_engine_keeps_its_sl_bits),
        SA_CASE(all_lids_of_a_port_share_its_turn),
        SA_CASE(lmc_gives_distinct_paths),
        SA_CASE(ends_may_be_open_unknown_or_groups),
        SA_CASE(multipath_spreads_over_the_pairs),
        SA_CASE(multipath_gives_independent_paths_if_asked),
        SA_CASE(a_table_past_the_limit_is_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
