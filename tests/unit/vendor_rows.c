/* A device table is one row and the functions that it names. This test is built with the two rows
 * of tests/vendor_rows/, and holds all the code that is particular to them. */
#include "tests/support/device_rig.h"

#include "smd/sweep/tables.h"
#include "tests/support/fabrics.h"

enum { LONG_WHILE_MS = 120000, VENDOR = 0xff, LEAF_LINKS = 12 };

static struct block_range unless_known(const struct pass *pass, const struct port *port,
                                       enum table_id id)
{
    struct block_key key = table_key(pass->topology, port, id, 0, 0);

    return (struct block_range){0, !node_block(port_node(pass->topology, port), key)};
}

static struct block_range unread_features(const struct pass *pass, const struct port *port)
{
    return unless_known(pass, port, TABLE_FEATURES);
}

const struct table_plan features_plan = {.unread = unread_features};

bool offers_tuning(const struct topology *topology, const struct port *port)
{
    const uint8_t *features =
        node_block(port_node(topology, port), table_key(topology, port, TABLE_FEATURES, 0, 0));

    return features && features[0];
}

static struct block_range unread_tuning(const struct pass *pass, const struct port *port)
{
    return port->peer == NONE ? (struct block_range){0} : unless_known(pass, port, TABLE_TUNING);
}

static void plan_tuning(struct pass *pass, const struct port *port)
{
    table_want(pass, port, table_key(pass->topology, port, TABLE_TUNING, 0, 0),
               (uint8_t[BLOCK_SIZE]){1});
}

const struct table_plan tuning_plan = {.unread = unread_tuning, .plan_port = plan_tuning};

/* In the model the leaves are this vendor's, and the spines know nothing of it. */
static struct vendor_model {
    uint8_t tuned[128]; /* by port index */
    uint8_t count;
    const struct port *deaf; /* it agrees to a Set, and does nothing */
    unsigned asked_of_spines;
} model;

static uint8_t *tuned(const struct port *port)
{
    return &model.tuned[port_index(devices.fabric, port)];
}

static uint16_t answer(const struct port *entry, struct umad_smp *smp)
{
    const struct node *node = port_node(devices.fabric, entry);

    if (strncmp(node->description, "leaf", 4) != 0) {
        model.asked_of_spines += be16toh(smp->attr_id) == TUNING_ATTRIBUTE ? 1000 : 1;
        return UMAD_STATUS_ATTR_NOT_SUPPORTED;
    }
    if (be16toh(smp->attr_id) == FEATURES_ATTRIBUTE) {
        smp->data[0] = 1;
        return 0;
    }
    const struct port *port = node_port(devices.fabric, node, be32toh(smp->attr_mod) >> 8);
    if (smp->method == UMAD_METHOD_SET && port != model.deaf)
        *tuned(port) = smp->data[0];
    smp->data[0] = *tuned(port);
    smp->data[1] = ++model.count;
    return 0;
}

static void start(const struct port *deaf)
{
    model = (struct vendor_model){.deaf = deaf};
    *tuned(devices_facing("h1")) = 1;
    devices.hardware->answers_vendor = answer;
    devices_start();
}

static void only_the_difference_is_written_and_only_where_it_is_offered(void **state)
{
    start(NULL);
    assert_int_equal(*tuned(devices_facing("h5")), 1);
    assert_int_equal(devices.hardware->sets[VENDOR], LEAF_LINKS - 1);
    assert_int_equal(model.asked_of_spines, 2);
    assert_int_equal(devices_events("refuses"), 0);
    world_run(devices.world, LONG_WHILE_MS);
    assert_int_equal(devices.hardware->sets[VENDOR], LEAF_LINKS - 1);
}

static void a_new_master_neither_reads_nor_writes_it(void **state)
{
    start(NULL);
    size_t gets = devices.hardware->gets[VENDOR], sets = devices.hardware->sets[VENDOR];
    devices_fail_over();
    assert_int_equal(devices.hardware->gets[VENDOR], gets);
    assert_int_equal(devices.hardware->sets[VENDOR], sets);
}

static void it_is_restored_after_a_bounce_and_by_the_audit(void **state)
{
    start(NULL);
    *tuned(devices_facing("h3")) = *tuned(devices_facing("h5")) = 0;
    devices_bounce("h3");
    assert_int_equal(*tuned(devices_facing("h3")), 1);
    world_run(devices.world, LONG_WHILE_MS);
    assert_int_equal(*tuned(devices_facing("h5")), 1);
}

static void a_set_that_has_no_effect_is_named_once_and_left(void **state)
{
    start(devices_facing("h5"));
    size_t sets = devices.hardware->sets[VENDOR];
    world_run(devices.world, LONG_WHILE_MS);
    assert_int_equal(devices_events("VendorTuning (it agrees, and does not do it)"), 1);
    assert_int_equal(devices.hardware->sets[VENDOR], sets);
    assert_true(devices_carry("h1", "h5", 0xffff, 0));
}

static void sa_has_its_record(void **state)
{
    sa_packet request = sa_request(GET, TUNING_RECORD, 3), reply;

    start(NULL);
    wire_put(request.data, 2, port_end(devices.fabric, devices_facing("h5"))->lid);
    request.data[2] = devices_facing("h5")->number;
    assert_int_equal(devices_ask("h1", request, &reply), 0);
    assert_int_equal(reply.data[8], 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DEVICE_TEST(only_the_difference_is_written_and_only_where_it_is_offered),
        DEVICE_TEST(a_new_master_neither_reads_nor_writes_it),
        DEVICE_TEST(it_is_restored_after_a_bounce_and_by_the_audit),
        DEVICE_TEST(a_set_that_has_no_effect_is_named_once_and_left),
        DEVICE_TEST(sa_has_its_record),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
