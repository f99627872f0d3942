/* The store and backups: damage is never used, and the last release's files still work. */
#include "tests/support/unit.h"

#include <stdio.h>
#include <unistd.h>

#include <sqlite3.h>

#include "base/log.h"
#include "proto/sync.pb-c.h"
#include "sync/backup.h"
#include "sync/store.h"
#include "tests/support/scratch.h"

/* What release 1 says to SQLite. */
static const char released_schema[] =
    "BEGIN; CREATE TABLE records (key TEXT PRIMARY KEY, value BLOB) WITHOUT ROWID;"
    "PRAGMA user_version = 1; COMMIT";

static const char *const samples[][2] = {{"lid/0000000000000010", "sixteen"},
                                         {"lid/0000000000000011", "seventeen"},
                                         {"policy/0000000000000001", "h1 is in partition 5"},
                                         {"unknown", ""}};

static char *folder, *path;
static struct error error;

static void ignore_line(enum log_level level, const char *line)
{
}

static int set_up(void **state)
{
    log_set_sink(ignore_line);
    folder = scratch_new();
    path = xasprintf("%s/smd.db", folder);
    return 0;
}

static int tear_down(void **state)
{
    scratch_free(folder);
    free(path);
    return 0;
}

static struct batch *sample_records(void)
{
    struct batch *records = batch_new();

    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        struct blob *value = blob_copy(samples[i][1], strlen(samples[i][1]));

        batch_add(records, samples[i][0], value, true);
        blob_unref(value);
    }
    return records;
}

static void write_samples(void)
{
    struct store *store = store_open(path, &error);
    struct batch *records = sample_records();

    assert_true(store_write(store, records, &error));
    store_close(store);
    batch_unref(records);
}

static void run_sql(const char *sql)
{
    sqlite3 *db;

    assert_int_equal(sqlite3_open(path, &db), SQLITE_OK);
    assert_int_equal(sqlite3_exec(db, sql, NULL, NULL, NULL), SQLITE_OK);
    sqlite3_close(db);
}

/* Empty if the store is refused. */
static struct records load(void)
{
    struct store *store = store_open(path, &error);
    struct batch *loaded = store ? store_load(store, &error) : NULL;
    struct records records = {0};

    if (loaded)
        EACH(change, loaded->changes)
            records_apply(&records, change);
    batch_unref(loaded);
    store_close(store);
    return records;
}

static bool holds(const struct records *records, const char *key, const char *text)
{
    const struct record *record = records_find(records, key);

    return record && record->value->size == strlen(text) &&
           memcmp(record->value->bytes, text, strlen(text)) == 0;
}

static size_t count_samples(const struct records *records)
{
    size_t count = 0;

    for (size_t i = 0; i < COUNT_OF(samples); i++)
        count += holds(records, samples[i][0], samples[i][1]);
    return count;
}

static void assert_only_loss(const char *key)
{
    struct records records = load();

    assert_null(records_find(&records, key));
    assert_non_null(records_find(&records, DAMAGE_KEY));
    Smd__Damage *damage =
        message_unpack(&smd__damage__descriptor, records_find(&records, DAMAGE_KEY)->value);
    assert_int_equal(damage->n_losses, 1);
    assert_string_equal(damage->losses[0]->key, key);
    message_free(damage);
    records_clear(&records);
}

static void no_flipped_bit_gives_a_wrong_record(void **state)
{
    enum { EVERY = 5 };
    uint8_t bytes[1 << 15];
    size_t noticed = 0, tried = 0;

    write_samples();
    FILE *file = fopen(path, "r");
    size_t size = fread(bytes, 1, sizeof(bytes), file);
    fclose(file);
    for (size_t at = 0; at < size; at++) {
        if (!bytes[at] || tried++ % EVERY)
            continue;
        bytes[at] ^= 1 << at % 8;
        file = fopen(path, "w");
        fwrite(bytes, 1, size, file);
        fclose(file);
        bytes[at] ^= 1 << at % 8;

        struct records records = load();
        bool is_named = records_find(&records, DAMAGE_KEY);
        if (is_named)
            assert_int_equal(HASH_COUNT(records.head), count_samples(&records) + 2);
        else if (records.head)
            assert_int_equal(count_samples(&records), COUNT_OF(samples));
        noticed += is_named;
        records_clear(&records);
    }
    assert_true(noticed > 30);
}

static void the_loss_is_named_whichever_part_changed(void **state)
{
    static const char *const faults[] = {
        "UPDATE records SET value = 'h3 is in partition 5' WHERE key LIKE 'policy/%'",
        "UPDATE records SET key = 'qolicy/0000000000000001' WHERE key LIKE 'policy/%'",
        "UPDATE checksums SET value = x'0102030405060708' WHERE key LIKE 'policy/%'",
        "UPDATE checksums SET key = 'qolicy/0000000000000001' WHERE key LIKE 'policy/%'",
        "DROP TRIGGER deleted; DELETE FROM records WHERE key LIKE 'policy/%'",
    };

    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        char *kept = i ? xasprintf("%s.corrupt.%zu", path, i + 1) : xasprintf("%s.corrupt", path);

        unlink(path);
        write_samples();
        run_sql(faults[i]);
        assert_only_loss(samples[2][0]);
        assert_int_equal(access(kept, F_OK), 0);
        /* Another start does not forget it. */
        assert_only_loss(samples[2][0]);
        free(kept);
    }
}

static void a_released_store_opens_whole_and_is_guarded_from_then_on(void **state)
{
    run_sql(released_schema);
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        char *sql = xasprintf("REPLACE INTO records VALUES ('%s', CAST('%s' AS BLOB))",
                              samples[i][0], samples[i][1]);

        run_sql(sql);
        free(sql);
    }
    struct records records = load();
    assert_int_equal(count_samples(&records), COUNT_OF(samples));
    assert_int_equal(HASH_COUNT(records.head), COUNT_OF(samples));
    records_clear(&records);
    run_sql("UPDATE records SET value = 'eighteen' WHERE key LIKE '%11'");
    assert_only_loss(samples[1][0]);
}

static void what_the_release_writes_after_a_rollback_is_not_damage(void **state)
{
    write_samples();
    run_sql("REPLACE INTO records VALUES ('lid/0000000000000010', CAST('moved' AS BLOB));"
            "REPLACE INTO records VALUES ('choice', CAST('new' AS BLOB));"
            "DELETE FROM records WHERE key = 'unknown'");
    struct records records = load();
    assert_true(holds(&records, samples[0][0], "moved") && holds(&records, "choice", "new"));
    assert_int_equal(HASH_COUNT(records.head), COUNT_OF(samples));
    records_clear(&records);
    run_sql("UPDATE records SET value = 'old' WHERE key = 'choice'");
    assert_only_loss("choice");
}

static bool restores(json_t *backup)
{
    struct batch *records = backup_to_records(backup, &error);
    bool is_whole = records && records->changes.count == COUNT_OF(samples);

    batch_unref(records);
    return is_whole;
}

static void a_damaged_backup_is_refused_and_a_released_one_is_not(void **state)
{
    struct batch *records = sample_records();
    json_t *backup = backup_from_records(records), *values = json_object_get(backup, "records");

    assert_true(restores(backup));
    json_object_del(values, samples[0][0]);
    assert_false(restores(backup));
    assert_contains(error.text, samples[0][0]);
    json_object_set_new(values, samples[0][0], json_string("7369787465656F"));
    assert_false(restores(backup));
    json_object_del(backup, "checksums");
    assert_true(restores(backup));
    json_decref(backup);
    batch_unref(records);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(no_flipped_bit_gives_a_wrong_record),
        TEST(the_loss_is_named_whichever_part_changed),
        TEST(a_released_store_opens_whole_and_is_guarded_from_then_on),
        TEST(what_the_release_writes_after_a_rollback_is_not_damage),
        TEST(a_damaged_backup_is_refused_and_a_released_one_is_not),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
