/* Stores that are lost, damaged, or another cluster's. */
#include <stdio.h>
#include <unistd.h>

#include <sqlite3.h>

#include "smd/state/records.h"
#include "tests/simulation/run.h"

/* What the other cluster left, and the same with the GUIDs of another fabric. Both let h5 in. */
static struct batch *twin, *stranger;

static void command(struct site *site, const char *name, const char *arguments)
{
    json_t *result = site_command(site, name, arguments, &(struct error){0});

    if (!result)
        abort();
    json_decref(result);
}

void stores_prepare(void)
{
    struct world *world = world_new(test_fat_tree(3, 2, 2), 0);
    struct site *site = world_add_site(world, "h4", 15);

    world->now /= 2;
    site_set(site, "subnet_timeout", "12");
    site_start(site);
    world_run(world, 3000);
    command(site, "policy-confirm", "{}");
    command(site, "partition-create", "{\"pkey\": 6, \"members\": [\"h5\"]}");
    site_kill(site);
    twin = store_load(site->store, &(struct error){0});
    world_free(world);
    stranger = batch_new();
    EACH(record, twin->changes) {
        enum record_type type = record_type_of(record->key);
        bool moves = type == RECORD_LID || type == RECORD_MEMBER;

        batch_add(stranger,
                  moves ? record_key(type, record_key_guid(record->key) + 0x70000).text
                        : record->key,
                  record->value, true);
    }
}

/* Stores are in memory until one is spoiled. The caller frees the path. */
static char *close_as_file(struct run *run, struct site *site, const struct batch *records)
{
    char *path = run_path(run, site, "db");

    store_close(site->store);
    unlink(path);
    struct store *file = store_open(path, &(struct error){0});
    if (!store_write(file, records, &(struct error){0}))
        abort();
    store_close(file);
    return path;
}

/* Takes over the path. */
static void reopen(struct run *run, struct site *site, char *path)
{
    site->store = store_open(path, &(struct error){0});
    run->stores[site - run->world->sites].must_be_named = true;
    free(path);
}

static void flip_bit(struct run *run, struct site *site, const struct batch *records)
{
    const struct change *record =
        &records->changes.items[roll(run, (unsigned)records->changes.count)];
    size_t size = record->value->size;
    sqlite3_stmt *update;
    sqlite3 *db;

    if (!size)
        return;
    char *path = close_as_file(run, site, records);
    uint8_t *bytes = xmemdup(record->value->bytes, size);
    unsigned bit = roll(run, 8 * (unsigned)size);
    note(run, FAULT_STORE_FLIPPED, record->key);
    bytes[bit / 8] ^= 1 << bit % 8;
    sqlite3_open(path, &db);
    sqlite3_prepare_v2(db, "UPDATE records SET value = ? WHERE key = ?", -1, &update, NULL);
    sqlite3_bind_blob64(update, 1, bytes, size, free);
    sqlite3_bind_text(update, 2, record->key, -1, SQLITE_STATIC);
    sqlite3_step(update);
    sqlite3_finalize(update);
    sqlite3_close(db);
    reopen(run, site, path);
}

static void overwrite_with_rubbish(struct run *run, struct site *site)
{
    char *path = run_path(run, site, "db");

    note(run, FAULT_STORE_UNREADABLE, site->settings.name);
    store_close(site->store);
    FILE *file = fopen(path, "w");
    fprintf(file, "%4096s", "no database");
    fclose(file);
    reopen(run, site, path);
}

/* A member without a store has only the keys of its file. If those never came into force, it holds
 * an election of its own. With every store gone, they may also be ahead of the ports'. */
static bool may_lose(const struct run *run)
{
    return !run->has_keys ||
           (!run->store_was_lost && run->world->sites->settings.sm_key == FIRST_SM_KEY);
}

void spoil_store(struct run *run, struct site *site)
{
    bool *was_spoiled = &run->stores[site - run->world->sites].was_spoiled;
    unsigned way = roll(run, 5);

    if (*was_spoiled || (way < 3 && !may_lose(run)))
        return;
    *was_spoiled = true;
    run->store_was_lost |= way < 3;
    if (way == 0) {
        note(run, FAULT_STORE_WIPED, site->settings.name);
        site_lose_store(site);
    } else if (way == 1) {
        overwrite_with_rubbish(run, site);
    } else if (way == 2) {
        note(run, FAULT_STORE_OF_OTHER_FABRIC, site->settings.name);
        reopen(run, site, close_as_file(run, site, stranger));
    } else {
        struct batch *records = store_load(site->store, &(struct error){0});

        if (records->changes.count)
            flip_bit(run, site, records);
        batch_unref(records);
    }
}

void plant_twin_store(struct run *run, struct site *site)
{
    note(run, FAULT_STORE_OF_OTHER_CLUSTER, site->settings.name);
    reopen(run, site, close_as_file(run, site, twin));
}

static bool names_own_store(struct site *site)
{
    json_t *status = status_of(site);
    char *text = json_dumps(json_object_get(json_object_get(status, "store"), "set_aside"), 0);
    char *name = xasprintf("/%s.db.", site->settings.name);
    bool does = strstr(text, name);

    free(name);
    free(text);
    json_decref(status);
    return does;
}

bool bad_stores_are_named(struct run *run, struct error *why)
{
    EACH_SITE(site, run)
        if (run->stores[site - run->world->sites].must_be_named &&
            !checked(STORE_IS_NAMED,
                     names_own_store(site) || fail(why, "%s's is not", site->settings.name), why))
            return false;
    return true;
}
