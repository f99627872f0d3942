/* A damaged record is set aside and named, and never gives a port a key. */
#include "smd/state/records.h"
#include "tests/support/ipoib_hosts.h"
#include "tests/support/store_rig.h"

static void start_cluster(void)
{
    devices_start();
    stores_make_partitions();
    devices_run("partition-create", "{\"pkey\": 7, \"members\": [\"h5\"]}");
    devices_run("drain", "{\"target\": \"spine1\"}");
    world_run(devices.world, 2000);
}

static void stop_both(void)
{
    site_stop(devices.standby);
    world_run(devices.world, 1000);
    site_stop(devices.master);
    world_run(devices.world, 1000);
    memset(devices.hardware->sets, 0, sizeof(devices.hardware->sets));
}

static void start_master_alone(void)
{
    devices.master->settings.has_peers = false;
    site_start(devices.master);
    stores_settle_under(devices.master);
}

/* It comes back with the default key alone, as a full member. */
static void reboot(const char *host)
{
    hardware_reboot(devices.hardware, port_node(devices.fabric, devices_host(host)));
    world_run(devices.world, 2000);
    devices_converge();
}

static bool policy_is_lost(void)
{
    return devices_says(devices.master, "status", "\"policy_lost\":true");
}

static void assert_keys_are_given_again(void)
{
    assert_false(policy_is_lost());
    reboot("h1");
    reboot("h3");
    devices_settle();
    stores_assert_partitions();
    assert_int_equal(stores_membership("h5", 7), FULL_MEMBER);
    assert_int_equal(stores_membership("h3", PKEY_DEFAULT), LIMITED_MEMBER);
}

/* The first key of that type, which the caller frees, or NULL. */
static char *stored_key(struct site *site, enum record_type type)
{
    struct batch *records = stores_read(site);
    char *key = NULL;

    EACH(record, records->changes)
        if (!key && record_type_of(record->key) == type && record->value->size)
            key = xstrdup(record->key);
    batch_unref(records);
    return key;
}

/* The notice of a store that was set aside is replaced by that of the next. */
static void damage_each_type(struct site *site, void (*start_again)(void))
{
    unsigned types = 0;

    for (enum record_type type = 0; type < RECORD_TYPES; type++) {
        stop_both();
        char *key =
            type == RECORD_SET_ASIDE || type == RECORD_DAMAGE ? NULL : stored_key(site, type);
        if (key)
            stores_damage(site, key);
        start_again();
        if (!key)
            continue;
        types++;
        assert_true(devices_says(site, "status", key));
        assert_int_equal(devices.hardware->sets[UMAD_SM_ATTR_PKEY_TABLE], 0);
        assert_keys_are_given_again();
        stores_remove_set_aside(site, ".corrupt");
        free(key);
    }
    assert_in_range(types, 10, RECORD_TYPES);
}

static void start_both(void)
{
    devices_start();
    stores_settle_under(devices.master);
}

static void any_record_of_the_master_is_mended(void **state)
{
    start_cluster();
    damage_each_type(devices.master, start_both);
    assert_true(devices_says(devices.master, "routing", "spine1"));
}

static void any_record_of_a_standby_is_mended(void **state)
{
    start_cluster();
    damage_each_type(devices.standby, start_both);
}

static void a_lone_member_has_a_second_copy_of_the_policy(void **state)
{
    const char *const keys[] = {"policy/%",        "local/policy", "tenant/%6",
                                "local/tenant/%6", "tenants/seen", "local/tenants-seen"};

    start_cluster();
    site_kill(devices.standby);
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        site_kill(devices.master);
        stores_damage(devices.master, keys[i]);
        start_master_alone();
        assert_keys_are_given_again();
    }
}

static void lose_both_copies(const char *pattern)
{
    start_cluster();
    stop_both();
    stores_damage(devices.master, pattern);
    start_master_alone();
    assert_true(policy_is_lost());
    assert_true(devices_says(devices.master, "health", "critical"));
    assert_int_equal(devices.hardware->sets[UMAD_SM_ATTR_PKEY_TABLE], 0);
    stores_assert_partitions();
}

static void a_lost_policy_does_not_open_the_fabric(void **state)
{
    devices_partition("Default=0x7fff: ALL=full;\n");
    start_cluster();
    stop_both();
    stores_damage(devices.master, "%policy%");
    site_set(devices.master, "partitions", "");
    start_master_alone();
    assert_true(policy_is_lost());
    assert_int_equal(devices.hardware->sets[UMAD_SM_ATTR_PKEY_TABLE], 0);
    reboot("h5");
    assert_int_equal(stores_membership("h5", PKEY_DEFAULT), LIMITED_MEMBER);
}

static void a_lost_partition_comes_back_from_a_peer(void **state)
{
    struct error error;

    lose_both_copies("%tenant/%6");
    assert_null(site_command(devices.master, "partition-create",
                             "{\"pkey\": 6, \"members\": [\"h5\"]}", &error));
    assert_contains(error.text, "damage");
    site_start(devices.standby);
    stores_settle_under(devices.master);
    assert_keys_are_given_again();
    assert_true(devices_says(devices.master, "partition-list", "0x0006"));
}

static void the_operator_can_accept_the_loss(void **state)
{
    lose_both_copies("%tenant/%6");
    devices_run("policy-confirm", "{}");
    assert_false(policy_is_lost());
    devices_run("partition-create", "{\"pkey\": 6, \"members\": [\"h3\"]}");
    assert_keys_are_given_again();
}

static void a_group_that_is_made_again_has_its_stored_members(void **state)
{
    ipoib_hosts hosts = {0};

    devices_start();
    ipoib_hosts_add(&hosts, devices.world, "h1");
    ipoib_hosts_add(&hosts, devices.world, "h5");
    ipoib_hosts_run(&hosts, devices.world, 1000);
    stop_both();
    stores_damage(devices.master, "sa/group/%");
    start_master_alone();
    bool hear = ipoib_hosts_hear_each_other(&hosts, devices.world, &(struct error){0});
    devices.world->host_receives = NULL;
    free(hosts.items);
    assert_true(hear);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(any_record_of_the_master_is_mended),
        STORE_TEST(any_record_of_a_standby_is_mended),
        STORE_TEST(a_lone_member_has_a_second_copy_of_the_policy),
        STORE_TEST(a_lost_policy_does_not_open_the_fabric),
        STORE_TEST(a_lost_partition_comes_back_from_a_peer),
        STORE_TEST(a_group_that_is_made_again_has_its_stored_members),
        STORE_TEST(the_operator_can_accept_the_loss),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
