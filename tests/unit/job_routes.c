/* Routes for jobs: what they gain, what they leave alone, and how they last. */
#include "tests/support/unit.h"

#include "routing/avoid.h"
#include "smd/state/records.h"
#include "tests/support/collectives.h"
#include "tests/support/policy_world.h"
#include "tests/support/routed.h"

static void start_all(struct routed *routed, routed_jobs *jobs)
{
    EACH(job, *jobs)
        job->stage = JOB_STARTING;
    assert_string_equal(routed_for_jobs(routed, jobs).text, "");
}

static size_t entries_that_differ(const struct topology *a, const struct topology *b, unsigned lid)
{
    size_t count = 0;

    EACH_NODE(node, a)
        count +=
            lft_lookup(node->lft, lid) != lft_lookup(topology_find_node(b, node->guid)->lft, lid);
    return count;
}

static bool same_tables(const struct topology *a, const struct topology *b)
{
    EACH_NODE(node, a)
        if (!blob_equal(node->lft, topology_find_node(b, node->guid)->lft))
            return false;
    return true;
}

static void scattered_jobs_gain_and_packed_ones_do_not_lose(void **state)
{
    for (int scattered = 0; scattered < 2; scattered++) {
        struct routed routed = routed_new(test_fat_tree(36, 18, 18), "auto");
        routed_jobs jobs = test_jobs(routed.fabric, scattered, 0, 1);
        struct job_shares before = test_shares(routed.fabric, &jobs);

        start_all(&routed, &jobs);
        struct job_shares after = test_shares(routed.fabric, &jobs);
        assert_true(after.of[COLLECTIVE_RING] >= 0.95);
        for (size_t i = 0; i < COLLECTIVES; i++)
            assert_true(after.of[i] >= before.of[i] * (scattered ? 1.1 : 0.98));
        routed_jobs_clear(&jobs);
        routed_free(&routed);
    }
}

static bool has_lid(const struct topology *fabric, const struct job_ports *job, unsigned lid)
{
    for (size_t i = 0; i < job->ranks * job->rails; i++)
        if (topology_find_port(fabric, job->guids[i])->lid == lid)
            return true;
    return false;
}

static void check_starts_and_ends(struct topology *fabric, const char *chain)
{
    struct routed routed = routed_new(fabric, chain);
    struct topology *idle = topology_copy(fabric);
    routed_jobs jobs = test_jobs(fabric, true, 12, 2);
    size_t moved = 0;

    EACH(job, jobs) {
        struct topology *before = topology_copy(fabric);

        job->stage = JOB_STARTING;
        assert_string_equal(routed_for_jobs(&routed, &jobs).text, "");
        EACH_PORT(port, fabric)
            if (port->lid && !has_lid(fabric, &job->ports, port->lid))
                assert_int_equal(entries_that_differ(before, fabric, port->lid), 0);
        assert_int_equal(routed.entries_changed, job->moved.count);
        moved += job->moved.count;
        topology_free(before);
    }
    assert_true(moved > 0);
    EACH(job, jobs) {
        job->stage = JOB_ENDED;
        routed_for_jobs(&routed, &jobs);
    }
    assert_true(same_tables(idle, fabric));
    topology_free(idle);
    routed_jobs_clear(&jobs);
    routed_free(&routed);
}

static void only_a_jobs_own_routes_move_and_its_end_puts_them_back(void **state)
{
    check_starts_and_ends(test_deep_tree(10), "ftree");
    check_starts_and_ends(test_cut_cables(test_deep_tree(8), 5, 1), "auto");
    check_starts_and_ends(test_dragonfly(4, 4), "dfp");
    check_starts_and_ends(test_grid(4, 4, 3, true), "updn");
    for (uint64_t seed = 1; seed <= 5; seed++)
        check_starts_and_ends(test_random_fabric(30, seed), "auto");
}

/* An engine that leaves no choice only predicts. */
static struct job_shares predict(const struct routed *routed, routed_jobs *jobs, size_t count,
                                 size_t index)
{
    struct routing_result result = {.memo.engine = "keep"};
    routed_jobs some = {xmemdup(jobs->items, count * sizeof(*jobs->items)), count};

    EACH(other, some)
        *other = (struct routed_job){other->ports, JOB_RUNNING};
    some.items[index].stage = JOB_STARTING;
    jobs_route(routed->fabric, &some, NULL, &result, &(struct error){0});
    struct job_shares shares = some.items[index].before;
    free(some.items);
    return shares;
}

static void no_running_job_is_slowed(void **state)
{
    struct routed routed = routed_new(test_fat_tree(12, 8, 8), "auto");
    routed_jobs jobs = test_jobs(routed.fabric, true, 8, 3);
    struct job_shares before[12];

    for (size_t next = 0; next < jobs.count; next++) {
        for (size_t i = 0; i < next; i++)
            before[i] = predict(&routed, &jobs, next + 1, i);
        jobs.items[next].stage = JOB_STARTING;
        routed_for_jobs(&routed, &jobs);
        for (size_t i = 0; i < next; i++) {
            struct job_shares after = predict(&routed, &jobs, next + 1, i);

            assert_true(after.of[COLLECTIVE_RING] >= before[i].of[COLLECTIVE_RING]);
            for (size_t kind = 0; kind < COLLECTIVES; kind++)
                assert_true(after.of[kind] >= before[i].of[kind] * 64 / 65);
        }
    }
    routed_jobs_clear(&jobs);
    routed_free(&routed);
}

static void the_prediction_is_what_the_tables_give(void **state)
{
    struct routed routed = routed_new(test_fat_tree(16, 8, 8), "auto");
    routed_jobs all = test_jobs(routed.fabric, true, 48, 1), one = {all.items, 1};
    struct job_shares before = test_shares(routed.fabric, &one);

    start_all(&routed, &one);
    struct job_shares after = test_shares(routed.fabric, &one);
    for (size_t i = 0; i < COLLECTIVES; i++) {
        assert_float_equal(one.items->before.of[i], before.of[i], 0.04);
        assert_float_equal(one.items->after.of[i], after.of[i], 0.04);
    }
    assert_true(after.of[COLLECTIVE_BUTTERFLY] > before.of[COLLECTIVE_BUTTERFLY] + 0.1);
    routed_jobs_clear(&all);
    routed_free(&routed);
}

static void routes_to_a_shared_port_stay_until_its_last_job_ends(void **state)
{
    struct routed routed = routed_new(test_fat_tree(8, 8, 8), "auto");
    struct topology *idle = topology_copy(routed.fabric);
    routed_jobs all = test_jobs(routed.fabric, true, 32, 1), jobs = {all.items, 2};

    for (size_t rank = 0; rank < 32; rank++)
        jobs.items[1].ports.guids[rank] = jobs.items[0].ports.guids[rank * 5 % 32];
    start_all(&routed, &jobs);
    assert_true(jobs.items[0].moved.count > 0);
    assert_int_equal(jobs.items[1].moved.count, 0);
    jobs.items[0].stage = JOB_ENDED;
    routed_for_jobs(&routed, &jobs);
    assert_int_equal(routed.entries_changed, 0);
    jobs.items[1].stage = JOB_ENDED;
    routed_for_jobs(&routed, &jobs);
    assert_true(same_tables(idle, routed.fabric));
    topology_free(idle);
    routed_jobs_clear(&all);
    routed_free(&routed);
}

static void an_engine_without_an_order_moves_nothing_and_says_so(void **state)
{
    struct routed routed = routed_new(test_grid(4, 4, 1, false), "dor");
    routed_jobs jobs = test_jobs(routed.fabric, true, 8, 1);

    jobs.items->stage = JOB_STARTING;
    assert_contains(routed_for_jobs(&routed, &jobs).text, "the engine dor");
    assert_int_equal(routed.entries_changed, 0);
    assert_true(jobs.items->before.of[COLLECTIVE_RING] > 0);
    routed_jobs_clear(&jobs);
    routed_free(&routed);
}

static bool still_arrives(const struct topology *whole, const struct topology *cut,
                          const struct node *from, const struct port *to)
{
    for (const struct port *at = NULL; at != to; from = port_node(whole, at)) {
        const struct port *exit = node_port(whole, from, lft_lookup(from->lft, to->lid));

        if (!port_peer(cut, &cut->ports.items[port_index(whole, exit)]))
            return false;
        at = port_peer(whole, exit);
    }
    return true;
}

static void a_damaged_tree_keeps_the_routes_that_no_cut_touches(void **state)
{
    struct routed whole = routed_new(test_fat_tree(24, 12, 12), "auto");
    struct routed cut = routed_new(test_cut_cables(test_fat_tree(24, 12, 12), 2, 1), "auto");

    EACH_NODE(node, cut.fabric) {
        const struct node *twin = topology_find_node(whole.fabric, node->guid);

        if (strncmp(node->description, "leaf", strlen("leaf")) != 0)
            continue;
        EACH_PORT(port, whole.fabric)
            if (port->lid && port->number && still_arrives(whole.fabric, cut.fabric, twin, port))
                assert_int_equal(lft_lookup(node->lft, port->lid),
                                 lft_lookup(twin->lft, port->lid));
    }
    routed_free(&whole);
    routed_free(&cut);
}

static void routes_to_a_thinly_linked_switch_leave_paths_free(void **state)
{
    struct topology *fabric = topology_new();
    uint32_t spine = test_add_switch(fabric, "spine", 36), leaves[4];
    char name[16];

    for (unsigned leaf = 0, host = 0; leaf < 4; leaf++) {
        snprintf(name, sizeof(name), "leaf%u", leaf);
        leaves[leaf] = test_add_switch(fabric, name, 36);
        for (unsigned i = 0; i < (leaf < 3 ? 8 : 1); i++)
            test_cable(fabric, leaves[leaf], leaf < 3 ? spine : leaves[0]);
        for (unsigned i = 0; i < (leaf < 3 ? 12 : 24); i++) {
            snprintf(name, sizeof(name), "h%u", host++);
            test_cable(fabric, test_add_host(fabric, name, 1), leaves[leaf]);
        }
    }
    test_address(fabric, 0);
    struct routed routed = routed_new(fabric, "auto");
    const struct blob *table = test_node(fabric, "leaf1")->lft;
    for (unsigned host = 37; host < 60; host++) {
        snprintf(name, sizeof(name), "h%u", host);
        assert_int_equal(lft_lookup(table, test_port(fabric, name, 1)->lid),
                         lft_lookup(table, test_port(fabric, "h36", 1)->lid));
    }
    routed_free(&routed);
}

/* In a cluster. The engine sends both of the ring's flows out of leaf0 through one spine. */
static const char ring[] = "{\"name\": \"a\", \"hosts\": [\"h1,h5,h3,h9\"]}";
static const char its_name[] = "{\"name\": \"a\"}";

static int set_up_tree(void **state)
{
    world = world_new(test_fat_tree(3, 4, 4), 1);
    hardware = &world->hardware;
    first = add_site("h0", 10);
    second = add_site("h2", 5);
    settle_under(first);
    return 0;
}

static unsigned uplink_to(const char *host)
{
    return lft_lookup(test_node(hardware->fabric, "leaf0")->lft, port(host, 1)->lid);
}

static bool ring_collides(void)
{
    return uplink_to("h5") == uplink_to("h9");
}

static bool has_records(enum record_type type)
{
    return records_exist(world_master(world)->member->replica, type);
}

static void routes_outlast_a_failover_and_go_back_under_the_next_master(void **state)
{
    assert_true(ring_collides());
    run(first, "job-start", ring);
    assert_false(ring_collides());

    size_t writes = hardware->sets[UMAD_SM_ATTR_LINEAR_FT];
    site_kill(first);
    settle_under(second);
    run(second, "job-start", ring);
    assert_int_equal(hardware->sets[UMAD_SM_ATTR_LINEAR_FT], writes);

    run(second, "job-end", its_name);
    settle_under(second);
    assert_true(ring_collides());
    assert_false(has_records(RECORD_JOB_ROUTES) || has_records(RECORD_JOB_MOVES));
}

static void assert_ring_is_doubled(const char *command, const char *arguments)
{
    json_t *answer = site_command(first, command, arguments, &(struct error){0});
    double before = 0, after = 0;

    json_unpack(answer, "{s:{s:{s:F}, s:{s:F}}}", "share", "before", "ring", &before, "after",
                "ring", &after);
    assert_float_equal(before, 0.5, 0);
    assert_float_equal(after, 1, 0);
    json_decref(answer);
}

static void commands_give_the_shares_even_after_the_end(void **state)
{
    assert_ring_is_doubled("job-start", ring);
    assert_ring_is_doubled("job-show", its_name);
    run(first, "job-end", its_name);
    settle_under(first);
    assert_ring_is_doubled("job-show", its_name);
}

static void routes_outlast_a_repair_and_a_rebalance(void **state)
{
    run(first, "job-start", ring);
    run(first, "reroute", "{}");
    assert_false(ring_collides());

    size_t writes = hardware->sets[UMAD_SM_ATTR_LINEAR_FT];
    hardware_unplug(hardware, port("h9", 1));
    settle_under(first);
    hardware_plug(hardware, port("h9", 1));
    settle_under(first);
    assert_int_equal(hardware->sets[UMAD_SM_ATTR_LINEAR_FT], writes);

    unsigned spare = 1;
    while (!port_joins_switches(hardware->fabric, port("leaf0", spare)) ||
           spare == uplink_to("h5") || spare == uplink_to("h9"))
        spare++;
    hardware_unplug(hardware, port("leaf0", spare));
    settle_under(first);
    assert_false(ring_collides());
}

static void a_hold_makes_a_start_and_an_end_wait(void **state)
{
    run(first, "routing-hold", "{\"on\": true}");
    run(first, "job-start", ring);
    assert_true(ring_collides());
    run(first, "routing-hold", "{\"on\": false}");
    settle_under(first);
    assert_false(ring_collides());

    run(first, "routing-hold", "{\"on\": true}");
    run(first, "job-end", its_name);
    settle_under(first);
    assert_false(ring_collides());
    run(first, "routing-hold", "{\"on\": false}");
    settle_under(first);
    assert_true(ring_collides());
}

static void a_port_that_was_down_at_the_start_gets_its_routes_when_it_returns(void **state)
{
    run(first, "routing-hold", "{\"on\": true}");
    run(first, "job-start", ring);
    hardware_unplug(hardware, port("h9", 1));
    settle_under(first);
    run(first, "routing-hold", "{\"on\": false}");
    settle_under(first);
    assert_true(has_records(RECORD_JOB_ROUTES) && ring_collides());
    hardware_plug(hardware, port("h9", 1));
    settle_under(first);
    assert_false(ring_collides());
}

static void routes_keep_off_drained_links(void **state)
{
    unsigned shared = uplink_to("h5"), left = 0;
    char link[64];

    for (unsigned number = 1; number <= 8; number++) {
        if (!port_joins_switches(hardware->fabric, port("leaf0", number)) || number == shared)
            continue;
        snprintf(link, sizeof(link), "{\"target\": \"leaf0[%u]\"}", number);
        if (left)
            run(first, "drain", link);
        left = left ?: number;
    }
    run(first, "job-start", ring);
    assert_false(ring_collides());
    assert_int_equal(uplink_to("h5") + uplink_to("h9"), shared + left);
}

#undef TEST
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up_tree, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(scattered_jobs_gain_and_packed_ones_do_not_lose),
        cmocka_unit_test(only_a_jobs_own_routes_move_and_its_end_puts_them_back),
        cmocka_unit_test(no_running_job_is_slowed),
        cmocka_unit_test(the_prediction_is_what_the_tables_give),
        cmocka_unit_test(routes_to_a_shared_port_stay_until_its_last_job_ends),
        cmocka_unit_test(an_engine_without_an_order_moves_nothing_and_says_so),
        cmocka_unit_test(a_damaged_tree_keeps_the_routes_that_no_cut_touches),
        cmocka_unit_test(routes_to_a_thinly_linked_switch_leave_paths_free),
        TEST(routes_outlast_a_failover_and_go_back_under_the_next_master),
        TEST(routes_outlast_a_repair_and_a_rebalance),
        TEST(a_hold_makes_a_start_and_an_end_wait),
        TEST(a_port_that_was_down_at_the_start_gets_its_routes_when_it_returns),
        TEST(commands_give_the_shares_even_after_the_end),
        TEST(routes_keep_off_drained_links),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
