#include "tests/support/store_rig.h"

#include <unistd.h>

#include <sqlite3.h>

#include "fabric/pkeys.h"
#include "tests/support/scratch.h"

struct site *third;

static char *folder;

struct path {
    char text[128];
};

static struct path path_of(const struct site *site, const char *suffix)
{
    struct path path;

    snprintf(path.text, sizeof(path.text), "%s/%jx.db%s", folder, (uintmax_t)site->port.guid,
             suffix);
    return path;
}

static void open_again(struct site *site)
{
    site->store = store_open(path_of(site, "").text, &(struct error){""});
    assert_non_null(site->store);
}

void stores_replace(struct site *site, const struct batch *records)
{
    store_close(site->store);
    unlink(path_of(site, "").text);
    open_again(site);
    assert_true(!records || store_write(site->store, records, &(struct error){""}));
}

int stores_set_up(void **state)
{
    devices_set_up(state);
    third = world_add_site(devices.world, "h4", 15);
    folder = scratch_new();
    for (size_t i = 0; i < devices.world->site_count; i++)
        stores_replace(&devices.world->sites[i], NULL);
    return 0;
}

int stores_tear_down(void **state)
{
    devices_tear_down(state);
    scratch_free(folder);
    return 0;
}

struct batch *stores_read(struct site *site)
{
    return store_load(site->store, &(struct error){""});
}

static void flip_last_bit(sqlite3_context *call, int count, sqlite3_value **values)
{
    int size = sqlite3_value_bytes(*values);
    uint8_t *bytes = xmemdup(sqlite3_value_blob(*values), (size_t)size);

    bytes[size - 1] ^= 1;
    sqlite3_result_blob(call, bytes, size, free);
}

void stores_damage(struct site *site, const char *pattern)
{
    char *sql = xasprintf(
        "UPDATE records SET value = flip(value) WHERE key LIKE '%s' AND length(value)", pattern);
    sqlite3 *db;

    store_close(site->store);
    sqlite3_open(path_of(site, "").text, &db);
    sqlite3_create_function(db, "flip", 1, SQLITE_UTF8, NULL, flip_last_bit, NULL, NULL);
    assert_int_equal(sqlite3_exec(db, sql, NULL, NULL, NULL), SQLITE_OK);
    assert_true(sqlite3_changes(db) > 0);
    sqlite3_close(db);
    free(sql);
    open_again(site);
}

bool stores_is_set_aside(const struct site *site, const char *suffix)
{
    return access(path_of(site, suffix).text, F_OK) == 0;
}

void stores_remove_set_aside(const struct site *site, const char *suffix)
{
    assert_int_equal(unlink(path_of(site, suffix).text), 0);
}

void stores_make_partitions(void)
{
    char *text =
        xasprintf("Default=0x7fff, ipoib: ALL=limited, 0x%jx=full, 0x%jx=full, 0x%jx=full;\n"
                  "five=5: 0x%jx=full;\n",
                  (uintmax_t)devices_host("h0")->guid, (uintmax_t)devices_host("h2")->guid,
                  (uintmax_t)devices_host("h4")->guid, (uintmax_t)devices_host("h1")->guid);

    devices_partition(text);
    devices_run("partition-create", "{\"pkey\": 6, \"members\": [\"h3\"]}");
    world_run(devices.world, 500);
    free(text);
}

enum membership stores_membership(const char *host, uint16_t pkey)
{
    return port_membership(devices.fabric, devices_host(host), pkey);
}

void stores_assert_partitions(void)
{
    assert_int_equal(stores_membership("h1", 5), FULL_MEMBER);
    assert_int_equal(stores_membership("h3", 6), FULL_MEMBER);
    assert_int_equal(stores_membership("h5", 5) | stores_membership("h5", 6), NOT_A_MEMBER);
}

void stores_settle_under(struct site *master)
{
    world_run(devices.world, 3000);
    devices_settle();
    assert_ptr_equal(world_master(devices.world), master);
}
