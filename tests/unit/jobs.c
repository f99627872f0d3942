/* Jobs: their hosts and partitions, through failovers, and how they end. */
#include "tests/support/unit.h"

#include "smd/jobs/archive.h"
#include "smd/jobs/jobs.h"
#include "smd/state/records.h"
#include "tests/support/policy_world.h"

/* The answer, as compact text with ' for ". It lasts until the next call. */
static const char *answer_to(struct site *site, const char *command, const char *arguments)
{
    static char text[1 << 16];
    struct error error = {""};
    char *json = xstrdup(arguments);

    for (char *at = json; (at = strchr(at, '\''));)
        *at = '"';
    json_t *result = site_command(site, command, json, &error);
    if (result)
        text[json_dumpb(result, text, sizeof(text) - 1, JSON_COMPACT)] = '\0';
    else
        snprintf(text, sizeof(text), "refused: %s", error.text);
    for (char *at = text; (at = strchr(at, '"'));)
        *at = '\'';
    json_decref(result);
    free(json);
    return text;
}

#define assert_answer(site, command, arguments, words)                                             \
    assert_contains(answer_to(site, command, arguments), words)
#define start(arguments, words) assert_answer(world_master(world), "job-start", arguments, words)
#define assert_state(site, name, state)                                                            \
    assert_answer(site, "job-show", "{'name': '" name "'}", "'state':'" state "'")

static void describe(const char *host, const char *description)
{
    struct node *node = port_node(hardware->fabric, port(host, 1));

    snprintf(node->description, sizeof(node->description), "%s", description);
}

/* h1, h3 and h5 stay as they are; h6 to h11 become three hosts with two adapters. */
static struct port *rail[3][2];

static int set_up_rails(void **state)
{
    world = world_new(test_fat_tree(3, 2, 4), 1);
    hardware = &world->hardware;
    for (int i = 0; i < 6; i++) {
        char old[8], new[32];

        snprintf(old, sizeof(old), "h%d", 6 + i);
        snprintf(new, sizeof(new), "gpu%d.example.org mlx5_%d", i / 2, i % 2 ? 10 : 2);
        rail[i / 2][i % 2] = port(old, 1);
        describe(old, new);
    }
    first = add_site("h0", 10);
    second = add_site("h2", 5);
    third = add_site("h4", 1);
    settle_under(first);
    return 0;
}

static void rename_port(struct port *renamed, const char *description)
{
    struct node *node = port_node(hardware->fabric, renamed);

    hardware_unplug(hardware, renamed);
    settle_under(world_master(world));
    snprintf(node->description, sizeof(node->description), "%s", description);
    hardware_plug(hardware, renamed);
    settle_under(world_master(world));
}

static bool has_key(const struct port *of, uint16_t pkey)
{
    return port_membership(hardware->fabric, of, pkey) == FULL_MEMBER;
}

static uint64_t port_of_job(const char *name, size_t rank, size_t rail_number)
{
    Smd__JobRecord *job =
        record_read(world_master(world)->member->replica, record_named(RECORD_JOB, "%s", name));
    uint64_t guid = job_port(job, rank, rail_number);

    message_free(job);
    return guid;
}

static size_t partitions(void)
{
    return tenants_totals(policy_current(world_master(world)->member->policy)->tenants)->partitions;
}

static void a_job_keeps_its_ranks_and_both_changes_can_be_repeated(void **state)
{
    static const char job[] = "{'name': '7', 'hosts': ['gpu2,gpu[0-1]', 'GPU2'], "
                              "'partition': true, 'storage': ['h1']}";

    assert_answer(second, "job-start", job, "'host_count':3,'rails':2,'pkey':'0x0100'");
    for (size_t rank = 0; rank < 3; rank++)
        for (size_t i = 0; i < 2; i++) {
            assert_int_equal(port_of_job("7", rank, i), rail[(rank + 2) % 3][i]->guid);
            assert_true(has_key(rail[rank][i], 0x100));
        }
    assert_int_equal(holds("h1", 0x100), FULL_MEMBER);
    assert_int_equal(holds("h3", 0x100), NOT_A_MEMBER);
    start(job, "'changed':false");
    assert_answer(third, "job-list", "{}", "'name':'7','state':'running'");

    assert_answer(third, "job-end", "{'name': 7}", "'changed':true");
    assert_false(has_key(rail[0][1], 0x100));
    assert_answer(first, "job-end", "{'name': 7}", "'changed':false");
    assert_answer(third, "job-list", "{}", "'jobs':[]");
    assert_answer(third, "job-list", "{'all': true}", "'name':'7','state':'ended'");
}

static void a_start_on_other_hosts_replaces_the_job(void **state)
{
    start("{'name': 'a', 'hosts': ['h1', 'h3'], 'partition': true}", "0x0100");
    start("{'name': 'a', 'hosts': ['h1', 'h5'], 'partition': true}", "0x0100");
    assert_int_equal(holds("h3", 0x100), NOT_A_MEMBER);
    assert_int_equal(holds("h5", 0x100), FULL_MEMBER);
    assert_answer(first, "job-list", "{'all': true}", "'state':'replaced'");

    start("{'name': 'a', 'hosts': ['gpu0'], 'partition': true}", "'pkey':null");
    assert_int_equal(partitions(), 0);
}

static void jobs_on_one_node_need_no_key_and_no_sweep(void **state)
{
    uint64_t sweeps = sweeper_status(first->member->sweeper).sweeps;

    for (int i = 0; i < 200; i++) {
        char job[96];

        snprintf(job, sizeof(job), "{'name': %d, 'hosts': ['gpu0'], 'partition': true}", i);
        start(job, "'pkey':null");
    }
    assert_in_range(sweeper_status(first->member->sweeper).sweeps - sweeps, 0, 2);
}

static void a_job_whose_key_does_not_fit_leaves_nothing(void **state)
{
    const char *answer = "";
    size_t started = 0;

    for (; started < 200 && !strstr(answer, "refused"); started++) {
        char job[96];

        snprintf(job, sizeof(job), "{'name': %zu, 'hosts': ['h1,h3'], 'partition': true}", started);
        answer = answer_to(first, "job-start", job);
    }
    assert_contains(answer, "the job did not start");
    assert_int_equal(partitions(), started - 1);
    json_t *list = site_command(first, "job-list", "{\"all\": true}", &(struct error){0});
    assert_int_equal(json_array_size(json_object_get(list, "jobs")), started - 1);
    json_decref(list);
}

static void what_is_no_host_is_named(void **state)
{
    rename_port(rail[1][0], "gpu0.example.org mlx5_2");
    rename_port(rail[2][0], "localhost mlx5_0");
    start("{'name': 'a', 'hosts': ['h1', 'x[8-9]']}",
          "no host is called 'x8'; no host is called 'x9'");
    start("{'name': 'a', 'hosts': ['gpu0']}", "several machines call themselves 'gpu0'");
    start("{'name': 'a', 'hosts': ['localhost']}", "'localhost' names no machine");
    start("{'name': 'a', 'hosts': ['0x0002c90300000099']}", "no port on the fabric is '0x0002c9");
    start("{'name': 'a', 'hosts': ['leaf0[1]']}", "is a switch");
    start("{'name': 'a', 'hosts': []}", "at least one host");
    start("{'name': 'a', 'hosts': [1]}", "list of texts");
    start("{'name': '1+a-2', 'hosts': ['h1']}", "a job's name is");
    start("{'name': 'a/b', 'hosts': ['h1']}", "a job's name is");
    start("{'name': 'a', 'hosts': ['x[1-99999999]']}", "may name 65536 hosts");
    assert_answer(first, "job-list", "{'all': true}", "'jobs':[]");
    start("{'name': 'a', 'hosts': ['h1,gpu0,x9'], 'allow_absent': true}", "'absent':['gpu0','x9']");
    start("{'name': 'b', 'hosts': ['x9'], 'allow_absent': true}", "'rails':0");
}

static void ports_that_were_down_join_under_the_next_master(void **state)
{
    struct port *down[] = {rail[0][0], rail[2][0], rail[2][1], port("h1", 1)};

    for (size_t i = 0; i < COUNT_OF(down); i++)
        hardware_unplug(hardware, down[i]);
    settle_under(first);
    start("{'name': 'a', 'hosts': ['gpu[0-2]'], 'partition': true, 'storage': ['h1'], "
          "'allow_absent': true}",
          "gpu0 has fewer than 2 ports");
    assert_int_equal(port_of_job("a", 0, 0), 0);
    assert_int_equal(port_of_job("a", 0, 1), rail[0][1]->guid);
    site_kill(first);
    settle_under(second);
    for (size_t i = 0; i < COUNT_OF(down); i++)
        hardware_plug(hardware, down[i]);
    settle_under(second);
    for (size_t i = 0; i < COUNT_OF(down); i++)
        assert_true(has_key(down[i], 0x100));
    for (size_t i = 0; i < 6; i++)
        assert_int_equal(port_of_job("a", i / 2, i % 2), rail[i / 2][i % 2]->guid);
}

static void a_host_cannot_rename_its_way_into_another_job(void **state)
{
    struct port *stranger = port("h5", 1);

    start("{'name': 'a', 'hosts': ['gpu0,gpu1'], 'partition': true}", "0x0100");
    start("{'name': 'b', 'hosts': ['h3,h5'], 'partition': true}", "0x0101");
    rename_port(stranger, "gpu0.example.org mlx5_7");
    assert_false(has_key(stranger, 0x100));
}

static void jobs_outlast_a_restart_of_every_member(void **state)
{
    static const char job[] = "{'name': 'a', 'hosts': ['h1,h3'], 'partition': true}";

    start("{'name': 'old', 'hosts': ['h5']}", "running");
    run(first, "job-end", "{\"name\": \"old\"}");
    start(job, "0x0100");
    for (size_t i = 0; i < world->site_count; i++)
        site_kill(&world->sites[i]);
    for (size_t i = 0; i < world->site_count; i++)
        site_start(&world->sites[i]);
    settle_under(first);
    assert_state(second, "old", "ended");
    start(job, "'changed':false");
    run(first, "job-end", "{\"name\": \"a\"}");
    assert_int_equal(holds("h1", 0x100), NOT_A_MEMBER);
}

static void a_member_that_led_one_side_of_a_split_forgets_that_sides_jobs(void **state)
{
    start("{'name': 'a', 'hosts': ['h3', 'h5']}", "'changed':true");
    site_kill(second);
    first->off_network = true;
    hardware_unplug(hardware, port("leaf0", 5));
    hardware_unplug(hardware, port("leaf0", 6));
    world_run(world, 5000);
    assert_state(third, "a", "running");
    assert_answer(first, "job-end", "{'name': 'a'}", "'changed':true");
    first->off_network = false;
    hardware_plug(hardware, port("leaf0", 5));
    hardware_plug(hardware, port("leaf0", 6));
    settle_under(first);
    site_kill(first);
    settle_under(third);
    assert_answer(third, "job-end", "{'name': 'a'}", "'changed':false");
}

static void a_master_that_dies_in_a_change_leaks_nothing(void **state)
{
    for (millis delay = 0; delay < 8; delay++) {
        start("{'name': 'a', 'hosts': ['h1,h3'], 'partition': true, 'time_limit': 20}", "running");
        site_ask(first, "job-end", json_pack("{ss}", "name", "a"), NULL, NULL);
        site_ask(first, "job-start",
                 json_pack("{ss s[ss] sb si}", "name", "b", "hosts", "h3", "h5", "partition", true,
                           "time_limit", 20),
                 NULL, NULL);
        world_run(world, delay);
        site_kill(first);
        world_run(world, 22000);
        assert_answer(second, "job-list", "{}", "'jobs':[]");
        assert_int_equal(partitions(), 0);
        site_start(first);
        /* A member that keeps dying would otherwise stop leading. */
        run(first, "maintenance", "{\"on\": false}");
        world_run(world, 1000);
        settle_under(first);
    }
}

static void a_job_ends_at_its_time_limit_which_a_repeat_can_move(void **state)
{
    start("{'name': 'a', 'hosts': ['h1,h3'], 'partition': true, 'time_limit': 5}", "0x0100");
    start("{'name': 'b', 'hosts': ['h5'], 'time_limit': 5}", "running");
    start("{'name': 'b', 'hosts': ['h5'], 'time_limit': 60}", "'changed':true");
    world_run(world, 4000);
    assert_state(first, "a", "running");
    world_run(world, 4000);
    assert_state(first, "a", "timed-out");
    assert_state(first, "b", "running");
    assert_int_equal(holds("h1", 0x100), NOT_A_MEMBER);
    assert_true(says(first, "events", "ended 1 job whose end was never reported"));
}

static void reconciling_spares_the_listed_the_young_and_other_schedulers(void **state)
{
    start("{'name': 'x.1', 'hosts': ['h1,h3'], 'partition': true}", "0x0100");
    start("{'name': 'x.2', 'hosts': ['h1']}", "running");
    start("{'name': 'y.1', 'hosts': ['h1']}", "running");
    world_run(world, 3000);
    start("{'name': 'x.3', 'hosts': ['h1']}", "running");
    assert_answer(first, "job-reconcile", "{'running': []}", "would end every job");
    assert_answer(first, "job-reconcile", "{'running': ['x.1 x.2']}", "a job's name is");
    assert_answer(first, "job-reconcile", "{'none': true, 'grace': 0, 'dry_run': true}", "'x.3'");
    assert_answer(second, "job-reconcile",
                  "{'running': ['x.2', 'x.9'], 'prefix': 'x.', 'grace': 2}",
                  "'ended':['x.1'],'unknown':['x.9']");
    assert_state(first, "x.1", "reconciled");
    assert_state(first, "x.3", "running");
    assert_int_equal(partitions(), 0);
}

static void commands_take_a_host_and_a_partition_by_name(void **state)
{
    static const char why[] = "{'from': 'gpu0', 'to': 'GPU2.example.org', 'pkey': 'job-a'}";

    start("{'name': 'a', 'hosts': ['gpu0,gpu2'], 'partition': true}", "0x0100");
    assert_answer(second, "node", "{'node': 'gpu1'}", "'name':'gpu1.example.org mlx5_10'");
    assert_answer(second, "links", "{'match': 'gpu1.example.org'}", "gpu1.example.org mlx5_10");
    assert_answer(second, "groups", "{'port': 'gpu1'}", "'groups':[");
    assert_answer(second, "plan", "{'without': ['gpu1']}", "'cut_off':2");
    assert_answer(second, "holders", "{'pkey': 'job-a'}", "'lids':[");
    assert_answer(second, "path", why, "'pkey':'0x0100'");
    assert_answer(second, "why", why, "{'reachable':true");
    assert_answer(second, "why", why, "mlx5_10 reaches gpu2.example.org mlx5_10");
    run(first, "partition-remove",
        "{\"pkey\": \"job-a\", \"members\": [\"gpu2.example.org mlx5_10\"]}");
    assert_int_equal(strncmp(answer_to(first, "why", why), "{'reachable':false", 18), 0);
    assert_answer(second, "why", "{'from': 'h1', 'to': 'h3', 'pkey': 'job-b'}",
                  "no partition is called 'job-b'");
    assert_answer(first, "replace", "{'old': '0x0002c90300000099', 'new': 'gpu1'}", "name one");

    assert_answer(first, "port", "{'action': 'disable', 'target': 'gpu1'}", "leaf2[1], leaf2[2]");
    settle_under(first);
    for (size_t i = 0; i < 2; i++)
        assert_null(
            topology_find_port(state_subnet(first->member->state)->topology, rail[1][i]->guid));
}

static void count_success(void *count, enum outcome outcome, json_t *result, const char *error)
{
    *(unsigned *)count += outcome == OUTCOME_OK;
}

static void changes_that_arrive_together_share_a_sweep_and_make_no_events(void **state)
{
    enum { JOBS = 24 };
    uint64_t sweeps = sweeper_status(first->member->sweeper).sweeps;
    uint64_t events = events_last(first->member->events);
    unsigned done = 0;

    for (int i = 0; i < JOBS; i++)
        site_ask(first, "job-start",
                 json_pack("{si s[s] sb}", "name", i, "hosts", "gpu[0-2]", "partition", true),
                 count_success, &done);
    for (unsigned waited = 0; done < JOBS && waited < 10000; waited++)
        world_run(world, 1);
    assert_int_equal(partitions(), JOBS);
    assert_int_equal(sweeper_status(first->member->sweeper).sweeps - sweeps, 1);

    /* Those of one job keep their order. */
    for (int i = 0; i < JOBS; i++) {
        site_ask(first, "job-start", json_pack("{si s[s]}", "name", i, "hosts", "h1,h3"),
                 count_success, &done);
        site_ask(first, "job-end", json_pack("{si}", "name", i), count_success, &done);
    }
    world_run(world, 1000);
    assert_int_equal(done, 3 * JOBS);
    assert_answer(first, "job-list", "{}", "'jobs':[]");
    assert_int_equal(partitions(), 0);
    assert_int_equal(events_last(first->member->events), events);
}

static bool count_job(void *count, const Smd__JobRecord *job)
{
    return ++*(size_t *)count;
}

static size_t finished_between(millis since, millis until)
{
    struct job_history *history = job_history_take(first->member->replica);
    size_t count = 0;

    job_history_each(history, since, until, count_job, &count);
    job_history_free(history);
    return count;
}

static void finished_jobs_take_few_records_and_go_by_age_and_by_size(void **state)
{
    enum { JOBS = 20000, MINUTE = 60000, WEEK = 7 * 24 * 60 * MINUTE };
    struct archive archive = {first->member->replica};
    Smd__JobRecord job = SMD__JOB_RECORD__INIT;

    job.name = "a-job-with-a-name-long-enough-to-fill-pages-quite-soon";
    for (millis i = 1; i <= JOBS; i++) {
        job.started_ms = job.ended_ms = i * MINUTE;
        archive_add(&archive, &job);
    }
    assert_in_range(archive.records.count, 1, JOBS / 10);
    assert_int_equal(finished_between(0, NEVER), JOBS);
    assert_int_equal(finished_between(100 * MINUTE, 199 * MINUTE), 100);
    archive_load(&archive);
    archive_trim(&archive, job.ended_ms, SIZE_MAX);
    assert_int_equal(finished_between(job.ended_ms - WEEK + 1, NEVER), WEEK / MINUTE);
    assert_int_equal(finished_between(0, job.ended_ms - WEEK - 1000 * MINUTE), 0);
    archive_trim(&archive, job.ended_ms, 200000);
    assert_in_range(finished_between(0, NEVER), 1500, 200000 / strlen(job.name));
    assert_int_equal(finished_between(job.ended_ms, NEVER), 1);
    free(archive.records.items);
}

#undef TEST
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up_rails, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_job_keeps_its_ranks_and_both_changes_can_be_repeated),
        TEST(a_start_on_other_hosts_replaces_the_job),
        TEST(jobs_on_one_node_need_no_key_and_no_sweep),
        TEST(a_job_whose_key_does_not_fit_leaves_nothing),
        TEST(what_is_no_host_is_named),
        TEST(ports_that_were_down_join_under_the_next_master),
        TEST(a_host_cannot_rename_its_way_into_another_job),
        TEST(jobs_outlast_a_restart_of_every_member),
        TEST(a_member_that_led_one_side_of_a_split_forgets_that_sides_jobs),
        TEST(a_master_that_dies_in_a_change_leaks_nothing),
        TEST(a_job_ends_at_its_time_limit_which_a_repeat_can_move),
        TEST(reconciling_spares_the_listed_the_young_and_other_schedulers),
        TEST(commands_take_a_host_and_a_partition_by_name),
        TEST(changes_that_arrive_together_share_a_sweep_and_make_no_events),
        TEST(finished_jobs_take_few_records_and_go_by_age_and_by_size),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
