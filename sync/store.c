#include "sync/store.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include <sqlite3.h>

#include "base/log.h"

enum { STORE_VERSION = 1 };

struct store {
    sqlite3 *db;
};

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

static int connect_and_check(struct store *store, const char *path, int *version)
{
    int faults = 0;
    int status = sqlite3_open(path, &store->db);

    if (status == SQLITE_OK)
        status = run(store->db, "PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT");
    if (status == SQLITE_OK)
        status = query_number(store->db, "PRAGMA user_version", version);
    if (status == SQLITE_OK)
        status = query_number(store->db,
                              "SELECT count(*) FROM pragma_quick_check WHERE quick_check != 'ok'",
                              &faults);
    return faults ? SQLITE_CORRUPT : status;
}

/* Records may hold keys, and SQLite would leave the file readable to all. */
static void create_private(const char *path)
{
    int file = strcmp(path, ":memory:") ? open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600) : -1;

    if (file >= 0)
        close(file);
}

static bool set_aside(struct store *store, const char *path, struct error *error)
{
    char *aside = xasprintf("%s.corrupt", path);

    sqlite3_close(store->db);
    store->db = NULL;
    bool good = rename(path, aside) == 0 ||
                fail(error, "%s is corrupt, and cannot be renamed: %s", path, strerror(errno));
    if (good)
        log_warning("%s is corrupt: kept as %s; starting without it", path, aside);
    free(aside);
    create_private(path);
    return good;
}

static bool prepare(struct store *store, const char *path, struct error *error)
{
    int version = 0;

    create_private(path);
    int status = connect_and_check(store, path, &version);
    if (status == SQLITE_CORRUPT || status == SQLITE_NOTADB) {
        if (!set_aside(store, path, error))
            return false;
        status = connect_and_check(store, path, &version);
    }
    if (status == SQLITE_BUSY)
        return fail(error, "%s is in use by another smd; give each its own --state-dir", path);
    if (version > STORE_VERSION)
        return fail(error, "%s has format %d, from a later smd; this one reads up to format %d",
                    path, version, STORE_VERSION);
    if (status == SQLITE_OK && version == 0)
        status = run(store->db, "BEGIN; CREATE TABLE records (key TEXT PRIMARY KEY, value BLOB)"
                                " WITHOUT ROWID; PRAGMA user_version = 1; COMMIT");
    return status == SQLITE_OK || fail(error, "cannot open %s: %s", path, sqlite3_errstr(status));
}

struct store *store_open(const char *path, struct error *error)
{
    struct store *store = NEW(struct store);

    if (prepare(store, path, error))
        return store;
    store_close(store);
    return NULL;
}

void store_close(struct store *store)
{
    if (store)
        sqlite3_close(store->db);
    free(store);
}

struct batch *store_load(struct store *store, struct error *error)
{
    struct batch *batch = batch_new();
    sqlite3_stmt *query;
    int status = sqlite3_prepare_v2(store->db, "SELECT key, value FROM records", -1, &query, NULL);

    while (status == SQLITE_OK && sqlite3_step(query) == SQLITE_ROW) {
        const void *bytes = sqlite3_column_blob(query, 1);
        struct blob *value = blob_copy(bytes, (size_t)sqlite3_column_bytes(query, 1));

        batch_add(batch, (const char *)sqlite3_column_text(query, 0), value, true);
        blob_unref(value);
    }
    if (status == SQLITE_OK && (status = sqlite3_finalize(query)) == SQLITE_OK)
        return batch;
    fail(error, "cannot read the store: %s", sqlite3_errstr(status));
    batch_unref(batch);
    return NULL;
}

static int write_changes(sqlite3 *db, const struct batch *batch)
{
    sqlite3_stmt *put = NULL, *erase = NULL;
    int status = sqlite3_prepare_v2(db, "REPLACE INTO records VALUES (?, ?)", -1, &put, NULL);

    if (status == SQLITE_OK)
        status = sqlite3_prepare_v2(db, "DELETE FROM records WHERE key = ?", -1, &erase, NULL);
    for (size_t i = 0; status == SQLITE_OK && i < batch->changes.count; i++) {
        const struct change *change = &batch->changes.items[i];
        sqlite3_stmt *statement = change->value ? put : erase;

        sqlite3_bind_text(statement, 1, change->key, -1, SQLITE_STATIC);
        if (change->value)
            sqlite3_bind_blob64(put, 2, change->value->bytes, change->value->size, SQLITE_STATIC);
        sqlite3_step(statement);
        status = sqlite3_reset(statement);
    }
    sqlite3_finalize(put);
    sqlite3_finalize(erase);
    return status;
}

bool store_write(struct store *store, const struct batch *batch, struct error *error)
{
    int status = run(store->db, "BEGIN");

    if (status == SQLITE_OK)
        status = write_changes(store->db, batch);
    if (status == SQLITE_OK)
        status = run(store->db, "COMMIT");
    if (status == SQLITE_OK)
        return true;
    run(store->db, "ROLLBACK");
    return fail(error, "cannot write the store: %s", sqlite3_errstr(status));
}
