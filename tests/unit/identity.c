/* Another cluster's state changes nothing, and this cluster's is never taken for it. */
#include "smd/state/records.h"
#include "sync/backup.h"
#include "tests/support/fabrics.h"
#include "tests/support/store_rig.h"

/* How the other cluster's store differs from what a cluster on this very fabric would leave. */
enum {
    OTHER_PORTS = 1, /* its fabric had other GUIDs */
    SAME_HOST = 2,   /* but h4 itself was on it, and has been moved */
    NO_IDENTITY = 4, /* the last release wrote it */
    FAR_AHEAD = 8    /* it has more than 512 versions */
};

static struct batch *disguise(struct batch *records, unsigned how, uint64_t own)
{
    struct batch *result = batch_new();

    EACH(record, records->changes) {
        enum record_type type = record_type_of(record->key);
        uint64_t guid = record_key_guid(record->key);
        bool moves = how & OTHER_PORTS && (type == RECORD_LID || type == RECORD_MEMBER) &&
                     !(how & SAME_HOST && guid == own);

        if (type != RECORD_CLUSTER || !(how & NO_IDENTITY))
            batch_add(result, moves ? record_key(type, guid + 0x70000).text : record->key,
                      record->value, true);
    }
    batch_unref(records);
    return result;
}

/* Runs h4 alone on a fabric of its own, and gives the rig a new one. */
static void give_third_a_foreign_store(unsigned how)
{
    devices.master = third;
    site_start(third);
    stores_settle_under(third);
    devices_run("policy-confirm", "{}");
    site_set(third, "qos", "true");
    for (unsigned i = 0; i < (how & FAR_AHEAD ? 520 : 1); i++) {
        site_set(third, "max_vls", i % 2 ? "4" : "2");
        devices_run("reload", "{}");
    }
    devices_run("partition-create", "{\"pkey\": 6, \"members\": [\"h5\"]}");
    site_kill(third);
    struct batch *records = disguise(stores_read(third), how, third->port.guid);
    stores_tear_down(NULL);
    stores_set_up(NULL);
    world_run(devices.world, 777);
    stores_replace(third, records);
    batch_unref(records);
}

static void start_with_partitions(void)
{
    devices_start();
    stores_make_partitions();
}

static void assert_third_joined_harmlessly(void)
{
    stores_settle_under(third);
    stores_assert_partitions();
    assert_int_equal(devices.hardware->sets[UMAD_SM_ATTR_PKEY_TABLE], 0);
    assert_true(devices_says(third, "status", "\"forked\":false"));
    assert_int_equal(cluster_id(third->member->cluster),
                     cluster_id(devices.master->member->cluster));
    assert_true(stores_is_set_aside(third, ".foreign"));
    assert_false(stores_is_set_aside(devices.master, ".foreign") ||
                 stores_is_set_aside(devices.standby, ".foreign"));
    assert_true(devices_says(devices.standby, "status", "h4 has set a store aside"));
    assert_int_equal(devices_events("h4 has set its store aside"), 1);
}

static void forget_writes(void)
{
    memset(devices.hardware->sets, 0, sizeof(devices.hardware->sets));
}

static const unsigned kinds[] = {0,           NO_IDENTITY,
                                 OTHER_PORTS, OTHER_PORTS | NO_IDENTITY | SAME_HOST,
                                 FAR_AHEAD,   FAR_AHEAD | NO_IDENTITY};

static void start_over(void)
{
    stores_tear_down(NULL);
    stores_set_up(NULL);
}

static void a_foreign_store_beside_a_running_cluster(void **state)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++, start_over()) {
        give_third_a_foreign_store(kinds[i]);
        start_with_partitions();
        forget_writes();
        site_start(third);
        assert_third_joined_harmlessly();
        assert_int_equal(devices.hardware->sets[UMAD_SM_ATTR_SLVL_TABLE], 0);
    }
}

/* The cluster has known h4 with a store of its own, and is down. */
static void prepare_cold_start(unsigned how)
{
    give_third_a_foreign_store(how);
    struct batch *foreign = stores_read(third);
    stores_replace(third, NULL);
    start_with_partitions();
    site_start(third);
    stores_settle_under(third);
    site_kill(third);
    site_kill(devices.master);
    site_kill(devices.standby);
    stores_replace(third, foreign);
    batch_unref(foreign);
    forget_writes();
}

static void a_foreign_store_that_starts_with_the_others(void **state)
{
    for (size_t i = 0; i < COUNT_OF(kinds) - 2; i++, start_over()) {
        prepare_cold_start(kinds[i]);
        site_start(third);
        site_start(devices.master);
        site_start(devices.standby);
        assert_third_joined_harmlessly();
        assert_int_equal(devices.hardware->sets[UMAD_SM_ATTR_SLVL_TABLE], 0);
    }
}

static void a_foreign_store_that_starts_first(void **state)
{
    for (size_t i = 0; i < COUNT_OF(kinds) - 2; i++, start_over()) {
        prepare_cold_start(kinds[i]);
        site_start(third);
        stores_settle_under(third);
        assert_int_equal(stores_is_set_aside(third, ".foreign"), !!(kinds[i] & OTHER_PORTS));
        site_start(devices.master);
        world_run(devices.world, 3000);
        site_start(devices.standby);
        stores_settle_under(third);
        stores_assert_partitions();
        assert_int_equal(devices.hardware->sets[UMAD_SM_ATTR_PKEY_TABLE], 0);
        assert_true(stores_is_set_aside(third, ".foreign"));
        assert_false(stores_is_set_aside(devices.master, ".foreign"));
        assert_true(devices_says(third, "partition-list", "five"));
    }
}

static void the_warning_ends_when_the_file_is_removed(void **state)
{
    give_third_a_foreign_store(OTHER_PORTS);
    start_with_partitions();
    site_start(third);
    stores_settle_under(third);
    assert_true(devices_says(devices.master, "health", ".db.foreign"));
    stores_remove_set_aside(third, ".foreign");
    world_run(devices.world, 3000);
    assert_false(devices_says(devices.master, "health", ".db.foreign"));
}

static void two_that_were_each_alone_become_one_cluster(void **state)
{
    site_start(devices.standby);
    stores_settle_under(devices.standby);
    site_kill(devices.standby);
    site_start(devices.master);
    stores_settle_under(devices.master);
    devices_run("policy-confirm", "{}");
    stores_make_partitions();
    site_kill(devices.master);

    site_start(devices.standby);
    stores_settle_under(devices.standby);
    site_start(devices.master);
    stores_settle_under(devices.master);
    assert_false(stores_is_set_aside(devices.master, ".foreign"));
    devices_fail_over();
    devices_bounce("h3");
    devices_settle();
    stores_assert_partitions();
}

static void assert_nothing_set_aside(void)
{
    for (size_t i = 0; i < devices.world->site_count; i++)
        assert_false(stores_is_set_aside(&devices.world->sites[i], ".foreign"));
}

static void released_stores_that_are_adopted_apart_are_one_cluster(void **state)
{
    struct site *const sites[] = {devices.master, devices.standby};

    devices_start();
    site_kill(sites[0]);
    site_kill(sites[1]);
    for (size_t i = 0; i < COUNT_OF(sites); i++) {
        struct batch *records = disguise(stores_read(sites[i]), NO_IDENTITY, 0);

        stores_replace(sites[i], records);
        batch_unref(records);
        site_start(sites[i]);
        stores_settle_under(sites[i]);
        site_kill(sites[i]);
    }
    devices_start();
    stores_settle_under(sites[0]);
    assert_nothing_set_aside();
}

static void a_backup_on_a_new_host_continues_the_cluster(void **state)
{
    start_with_partitions();
    uint64_t id = cluster_id(devices.master->member->cluster);
    json_t *saved = site_command(devices.master, "backup", "{}", &(struct error){""});
    struct batch *backup = backup_to_records(saved, &(struct error){""});
    json_decref(saved);
    site_kill(devices.master);
    site_kill(devices.standby);
    stores_replace(devices.master, NULL);
    stores_replace(third, backup);
    batch_unref(backup);
    site_start(third);
    stores_settle_under(third);
    site_start(devices.master);
    site_start(devices.standby);
    stores_settle_under(third);
    assert_int_equal(cluster_id(devices.master->member->cluster), id);
    stores_assert_partitions();
    assert_nothing_set_aside();
}

static void one_survivor_refills_members_that_began_again_without_it(void **state)
{
    start_with_partitions();
    site_start(third);
    stores_settle_under(third);
    site_kill(devices.standby);
    site_kill(devices.master);
    site_kill(third);
    stores_replace(devices.master, NULL);
    stores_replace(third, NULL);
    site_set(devices.master, "partitions", "");
    site_start(third);
    site_start(devices.master);
    stores_settle_under(third);
    site_start(devices.standby);
    stores_settle_under(third);
    assert_false(stores_is_set_aside(devices.standby, ".foreign"));
    assert_true(devices_says(third, "partition-list", "five"));
    stores_assert_partitions();
}

static void a_cluster_that_is_born_split_merges(void **state)
{
    hardware_unplug(devices.hardware, test_port(devices.fabric, "spine0", 1));
    hardware_unplug(devices.hardware, test_port(devices.fabric, "spine1", 1));
    devices_start();
    assert_true(devices.master->serving_since && devices.standby->serving_since);
    hardware_plug(devices.hardware, test_port(devices.fabric, "spine0", 1));
    hardware_plug(devices.hardware, test_port(devices.fabric, "spine1", 1));
    stores_settle_under(devices.master);
    assert_nothing_set_aside();
}

/* It mirrors nothing, so it holds the first policy version before its peers have said that they do.
 */
static void an_observer_takes_no_policy_for_another_clusters(void **state)
{
    for (millis delay = 0; delay < 100; delay += 25, start_over()) {
        devices_start();
        world_run(devices.world, delay);
        site_set(third, "routing_engine", "updn");
        third->settings.observe = true;
        site_start(third);
        world_run(devices.world, 1000);
        assert_true(devices_says(third, "observe", "\"routes_verify\":true"));
        assert_nothing_set_aside();
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(a_foreign_store_beside_a_running_cluster),
        STORE_TEST(a_foreign_store_that_starts_with_the_others),
        STORE_TEST(a_foreign_store_that_starts_first),
        STORE_TEST(the_warning_ends_when_the_file_is_removed),
        STORE_TEST(two_that_were_each_alone_become_one_cluster),
        STORE_TEST(released_stores_that_are_adopted_apart_are_one_cluster),
        STORE_TEST(a_backup_on_a_new_host_continues_the_cluster),
        STORE_TEST(one_survivor_refills_members_that_began_again_without_it),
        STORE_TEST(a_cluster_that_is_born_split_merges),
        STORE_TEST(an_observer_takes_no_policy_for_another_clusters),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
