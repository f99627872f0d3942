/* Work that is spread over many turns of the loop, or left to a worker, still comes out whole. */
#include "tests/support/sa_cases.h"

#include "smd/state/registry_index.h"
#include "tests/support/virtual_loop.h"
#include "tests/support/world.h"

static millis clock_now = 1;
static unsigned fired;

static void take_long(void *context)
{
    clock_now += FULL_TURN_MS + 1;
    fired++;
}

static void a_full_turn_leaves_the_other_timers_to_the_next(void **state)
{
    struct loop *loop = virtual_loop_new(&clock_now);
    struct timer timers[2];

    for (size_t i = 0; i < COUNT_OF(timers); i++) {
        timer_init(&timers[i], loop, take_long, NULL);
        timer_start(&timers[i], 0);
    }
    virtual_loop_turn(loop);
    assert_true(fired == 1 && timer_running(&timers[1]));
    virtual_loop_turn(loop);
    assert_int_equal(fired, 2);
    virtual_loop_free(loop);
}

static const struct gid mgid = {0xff12401bffff0000, 0x1234};

static void keep_record(void *batch, const char *key, const struct blob *value)
{
    batch_add(batch, key, (struct blob *)value, true);
}

/* Makes a group with that many members and ends it again. The caller owns the records. */
static void make_records(unsigned count, struct batch **groups, struct batch **members)
{
    struct registry *registry = rig->parts.registry;
    const struct group *group =
        registry_put_group(registry, &(struct group_parameters){mgid}, 0xc005, false);

    for (uint64_t port = count; port; port--)
        registry_put_member(registry, group, (struct group_member){port, port, JOIN_FULL});
    record_each_packed(rig->parts.replica, RECORD_GROUP, keep_record, *groups = batch_new());
    record_each_packed(rig->parts.replica, RECORD_GROUP_MEMBER, keep_record,
                       *members = batch_new());
    registry_drop_group(registry, group);
}

/* The registry hears of these as a standby hears of the master's. */
static void receive(const struct batch *records, bool are_present)
{
    EACH(change, records->changes)
        replica_restore(rig->parts.replica, change->key, are_present ? change->value : NULL);
}

/* Unlike registry_read, this does not bring the index up to date. */
static size_t ports_indexed(void)
{
    return HASH_COUNT(rig->parts.registry->index.holders);
}

static void memberships_are_indexed_before_anybody_asks(void **state)
{
    enum { MEMBERS = 3000 };
    struct batch *groups, *members;

    sa_serve(rig->sa, false);
    make_records(MEMBERS, &groups, &members);
    receive(members, true);
    receive(groups, true);
    virtual_loop_turn(rig->parts.loop);
    assert_in_range(ports_indexed(), 1, MEMBERS / 2);
    sa_rig_run(rig, 1);
    assert_int_equal(ports_indexed(), MEMBERS);
    const struct group *group = registry_group(rig->parts.registry, mgid);
    assert_true(group->mlid == 0xc005 && group->full_members == MEMBERS);
    for (uint64_t port = 1; port <= MEMBERS; port++)
        assert_non_null(group_find_member(group, port));

    receive(members, false);
    assert_int_equal(registry_group(rig->parts.registry, mgid)->members.count, 0);
    assert_int_equal(ports_indexed(), 0);
    batch_unref(groups);
    batch_unref(members);
}

static void members_wait_for_a_group_whose_record_was_lost(void **state)
{
    struct registry *registry = rig->parts.registry;
    struct batch *groups, *members;

    sa_serve(rig->sa, false);
    make_records(3, &groups, &members);
    receive(members, true);
    for (unsigned loss = 0; loss < 2; loss++) {
        assert_true(!registry_group(registry, mgid) && !ports_indexed());
        receive(groups, true);
        assert_int_equal(registry_group(registry, mgid)->members.count, 3);
        receive(groups, false);
    }
    batch_unref(groups);
    batch_unref(members);
}

static void settle(struct world *world)
{
    struct error why = {""};

    if (!world_settle(world, 4000, &why))
        assert_string_equal(why.text, "");
}

static void keep_answer(void *kept, enum outcome outcome, char *text, size_t size)
{
    *(char **)kept = text;
}

static void a_new_master_waits_for_the_subnet_of_its_records(void **state)
{
    struct world *world = world_new(test_fat_tree(3, 2, 2), 1);
    struct hardware *hardware = &world->hardware;
    struct site *first = world_add_site(world, "h0", 10), *second = world_add_site(world, "h2", 5);
    char *answers[2] = {0};
    const char *asked[] = {"links", "routing"};

    site_start(first);
    site_start(second);
    settle(world);
    world_run(world, 500);
    unsigned links = state_subnet(second->member->state)->census.links;
    virtual_loop_hang_workers(second->loop, true);
    hardware_unplug(hardware, test_port(hardware->fabric, "spine1", 3));
    world_run(world, 500);
    memset(hardware->sets, 0, sizeof(hardware->sets));
    site_kill(first);
    world_run(world, 100);
    for (size_t i = 0; i < COUNT_OF(asked); i++)
        site_submit(second,
                    &(struct submission){asked[i], .done = keep_answer, .context = &answers[i],
                                         .caller = caller_within_smd("a test")});
    world_run(world, 100);
    assert_true(replica_leads(second->member->replica));
    assert_int_equal(state_subnet(second->member->state)->census.links, links);
    assert_false(cluster_is_serving(second->member->cluster));
    assert_true(!hardware->sets[UMAD_SM_ATTR_PORT_INFO] && !answers[0] && !answers[1]);

    virtual_loop_hang_workers(second->loop, false);
    settle(world);
    world_run(world, 100);
    assert_ptr_equal(world_master(world), second);
    assert_int_equal(hardware->sets[UMAD_SM_ATTR_LINEAR_FT], 0);
    for (size_t i = 0; i < COUNT_OF(answers); i++) {
        assert_true(answers[i] && answers[i][0] == '{');
        free(answers[i]);
    }
    world_free(world);
}

static void answers_that_grow_are_left_to_a_worker(void **state)
{
    static const char *const asked[] = {"events", "audit", "links", "nodes", "metrics", "map"};
    struct world *world = world_new(test_fat_tree(3, 2, 2), 1);
    struct site *site = world_add_site(world, "h0", 10);

    site_start(site);
    settle(world);
    for (size_t i = 0; i < COUNT_OF(asked); i++) {
        char *answer = NULL;

        virtual_loop_hang_workers(site->loop, true);
        site_submit(site, &(struct submission){asked[i], .done = keep_answer, .context = &answer,
                                               .caller = caller_within_smd("a test")});
        world_run(world, 10);
        assert_null(answer);
        virtual_loop_hang_workers(site->loop, false);
        world_run(world, 10);
        assert_true(answer && answer[0] == '{');
        free(answer);
    }
    world_free(world);
}

struct client {
    struct site *site;
    const char *command;
    unsigned answers;
    bool stops;
};

static void ask_again(void *context, enum outcome outcome, char *text, size_t size);

static void ask_as(struct client *client)
{
    site_submit(client->site,
                &(struct submission){client->command,
                                     strcmp(client->command, "verify") == 0
                                         ? NULL
                                         : json_pack("{si}", "pkey", 0x100 + client->answers),
                                     .done = ask_again, .context = client,
                                     .caller = caller_within_smd("a test")});
}

static void ask_again(void *context, enum outcome outcome, char *text, size_t size)
{
    struct client *client = context;

    if (!client->stops && outcome != OUTCOME_OK)
        assert_string_equal(text, "");
    free(text);
    if (client->stops)
        return;
    client->answers++;
    ask_as(client);
}

static void changes_are_not_held_to_the_pace_of_one_verify_after_another(void **state)
{
    struct world *world = world_new(test_fat_tree(16, 8, 8), 1);
    struct site *site = world_add_site(world, "h0", 10);
    struct client clients[] = {{site, "partition-create"}, {site, "verify"}, {site, "verify"}};

    site_start(site);
    site_start(world_add_site(world, "h9", 5));
    settle(world);
    for (size_t i = 0; i < COUNT_OF(clients); i++)
        ask_as(&clients[i]);
    while (clients[1].answers < 6)
        world_run(world, 10);
    assert_in_range(clients[0].answers, 2 * clients[1].answers, UINT32_MAX);
    assert_int_equal(clients[2].answers, clients[1].answers);
    for (size_t i = 0; i < COUNT_OF(clients); i++)
        clients[i].stops = true;
    world_free(world);
}

static void count_answer(void *count, enum outcome outcome, json_t *result, const char *error)
{
    *(unsigned *)count += outcome == OUTCOME_OK;
}

/* To delete a partition that is not there, smd must look at every port. */
static void edits_that_fill_many_turns_still_share_one_sweep(void **state)
{
    enum { EDITS = 200 };
    struct world *world = world_new(test_fat_tree(16, 8, 8), 1);
    struct site *site = world_add_site(world, "h0", 10);
    unsigned answers = 0;

    site_start(site);
    site_start(world_add_site(world, "h9", 5));
    settle(world);
    uint64_t sweeps = sweeper_status(site->member->sweeper).sweeps;
    for (int i = 0; i < EDITS; i++)
        site_ask(site, "partition-delete", json_pack("{si sb}", "pkey", 0x100 + i, "missing_ok", 1),
                 count_answer, &answers);
    world_run(world, 500);
    assert_int_equal(answers, EDITS);
    assert_int_equal(sweeper_status(site->member->sweeper).sweeps - sweeps, 1);
    world_free(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_full_turn_leaves_the_other_timers_to_the_next),
        SA_CASE(memberships_are_indexed_before_anybody_asks),
        SA_CASE(members_wait_for_a_group_whose_record_was_lost),
        cmocka_unit_test(a_new_master_waits_for_the_subnet_of_its_records),
        cmocka_unit_test(answers_that_grow_are_left_to_a_worker),
        cmocka_unit_test(changes_are_not_held_to_the_pace_of_one_verify_after_another),
        cmocka_unit_test(edits_that_fill_many_turns_still_share_one_sweep),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
