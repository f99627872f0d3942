/* The partitions that commands make, beside the policy's versions, and through failovers and
 * splits. */
#include "tests/support/unit.h"

#include "smd/policy/manager.h"
#include "tests/support/policy_world.h"

static uint64_t version_on(const struct site *site)
{
    return policy_head(site->member->policy_manager->stores.versions)->number;
}

static void create(struct site *site, unsigned pkey, const char *host)
{
    char *arguments = xasprintf("{\"pkey\": %u, \"members\": [\"%s\"]}", pkey, host);

    run(site, "partition-create", arguments);
    free(arguments);
}

static void delete_key(struct site *site, unsigned pkey)
{
    char *arguments = xasprintf("{\"pkey\": %u}", pkey);

    run(site, "partition-delete", arguments);
    free(arguments);
}

static void jobs_push_no_version_out_of_the_history(void **state)
{
    reload_members(first, "h3");
    reload_members(first, "h5");
    uint64_t version = version_on(first);
    for (unsigned pkey = 0x100; pkey < 0x140; pkey++) {
        create(first, pkey, "h1");
        delete_key(second, pkey);
    }
    assert_int_equal(version_on(first), version);
    run(first, "policy-rollback", "{}");
    assert_int_equal(holds("h3", 5), FULL_MEMBER);
    assert_int_equal(holds("h5", 5), NOT_A_MEMBER);
}

static void a_rollback_neither_deletes_a_partition_nor_brings_one_back(void **state)
{
    create(first, 6, "h1");
    reload_members(first, "h3");
    delete_key(first, 6);
    create(first, 7, "h1");
    reload_members(first, "h5");
    run(first, "policy-rollback", "{\"version\": \"2\"}");
    assert_int_equal(holds("h1", 6), NOT_A_MEMBER);
    assert_int_equal(holds("h1", 7), FULL_MEMBER);
    assert_int_equal(holds("h3", 5), FULL_MEMBER);
}

static void an_edit_does_not_compile_the_file_again(void **state)
{
    reload_members(first, "h3");
    world_run(world, 500);
    const struct policy *on_master = policy_ref(policy_current(first->member->policy)->base);
    const struct policy *on_standby = policy_ref(policy_current(second->member->policy)->base);
    run(first, "partition-add", "{\"pkey\": 5, \"members\": [\"h5\"]}");
    world_run(world, 500);
    assert_int_equal(holds("h5", 5), FULL_MEMBER);
    assert_non_null(tenants_find(policy_current(second->member->policy)->tenants, 5));
    assert_ptr_equal(policy_current(first->member->policy)->base, on_master);
    assert_ptr_equal(policy_current(second->member->policy)->base, on_standby);
    policy_unref(on_master);
    policy_unref(on_standby);
}

static void count_outcome(void *counts, enum outcome outcome, json_t *result, const char *error)
{
    ((unsigned *)counts)[outcome]++;
}

static void submit(const char *command, json_t *arguments, unsigned *counts)
{
    control_run(first->member->control, command, arguments, "a test", count_outcome, counts);
    json_decref(arguments);
}

static void edits_that_arrive_together_share_a_sweep_and_fail_alone(void **state)
{
    enum { EDITS = 120 };
    unsigned counts[OUTCOME_UNAVAILABLE + 1] = {0};
    uint64_t sweeps = sweeper_status(first->member->sweeper).sweeps;

    for (int i = 0; i < EDITS; i++) {
        submit("partition-create",
               json_pack("{s[s]}", "members", i < 3 ? "h1" : "0x0002c90300000099"), counts);
        if (i == EDITS / 2)
            submit("partition-delete", json_pack("{ss}", "pkey", "unknown"), counts);
    }
    for (unsigned waited = 0; counts[OUTCOME_OK] < EDITS && waited < 10000; waited++)
        world_run(world, 1);
    assert_int_equal(counts[OUTCOME_OK], EDITS);
    assert_int_equal(counts[OUTCOME_NOT_FOUND], 1);
    assert_int_equal(sweeper_status(first->member->sweeper).sweeps - sweeps, 1);

    site_kill(first);
    settle_under(second);
    assert_int_equal(tenants_totals(policy_current(second->member->policy)->tenants)->partitions,
                     EDITS);
    assert_int_equal(holds("h1", 0x102), FULL_MEMBER);
}

static void a_port_that_was_away_loses_a_deleted_key(void **state)
{
    create(first, 5, "h1");
    hardware_unplug(hardware, port("h1", 1));
    settle_under(first);
    delete_key(first, 5);
    site_kill(first);
    settle_under(second);
    assert_int_equal(holds("h1", 5), FULL_MEMBER);
    hardware_plug(hardware, port("h1", 1));
    settle_under(second);
    assert_int_equal(holds("h1", 5), NOT_A_MEMBER);
}

static void a_stale_master_neither_revives_a_partition_nor_strips_one(void **state)
{
    create(first, 5, "h1");
    site_kill(third);
    delete_key(first, 5);
    create(first, 6, "h3");
    site_kill(first);
    site_kill(second);
    site_set(third, "priority", "15");
    site_start(third);
    settle_under(third);
    assert_int_equal(holds("h1", 5), NOT_A_MEMBER);
    assert_int_equal(holds("h3", 6), FULL_MEMBER);

    site_start(second);
    settle_under(third);
    assert_int_equal(holds("h1", 5), NOT_A_MEMBER);
    assert_int_equal(holds("h3", 6), FULL_MEMBER);
    expect(third, "partition-show", "{\"pkey\": 5}", "no partition has");
    delete_key(third, 6);
    assert_int_equal(holds("h3", 6), NOT_A_MEMBER);
}

/* The first member goes on alone, and later the second, which knows nothing of that. */
static void leave_first_alone(void)
{
    site_kill(third);
    site_kill(second);
}

static void leave_second_alone(void)
{
    site_kill(first);
    site_start(second);
    settle_under(second);
    run(second, "policy-confirm", "{}");
}

static void after_a_split_what_only_one_side_changed_holds(void **state)
{
    create(first, 5, "h1");
    create(first, 6, "h1");
    leave_first_alone();
    delete_key(first, 5);
    create(first, 7, "h3");
    leave_second_alone();
    delete_key(second, 6);
    create(second, 8, "h5");
    site_start(first);
    settle_under(first);
    assert_int_equal(holds("h1", 5) | holds("h1", 6), NOT_A_MEMBER);
    assert_int_equal(holds("h3", 7) & holds("h5", 8), FULL_MEMBER);
    assert_true(says(first, "status", "\"contested\": []"));
    assert_true(says(first, "status", "\"forked\": false"));
}

static void after_a_split_a_partition_that_both_changed_keeps_shared_members(void **state)
{
    create(first, 5, "h1");
    create(first, 6, "h1");
    leave_first_alone();
    run(first, "partition-add", "{\"pkey\": 5, \"members\": [\"h3\"]}");
    delete_key(first, 6);
    create(first, 7, "h3");
    leave_second_alone();
    run(second, "partition-add", "{\"pkey\": 5, \"members\": [\"h5\"]}");
    run(second, "partition-add", "{\"pkey\": 6, \"members\": [\"h5\"]}");
    create(second, 7, "h5");
    site_start(first);
    site_start(third);
    settle_under(first);
    assert_int_equal(holds("h1", 5), FULL_MEMBER);
    for (uint16_t pkey = 5; pkey <= 7; pkey++)
        assert_int_equal(holds("h3", pkey) | holds("h5", pkey), NOT_A_MEMBER);
    assert_int_equal(holds("h1", 6), NOT_A_MEMBER);
    assert_true(says(third, "status", "both sides of a split changed 3 partitions"));

    run(first, "partition-add", "{\"pkey\": 5, \"members\": [\"h5\"]}");
    assert_int_equal(holds("h5", 5), FULL_MEMBER);
    assert_true(says(first, "status", "both sides of a split changed 2 partitions"));
    run(first, "policy-confirm", "{}");
    site_kill(first);
    settle_under(second);
    assert_true(says(second, "status", "\"contested\": []"));
    assert_int_equal(holds("h3", 7) | holds("h5", 7), NOT_A_MEMBER);
}

/* On the second's side there is nothing to withdraw, so it answers that all is well. */
static void a_withdrawal_holds_against_a_grant_that_its_master_had_missed(void **state)
{
    for (unsigned pkey = 5; pkey <= 7; pkey++)
        create(first, pkey, "h1");
    delete_key(first, 6);
    leave_first_alone();
    for (unsigned pkey = 5; pkey <= 7; pkey++)
        create(first, pkey, "h3");
    leave_second_alone();
    run(second, "partition-remove", "{\"pkey\": 5, \"members\": [\"h3\"]}");
    run(second, "partition-delete", "{\"pkey\": 6, \"missing_ok\": true}");
    create(second, 7, "h1");
    site_start(first);
    settle_under(first);
    assert_int_equal(holds("h3", 5) | holds("h3", 6), NOT_A_MEMBER);
    assert_int_equal(holds("h1", 5) & holds("h1", 7) & holds("h3", 7), FULL_MEMBER);
    assert_true(says(first, "status", "both sides of a split changed 2 partitions"));
}

static void a_master_that_lost_its_store_gets_the_partitions_from_its_peers(void **state)
{
    reload_members(first, "h3");
    create(first, 6, "h1");
    site_kill(third);
    site_kill(second);
    site_kill(first);
    site_lose_store(first);
    site_start(first);
    settle_under(first);
    assert_int_equal(holds("h1", 6), FULL_MEMBER);
    site_start(second);
    settle_under(first);
    assert_int_equal(holds("h1", 6), FULL_MEMBER);
    run(first, "partition-show", "{\"pkey\": 6}");
}

/* Both have missed the same change, so each confirms the other. */
static void a_member_that_returns_brings_what_two_stale_ones_lack(void **state)
{
    create(first, 5, "h1");
    leave_first_alone();
    delete_key(first, 5);
    site_kill(first);
    site_start(second);
    site_start(third);
    settle_under(second);
    site_set(first, "priority", "0");
    site_start(first);
    settle_under(second);
    assert_int_equal(holds("h1", 5), NOT_A_MEMBER);
    assert_null(tenants_find(policy_current(third->member->policy)->tenants, 5));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(jobs_push_no_version_out_of_the_history),
        TEST(a_rollback_neither_deletes_a_partition_nor_brings_one_back),
        TEST(an_edit_does_not_compile_the_file_again),
        TEST(edits_that_arrive_together_share_a_sweep_and_fail_alone),
        TEST(a_port_that_was_away_loses_a_deleted_key),
        TEST(a_stale_master_neither_revives_a_partition_nor_strips_one),
        TEST(after_a_split_what_only_one_side_changed_holds),
        TEST(after_a_split_a_partition_that_both_changed_keeps_shared_members),
        TEST(a_withdrawal_holds_against_a_grant_that_its_master_had_missed),
        TEST(a_master_that_lost_its_store_gets_the_partitions_from_its_peers),
        TEST(a_member_that_returns_brings_what_two_stale_ones_lack),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
