/* What one master could not tell a subscriber, the next one does. */
#include "smd/state/records.h"
#include "tests/support/device_rig.h"

static bool is_deaf;
static unsigned heard;
static uint64_t last_group;

static void subscriber(void *context, const struct port *host, const struct mad *mad)
{
    sa_packet report;

    memcpy(&report, mad->bytes, sizeof(report));
    if (report.mad_hdr.method != UMAD_METHOD_REPORT || is_deaf)
        return;
    assert_ptr_equal(host, devices_host("h1"));
    last_group = wire_get(report.data + 24, 8);
    heard++;
    report.mad_hdr.method = UMAD_METHOD_REPORT_RESP;
    world_ask_sa(devices.world, host, &report, sizeof(report));
}

/* Each makes a group, and so trap 66. */
static void make_groups(unsigned first, unsigned count)
{
    for (unsigned i = first; i < first + count; i++) {
        sa_packet join =
            member_request(UMAD_METHOD_SET, GROUP_JOIN, (struct gid){0xff12401bffff0000, i},
                           devices_host("h3")->guid, 1);

        world_ask_sa(devices.world, devices_host("h3"), &join, sizeof(join));
        world_run(devices.world, 2);
    }
    world_run(devices.world, 200);
}

static void leave_reports_unanswered(unsigned count)
{
    devices_start();
    assert_int_equal(devices_ask("h1", subscription_request(66, true), &(sa_packet){0}), 0);
    devices.world->host_receives = subscriber;
    is_deaf = false;
    heard = 0;
    make_groups(1, 1);
    assert_int_equal(heard, 1);
    is_deaf = true;
    heard = 0;
    make_groups(2, count);
}

static void assert_nothing_left(const struct site *site)
{
    assert_false(records_exist(site->member->replica, RECORD_REPORT));
    assert_false(records_exist(site->member->replica, RECORD_NOTICE));
}

static void unanswered_reports_survive_a_failover(void **state)
{
    leave_reports_unanswered(10);
    site_kill(devices.master);
    world_run(devices.world, 10);
    is_deaf = false;
    world_run(devices.world, 15000);
    assert_int_equal(heard, 10);
    assert_int_equal(last_group, 11);
    assert_nothing_left(devices.standby);
}

static void notices_that_wait_their_turn_survive_a_handover(void **state)
{
    uint8_t trap[64] = {0x84, 0, 0, 1, 0, 66};

    leave_reports_unanswered(0);
    for (unsigned i = 0; i < 1500; i++)
        sa_forward_trap(devices.master->member->sa.sa, trap);
    devices_run("handover", "{}");
    assert_true(records_exist(devices.standby->member->replica, RECORD_NOTICE));
    is_deaf = false;
    world_run(devices.world, 30000);
    assert_int_equal(heard, 1500);
    assert_nothing_left(devices.master);
}

static void old_reports_are_not_sent(void **state)
{
    leave_reports_unanswered(3);
    site_freeze(devices.standby, 70000);
    site_kill(devices.master);
    world_run(devices.world, 10);
    is_deaf = false;
    world_run(devices.world, 90000);
    assert_ptr_equal(world_master(devices.world), devices.standby);
    assert_int_equal(heard, 0);
    assert_nothing_left(devices.standby);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DEVICE_TEST(unanswered_reports_survive_a_failover),
        DEVICE_TEST(notices_that_wait_their_turn_survive_a_handover),
        DEVICE_TEST(old_reports_are_not_sent),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
