/* SA under storms, bad input and slow workers. */
#include "tests/support/sa_cases.h"

#include "smd/sa/queue.h"
#include "tests/support/virtual_loop.h"

static void flood(unsigned from, size_t count)
{
    sa_packet request = path_request(host(from), host(7));
    const struct port *port = host(from);

    while (count--)
        sa_rig_post(rig, port, &request, sizeof(request));
}

static size_t queued(void)
{
    struct sa_statistics statistics = sa_statistics(rig->sa);

    assert_int_equal(statistics.requesters.items[0].lid, host(1)->lid);
    free(statistics.requesters.items);
    return statistics.queued;
}

static void greedy_hosts_cannot_starve_another(void **state)
{
    sa_packet modest = path_request(host(3), host(7));

    flood(1, 100000);
    flood(2, 90000);
    sa_rig_post(rig, host(3), &modest, sizeof(modest));
    size_t admitted = queued();
    assert_in_range(admitted, SA_QUEUE_LIMIT / 2, SA_QUEUE_LIMIT);
    assert_int_equal(sa_rig_count(rig, SA_OVERLOAD), 190001 - admitted);
    virtual_loop_turn(rig->parts.loop);
    assert_in_range(rig->sent.count, 3, 1024);
    assert_int_equal(be16toh(rig->sent.items[2].to.lid), host(3)->lid);
    sa_rig_run(rig, 1000);
    assert_int_equal(rig->sent.count, admitted);
}

static void a_storm_is_answered_across_a_reroute(void **state)
{
    flood(1, 5000);
    virtual_loop_turn(rig->parts.loop);
    topology_disconnect(rig->fabric, test_port(rig->fabric, "spine0", 1));
    test_route(rig->fabric, "auto");
    sa_rig_publish(rig);
    sa_rig_run(rig, 1000);
    assert_int_equal(rig->sent.count, 5000);
    EACH(sent, rig->sent)
        assert_int_equal(wire_get(sent->bytes->bytes + 56 + AT_DLID, 2), host(7)->lid);
}

static void a_hung_worker_holds_up_no_path_and_shows_as_waiting(void **state)
{
    sa_packet nodes = sa_request(GET_TABLE, UMAD_SA_ATTR_NODE_REC, 0);

    sa_rig_run(rig, 3000);
    assert_int_equal(sa_waiting(rig->sa), 0);
    virtual_loop_hang_workers(rig->parts.loop, true);
    assert_int_equal(ask(1, nodes).status, -1);
    assert_int_equal(ask(1, path_request(host(1), host(7))).status, 0);
    sa_rig_run(rig, 3000);
    assert_true(sa_waiting(rig->sa) >= 3000);
    topology_free(unplug(5));
    virtual_loop_hang_workers(rig->parts.loop, false);
    sa_rig_run(rig, 100);
    assert_int_equal(sa_rig_answer(rig, &nodes).count, 14);
    assert_int_equal(sa_waiting(rig->sa), 0);
}

static void a_change_waits_for_the_disk_and_its_retry_is_not_a_second_change(void **state)
{
    sa_packet create = member_request(SET, RDMA_CM_JOIN, (struct gid){0}, host(1)->guid, 1);

    sa_rig_run(rig, 100);
    virtual_loop_hang_workers(rig->parts.loop, true);
    assert_int_equal(ask(1, create).status, -1);
    assert_int_equal(ask(1, create).status, -1);
    virtual_loop_hang_workers(rig->parts.loop, false);
    sa_rig_run(rig, 100);
    assert_int_equal(rig->sent.count, 1);
    assert_int_equal(registry_mlids_used(rig->parts.registry), 2);
}

static void a_member_that_stops_serving_falls_silent(void **state)
{
    sa_rig_run(rig, 100);
    virtual_loop_hang_workers(rig->parts.loop, true);
    ask(1, sa_request(GET_TABLE, UMAD_SA_ATTR_NODE_REC, 0));
    ask(1, service_request(SET, 1, host(1), 10));
    flood(1, 10);
    sa_serve(rig->sa, false);
    flood(1, 10);
    virtual_loop_hang_workers(rig->parts.loop, false);
    sa_rig_run(rig, 2000);
    assert_int_equal(rig->sent.count, 0);
}

static void bad_mads_are_dropped_and_counted(void **state)
{
    sa_packet request[2] = {path_request(host(1), host(7))};

    sa_rig_post(rig, host(1), request, 40);
    sa_rig_post(rig, host(1), request, sizeof(request));
    sa_rig_post(rig, &(struct port){.lid = 999}, request, sizeof(*request));
    request->mad_hdr.base_version = 2;
    sa_rig_post(rig, host(1), request, sizeof(*request));
    sa_rig_run(rig, 100);
    assert_int_equal(rig->sent.count, 0);
    assert_int_equal(sa_rig_count(rig, SA_MALFORMED), 3);
    assert_int_equal(sa_rig_count(rig, SA_UNKNOWN_SENDER), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SA_CASE(greedy_hosts_cannot_starve_another),
        SA_CASE(a_storm_is_answered_across_a_reroute),
        SA_CASE(a_hung_worker_holds_up_no_path_and_shows_as_waiting),
        SA_CASE(a_change_waits_for_the_disk_and_its_retry_is_not_a_second_change),
        SA_CASE(a_member_that_stops_serving_falls_silent),
        SA_CASE(bad_mads_are_dropped_and_counted),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
