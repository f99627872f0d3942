/* The poller, against performance agents that offer more, and less, than ibsim's. */
#include "smd/telemetry/poller.h"
#include "fabric/pkeys.h"
#include "smd/telemetry/records.h"
#include "tests/support/fabrics.h"
#include "tests/support/unit.h"
#include "tests/support/virtual_loop.h"

#include <infiniband/umad_types.h>

enum { HOSTS = 16, PORTS = 2 * (HOSTS + 8), NODES = HOSTS + 6, INTERVAL_MS = 1000 };
enum { EXTENDED = 1 << 9, WAIT = 1 << 12, ALL_EXTENDED = 1 << 1 };

static struct bench {
    struct mad_port port;
    millis clock;
    struct loop *loop;
    struct store *store;
    struct replica *replica;
    struct state *state;
    struct events *events;
    struct settings settings;
    struct poller *poller;
    bool is_busy;
    struct timer answer;
    VECTOR(struct umad_packet) answers;

    unsigned offers, offers_2, silent_lid;
    bool refuses_extended;
    uint64_t symbol_errors, waits;
    size_t queries, sets;
    ib_mad_addr_t last_address;
} bench;

static void fill_in(struct umad_packet *packet)
{
    uint8_t *attribute = (uint8_t *)packet + IB_PC_DATA_OFFS;

    if (packet->mad_hdr.method == UMAD_METHOD_SET) {
        assert_int_equal(field(attribute, IB_PC_COUNTER_SELECT_F), 0);
        assert_int_equal(field(attribute, IB_PC_COUNTER_SELECT2_F), 1);
        bench.sets++;
    } else if (be16toh(packet->mad_hdr.attr_id) == UMAD_ATTR_CLASS_PORT_INFO) {
        set_field(attribute, IB_CPI_CAPMASK_F, bench.offers);
        set_field(attribute, IB_CPI_CAPMASK2_F, bench.offers_2);
    } else if (be16toh(packet->mad_hdr.attr_id) == IB_GSI_PORT_COUNTERS) {
        set_field(attribute, IB_PC_ERR_SYM_F, (uint16_t)bench.symbol_errors);
        set_field(attribute, IB_PC_XMT_WAIT_F, (uint32_t)bench.waits);
    } else if (bench.refuses_extended) {
        packet->mad_hdr.status = htobe16(UMAD_STATUS_ATTR_NOT_SUPPORTED);
    } else {
        set_field64(attribute, IB_PC_EXT_ERR_SYM_F, bench.symbol_errors);
    }
    packet->mad_hdr.method = UMAD_METHOD_GET_RESP;
}

static bool take_query(struct mad_port *port, const ib_mad_addr_t *to, const void *bytes,
                       size_t size, unsigned timeout_ms, unsigned retries)
{
    assert_int_not_equal(timeout_ms, 0);
    bench.queries++;
    bench.last_address = *to;
    if (be16toh(to->lid) == bench.silent_lid)
        return true;
    PUSH(bench.answers, *(const struct umad_packet *)bytes);
    fill_in(&bench.answers.items[bench.answers.count - 1]);
    timer_start_within(&bench.answer, 1);
    return true;
}

static void deliver(void *unused)
{
    while (bench.answers.count) {
        struct umad_packet packet = bench.answers.items[--bench.answers.count];

        mad_port_deliver(&bench.port, &(struct mad){.size = sizeof(packet), .bytes = &packet});
    }
}

static bool may_poll(void *unused)
{
    return !bench.is_busy;
}

static void publish(unsigned hosts_each)
{
    struct topology *fabric = test_fat_tree(4, 2, hosts_each);
    struct port *own = test_port(fabric, "h0", 1);
    uint8_t pkeys[BLOCK_SIZE] = {0x7f, 0xff, 0, 0, 0xff, 0xff};

    EACH_PORT(port, fabric)
        port->state = PORT_ACTIVE;
    node_store_block(port_node(fabric, own), pkey_block_key(fabric, own, 0), pkeys);
    bench.port.guid = own->guid;
    state_publish(bench.state, subnet_new(fabric, &(struct routing_memo){0}));
}

static int set_up(void **state)
{
    static const struct mad_port_ops ops = {take_query};
    struct error error;

    bench = (struct bench){{&ops},
                           1,
                           .settings = {.counter_interval_ms = INTERVAL_MS,
                                        .counter_query_rate = 1000,
                                        .counter_reset = true,
                                        .link_error_limit = 120,
                                        .link_discard_limit = 1000,
                                        .link_flap_limit = 3,
                                        .link_wait_limit = 1000000}};
    bench.loop = virtual_loop_new(&bench.clock);
    bench.store = store_open(":memory:", &error);
    bench.replica = replica_new(bench.loop, bench.store,
                                &(struct replica_options){1, "test", 100, 1000}, &error);
    bench.state = state_new(bench.loop, bench.replica);
    bench.events = events_new(bench.loop, bench.replica);
    timer_init(&bench.answer, bench.loop, deliver, NULL);
    replica_lead(bench.replica, 0);
    publish(HOSTS / 4);
    bench.poller =
        poller_new(&(struct poller_parts){bench.loop, &bench.port, bench.replica, bench.state,
                                          bench.events, &bench.settings, may_poll});
    poller_serve(bench.poller, true);
    log_set_level(LEVEL_ERROR);
    return 0;
}

static int tear_down(void **state)
{
    timer_stop(&bench.answer);
    poller_free(bench.poller);
    replica_free(bench.replica);
    events_free(bench.events);
    state_free(bench.state);
    virtual_loop_free(bench.loop);
    store_close(bench.store);
    free(bench.answers.items);
    return 0;
}

/* Returns how many queries it took. */
static size_t run_round(void)
{
    struct poller_counts before = poller_counts(bench.poller);

    for (int turns = 0; poller_counts(bench.poller).rounds == before.rounds; turns++) {
        assert_true(turns < 10000);
        virtual_loop_run(bench.loop, 10);
    }
    return poller_counts(bench.poller).queries - before.queries;
}

static const struct topology *fabric(void)
{
    return state_subnet(bench.state)->topology;
}

static struct tally tally_of(const char *name, unsigned *misses)
{
    const struct node *node = test_node(fabric(), name);
    struct node_tallies *tallies = tallies_unpack(tallies_record(bench.replica, node->guid), node);
    struct tally tally = tallies->ports[1];

    if (misses)
        *misses = tallies->misses;
    free(tallies);
    return tally;
}

static void one_query_reads_a_port_whose_counters_are_all_wide(void **state)
{
    bench.offers = EXTENDED | WAIT;
    bench.offers_2 = ALL_EXTENDED;
    bench.symbol_errors = 1ULL << 40;
    assert_int_equal(run_round(), NODES + PORTS);
    assert_int_equal(run_round(), PORTS);
    assert_int_equal(tally_of("h3", NULL).totals[SYMBOL_ERRORS], 1ULL << 40);
    assert_int_equal(tally_of("h3", NULL).conditions, 0);
    assert_int_equal(bench.sets, 0);
}

static void falls_back_when_a_node_promises_too_much(void **state)
{
    bench.offers = EXTENDED;
    bench.refuses_extended = true;
    bench.symbol_errors = 7;
    bench.waits = 9;
    run_round();
    assert_int_equal(run_round(), PORTS);
    assert_int_equal(tally_of("leaf1", NULL).totals[SYMBOL_ERRORS], 7);
    assert_int_equal(tally_of("leaf1", NULL).totals[TRANSMIT_WAIT], 0);
}

static void clears_only_the_counter_that_is_filling(void **state)
{
    bench.offers = WAIT;
    bench.waits = UINT32_MAX;
    run_round();
    assert_int_equal(bench.sets, PORTS);
    run_round();
    assert_int_equal(tally_of("h3", NULL).totals[TRANSMIT_WAIT], 2ULL * UINT32_MAX);
}

static void asks_as_a_full_member_on_qp1(void **state)
{
    run_round();
    assert_int_equal(bench.last_address.pkey_index, 2);
    assert_int_equal(be32toh(bench.last_address.qpn), 1);
}

static void keeps_to_its_rate_and_gives_way(void **state)
{
    bench.settings.counter_query_rate = 10;
    virtual_loop_run(bench.loop, INTERVAL_MS - 1);
    assert_int_equal(bench.queries, 0);
    virtual_loop_run(bench.loop, 2000);
    assert_int_equal(bench.queries, 20);
    bench.is_busy = true;
    virtual_loop_run(bench.loop, 60000);
    assert_int_equal(bench.queries, 20);
    bench.is_busy = false;
    bench.settings.counter_interval_ms = 100000;
    assert_int_equal(run_round(), NODES + PORTS - 20);
    poller_serve(bench.poller, false);
    virtual_loop_run(bench.loop, 60000);
    assert_int_equal(bench.queries, NODES + PORTS);
}

static void a_round_ends_although_the_fabric_keeps_changing(void **state)
{
    bench.settings.counter_query_rate = 50;
    for (unsigned change = 0; change < 20; change++) {
        publish(3 + change % 2);
        virtual_loop_run(bench.loop, 400);
    }
    assert_int_not_equal(poller_counts(bench.poller).rounds, 0);
}

static void a_silent_node_delays_no_other(void **state)
{
    unsigned misses;

    bench.silent_lid = test_port(fabric(), "leaf1", 0)->lid;
    for (int round = 0; round < MISSES_UNTIL_SILENT + 2; round++)
        run_round();
    assert_int_equal(tally_of("leaf1", &misses).time, 0);
    assert_int_equal(misses, MISSES_UNTIL_SILENT);
    assert_int_equal(events_last(bench.events), 1);
    assert_int_not_equal(tally_of("leaf2", NULL).time, 0);
    bench.silent_lid = 0;
    run_round();
    assert_int_not_equal(tally_of("leaf1", &misses).time, 0);
    assert_int_equal(misses, 0);
}

static void a_storm_of_errors_leaves_room_in_the_history(void **state)
{
    run_round();
    bench.symbol_errors = 1000;
    run_round();
    assert_int_equal(events_last(bench.events), 32 + 1);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(one_query_reads_a_port_whose_counters_are_all_wide),
        TEST(falls_back_when_a_node_promises_too_much),
        TEST(clears_only_the_counter_that_is_filling),
        TEST(asks_as_a_full_member_on_qp1),
        TEST(keeps_to_its_rate_and_gives_way),
        TEST(a_round_ends_although_the_fabric_keeps_changing),
        TEST(a_silent_node_delays_no_other),
        TEST(a_storm_of_errors_leaves_room_in_the_history),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
