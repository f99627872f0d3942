/* One fault at a time, on whole clusters in virtual time, where SMP counts and times are exact. */
#include "tests/support/unit.h"

#include <stdio.h>

#include "smd/cluster/internal.h"
#include "tests/support/fabrics.h"
#include "tests/support/virtual_loop.h"
#include "tests/support/world.h"

enum { END_PORTS = 11 };

static struct world *world;
static struct hardware *hardware;
static struct site *first, *second, *third;

/* Well inside the interval of the light sweep, so that no audit can help. */
static void settle_under(const struct site *master)
{
    struct error why = {""};

    if (!world_settle(world, 4000, &why))
        assert_string_equal(why.text, "");
    assert_string_equal(world_master(world)->settings.name, master->settings.name);
}

static void start_counting(void)
{
    memset(hardware->gets, 0, sizeof(hardware->gets));
    memset(hardware->sets, 0, sizeof(hardware->sets));
    EACH_PORT(port, hardware->fabric)
        hardware->ports[port_index(hardware->fabric, port)].reregisters = 0;
    world->terms = 0;
}

static int set_up(void **state)
{
    world = world_new(test_fat_tree(3, 2, 2), 1);
    hardware = &world->hardware;
    site_start(first = world_add_site(world, "h0", 10));
    site_start(second = world_add_site(world, "h2", 5));
    site_start(third = world_add_site(world, "h4", 1));
    settle_under(first);
    world_run(world, 500);
    start_counting();
    return 0;
}

static int tear_down(void **state)
{
    world_free(world);
    return 0;
}

static struct port *port(const char *node, unsigned number)
{
    return test_port(hardware->fabric, node, number);
}

static void run(struct site *site, const char *command, const char *arguments)
{
    struct error error;

    json_decref(site_command(site, command, arguments, &error));
    assert_string_equal(error.text, "");
}

static void refuse(struct site *site, const char *command, const char *arguments, const char *why)
{
    struct error error;

    assert_null(site_command(site, command, arguments, &error));
    assert_contains(error.text, why);
}

static struct sm_report seen_by(const struct site *viewer, const struct site *site)
{
    struct cluster_report report = cluster_report(viewer->member->cluster);
    struct sm_report found = {0};

    EACH(sm, report.sms)
        if (sm->guid == site->port.guid)
            found = *sm;
    free(report.sms.items);
    return found;
}

static void assert_election_was_because(const struct site *viewer, const char *reason)
{
    struct cluster_report report = cluster_report(viewer->member->cluster);

    free(report.sms.items);
    assert_string_equal(report.election, reason);
}

static millis time_until_master_is(const struct site *site)
{
    millis start = world->now;

    while (world_master(world) != site && world->now < start + 60000)
        world_run(world, 1);
    return world->now - start;
}

static void assert_only_the_sm_lid_was_written(void)
{
    size_t sets = 0;

    for (size_t attribute = 0; attribute < COUNT_OF(hardware->sets); attribute++)
        sets += hardware->sets[attribute];
    assert_int_equal(sets, END_PORTS);
    assert_int_equal(hardware->sets[UMAD_SM_ATTR_PORT_INFO], END_PORTS);
    assert_int_equal(hardware->gets[UMAD_SM_ATTR_LINEAR_FT], 0);
    EACH_PORT(each, hardware->fabric)
        assert_int_equal(hardware->ports[port_index(hardware->fabric, each)].reregisters,
                         port_is_end(each) && each->number);
}

static void a_master_that_dies_slowly_is_replaced_before_the_next_poll(void **state)
{
    site_kill(first);
    hardware_set_is_sm(hardware, first->hardware_port, true);
    world_run(world, 10);
    hardware_set_is_sm(hardware, first->hardware_port, false);
    assert_in_range(time_until_master_is(second), 1, second->settings.poll_ms / 4);
}

static void a_killed_master_is_replaced_at_once(void **state)
{
    site_kill(first);
    assert_in_range(time_until_master_is(second), 1, 20);
    settle_under(second);
    assert_only_the_sm_lid_was_written();
}

static void a_frozen_master_is_replaced_and_syncs_before_it_returns(void **state)
{
    site_freeze(first, 3000);
    assert_in_range(time_until_master_is(second), 1000, 1200);
    settle_under(second);
    assert_only_the_sm_lid_was_written();
    time_until_master_is(first);
    settle_under(first);
    assert_int_equal(
        hardware->gets[UMAD_SM_ATTR_LINEAR_FT] + hardware->sets[UMAD_SM_ATTR_LINEAR_FT], 0);
}

static void a_short_stall_disturbs_nothing(void **state)
{
    site_freeze(first, 750);
    world_run(world, 2000);
    settle_under(first);
    assert_int_equal(world->terms + hardware->sets[UMAD_SM_ATTR_PORT_INFO], 0);
}

static void a_standby_that_stalls_asks_again_before_it_gives_the_master_up(void **state)
{
    site_kill(third);
    world_run(world, 500);
    start_counting();
    site_freeze(first, 850);
    world_run(world, 800);
    site_freeze(second, 500);
    world_run(world, 2000);
    settle_under(first);
    assert_int_equal(world->terms + hardware->sets[UMAD_SM_ATTR_PORT_INFO], 0);
}

/* A takeover has a write waiting for every port, so only the fence can stop the second. */
static void the_fence_holds_a_master_that_wakes_in_mid_write(void **state)
{
    second->stall_in_next_write = 3000;
    site_kill(first);
    assert_in_range(time_until_master_is(third), 1000, 1400);
    settle_under(third);
    assert_int_equal(smps_counts(second->member->smps).sets, 1);
    time_until_master_is(second);
    settle_under(second);
}

/* The end of a hold-down changes tables and leaves no sign in any switch. Only the master's word,
 * or the end of the lease that it gave, can tell a successor. */
static void kill_the_master_as_a_hold_down_ends(bool off_network)
{
    hardware_unplug(hardware, port("spine1", 3));
    world_run(world, 2000);
    hardware_plug(hardware, port("spine1", 3));
    world_run(world, first->settings.hold_down_ms - 200);
    start_counting();
    first->off_network = off_network;
    for (millis end = world->now + 5000; !hardware->sets[UMAD_SM_ATTR_LINEAR_FT];
         world_run(world, 1))
        assert_true(world->now < end);
    site_kill(first);
    settle_under(second);
}

static void no_table_changes_while_a_standby_that_was_not_told_trusts_its_mirror(void **state)
{
    kill_the_master_as_a_hold_down_ends(true);
    assert_true(hardware->gets[UMAD_SM_ATTR_LINEAR_FT] >= 5);
}

static void a_successor_reads_back_only_the_tables_that_were_about_to_change(void **state)
{
    kill_the_master_as_a_hold_down_ends(false);
    assert_in_range(hardware->gets[UMAD_SM_ATTR_LINEAR_FT], 1, 4);
}

static void a_successor_finds_a_lost_cable_whose_signs_were_cleared(void **state)
{
    hardware_unplug(hardware, port("spine1", 3));
    for (millis end = world->now + 1000; hardware->sets[UMAD_SM_ATTR_SWITCH_INFO] < 2;
         world_run(world, 1))
        assert_true(world->now < end);
    site_kill(first);
    settle_under(second);
}

/* Its acknowledgements arrive, but they are of old batches. */
static void a_standby_that_lags_delays_the_master_only_once(void **state)
{
    second->off_network = true;
    site_ask(first, "annotate", json_pack("{ss}", "text", "one"), NULL, NULL);
    world_run(world, 700);
    site_freeze(second, 3000);
    second->off_network = false;
    world_run(world, 400);
    millis asked_at = world->now;
    run(first, "annotate", "{\"text\": \"two\"}");
    assert_in_range(world->now - asked_at, 0, 100);
}

/* Without the stream, a standby never hears that its route to the master has gone. */
static void a_standby_polls_over_a_second_route(void **state)
{
    second->off_network = third->off_network = true;
    for (unsigned uplink = 3; uplink <= 4; uplink++) {
        hardware_unplug(hardware, port("leaf0", uplink));
        world_run(world, 3000);
        hardware_plug(hardware, port("leaf0", uplink));
        world_run(world, 3000);
    }
    assert_int_equal(world->terms, 0);
}

/* Each of the standby's two routes loses a cable. The way that is left passes through leaf2. */
static void a_standby_seeks_its_master_over_detours(void **state)
{
    for (unsigned uplink = 3; uplink <= 4; uplink++) {
        second->off_network = third->off_network = true;
        hardware_unplug(hardware, port("leaf0", uplink));
        hardware_unplug(hardware, port("leaf1", 7 - uplink));
        world_run(world, 3000);
        assert_int_equal(world->terms, 0);
        hardware_plug(hardware, port("leaf0", uplink));
        hardware_plug(hardware, port("leaf1", 7 - uplink));
        second->off_network = third->off_network = false;
        world_run(world, 3000);
        settle_under(first);
    }
}

static void a_stale_mirror_is_not_believed(void **state)
{
    hardware_unplug(hardware, port("h5", 1));
    world_run(world, 500);
    settle_under(first);
    second->off_network = third->off_network = true;
    world_run(world, 1500);
    assert_int_equal(world->terms, 0);
    assert_false(seen_by(first, second).in_sync);
    assert_in_range(seen_by(first, second).lag, 1400, 1700);
    hardware_plug(hardware, port("h5", 1));
    world_run(world, 500);
    settle_under(first);
    site_kill(first);
    settle_under(second);
    assert_true(hardware->gets[UMAD_SM_ATTR_LINEAR_FT] >= 5);
}

/* The last Echo waits in the socket of a standby that is frozen, while the master goes on. */
static void a_standby_that_wakes_takes_no_old_frame_for_new(void **state)
{
    site_kill(third);
    world_run(world, 500);
    site_freeze(first, 300);
    world_run(world, 250);
    site_freeze(second, 2000);
    world_run(world, 1500);
    site_kill(first);
    settle_under(second);
    assert_true(hardware->gets[UMAD_SM_ATTR_LINEAR_FT] >= 5);
}

static void name_another_sm(const char *host)
{
    set_field(port(host, 1)->info, IB_PORT_SMLID_F, port("h5", 1)->lid);
}

static void a_port_that_names_another_sm_has_the_fabric_read_back(void **state)
{
    name_another_sm("h1");
    world_run(world, first->settings.sweep_interval_ms + 500);
    settle_under(first);
    assert_election_was_because(first, "another master may have been configuring the fabric");
    assert_true(hardware->gets[UMAD_SM_ATTR_LINEAR_FT] >= 5);
}

static void a_standby_whose_port_names_another_sm_reads_the_fabric_back(void **state)
{
    site_kill(third);
    world_run(world, 500);
    name_another_sm("h2");
    world_run(world, 200);
    site_kill(first);
    settle_under(second);
    assert_true(hardware->gets[UMAD_SM_ATTR_LINEAR_FT] >= 5);
    assert_election_was_because(second, "h0 died: its port no longer has an SM");
}

/* No heartbeat shows it before the takeover. */
static void a_successor_that_finds_another_sm_named_reads_the_fabric_back(void **state)
{
    site_kill(first);
    while (second->member->cluster->election.role != ROLE_MASTER)
        world_run(world, 1);
    name_another_sm("h2");
    settle_under(second);
    assert_true(hardware->gets[UMAD_SM_ATTR_LINEAR_FT] >= 5);
}

static void an_election_says_why_it_was_held(void **state)
{
    site_kill(first);
    settle_under(second);
    assert_election_was_because(second, "h0 died: its port no longer has an SM");
    site_freeze(second, 5000);
    time_until_master_is(third);
    assert_election_was_because(third, "h2 stopped answering");
}

static void a_lost_poll_does_not_make_a_stale_mirror_look_current(void **state)
{
    for (millis moment = 0; moment < 100; moment += 10) {
        tear_down(NULL);
        set_up(NULL);
        first->off_network = true;
        world_run(world, 700 + moment);
        first->stall_in_next_write = 60000;
        first->writes_before_stall = 3;
        hardware_unplug(hardware, port("spine0", 1));
        time_until_master_is(second);
        settle_under(second);
        assert_true(hardware->gets[UMAD_SM_ATTR_LINEAR_FT] >= 5);
    }
}

static void death_at_any_moment_of_a_repair_is_survived(void **state)
{
    for (millis moment = 0; moment < 140; moment += 1 + 80 * (moment == 10)) {
        tear_down(NULL);
        set_up(NULL);
        hardware_reboot(hardware, test_node(hardware->fabric, "spine0"));
        world_run(world, moment);
        site_kill(first);
        settle_under(second);
        assert_int_equal(hardware->lid_moves, 0);
    }
}

static void the_successor_may_die_at_once(void **state)
{
    site_kill(first);
    time_until_master_is(second);
    world_run(world, 6);
    site_kill(second);
    settle_under(third);
    assert_int_equal(hardware->sets[UMAD_SM_ATTR_LINEAR_FT] + hardware->lid_moves, 0);
}

/* Until its next heartbeat, a standby has only read that its port names the master before. */
static void a_master_that_dies_just_after_its_first_sweep_leaves_a_trusted_mirror(void **state)
{
    for (unsigned round = 0; round < 20; round++) {
        bool is_handed = round % 2;

        tear_down(NULL);
        set_up(NULL);
        if (is_handed)
            site_ask(first, "handover", json_pack("{ss}", "to", "h2"), NULL, NULL);
        else
            site_kill(first);
        while (!seen_by(second, second).serves)
            world_run(world, 1);
        world_run(world, 5 + 5 * round);
        start_counting();
        site_kill(second);
        settle_under(is_handed ? first : third);
        assert_only_the_sm_lid_was_written();
    }
}

static void a_dead_cable_and_lost_packets_cause_no_election(void **state)
{
    hardware_unplug(hardware, port("spine0", 1));
    world->loss_percent = 10;
    world_run(world, 600000);
    world->loss_percent = 0;
    settle_under(first);
    assert_int_equal(world->terms, 0);
}

static void a_merge_moves_one_lid_and_reregisters_the_other_side(void **state)
{
    hardware_unplug(hardware, port("leaf2", 3));
    hardware_unplug(hardware, port("leaf2", 4));
    world_run(world, 3000);
    assert_true(first->serving_since && third->serving_since);
    port("h5", 1)->lid = port("h1", 1)->lid;
    set_field(port("h5", 1)->info, IB_PORT_LID_F, port("h1", 1)->lid);
    hardware_plug(hardware, port("leaf2", 3));
    settle_under(first);
    assert_int_equal(hardware->lid_moves, 1);
}

static void a_split_that_no_survey_saw_has_the_other_side_read_back(void **state)
{
    struct node *leaf = test_node(hardware->fabric, "leaf1");

    for (unsigned last = 3; last <= 4; last++) {
        for (unsigned uplink = 3; uplink <= last; uplink++)
            hardware_unplug(hardware, port("leaf1", uplink));
        if (last == 4)
            leaf->lft->bytes[port("h0", 1)->lid] = NO_ROUTE;
        for (unsigned uplink = 3; uplink <= last; uplink++)
            hardware_plug(hardware, port("leaf1", uplink));
        world_run(world, 500);
        settle_under(first);
        assert_int_equal(hardware->gets[UMAD_SM_ATTR_LINEAR_FT], last == 4);
    }
}

/* The old master is stuck in a sweep throughout the split, so its mirror knows nothing of it. It
 * hands over before it has seen that its successor was master meanwhile. */
static void split_under_a_master_that_is_leaving(millis duration)
{
    for (unsigned uplink = 3; uplink <= 4; uplink++)
        hardware_unplug(hardware, port("leaf0", uplink));
    site_ask(first, "partition-create",
             json_pack("{sss[ss]}", "pkey", "0x12", "members", "h1", "h5"), NULL, NULL);
    world_run(world, 10);
    site_ask(first, "maintenance", json_pack("{sb}", "on", true), NULL, NULL);
    world_run(world, duration);
    assert_true(second->serving_since);
    test_node(hardware->fabric, "leaf2")->lft->bytes[port("h3", 1)->lid] = NO_ROUTE;
    for (unsigned uplink = 3; uplink <= 4; uplink++)
        hardware_plug(hardware, port("leaf0", uplink));
    world_run(world, 500);
    settle_under(second);
}

static void a_mirror_from_the_other_side_of_a_split_is_not_believed(void **state)
{
    for (millis duration = 1100; duration < 1300; duration += 10) {
        split_under_a_master_that_is_leaving(duration);
        tear_down(state);
        set_up(state);
    }
}

/* A master of the successor's own side may have written tables, and not yet any port. */
static void a_split_that_the_last_master_never_saw_has_both_sides_read_back(void **state)
{
    sweeper_hold(first->member->sweeper, true);
    for (unsigned uplink = 3; uplink <= 4; uplink++)
        hardware_unplug(hardware, port("leaf0", uplink));
    test_node(hardware->fabric, "leaf2")->lft->bytes[port("h3", 1)->lid] = NO_ROUTE;
    for (unsigned uplink = 3; uplink <= 4; uplink++)
        hardware_plug(hardware, port("leaf0", uplink));
    site_kill(first);
    settle_under(second);
}

/* It may have written across the cable that healed the split, though it never answers a poll. */
static void a_merge_with_a_master_that_has_just_died_has_both_sides_read_back(void **state)
{
    for (unsigned uplink = 3; uplink <= 4; uplink++)
        hardware_unplug(hardware, port("leaf2", uplink));
    world_run(world, 3000);
    assert_true(first->serving_since && third->serving_since);
    start_counting();
    hardware_plug(hardware, port("leaf2", 3));
    site_kill(third);
    settle_under(first);
    assert_true(hardware->gets[UMAD_SM_ATTR_LINEAR_FT] >= 5);
}

static void split_leaf1_briefly(void)
{
    for (unsigned uplink = 3; uplink <= 4; uplink++)
        hardware_unplug(hardware, port("leaf1", uplink));
    for (unsigned uplink = 3; uplink <= 4; uplink++)
        hardware_plug(hardware, port("leaf1", uplink));
}

static void a_set_that_hides_the_master_of_a_split_is_followed_by_reregistration(void **state)
{
    struct hardware_port *far = &hardware->ports[port_index(hardware->fabric, port("h3", 1))];
    struct hardware_port *near = &hardware->ports[port_index(hardware->fabric, port("h1", 1))];

    split_leaf1_briefly();
    far->sa_lid = port("h2", 1)->lid;
    set_field(port("h3", 1)->info, IB_PORT_SMLID_F, far->sa_lid);
    site_set(first, "subnet_timeout", "15");
    run(first, "reload", "{}");
    world_run(world, 500);
    settle_under(first);
    assert_int_equal(far->reregisters, 1);
    assert_int_equal(near->reregisters, 0);

    /* A light sweep shows that the Sets came before any split. */
    world_run(world, first->settings.sweep_interval_ms + 500);
    split_leaf1_briefly();
    world_run(world, 500);
    settle_under(first);
    assert_int_equal(far->reregisters, 1);
}

static void a_newcomer_waits_out_the_lease_of_a_master_that_it_never_heard(void **state)
{
    site_kill(third);
    site_kill(second);
    world_run(world, 500);
    for (millis delay = 0; delay < 300; delay += 20) {
        start_counting();
        site_start(second);
        world_run(world, delay);
        site_freeze(first, 590);
        world_run(world, 1500);
        settle_under(first);
        assert_int_equal(world->terms, 0);
        site_stop(second);
        world_run(world, 500);
    }
}

static void a_master_that_restarts_unannounced_is_asked_before_it_is_replaced(void **state)
{
    world->polls_name_no_sender = true;
    first->off_network = true;
    site_freeze(third, 5000);
    site_kill(first);
    world_run(world, 150);
    site_start(first);
    world_run(world, 3000);
    assert_int_equal(world->terms, 1);
}

static const struct port *hidden;

/* The model of the kernel puts the sender's number in the upper half of the TID. */
static bool hides_from_second(const struct port *entry, const struct umad_smp *smp)
{
    return entry == hidden && be16toh(smp->attr_id) == UMAD_SM_ATTR_NODE_INFO &&
           world->sites + (be64toh(smp->tid) >> 32) == second;
}

/* Its search waits for that host, and then goes on without it. */
static void start_second_blind_to(const char *host)
{
    hidden = port(host, 1);
    hardware->drops = hides_from_second;
    world_run(world, 500);
    start_counting();
    site_start(second);
}

static void an_sm_that_starts_behind_a_search_is_asked_before_the_searcher_leads(void **state)
{
    site_kill(third);
    site_kill(second);
    site_kill(first);
    start_second_blind_to("h5");
    world_run(world, 300);
    site_start(first);
    world_run(world, 3000);
    assert_int_equal(world->terms, 1);
    settle_under(first);
}

static void a_search_that_missed_a_polling_master_is_repeated(void **state)
{
    site_kill(second);
    site_lose_store(second);
    second->off_network = true;
    start_second_blind_to("h0");
    world_run(world, 1500);
    hidden = NULL;
    world_run(world, 2000);
    assert_int_equal(world->terms, 0);
    assert_int_equal(seen_by(second, second).state, SM_STANDBY);
}

static void a_poller_that_is_never_found_does_not_prevent_a_master(void **state)
{
    run(third, "maintenance", "{\"on\": true}");
    site_kill(second);
    site_kill(first);
    start_second_blind_to("h4");
    assert_in_range(time_until_master_is(second), 2000, 5000);
}

static void a_standby_learns_of_an_sm_from_its_poll(void **state)
{
    struct site *newcomer = world_add_site(world, "h1", 7);

    newcomer->off_network = true;
    site_start(newcomer);
    for (millis waited = 0; waited < 60000 && !newcomer->member->cluster->started; waited++)
        world_run(world, 1);
    site_freeze(first, 500);
    world_run(world, 200);
    assert_int_equal(seen_by(second, newcomer).state, SM_DISCOVERING);
}

static void a_standby_that_slept_through_a_vacancy_reads_the_fabric_back(void **state)
{
    site_kill(third);
    world_run(world, 500);
    site_freeze(first, 5000);
    world_run(world, 400);
    site_freeze(second, 2000);
    site_kill(first);
    world_run(world, 2000);
    settle_under(second);
    assert_true(hardware->gets[UMAD_SM_ATTR_LINEAR_FT] >= 5);
}

static void a_restarted_master_honours_the_leases_that_it_gave_before(void **state)
{
    millis died_at = world->now;

    site_freeze(second, 240);
    site_kill(first);
    first->off_network = true;
    site_start(first);
    hardware_unplug(hardware, port("leaf2", 3));
    while (!hardware->sets[UMAD_SM_ATTR_LINEAR_FT])
        world_run(world, 1);
    assert_ptr_equal(world_master(world), first);
    assert_in_range(world->now - died_at, 1000, 1500);
}

static void a_successor_waits_out_the_lease_of_a_standby_that_has_just_stalled(void **state)
{
    millis died_at = world->now;

    third->off_network = true;
    site_kill(first);
    hardware_unplug(hardware, port("spine1", 3));
    while (!world->terms)
        world_run(world, 1);
    site_freeze(third, 3000);
    while (!hardware->sets[UMAD_SM_ATTR_LINEAR_FT] && world->now < died_at + 3000)
        world_run(world, 1);
    assert_in_range(world->now - died_at, 1000, 1500);
}

/* OpenSM hands over as soon as it sees a better SM, which may not have found OpenSM yet. */
static void a_handover_from_an_sm_that_has_yet_to_be_found_holds_nothing_up(void **state)
{
    for (struct site *site = first; site <= third; site++)
        site_kill(site);
    hardware_reboot(hardware, test_node(hardware->fabric, "spine0"));
    site_start(first);
    while (!first->member->cluster->election.port_good)
        world_run(world, 1);
    assert_true(cluster_step(first->member->cluster,
                             (struct election_event){EVENT_CONTROL, .guid = second->port.guid,
                                                     .state = SM_MASTER, .control = SM_HANDOVER}));
    settle_under(first);
}

static void an_escaped_write_is_named_until_a_master_takes_it_on(void **state)
{
    third->stall_in_next_write = 2000;
    refuse(first, "handover", "{\"to\": \"h4\"}", "stopped answering");
    while (!site_is_awake(third))
        world_run(world, 1);
    third->off_network = true;
    world_run(world, 300);
    assert_int_equal(smps_escaped(third->member->smps)->count, 1);
    third->off_network = false;
    settle_under(first);
    assert_int_equal(smps_escaped(third->member->smps)->count, 0);
}

static void a_master_with_a_stuck_sweep_resigns(void **state)
{
    virtual_loop_hang_workers(first->loop, true);
    hardware_unplug(hardware, port("spine0", 2));
    assert_in_range(time_until_master_is(second), 30000, 32000);
    world_run(world, 5000);
    assert_ptr_equal(world_master(world), second);
    assert_contains(seen_by(second, first).note, "stuck");
    virtual_loop_hang_workers(first->loop, false);
    assert_true(world_settle(world, 4000, &(struct error){""}));
}

static millis always_behind(void *context)
{
    return NEVER;
}

static void ignore_serving(void *context, bool serving)
{
}

static void a_master_with_a_stuck_task_resigns(void **state)
{
    cluster_add_task(first->member->cluster,
                     (struct master_task){"SA", ignore_serving, always_behind});
    world_run(world, 1000);
    settle_under(second);
    assert_only_the_sm_lid_was_written();
}

static void a_member_that_keeps_crashing_holds_back(void **state)
{
    for (int crash = 0; crash < 3; crash++) {
        time_until_master_is(first);
        world_run(world, 200);
        site_kill(first);
        settle_under(second);
        site_start(first);
    }
    world_run(world, 5000);
    settle_under(second);
    assert_contains(seen_by(second, first).note, "keeps crashing");
    site_kill(second);
    site_kill(third);
    settle_under(first);
}

static void a_choice_outlasts_restarts_but_not_a_failure(void **state)
{
    run(second, "handover", "{\"to\": \"h4\"}");
    assert_ptr_equal(world_master(world), third);
    assert_only_the_sm_lid_was_written();
    site_stop(third);
    world_run(world, 1000);
    settle_under(first);
    site_kill(first);
    site_kill(second);
    site_start(first);
    site_start(third);
    world_run(world, 3000);
    settle_under(third);
    site_kill(third);
    settle_under(first);
    site_start(third);
    world_run(world, 3000);
    settle_under(first);
}

static void a_handover_waits_for_sync_and_says_why_it_cannot(void **state)
{
    third->off_network = true;
    world_run(world, 1500);
    refuse(first, "handover", "{\"to\": \"h4\", \"timeout\": 1}", "h4 is not in sync");
    refuse(first, "handover", "{\"to\": \"h44\"}", "did you mean 'h4'?");
    refuse(third, "handover", "{}", "the master");
    assert_int_equal(world->terms, 0);
}

static void maintenance_outlasts_a_restart_and_the_last_member_refuses(void **state)
{
    run(first, "maintenance", "{\"on\": true}");
    assert_ptr_equal(world_master(world), second);
    run(third, "maintenance", "{\"on\": true}");
    world_run(world, 200);
    site_kill(first);
    site_start(first);
    world_run(world, 2000);
    assert_int_equal(seen_by(second, first).state, SM_NOT_ACTIVE);
    assert_true(seen_by(second, first).in_sync);
    refuse(second, "maintenance", "{\"on\": true}", "no other SM can lead");
    run(first, "maintenance", "{\"on\": false}");
    world_run(world, 1000);
    settle_under(first);
}

static void sticky_keeps_the_favourite_a_standby(void **state)
{
    for (struct site *site = first; site <= third; site++) {
        site_kill(site);
        site_lose_store(site);
        site_set(site, "sticky", "true");
    }
    for (struct site *site = first; site <= third; site++)
        site_start(site);
    settle_under(first);
    world_run(world, 500);
    start_counting();
    site_kill(first);
    settle_under(second);
    site_lose_store(first);
    site_start(first);
    world_run(world, 5000);
    settle_under(second);
    assert_int_equal(world->terms, 1);
}

static void an_sm_with_another_key_is_named_and_never_handed_the_fabric(void **state)
{
    struct site *stranger = world_add_site(world, "h5", 15);

    site_set(stranger, "sm_key", "0x77");
    site_set(stranger, "cluster", "other");
    site_start(stranger);
    run(stranger, "maintenance", "{\"on\": true, \"force\": true}");
    world_run(world, 3000);
    assert_contains(seen_by(first, stranger).note,
                    "another SM_Key, or allowed_sm does not list it");
    assert_ptr_equal(world_master(world), first);
}

static char debug_log[1 << 16];

static void keep_debug_line(enum log_level level, const char *line)
{
    size_t length = strlen(debug_log);

    if (level == LEVEL_DEBUG)
        snprintf(debug_log + length, sizeof(debug_log) - length, "%s\n", line);
}

static void the_debug_log_tells_how_a_failover_went(void **state)
{
    log_set_sink(keep_debug_line);
    run(second, "log-level", "{\"level\": \"debug\"}");
    hardware_unplug(hardware, port("spine0", 3));
    world_run(world, 500);
    site_freeze(first, 5000);
    time_until_master_is(second);
    settle_under(second);
    log_set_level(LEVEL_INFO);
    assert_contains(debug_log, "trap 128 from leaf2");
    assert_contains(debug_log, "SMP: no answer to Get of attribute 0x0020");
    assert_contains(debug_log, "SMInfo: no answer from h0");
    assert_contains(debug_log, "election: STANDBY -> MASTER on TAKEOVER, concerning h0");
    assert_contains(debug_log, "SMInfo: h2 is master, with priority 5");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

static bool is_beyond_own_port(const struct port *entry, const struct umad_smp *smp)
{
    return smp->hop_cnt;
}

/* It cannot set its own port either, which therefore goes on naming the last master. */
static void a_master_whose_switch_is_silent_holds_no_further_election(void **state)
{
    site_kill(first);
    site_kill(second);
    site_kill(third);
    hardware->drops = is_beyond_own_port;
    site_start(second);
    world_run(world, 10000);
    assert_ptr_equal(world_master(world), second);
    assert_election_was_because(second, "the fabric had no master");
    hardware->drops = NULL;
    settle_under(second);
}

/* The master comes back with the same LID and no stream, so only its polls show it. */
static void a_member_in_maintenance_notices_a_master_that_came_and_went(void **state)
{
    run(second, "maintenance", "{\"on\": true}");
    site_kill(third);
    site_kill(first);
    world_run(world, 500);
    first->off_network = true;
    site_start(first);
    world_run(world, 3000);
    assert_ptr_equal(world_master(world), first);
    site_kill(first);
    world_run(world, 500);
    hardware->gets[UMAD_SM_ATTR_LINEAR_FT] = 0;
    run(second, "maintenance", "{\"on\": false}");
    settle_under(second);
    assert_true(hardware->gets[UMAD_SM_ATTR_LINEAR_FT] >= 5);
}

/* The third starts during the split, so it has no route to the master that wins the merge. */
static void a_standby_that_is_polled_from_beyond_its_mirror_reads_the_fabric_back(void **state)
{
    struct port *uplinks[] = {test_port(hardware->fabric, "leaf0", 3),
                              test_port(hardware->fabric, "leaf0", 4)};

    first->off_network = true;
    site_kill(third);
    for (size_t i = 0; i < COUNT_OF(uplinks); i++)
        hardware_unplug(hardware, uplinks[i]);
    world_run(world, 3000);
    site_start(third);
    world_run(world, 3000);
    hardware_plug(hardware, uplinks[0]);
    for (millis end = world->now + 5000; second->serving_since; world_run(world, 1))
        assert_true(world->now < end);
    hardware->gets[UMAD_SM_ATTR_LINEAR_FT] = 0;
    for (millis end = world->now + 5000; !hardware->gets[UMAD_SM_ATTR_LINEAR_FT];
         world_run(world, 1))
        assert_true(world->now < end);
    assert_false(roles_mirror_is_current(third->member->cluster));
    site_kill(first);
    site_kill(second);
    world_run(world, 2);
    hardware->gets[UMAD_SM_ATTR_LINEAR_FT] = 0;
    settle_under(third);
    assert_true(hardware->gets[UMAD_SM_ATTR_LINEAR_FT] >= 5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_killed_master_is_replaced_at_once),
        TEST(a_master_that_dies_slowly_is_replaced_before_the_next_poll),
        TEST(a_frozen_master_is_replaced_and_syncs_before_it_returns),
        TEST(a_short_stall_disturbs_nothing),
        TEST(a_standby_that_stalls_asks_again_before_it_gives_the_master_up),
        TEST(the_fence_holds_a_master_that_wakes_in_mid_write),
        TEST(no_table_changes_while_a_standby_that_was_not_told_trusts_its_mirror),
        TEST(a_successor_reads_back_only_the_tables_that_were_about_to_change),
        TEST(a_successor_finds_a_lost_cable_whose_signs_were_cleared),
        TEST(a_standby_that_lags_delays_the_master_only_once),
        TEST(a_standby_polls_over_a_second_route),
        TEST(a_standby_seeks_its_master_over_detours),
        TEST(a_stale_mirror_is_not_believed),
        TEST(a_standby_that_wakes_takes_no_old_frame_for_new),
        TEST(a_port_that_names_another_sm_has_the_fabric_read_back),
        TEST(a_standby_whose_port_names_another_sm_reads_the_fabric_back),
        TEST(a_successor_that_finds_another_sm_named_reads_the_fabric_back),
        TEST(an_election_says_why_it_was_held),
        TEST(a_lost_poll_does_not_make_a_stale_mirror_look_current),
        TEST(death_at_any_moment_of_a_repair_is_survived),
        TEST(the_successor_may_die_at_once),
        TEST(a_master_that_dies_just_after_its_first_sweep_leaves_a_trusted_mirror),
        TEST(a_dead_cable_and_lost_packets_cause_no_election),
        TEST(a_merge_moves_one_lid_and_reregisters_the_other_side),
        TEST(a_split_that_no_survey_saw_has_the_other_side_read_back),
        TEST(a_mirror_from_the_other_side_of_a_split_is_not_believed),
        TEST(a_split_that_the_last_master_never_saw_has_both_sides_read_back),
        TEST(a_merge_with_a_master_that_has_just_died_has_both_sides_read_back),
        TEST(a_set_that_hides_the_master_of_a_split_is_followed_by_reregistration),
        TEST(a_newcomer_waits_out_the_lease_of_a_master_that_it_never_heard),
        TEST(a_master_that_restarts_unannounced_is_asked_before_it_is_replaced),
        TEST(an_sm_that_starts_behind_a_search_is_asked_before_the_searcher_leads),
        TEST(a_search_that_missed_a_polling_master_is_repeated),
        TEST(a_poller_that_is_never_found_does_not_prevent_a_master),
        TEST(a_standby_learns_of_an_sm_from_its_poll),
        TEST(a_standby_that_slept_through_a_vacancy_reads_the_fabric_back),
        TEST(a_restarted_master_honours_the_leases_that_it_gave_before),
        TEST(a_successor_waits_out_the_lease_of_a_standby_that_has_just_stalled),
        TEST(a_handover_from_an_sm_that_has_yet_to_be_found_holds_nothing_up),
        TEST(an_escaped_write_is_named_until_a_master_takes_it_on),
        TEST(a_master_with_a_stuck_sweep_resigns),
        TEST(a_master_with_a_stuck_task_resigns),
        TEST(a_member_that_keeps_crashing_holds_back),
        TEST(a_choice_outlasts_restarts_but_not_a_failure),
        TEST(a_handover_waits_for_sync_and_says_why_it_cannot),
        TEST(maintenance_outlasts_a_restart_and_the_last_member_refuses),
        TEST(the_debug_log_tells_how_a_failover_went),
        TEST(sticky_keeps_the_favourite_a_standby),
        TEST(an_sm_with_another_key_is_named_and_never_handed_the_fabric),
        TEST(a_master_whose_switch_is_silent_holds_no_further_election),
        TEST(a_member_in_maintenance_notices_a_master_that_came_and_went),
        TEST(a_standby_that_is_polled_from_beyond_its_mirror_reads_the_fabric_back),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
