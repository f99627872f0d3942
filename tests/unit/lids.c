#include "tests/support/unit.h"

#include "fabric/lids.h"
#include "tests/support/fabrics.h"

static struct topology *fabric;

static int set_up(void **state)
{
    fabric = test_fat_tree(2, 1, 2);
    return 0;
}

static int tear_down(void **state)
{
    topology_free(fabric);
    return 0;
}

static struct port *host(const char *name)
{
    return test_port(fabric, name, 1);
}

static void holds(const char *name, unsigned lid, enum port_state state)
{
    set_field(host(name)->info, IB_PORT_LID_F, lid);
    host(name)->state = state;
}

static size_t assign(struct lid_claim *claims, size_t count, unsigned lmc)
{
    struct lid_outcome outcome = lids_assign(fabric, &(lid_book){claims, count}, lmc);

    free(outcome.moves.items);
    return outcome.moves.count;
}

static void adopts_what_it_finds(void **state)
{
    holds("h0", 900, PORT_ACTIVE);
    holds("h1", 1, PORT_INIT);
    assert_int_equal(assign(NULL, 0, 0), 0);
    assert_int_equal(host("h0")->lid, 900);
    assert_int_equal(host("h1")->lid, 1);
    assert_int_equal(host("h2")->lid, 2);
}

static void in_a_clash_the_booked_port_stays(void **state)
{
    holds("h0", 7, PORT_ACTIVE);
    holds("h3", 7, PORT_ACTIVE);
    assert_int_equal(assign(&(struct lid_claim){host("h3")->guid, 7}, 1, 0), 1);
    assert_int_equal(host("h3")->lid, 7);
    assert_int_not_equal(host("h0")->lid, 7);
}

static void a_running_port_beats_the_book_and_an_idle_one_does_not(void **state)
{
    struct lid_claim book[] = {{host("h1")->guid, 50}, {host("h3")->guid, 60}};

    holds("h0", 50, PORT_ACTIVE);
    holds("h2", 60, PORT_INIT);
    assign(book, 2, 0);
    assert_int_equal(host("h0")->lid, 50);
    assert_int_equal(host("h3")->lid, 60);
}

static void an_absent_port_keeps_its_lid_until_none_is_free(void **state)
{
    struct lid_claim absent = {0xabcd, 1};

    assign(&absent, 1, 0);
    assert_int_equal(host("h0")->lid, 2);
    set_field(test_node(fabric, "spine0")->switch_info, IB_SW_LINEAR_FDB_CAP_F, 8);
    assign(&absent, 1, 0);
    assert_int_equal(lids_top(fabric), 7);
    assert_int_equal(test_port(fabric, "spine0", 0)->lid, 1);
}

static void lmc_aligns_hosts_and_spares_switches(void **state)
{
    holds("h0", 6, PORT_ACTIVE);
    holds("h1", 4, PORT_ACTIVE);
    assert_int_equal(assign(NULL, 0, 2), 1);
    assert_int_equal(host("h1")->lid, 4);
    assert_int_equal(host("h0")->lid, 8);
    assert_int_equal(test_port(fabric, "leaf0", 0)->lmc, 0);
}

static void counts_the_ports_that_do_not_fit(void **state)
{
    set_field(test_node(fabric, "leaf0")->switch_info, IB_SW_LINEAR_FDB_CAP_F, 6);
    assert_int_equal(lids_assign(fabric, &(lid_book){0}, 0).unaddressed, 2);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(adopts_what_it_finds),
        TEST(in_a_clash_the_booked_port_stays),
        TEST(a_running_port_beats_the_book_and_an_idle_one_does_not),
        TEST(an_absent_port_keeps_its_lid_until_none_is_free),
        TEST(lmc_aligns_hosts_and_spares_switches),
        TEST(counts_the_ports_that_do_not_fit),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
