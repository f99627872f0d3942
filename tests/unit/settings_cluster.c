/* It does not matter who leads: the cluster's settings through reloads, failovers and restarts. */
#include "tests/support/unit.h"

#include <inttypes.h>

#include "smd/policy/manager.h"
#include "tests/support/fabrics.h"
#include "tests/support/scratch.h"
#include "tests/support/world.h"

static struct world *world;
static struct site *first, *second;
static char *folder;

static int set_up(void **state)
{
    world = world_new(test_fat_tree(3, 1, 2), 1);
    first = world_add_site(world, "h0", 10);
    second = world_add_site(world, "h2", 5);
    folder = scratch_new();
    return 0;
}

static int tear_down(void **state)
{
    world_free(world);
    scratch_free(folder);
    return 0;
}

static void settle_under(const struct site *master)
{
    struct error why = {""};

    world_run(world, 1500);
    if (!world_settle(world, 30000, &why))
        assert_string_equal(why.text, "");
    assert_ptr_equal(world_master(world), master);
}

static void start_both(void)
{
    site_start(first);
    settle_under(first);
    site_start(second);
    settle_under(first);
}

static void fail_over(void)
{
    site_kill(first);
    settle_under(second);
}

/* Valid until the next call. */
static const char *answer(struct site *site, const char *command)
{
    static char text[16384];
    struct error error = {""};
    json_t *result = site_command(site, command, "{}", &error);

    assert_string_equal(error.text, "");
    text[json_dumpb(result, text, sizeof(text) - 1, 0)] = '\0';
    json_decref(result);
    return text;
}

static const char *reload_with(struct site *site, const char *name, const char *value)
{
    site_set(site, name, value);
    return answer(site, "reload");
}

static void give_file(struct site *site, const char *setting, const char *text)
{
    char *path = xasprintf("%s/%s-%s", folder, site->settings.name, setting);
    FILE *file = fopen(path, "w");

    fputs(text, file);
    fclose(file);
    site_set(site, setting, path);
    settings_read_files(&site->settings, NULL);
    free(path);
}

static unsigned host_field(const char *host, enum MAD_FIELDS which)
{
    return field(test_port(world->hardware.fabric, host, 1)->info, which);
}

static void assert_takeover_moves_no_lid(void)
{
    unsigned lid = host_field("h5", IB_PORT_LID_F), lmc = host_field("h5", IB_PORT_LMC_F);

    memset(world->hardware.sets, 0, sizeof(world->hardware.sets));
    fail_over();
    assert_int_equal(host_field("h5", IB_PORT_LMC_F), lmc);
    assert_int_equal(host_field("h5", IB_PORT_LID_F), lid);
    assert_int_equal(world->hardware.sets[UMAD_SM_ATTR_LINEAR_FT], 0);
}

static void a_standby_with_another_lmc_moves_no_lid(void **state)
{
    site_set(first, "lmc", "1");
    site_set(second, "lmc", "2");
    start_both();
    assert_takeover_moves_no_lid();
}

static void the_defaults_are_the_clusters_too_and_outlast_a_restart(void **state)
{
    site_set(second, "lmc", "2");
    start_both();
    assert_takeover_moves_no_lid();
    site_kill(second);
    site_start(second);
    settle_under(second);
    assert_int_equal(host_field("h5", IB_PORT_LMC_F), 0);
}

static void a_newcomer_that_takes_the_lead_brings_no_setting(void **state)
{
    /* Whenever it comes, between two of the master's reviews. */
    for (millis delay = 0; delay < 100; delay += 10) {
        site_set(first, "subnet_timeout", "12");
        site_start(second);
        settle_under(second);
        world_run(world, delay);
        site_start(first);
        settle_under(first);
        assert_int_equal(host_field("h5", IB_PORT_SUBN_TIMEOUT_F), 18);
        tear_down(state);
        set_up(state);
    }
}

static void status_and_health_name_each_setting_that_differs(void **state)
{
    site_set(second, "takeover_ms", "3000");
    site_set(second, "qos", "true");
    start_both();
    assert_contains(answer(first, "health"), "h2's files differ from the policy in force, in "
                                             "takeover_ms, qos;");
    assert_contains(answer(second, "status"), "\"differing\": [\"takeover_ms\", \"qos\"]");
    assert_contains(answer(second, "reload"), "~ takeover_ms = 3000, not 1000");
    settle_under(first);
    assert_contains(answer(second, "status"), "h0's files differ");
    assert_null(strstr(answer(first, "status"), "h2's files differ"));
}

static void a_reload_on_a_standby_reaches_the_fabric_and_can_be_rolled_back(void **state)
{
    start_both();
    reload_with(second, "lmc", "2");
    assert_int_equal(host_field("h5", IB_PORT_LMC_F), 2);
    answer(first, "policy-rollback");
    assert_int_equal(host_field("h5", IB_PORT_LMC_F), 0);
}

static void new_timers_apply_and_cause_no_election(void **state)
{
    start_both();
    unsigned terms = world->terms;
    site_set(first, "poll_ms", "1000");
    reload_with(first, "takeover_ms", "20000");
    world_run(world, 5000);
    site_freeze(first, 4000);
    world_run(world, 10000);
    site_set(first, "poll_ms", "20");
    reload_with(first, "takeover_ms", "200");
    settle_under(first);
    assert_int_equal(world->terms, terms);
    site_freeze(first, 4000);
    world_run(world, 800);
    assert_ptr_equal(world_master(world), second);
}

static void a_members_own_settings_apply_or_wait_for_a_restart(void **state)
{
    start_both();
    assert_contains(reload_with(second, "http", "127.0.0.1:9683"),
                    "http takes effect only when this member restarts");
    reload_with(second, "priority", "15");
    settle_under(second);
    assert_contains(answer(first, "status"), "h2 must restart to apply http");
    assert_int_equal(first->member->settings.priority, 10);
}

static void files_survive_a_failover(void **state)
{
    const struct node *leaf = test_node(world->hardware.fabric, "leaf0");
    char *names = xasprintf("0x%016" PRIx64 " \"rack-7\"\n", leaf->guid);
    char *tables = xasprintf("Unicast lids [0-1] of switch Lid 1 guid 0x%016" PRIx64
                             " ('leaf0'):\n0x0001 000\n",
                             leaf->guid);

    give_file(first, "node_name_map", names);
    give_file(first, "lfts_file", tables);
    site_set(first, "routing_engine", "file");
    start_both();
    fail_over();
    assert_contains(answer(second, "nodes"), "rack-7");
    assert_non_null(second->member->settings.lfts_file.content);
    assert_true(
        blob_equal(second->member->settings.lfts_file.content, first->settings.lfts_file.content));
    free(names);
    free(tables);
}

static void users_outlast_a_rollback_and_a_reload_on_a_member_without_http(void **state)
{
    give_file(first, "http_users", "admin:old\n");
    start_both();
    give_file(first, "http_users", "admin:new\n");
    answer(first, "reload");
    answer(first, "policy-rollback");
    reload_with(second, "flap_limit", "9");
    assert_true(blob_equal(second->member->settings.http_users.content,
                           first->settings.http_users.content));
}

static void a_lone_member_applies_an_edit_at_its_start_and_keeps_a_rollback(void **state)
{
    static const char *const lmcs[] = {"1", "0", "1"};

    first->settings.has_peers = first->settings.has_stream = false;
    for (size_t i = 0; i < COUNT_OF(lmcs); i++) {
        site_kill(first);
        site_set(first, "lmc", lmcs[i]);
        site_start(first);
        settle_under(first);
        assert_int_equal(host_field("h5", IB_PORT_LMC_F), first->settings.lmc);
    }
    answer(first, "policy-rollback");
    site_kill(first);
    site_start(first);
    settle_under(first);
    assert_int_equal(host_field("h5", IB_PORT_LMC_F), 0);
}

/* As a master of a later release might. */
static void commit_from_later_release(const char *in_files, Smd__SettingValue *value)
{
    struct policy_versions *versions = first->member->policy_manager->stores.versions;
    Smd__PolicyVersion draft = *policy_head(versions);
    Smd__PolicyFiles files = *draft.files;
    Smd__SettingValues more = SMD__SETTING_VALUES__INIT;

    more.values = &value;
    more.n_values = value != NULL;
    files.settings = (char *)in_files;
    draft.files = &files;
    draft.settings = setting_values_merge(draft.settings, &more);
    policy_commit(versions, &draft, "test", "a later release", NULL);
    message_free(draft.settings);
}

static void a_shorter_lease_does_not_cut_short_one_that_was_promised(void **state)
{
    site_set(first, "takeover_ms", "4000");
    start_both();
    first->off_network = true;
    millis parted_at = world->now;
    reload_with(first, "takeover_ms", "1000");
    assert_false(replica_was_current(second->member->replica, first->port.guid, world->now));
    assert_in_range(world->now - parted_at, 3000, 10000);
}

static void an_unknown_name_is_kept_and_named(void **state)
{
    Smd__SettingValue value = SMD__SETTING_VALUE__INIT;

    value.name = "warp_factor";
    value.texts = (char *[]){"9"};
    value.n_texts = 1;
    site_set(first, "lmc", "1");
    start_both();
    commit_from_later_release("", &value);
    settle_under(first);
    fail_over();
    reload_with(second, "flap_limit", "9");
    assert_contains(answer(second, "policy-show"), "warp_factor");
    assert_contains(answer(second, "status"), "cannot follow the cluster's warp_factor");
}

static void a_policy_that_cannot_be_read_still_gives_its_sm_key(void **state)
{
    start_both();
    reload_with(first, "sm_key", "0x52");
    settle_under(first);
    commit_from_later_release("warp_factor = 9;\n", NULL);
    world_run(world, 5000);
    assert_ptr_equal(world_master(world), first);
    assert_int_equal(policy_current(second->member->policy)->sm_key.current, 0x52);
}

/* The stream is down, so the standby keeps the old time. */
static void change_takeover_time_alone(const char *from, const char *to)
{
    site_set(first, "takeover_ms", from);
    site_set(second, "takeover_ms", from);
    start_both();
    first->off_network = true;
    reload_with(first, "takeover_ms", to);
    world_run(world, 1000);
}

static void a_longer_lease_waits_until_every_member_has_the_time(void **state)
{
    change_takeover_time_alone("1000", "20000");
    first->stall_in_next_write = 3000;
    site_set(first, "subnet_timeout", "15");
    site_ask(first, "reload", NULL, NULL, NULL);
    while (first->stall_in_next_write)
        world_run(world, 100);
    world_run(world, 2500);
    assert_ptr_equal(world_master(world), second);
    world_run(world, 2000);
    assert_string_equal(world->broken.text, "");
}

static void a_member_waits_out_the_lease_of_one_that_has_a_longer_time(void **state)
{
    change_takeover_time_alone("5000", "1000");
    site_kill(first);
    settle_under(second);
    site_start(first);
    world_run(world, 2000);
    assert_int_equal(first->member->settings.takeover_ms, 1000);
    site_freeze(second, 2900);
    world_run(world, 2800);
    assert_null(world_master(world));
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(a_standby_with_another_lmc_moves_no_lid),
        TEST(the_defaults_are_the_clusters_too_and_outlast_a_restart),
        TEST(a_newcomer_that_takes_the_lead_brings_no_setting),
        TEST(status_and_health_name_each_setting_that_differs),
        TEST(a_reload_on_a_standby_reaches_the_fabric_and_can_be_rolled_back),
        TEST(new_timers_apply_and_cause_no_election),
        TEST(a_members_own_settings_apply_or_wait_for_a_restart),
        TEST(files_survive_a_failover),
        TEST(users_outlast_a_rollback_and_a_reload_on_a_member_without_http),
        TEST(a_lone_member_applies_an_edit_at_its_start_and_keeps_a_rollback),
        TEST(a_shorter_lease_does_not_cut_short_one_that_was_promised),
        TEST(an_unknown_name_is_kept_and_named),
        TEST(a_policy_that_cannot_be_read_still_gives_its_sm_key),
        TEST(a_longer_lease_waits_until_every_member_has_the_time),
        TEST(a_member_waits_out_the_lease_of_one_that_has_a_longer_time),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
