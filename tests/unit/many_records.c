/* No turn of the loop does work for everything that is stored. Work is counted in calls of the
 * allocator, which the linker sends here, so the speed of the machine plays no part. */
#include "tests/support/unit.h"

#include <stdio.h>
#include <sys/param.h>

#include "proto/sync.pb-c.h"
#include "sync/peers.h"
#include "tests/support/virtual_loop.h"

enum { RECORDS = 100000, VALUE_BYTES = 150, MOST_CALLS_IN_A_TURN = RECORDS / 3 };

static size_t calls;

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
void __real_free(void *memory);
void __wrap_free(void *memory);
char *__real_xstrdup(const char *text);
char *__wrap_xstrdup(const char *text);

void __wrap_free(void *memory)
{
    calls++;
    __real_free(memory);
}

char *__wrap_xstrdup(const char *text)
{
    calls++;
    return __real_xstrdup(text);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

struct end {
    struct store *store;
    struct replica *replica;
    struct channel *channel;
    VECTOR(struct blob *) sent;
    size_t backlog;
};

static struct end leader, follower;
static struct loop *loop;
static const struct loop_ops *virtual_ops;
static millis clock_now;
static size_t most_calls, watched;

struct job {
    callback *work, *done;
    void *context;
};

static void work_uncounted(void *context)
{
    struct job *job = context;
    size_t before = calls;

    job->work(job->context);
    calls = before;
}

static void end_job(void *context)
{
    struct job *job = context;

    job->done(job->context);
    free(job);
}

static void offload(struct loop *on, callback *work, callback *done, void *context)
{
    virtual_ops->offload(on, work_uncounted, end_job,
                         xmemdup(&(struct job){work, done, context}, sizeof(struct job)));
}

static void send_message(void *connection, const struct blob *message)
{
    struct end *end = connection;

    PUSH(end->sent, blob_ref((struct blob *)message));
    end->backlog += message->size;
}

static size_t backlog(void *connection)
{
    return ((struct end *)connection)->backlog;
}

static void refuse(void *connection, const char *why)
{
    assert_string_equal(why, "no reason to close the channel");
}

static void note_turn(void)
{
    most_calls = MAX(most_calls, calls);
    calls = 0;
}

static void deliver(struct end *from, struct end *to)
{
    EACH(message, from->sent) {
        channel_receive(to->channel, (*message)->bytes, (*message)->size);
        blob_unref(*message);
    }
    from->sent.count = from->backlog = 0;
    note_turn();
    channel_drained(from->channel);
    note_turn();
}

static void turn(void)
{
    calls = 0;
    clock_now++;
    virtual_loop_turn(loop);
    note_turn();
    if (leader.channel) {
        deliver(&leader, &follower);
        deliver(&follower, &leader);
    }
}

static void settle(void)
{
    for (unsigned i = 0; i < 300; i++)
        turn();
}

/* Version 0 deletes. */
static void put(struct end *end, unsigned number, unsigned version)
{
    Smd__Note value = SMD__NOTE__INIT;
    char key[32], text[VALUE_BYTES];

    snprintf(key, sizeof(key), "%s/%u", number % 1000 ? "many" : "watched", number);
    snprintf(text, sizeof(text), "%*u", VALUE_BYTES - 1, version);
    value.topic = text;
    replica_put(end->replica, key, version ? &value.base : NULL, STORED);
}

static void fill(struct end *end, unsigned count)
{
    replica_lead(end->replica, 0);
    for (unsigned number = 0; number < count; number++) {
        put(end, number, 1);
        if (number % 1000 == 999)
            turn();
    }
    settle();
}

static void count_watched(void *context, const char *key, const struct blob *value)
{
    watched++;
}

static void open_end(struct end *end, uint64_t id)
{
    *end = (struct end){store_open(":memory:", &(struct error){""})};
    end->replica = replica_new(loop, end->store, &(struct replica_options){id, "", 100, 600},
                               &(struct error){""});
}

static int set_up(void **state)
{
    static struct loop_ops ops;

    clock_now = 1;
    loop = virtual_loop_new(&clock_now);
    virtual_ops = loop->ops;
    ops = *virtual_ops;
    ops.offload = offload;
    loop->ops = &ops;
    open_end(&leader, 1);
    open_end(&follower, 2);
    replica_watch(follower.replica, "watched/", count_watched, NULL);
    most_calls = watched = 0;
    fill(&leader, RECORDS);
    return 0;
}

static int tear_down(void **state)
{
    struct end *const ends[] = {&leader, &follower};

    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        if (ends[i]->channel)
            channel_detach(ends[i]->channel);
        replica_free(ends[i]->replica);
        EACH(message, ends[i]->sent)
            blob_unref(*message);
        free(ends[i]->sent.items);
    }
    virtual_loop_free(loop);
    store_close(leader.store);
    store_close(follower.store);
    return 0;
}

static void join(void)
{
    static const struct channel_ops ops = {send_message, backlog, refuse};

    replica_follow(follower.replica, 1);
    leader.channel = channel_attach(leader.replica, &ops, &leader);
    follower.channel = channel_attach(follower.replica, &ops, &follower);
}

/* Releases the batch, which must hold what the leader has, and `count` numbered records. */
static void assert_as_leader(struct batch *records, size_t count)
{
    size_t found = 0;

    EACH(record, records->changes)
        if (!key_matches(record->key, "local/")) {
            assert_true(blob_equal(record->value, replica_get(leader.replica, record->key)));
            found++;
        }
    assert_int_equal(found, count);
    batch_unref(records);
}

static void keep(void *slot, struct batch *records)
{
    *(struct batch **)slot = records;
}

static struct batch *export_of(const struct end *end)
{
    struct batch *records = NULL;

    replica_export(end->replica, keep, &records);
    while (!records)
        turn();
    return records;
}

static void assert_mirrored_in_short_turns(size_t count)
{
    settle();
    assert_true(replica_peer(leader.replica, 2).in_sync);
    assert_as_leader(export_of(&follower), count);
    assert_as_leader(store_load(follower.store, &(struct error){""}), count);
    assert_in_range(most_calls, 1, MOST_CALLS_IN_A_TURN);
}

static void a_first_sync_takes_short_turns_while_records_change(void **state)
{
    join();
    for (unsigned i = 1; i <= 50; i++) {
        turn();
        put(&leader, 1999 * i, 2);
        put(&leader, 1999 * i + 1, 0);
    }
    assert_mirrored_in_short_turns(RECORDS - 50);
    assert_int_equal(watched, RECORDS / 1000 + 1);
}

static void a_member_that_comes_back_takes_in_only_the_difference(void **state)
{
    fill(&follower, RECORDS + 1500);
    put(&leader, 5000, 2);
    put(&leader, 6000, 0);
    join();
    assert_mirrored_in_short_turns(RECORDS - 1);
    assert_int_equal(watched, 4);
}

static void a_backup_is_of_one_moment_and_takes_short_turns(void **state)
{
    struct batch *before = export_of(&leader), *backup = NULL;
    struct records wanted = {0};

    replica_export(leader.replica, keep, &backup);
    turn();
    for (unsigned i = 0; !backup; i++, turn())
        for (unsigned number = i; number < RECORDS + 2000; number += 512) {
            put(&leader, number, 0);
            put(&leader, number, i % 2 * 2);
            put(&leader, number + 1, 3);
        }
    assert_int_equal(backup->changes.count, before->changes.count);
    EACH(record, before->changes)
        records_apply(&wanted, record);
    EACH(record, backup->changes) {
        assert_false(records_apply(&wanted, record));
        records_apply(&wanted, &(struct change){record->key});
    }
    assert_in_range(most_calls, 1, MOST_CALLS_IN_A_TURN);
    records_clear(&wanted);
    batch_unref(before);
    batch_unref(backup);
}

static void a_backup_that_a_snapshot_overtakes_is_of_the_snapshot(void **state)
{
    fill(&follower, RECORDS + 1500);
    join();
    for (unsigned i = 0; i < 20; i++)
        turn();
    assert_int_equal(replica_stamp(follower.replica).leader, 2);
    assert_as_leader(export_of(&follower), RECORDS);
}

static void a_slow_disk_is_caught_up_with_in_short_turns(void **state)
{
    virtual_loop_hang_workers(loop, true);
    for (unsigned number = 0; number < RECORDS; number++) {
        put(&leader, number, 2);
        if (number % 1000 == 999)
            turn();
    }
    virtual_loop_hang_workers(loop, false);
    settle();
    assert_true(replica_is_saved(leader.replica));
    assert_as_leader(store_load(leader.store, &(struct error){""}), RECORDS);
    assert_in_range(most_calls, 1, MOST_CALLS_IN_A_TURN);
}

#define MANY_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        MANY_TEST(a_first_sync_takes_short_turns_while_records_change),
        MANY_TEST(a_member_that_comes_back_takes_in_only_the_difference),
        MANY_TEST(a_backup_is_of_one_moment_and_takes_short_turns),
        MANY_TEST(a_backup_that_a_snapshot_overtakes_is_of_the_snapshot),
        MANY_TEST(a_slow_disk_is_caught_up_with_in_short_turns),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
