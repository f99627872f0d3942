#include "sync/store.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include <sqlite3.h>

#include "base/log.h"
#include "proto/sync.pb-c.h"
#include "sync/checksums.h"

enum { STORE_VERSION = 1 };

static const char in_memory[] = ":memory:";

static const char add_records[] =
    "BEGIN; CREATE TABLE IF NOT EXISTS records (key TEXT PRIMARY KEY, value BLOB) WITHOUT ROWID;"
    "PRAGMA user_version = 1; COMMIT";

/* Releases without checksums can still use the file. SQLite runs the triggers for them, so what
 * they write is marked as unchecked, and is not taken for damage after the next upgrade. */
static const char add_checksums[] =
    "CREATE TABLE checksums (key TEXT PRIMARY KEY, value BLOB) WITHOUT ROWID;"
    "INSERT INTO checksums SELECT key, NULL FROM records;"
    "CREATE TRIGGER unchecked AFTER INSERT ON records"
    " BEGIN REPLACE INTO checksums VALUES (new.key, NULL); END;"
    "CREATE TRIGGER deleted AFTER DELETE ON records"
    " BEGIN DELETE FROM checksums WHERE key = old.key; END";

enum statement { BEGIN, COMMIT, PUT, PUT_CHECKSUM, ERASE, STATEMENTS };

static const char *const statement_texts[STATEMENTS] = {
    [BEGIN] = "BEGIN",
    [COMMIT] = "COMMIT",
    [PUT] = "REPLACE INTO records VALUES (?, ?)",
    [PUT_CHECKSUM] = "REPLACE INTO checksums VALUES (?, ?)",
    [ERASE] = "DELETE FROM records WHERE key = ?",
};

struct store {
    sqlite3 *db;
    char *path;
    sqlite3_stmt *statements[STATEMENTS]; /* each is prepared at its first use */
    bool has_written;                     /* so the file has its table of checksums */
};

static void disconnect(struct store *store)
{
    for (size_t i = 0; i < STATEMENTS; i++)
        sqlite3_finalize(store->statements[i]);
    sqlite3_close(store->db);
    *store = (struct store){.path = store->path};
}

static int run(sqlite3 *db, const char *sql)
{
    return sqlite3_exec(db, sql, NULL, NULL, NULL);
}

static int query_number(sqlite3 *db, const char *sql, int *number)
{
    sqlite3_stmt *query;
    int status = sqlite3_prepare_v2(db, sql, -1, &query, NULL);

    if (status == SQLITE_OK && sqlite3_step(query) == SQLITE_ROW)
        *number = sqlite3_column_int(query, 0);
    return status == SQLITE_OK ? sqlite3_finalize(query) : status;
}

static bool has_checksums(sqlite3 *db)
{
    int count = 0;

    query_number(db, "SELECT count(*) FROM sqlite_master WHERE name != 'records'", &count);
    return count;
}

/* SQLITE_ERROR: the schema is no longer the one that was written. */
static bool is_corrupt(int status)
{
    return status == SQLITE_CORRUPT || status == SQLITE_NOTADB || status == SQLITE_ERROR;
}

static int connect_and_check(sqlite3 **db, const char *path, int *version)
{
    /* Records may hold keys, and SQLite would leave the file readable to all. */
    int file =
        strcmp(path, in_memory) ? open(path, O_RDONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600) : -1;
    int faults = 0;

    if (file >= 0)
        close(file);
    int status = sqlite3_open(path, db);
    if (status == SQLITE_OK)
        status = run(*db, "PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT");
    if (status == SQLITE_OK)
        status = query_number(*db, "PRAGMA user_version", version);
    if (status == SQLITE_OK)
        status = query_number(
            *db, "SELECT count(*) FROM pragma_quick_check WHERE quick_check != 'ok'", &faults);
    if (status == SQLITE_OK && !faults && *version == 0)
        status = run(*db, add_records);
    return faults ? SQLITE_CORRUPT : status;
}

/* `key` and `bytes` are NULL for a statement that does not take them. */
static int run_with(struct store *store, enum statement which, const char *key, const void *bytes,
                    size_t size)
{
    sqlite3_stmt **statement = &store->statements[which];
    int status = *statement
                     ? SQLITE_OK
                     : sqlite3_prepare_v2(store->db, statement_texts[which], -1, statement, NULL);

    if (status != SQLITE_OK)
        return status;
    if (key)
        sqlite3_bind_text(*statement, 1, key, -1, SQLITE_STATIC);
    if (bytes)
        sqlite3_bind_blob64(*statement, 2, bytes, size, SQLITE_STATIC);
    sqlite3_step(*statement);
    return sqlite3_reset(*statement);
}

static int write_change(struct store *store, const struct change *change)
{
    if (!change->value)
        return run_with(store, ERASE, change->key, NULL, 0);
    uint64_t checksum = htobe64(record_checksum(change->key, change->value));
    int status = run_with(store, PUT, change->key, change->value->bytes, change->value->size);

    return status == SQLITE_OK
               ? run_with(store, PUT_CHECKSUM, change->key, &checksum, sizeof(checksum))
               : status;
}

bool store_write(struct store *store, const struct batch *batch, struct error *error)
{
    int status = run_with(store, BEGIN, NULL, NULL, 0);

    if (status == SQLITE_OK && !store->has_written && !has_checksums(store->db))
        status = run(store->db, add_checksums);
    for (size_t i = 0; status == SQLITE_OK && i < batch->changes.count; i++)
        status = write_change(store, &batch->changes.items[i]);
    if (status == SQLITE_OK)
        status = run_with(store, COMMIT, NULL, NULL, 0);
    store->has_written |= status == SQLITE_OK;
    if (status == SQLITE_OK)
        return true;
    run(store->db, "ROLLBACK");
    return fail(error, "cannot write the store: %s", sqlite3_errstr(status));
}

static bool connect_again(struct store *store, struct error *error)
{
    int status = connect_and_check(&store->db, store->path, &(int){0});

    return status == SQLITE_OK ||
           fail(error, "cannot open %s: %s", store->path, sqlite3_errstr(status));
}

static char *unused_path(const char *path, const char *label)
{
    char *unused = xasprintf("%s.%s", path, label);

    for (unsigned number = 2; access(unused, F_OK) == 0; number++) {
        free(unused);
        unused = xasprintf("%s.%s.%u", path, label, number);
    }
    return unused;
}

/* A crash leaves the old file or the new, and never an empty store that passes for sound. */
static bool replace_file(struct store *store, const char *aside, const struct batch *records,
                         struct error *error)
{
    struct store next = {.path = xasprintf("%s.new", store->path)};

    unlink(next.path);
    bool good = connect_again(&next, error) && store_write(&next, records, error);
    disconnect(&next);
    if (good) {
        disconnect(store);
        good = (link(store->path, aside) == 0 && rename(next.path, store->path) == 0) ||
               fail(error, "cannot keep it as %s: %s", aside, strerror(errno));
        good = connect_again(store, good ? error : &(struct error){0}) && good;
    }
    unlink(next.path);
    free(next.path);
    return good;
}

/* Adds the record "local/set-aside" to `records`, and makes them all that the store holds. */
static bool set_aside(struct store *store, const char *label, const char *reason,
                      struct batch *records, struct error *error)
{
    Smd__SetAside notice = SMD__SET_ASIDE__INIT;
    bool good;

    notice.path = unused_path(store->path, label);
    notice.reason = (char *)reason;
    batch_add_message(records, SET_ASIDE_KEY, &notice.base);
    if (strcmp(store->path, in_memory) == 0)
        good = run(store->db, "DELETE FROM records") == SQLITE_OK &&
               store_write(store, records, error);
    else
        good = replace_file(store, notice.path, records, error);
    if (good)
        log_warning("%s %s; it is kept as %s", store->path, reason, notice.path);
    else
        fail_within(error, "%s %s, and cannot be set aside", store->path, reason);
    free(notice.path);
    return good;
}

bool store_set_aside_foreign(struct store *store, const char *reason, struct error *error)
{
    struct batch *records = batch_new();
    bool good = set_aside(store, "foreign", reason, records, error);

    batch_unref(records);
    return good;
}

static bool set_aside_unreadable(struct store *store, struct batch *records, struct error *error)
{
    losses_record(&(struct losses){.unnamed = true}, records);
    return set_aside(store, "corrupt", "is corrupt, and cannot be read", records, error);
}

static bool prepare(struct store *store, struct error *error)
{
    int version = 0;
    int status = connect_and_check(&store->db, store->path, &version);

    if (status == SQLITE_BUSY)
        return fail(error, "%s is in use by another smd; give each its own --state-dir",
                    store->path);
    if (version > STORE_VERSION)
        return fail(error, "%s has format %d, from a later smd; this one reads up to format %d",
                    store->path, version, STORE_VERSION);
    if (!is_corrupt(status))
        return status == SQLITE_OK ||
               fail(error, "cannot open %s: %s", store->path, sqlite3_errstr(status));
    struct batch *records = batch_new();
    bool good = set_aside_unreadable(store, records, error);
    batch_unref(records);
    return good;
}

struct store *store_open(const char *path, struct error *error)
{
    struct store *store = NEW(struct store);

    store->path = xstrdup(path);
    if (prepare(store, error))
        return store;
    store_close(store);
    return NULL;
}

void store_close(struct store *store)
{
    if (!store)
        return;
    disconnect(store);
    free(store->path);
    free(store);
}

/* The query gives a key, a value, and whether that value stands for none. */
static int read_rows(sqlite3 *db, const char *sql, struct batch *rows)
{
    sqlite3_stmt *query;
    int status = sqlite3_prepare_v2(db, sql, -1, &query, NULL);

    while (status == SQLITE_OK && sqlite3_step(query) == SQLITE_ROW) {
        const char *key = (const char *)sqlite3_column_text(query, 0);
        const void *bytes = sqlite3_column_blob(query, 1);
        struct blob *value = blob_copy(bytes, (size_t)sqlite3_column_bytes(query, 1));

        batch_add(rows, key ? key : "", sqlite3_column_int(query, 2) ? NULL : value, true);
        blob_unref(value);
    }
    return status == SQLITE_OK ? sqlite3_finalize(query) : status;
}

/* Where the disk takes no writes, the member goes on from memory with the sound records. False if
 * too many are damaged to trust any. */
static bool check(struct store *store, struct batch *records, const struct batch *checksums)
{
    struct losses losses = {0};
    bool any_unchecked = false;
    struct error error;
    char lost[160];

    checksums_sift(records, checksums, &losses);
    EACH(checksum, checksums->changes)
        any_unchecked |= !checksum->value;
    if (losses.named.count && !losses.unnamed) {
        losses_describe(&losses, lost, sizeof(lost));
        losses_record(&losses, records);
        char *reason = xasprintf("is corrupt, in %s", lost);
        if (!set_aside(store, "corrupt", reason, records, &error))
            log_error("%s", error.text);
        free(reason);
    } else if (!losses.unnamed && any_unchecked && !store_write(store, records, &error)) {
        log_error("%s; its records have no checksums yet", error.text);
    }
    bool is_usable = !losses.unnamed;
    losses_clear(&losses);
    return is_usable;
}

struct batch *store_load(struct store *store, struct error *error)
{
    struct batch *records = batch_new(), *checksums = batch_new();
    int status = read_rows(store->db, "SELECT key, value, 0 FROM records", records);
    bool good = true;

    if (status == SQLITE_OK)
        status =
            read_rows(store->db,
                      has_checksums(store->db) ? "SELECT key, value, value IS NULL FROM checksums"
                                               : "SELECT key, NULL, 1 FROM records",
                      checksums);
    if (status == SQLITE_OK && !check(store, records, checksums))
        status = SQLITE_CORRUPT;
    if (status != SQLITE_OK) {
        batch_unref(records);
        records = batch_new();
        good = is_corrupt(status)
                   ? set_aside_unreadable(store, records, error)
                   : fail(error, "cannot read the store: %s", sqlite3_errstr(status));
    }
    batch_unref(checksums);
    if (good)
        return records;
    batch_unref(records);
    return NULL;
}
