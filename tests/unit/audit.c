/* The audit trail and the events: what they keep, through floods and failovers, and how they are
 * searched. */
#include "tests/support/unit.h"

#include "smd/state/records.h"
#include "tests/support/policy_world.h"

static const struct caller alice = {"alice", "192.0.2.7", .role = ROLE_ADMINISTRATOR,
                                    .front = FRONT_HTTP};
static const struct caller slurm = {"slurm", "192.0.2.8", .role = ROLE_SCHEDULER,
                                    .front = FRONT_HTTP};
static unsigned under_way, succeeded;

/* From text with ' for ". */
static json_t *parse(const char *text)
{
    char *json = xstrdup(text);

    for (char *at = json; (at = strchr(at, '\''));)
        *at = '"';
    json_t *value = json_loads(json, 0, NULL);
    assert_non_null(value);
    free(json);
    return value;
}

static void on_answer(void *context, enum outcome outcome, char *text, size_t size)
{
    under_way--;
    succeeded += outcome == OUTCOME_OK;
    free(text);
}

static void submit(struct site *site, struct caller caller, const char *command, json_t *arguments)
{
    under_way++;
    control_submit(site->member->control,
                   &(struct submission){command, arguments, .done = on_answer, .caller = caller});
}

static void await_answers(void)
{
    while (under_way)
        world_run(world, 1);
}

static void ask(struct site *site, struct caller caller, const char *command, const char *arguments)
{
    submit(site, caller, command, parse(arguments));
    await_answers();
}

/* It lasts until the next call. */
static json_t *answer(struct site *site, const char *command, const char *arguments)
{
    static json_t *result;
    struct error error = {""};
    json_t *parsed = parse(arguments);
    char *text = json_dumps(parsed, 0);

    json_decref(result);
    result = site_command(site, command, text, &error);
    assert_string_equal(error.text, "");
    free(text);
    json_decref(parsed);
    return result;
}

static size_t count_entries(struct site *site, const char *filter)
{
    return json_array_size(json_object_get(answer(site, "audit", filter), "entries"));
}

static size_t count_events(struct site *site, const char *filter)
{
    return json_array_size(json_object_get(answer(site, "events", filter), "events"));
}

static json_t *only_entry(struct site *site, const char *filter)
{
    json_t *entries = json_object_get(answer(site, "audit", filter), "entries");

    assert_int_equal(json_array_size(entries), 1);
    return json_array_get(entries, 0);
}

static void run_jobs(unsigned count)
{
    enum { AT_ONCE = 250 };

    succeeded = 0;
    for (unsigned job = 0; job < count; job += AT_ONCE) {
        for (unsigned i = job; i < job + AT_ONCE; i++)
            submit(first, slurm, "job-start",
                   json_pack("{so s[s]}", "name", json_sprintf("%u", i), "hosts", "h[1,3]"));
        await_answers();
        for (unsigned i = job; i < job + AT_ONCE; i++)
            submit(first, slurm, "job-end", json_pack("{so}", "name", json_sprintf("%u", i)));
        await_answers();
    }
    assert_int_equal(succeeded, 2 * count);
}

static void a_drain_is_remembered_after_10000_jobs_and_a_failover(void **state)
{
    ask(second, alice, "drain", "{'target': 'spine0', 'reason': 'fan fault'}");
    run_jobs(10000);
    site_kill(first);
    settle_under(second);
    json_t *entry = only_entry(second, "{'node': 'spine0'}");
    assert_string_equal(text_at(entry, "person"), "alice");
    assert_string_equal(text_at(entry, "address"), "192.0.2.7");
    assert_string_equal(text_at(entry, "command"), "drain");
    assert_string_equal(text_at(json_object_get(entry, "arguments"), "reason"), "fan fault");
    assert_string_equal(text_at(entry, "result"), "ok");
    assert_int_equal(count_entries(third, "{}"), 1);
    assert_int_equal(count_entries(third, "{'command': 'job start', 'node': 'h3', 'text': '7777'}"),
                     1);

    size_t total = 0;
    json_t *page = answer(third, "audit", "{'routine': true, 'limit': 1000}");
    for (char next[80];; page = answer(third, "audit", next)) {
        json_t *entries = json_object_get(page, "entries");

        total += json_array_size(entries);
        if (!flag_at(page, "more"))
            break;
        snprintf(next, sizeof(next), "{'routine': true, 'limit': 1000, 'before': %lld}",
                 number_at(json_array_get(entries, 0), "number"));
    }
    assert_int_equal(total, 20001);
}

static int set_up_two_spines(void **state)
{
    world = world_new(test_fat_tree(3, 2, 2), 1);
    hardware = &world->hardware;
    first = add_site("h0", 10);
    second = add_site("h2", 5);
    third = add_site("h4", 1);
    settle_under(first);
    return 0;
}

static void an_answered_change_has_its_entry_if_the_master_dies_at_once(void **state)
{
    ask(first, alice, "routing-hold", "{'on': true}");
    site_kill(first);
    settle_under(second);
    assert_string_equal(text_at(only_entry(second, "{}"), "result"), "ok");
}

static void a_change_that_its_master_did_not_finish_has_an_author(void **state)
{
    submit(first, alice, "drain", parse("{'target': 'spine0'}"));
    while (!records_exist(second->member->replica, RECORD_MARK))
        world_run(world, 1);
    assert_int_equal(under_way, 1);
    site_kill(first);
    settle_under(second);
    json_t *entry = only_entry(second, "{'command': 'drain'}");
    assert_string_equal(text_at(entry, "person"), "alice");
    assert_string_equal(text_at(entry, "result"), "unfinished");
}

static void a_handover_has_one_entry(void **state)
{
    ask(third, alice, "handover", "{'to': 'h2'}");
    settle_under(second);
    assert_string_equal(text_at(only_entry(first, "{}"), "result"), "ok");
}

static void a_standby_keeps_a_refusal_through_a_restart_until_the_master_has_it(void **state)
{
    site_kill(third);
    settle_under(first);
    third->off_network = true;
    site_start(third);
    ask(third, slurm, "drain", "{'target': 'spine0'}");
    world_run(world, 500);
    site_kill(third);
    assert_int_equal(count_entries(first, "{}"), 0);
    site_start(third);
    assert_true(records_exist(third->member->replica, RECORD_AUDIT_WAITING));
    third->off_network = false;
    settle_under(first);
    json_t *entry = only_entry(second, "{'result': 'refused', 'node': 'spine0'}");
    assert_string_equal(text_at(entry, "member"), "h4");
    assert_contains(text_at(entry, "error"), "needs the role operator");
    assert_false(records_exist(third->member->replica, RECORD_AUDIT_WAITING));
}

static void a_flood_of_refusals_is_counted_and_hides_nobody_else(void **state)
{
    for (unsigned i = 0; i < 5000; i++) {
        struct caller stranger = {.front = FRONT_HTTP};

        snprintf(stranger.address, sizeof(stranger.address), "2001:db8::%x", i % 500);
        submit(second, stranger, "status", NULL);
    }
    ask(second, slurm, "sweep", "{}");
    world_run(world, 65000);
    assert_int_equal(count_entries(first, "{'person': 'slurm'}"), 1);
    json_t *entries = json_object_get(answer(first, "audit", "{'limit': 1000}"), "entries"), *entry;
    json_int_t refusals = 0;
    size_t index;
    json_array_foreach(entries, index, entry)
        refusals += 1 + number_at(entry, "repeats");
    assert_int_equal(refusals, 5001);
    assert_in_range(json_array_size(entries), 1, 400);
}

static void add_size(void *total, const char *key, const struct blob *value)
{
    *(size_t *)total += value->size;
}

static void a_full_section_drops_only_its_own_oldest(void **state)
{
    Smd__AuditEntry entry = SMD__AUDIT_ENTRY__INIT;
    uint64_t dice = 1;
    char noise[1000];
    size_t size = 0;

    reload_with(first, "audit_mib", "4");
    ask(first, slurm, "job-end", "{'name': 'earliest'}");
    entry.section = SMD__AUDIT_ENTRY__SECTION__JOBS;
    entry.error = noise;
    for (unsigned i = 0; i < 6000; i++) {
        for (size_t at = 0; at < sizeof(noise); at++)
            noise[at] = (char)('!' + ((dice = dice * 6364136223846793005U + 1) >> 58));
        noise[sizeof(noise) - 1] = '\0';
        entry.number = audit_next_number(first->member->audit);
        audit_finish(first->member->audit, &entry);
    }
    world_run(world, 500);
    record_each_packed(second->member->replica, RECORD_AUDIT_PAGE, add_size, &size);
    record_each_packed(second->member->replica, RECORD_AUDIT_NEW, add_size, &size);
    assert_in_range(size, 2 << 20, (4 << 20) * 6 / 10);
    assert_int_equal(count_entries(second, "{'command': 'job-end'}"), 0);
    assert_int_equal(count_entries(second, "{'command': 'reload'}"), 1);
}

static void every_row_that_changes_is_recorded_without_its_secrets(void **state)
{
    for (const struct command *row = commands; row < commands + command_count; row++) {
        json_t *arguments = json_pack("{ss}", "mistyped", "hunter2");

        EACH_ARGUMENT(argument, row)
            if (argument->is_secret)
                json_object_set_new(arguments, argument->name, json_string("hunter2"));
        if (!row->name || !(row->flags & COMMAND_CHANGES) || row->role == ROLE_READER) {
            json_decref(arguments);
            continue;
        }
        submit(second, alice, row->name, arguments);
        await_answers();
        world_run(world, 300);
        json_t *latest = only_entry(first, "{'limit': 1, 'routine': true, 'result': 'failed'}");
        assert_string_equal(text_at(latest, "command"), row->name);
    }
    assert_int_equal(count_entries(first, "{'routine': true, 'text': 'hunter2'}"), 0);
    assert_true(count_entries(first, "{'text': '(secret)'}") > 0);
}

static void a_guid_is_recorded_with_its_host(void **state)
{
    submit(first, alice, "partition-create",
           json_pack("{ss s[o]}", "name", "blue", "members", json_guid(port("h3", 1)->guid)));
    await_answers();
    hardware_unplug(hardware, port("h3", 1));
    settle_under(first);
    assert_int_equal(count_entries(second, "{'node': 'H3', 'command': 'partition'}"), 1);
    assert_int_equal(count_entries(second, "{'node': 'h'}"), 0);
    assert_int_equal(count_entries(second, "{'until_ms': 1}"), 0);
    assert_int_equal(count_entries(second, "{'since_ms': 9000000000000}"), 0);
    expect(second, "audit", "{\"command\": \"bogus\"}", "no command 'bogus'");
}

static void a_host_is_found_within_host_lists(void **state)
{
    static const char *const lists[] = {"gpu[001-120]", "gpu0[40-49]",  "gpu[03-05]2",
                                        "x,gpu042",     "gpu[043-050]", "cpu[040-049]"};

    for (size_t i = 0; i < COUNT_OF(lists); i++)
        submit(first, slurm, "job-start", json_pack("{ss s[s]}", "name", "a", "hosts", lists[i]));
    await_answers();
    assert_int_equal(count_entries(first, "{'routine': true, 'node': 'gpu042'}"), 4);
}

static void tenants_do_not_push_the_fabric_out_of_the_events(void **state)
{
    struct events *events = first->member->events;

    events_add(events, LEVEL_WARNING, "link", "link down: leaf1[3] - h10[1]");
    for (unsigned i = 0; i < 3 * EVENTS_KEPT; i++)
        events_add(events, LEVEL_INFO, "partition", "partition made");
    events_add(events, LEVEL_INFO, "link", "link up: leaf1[2] - h1[1]");
    world_run(world, 500);
    site_kill(first);
    settle_under(second);
    assert_int_equal(count_events(second, "{'node': 'h10'}"), 1);
    assert_int_equal(count_events(second, "{'node': 'h1', 'kind': 'LINK'}"), 1);
    assert_int_equal(count_events(second, "{'node': 'leaf1', 'level': 'warning'}"), 1);
    assert_int_equal(count_events(second, "{'text': 'LINK DOWN', 'until_ms': 1}"), 0);
    json_t *page = answer(second, "events", "{'node': 'leaf1', 'limit': 1}");
    json_t *event = json_array_get(json_object_get(page, "events"), 0);
    assert_contains(text_at(event, "text"), "link up");
    assert_true(flag_at(page, "more"));
    char next[80];
    snprintf(next, sizeof(next), "{'node': 'leaf1', 'before': %lld}", number_at(event, "number"));
    assert_int_equal(count_events(second, next), 1);
    assert_int_equal(number_at(answer(second, "events", "{'after': 0, 'limit': 1}"), "last"), 1);
    expect(second, "events", "{\"kind\": \"bogus\"}", "the kinds are ");
}

static void members_that_come_and_go_leave_events(void **state)
{
    assert_int_equal(count_events(first, "{'level': 'warning'}"), 0);
    site_kill(third);
    settle_under(first);
    assert_int_equal(count_events(first, "{'text': 'member h4 is lost'}"), 1);
    site_start(third);
    settle_under(first);
    assert_int_equal(count_events(first, "{'text': 'member h4 is back'}"), 1);
    for (struct site *site = third; site >= first; site -= 2) {
        run(site, "maintenance", "{\"on\": true}");
        world_run(world, 3000);
        run(site, "maintenance", "{\"on\": false}");
        world_run(world, 3000);
    }
    assert_int_equal(count_events(second, "{'text': 'h4 enters maintenance'}"), 1);
    assert_int_equal(count_events(second, "{'text': 'h4 leaves maintenance'}"), 1);
    assert_int_equal(count_events(second, "{'text': 'h0 enters maintenance'}"), 1);
    assert_int_equal(count_events(second, "{'text': 'h0 leaves maintenance'}"), 1);
    assert_int_equal(count_events(second, "{'text': 'is lost'}"), 1);
}

static unsigned master_losses;

static void count_master_losses(enum log_level level, const char *line)
{
    master_losses += strstr(line, "member h0 is lost") != NULL;
}

/* On a large fabric, finding the other SMs takes seconds. Here the member has no cable. */
static void a_member_that_is_still_discovering_calls_no_peer_lost(void **state)
{
    site_kill(third);
    hardware_unplug(&world->hardware, third->hardware_port);
    log_set_sink(count_master_losses);
    site_start(third);
    world_run(world, 10000);
    assert_int_equal(master_losses, 0);
}

static void a_foreign_or_silent_sm_is_told_once(void **state)
{
    struct site *stranger = world_add_site(world, "h5", 0);

    site_set(stranger, "cluster", "another");
    site_start(stranger);
    world_run(world, 10000);
    assert_int_equal(count_events(first, "{'node': 'h5', 'text': 'is a foreign SM'}"), 1);
    site_freeze(stranger, 20000);
    world_run(world, 10000);
    assert_int_equal(count_events(first, "{'node': 'h5', 'text': 'is a silent SM'}"), 1);
}

#define AUDIT_TEST(name) cmocka_unit_test_setup_teardown(name, set_up_two_spines, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        AUDIT_TEST(a_drain_is_remembered_after_10000_jobs_and_a_failover),
        AUDIT_TEST(an_answered_change_has_its_entry_if_the_master_dies_at_once),
        AUDIT_TEST(a_change_that_its_master_did_not_finish_has_an_author),
        AUDIT_TEST(a_handover_has_one_entry),
        AUDIT_TEST(a_standby_keeps_a_refusal_through_a_restart_until_the_master_has_it),
        AUDIT_TEST(a_flood_of_refusals_is_counted_and_hides_nobody_else),
        AUDIT_TEST(a_full_section_drops_only_its_own_oldest),
        AUDIT_TEST(every_row_that_changes_is_recorded_without_its_secrets),
        AUDIT_TEST(a_guid_is_recorded_with_its_host),
        AUDIT_TEST(a_host_is_found_within_host_lists),
        AUDIT_TEST(tenants_do_not_push_the_fabric_out_of_the_events),
        AUDIT_TEST(members_that_come_and_go_leave_events),
        AUDIT_TEST(a_member_that_is_still_discovering_calls_no_peer_lost),
        AUDIT_TEST(a_foreign_or_silent_sm_is_told_once),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
