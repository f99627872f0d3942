/* Plans of the cables: reading them, checking a topology against them, and doing without one. */
#include "tests/support/unit.h"

#include "fabric/cable_check.h"
#include "fabric/misfits.h"
#include "fabric/plan_names.h"
#include "tests/support/fabrics.h"

#define HEADINGS "StartDevice,StartPort,EndDevice,EndPort\n"

static struct topology *fabric;
static char *good_plan;

/* Leaves have hosts on ports 1 and 2, and spines on 3 and 4. */
static int set_up(void **state)
{
    fabric = test_fat_tree(4, 2, 2);
    struct cable_plan *plan = cable_plan_from(fabric);
    good_plan = cable_plan_format(plan);
    cable_plan_free(plan);
    return 0;
}

static int tear_down(void **state)
{
    topology_free(fabric);
    free(good_plan);
    return 0;
}

static void plug(const char *a, unsigned a_port, const char *b, unsigned b_port)
{
    topology_connect(fabric, test_port(fabric, a, a_port), test_port(fabric, b, b_port));
}

static void describe(const char *node, const char *description)
{
    snprintf(test_node(fabric, node)->description, DESCRIPTION_SIZE + 1, "%s", description);
}

/* Each fault and note on a line, or why the plan is refused. It lasts until the next call. */
static const char *checked(const char *csv)
{
    static char text[4096];
    struct error error;
    struct cable_plan *plan = cable_plan_parse(csv, &error);
    FILE *out = fmemopen(text, sizeof(text), "w");

    if (plan) {
        struct cable_check check = cable_check(plan, fabric);

        EACH(fault, check.faults)
            fprintf(out, "%s. %s\n", cable_fault_text(fault).text, cable_fault_remedy(fault).text);
        EACH(note, check.notes)
            fprintf(out, "%s\n", *note);
        fprintf(out, "%zu of %zu", check.correct, check.planned);
        cable_check_clear(&check);
    } else {
        fputs(error.text, out);
    }
    fclose(out);
    cable_plan_free(plan);
    return text;
}

static void crossed_cables_are_two_wrong_ones_and_the_plugs_move_on_one_switch(void **state)
{
    assert_string_equal(checked(good_plan), "16 of 16");
    plug("leaf0", 3, "spine0", 2);
    plug("leaf1", 3, "spine0", 1);
    plug("h4", 1, "leaf2", 2);
    plug("h5", 1, "leaf2", 1);
    assert_string_equal(checked(good_plan),
                        "leaf0[3] leads to spine0[2], and should lead to spine0[1]. Move the plug "
                        "from spine0[2] to spine0[1].\n"
                        "leaf1[3] leads to spine0[1], and should lead to spine0[2]. Move the plug "
                        "from spine0[1] to spine0[2].\n"
                        "h4[1] leads to leaf2[2], and should lead to leaf2[1]. Move the plug from "
                        "leaf2[2] to leaf2[1].\n"
                        "h5[1] leads to leaf2[1], and should lead to leaf2[2]. Move the plug from "
                        "leaf2[1] to leaf2[2].\n"
                        "12 of 16");
}

static void a_cable_is_missing_or_extra_only_within_what_the_plan_covers(void **state)
{
    topology_disconnect(fabric, test_port(fabric, "leaf3", 4));
    assert_string_equal(checked(good_plan), "no link joins leaf3[4] and spine1[4]. Plug the cable "
                                            "in, or reseat it.\n15 of 16");
    assert_contains(checked(HEADINGS "leaf3,4,Row 1 Spine 9,1\n"), "Look for Row 1 Spine 9");
    assert_string_equal(checked(HEADINGS "leaf0,1,h0,\n"),
                        "leaf0[2] - h1[1] is not in the plan. Remove the cable, or add it to the "
                        "plan.\n1 of 1");
}

static void a_plan_is_read_however_a_spreadsheet_saved_it(void **state)
{
    static const char *const plans[] = {
        "\xef\xbb\xbf" HEADINGS "leaf0,1,h0,1\r\nleaf0,2,h1,1\r\n",
        "Hall \"B;;;\n\nFrom switch;From port;To device;To port\nLEAF0; "
        "1;h0;1\n;;;\n\"leaf0\";2.0;H1;1",
        "Rack\tPort B\tSwitch B\tPort A\tSwitch A\n7\t1\th0\tP1\tleaf0\n7\t1\th1\tPort 2\tleaf0\n",
        "Switch,Port,Peer,Peer port,Note\nleaf0,1,h0,1,\"a,\nb\"\nleaf0,2,h1,1\nleaf0,9,,\n",
        "# no headings\nleaf0,1,h0,1\nleaf0,2,h1,1\nh1,1,leaf0,2\n",
    };

    for (size_t i = 0; i < COUNT_OF(plans); i++)
        assert_string_equal(checked(plans[i]), "2 of 2");
}

static void a_bad_plan_is_refused_with_its_line(void **state)
{
    assert_contains(checked("a,b\n1,2\n"), "no row has the headings");
    assert_contains(checked(HEADINGS), "lists no cable");
    assert_contains(checked(HEADINGS "\nleaf0,17/2,h0,1\n"), "line 3: '17/2' is no port of leaf0");
    assert_contains(checked(HEADINGS "leaf0,300,h0,1\n"), "line 2: leaf0 can have no port 300");
    assert_contains(checked(HEADINGS "\"leaf0,1,h0,1\n"), "line 2: a quotation mark");
    assert_contains(checked(HEADINGS "leaf0,1,h0,1\nleaf0,1,h1,1\n"), "leaf0[1] two different");
    assert_contains(checked(HEADINGS "leaf0,TBD,spine0,1\n"), "'leaf0 TBD' where a switch and");
    assert_contains(checked(HEADINGS "leaf0,,spine0,1\n"), "'leaf0' where a switch and");
}

static void an_ndt_file_names_directors_adapters_and_placeholders(void **state)
{
    describe("leaf0", "MF0;row1-leaf3:MQM8700/U1");
    describe("spine0", "MF0;core-A:MCS8500/L06/U2");
    describe("spine1", "MF0;core-A:MCS8500/L07/U1");
    describe("leaf1", "MF0;core-A:MCS8500/S01/U1");
    describe("h0", "GPU041 ibp11s0f0");
    EACH_PORT(port, fabric)
        if (port_node(fabric, port) == test_node(fabric, "leaf2") ||
            port_node(fabric, port) == test_node(fabric, "leaf3"))
            topology_disconnect(fabric, port);
    assert_string_equal(
        checked("#Fields:StartDevice,Rack,StartPort,EndPort,EndDevice,,LinkType\n"
                "ROW1-LEAF3,1, Port 3,Blade 06_Port 2/1, CORE-A,,Data\n"
                "ROW1-LEAF3,1,Port 4,Blade 7_Port 1/1,CORE-A,,Data\n"
                "ROW1-LEAF3,1,Port 1,GPU041 ibp11s0f0,GPU041,,Data\n"
                "ROW1-LEAF3,1,Port 2,Server 1 IB Port 2,Server 1,,Data\n"
                "ROW1-LEAF3,1,Port 9,Server 2 IB Port 2,Server 2,,Data\n"
                "ROW1-LEAF3,1,mgmt0,1/1,ETH-1,,Management\n"),
        "2 cables were not checked, since no node goes by the host's name in the plan, such as "
        "'Server 1 IB Port 2'.\n3 of 5");
}

static void a_switch_with_its_factory_name_is_known_by_its_place(void **state)
{
    plug("leaf0", 4, "spine1", 2);
    plug("leaf1", 4, "spine1", 1);
    describe("spine1", "Quantum Mellanox Technologies");
    assert_contains(checked(good_plan), "Move the plug from spine1[2] to spine1[1].");
    assert_contains(checked(good_plan),
                    "is taken for spine1, since it is cabled in its place.\n14 of");
}

static void a_written_plan_survives_shared_names_and_holds_no_formula(void **state)
{
    describe("spine0", "twin");
    describe("spine1", "twin");
    describe("h0", "=cmd|x");
    describe("h1", "a \"b\", c");
    struct cable_plan *plan = cable_plan_from(fabric);
    char *csv = cable_plan_format(plan);

    assert_null(strchr(csv, '='));
    assert_string_equal(checked(csv), "16 of 16");
    free(csv);
    cable_plan_free(plan);
}

static size_t misfits_of(struct topology *topology)
{
    misfit_list misfits = misfits_find(topology);

    free(misfits.items);
    topology_free(topology);
    return misfits.count;
}

static void only_a_cable_across_a_tree_is_a_misfit(void **state)
{
    assert_int_equal(misfits_of(test_deep_tree(4)), 0);
    assert_int_equal(misfits_of(test_grid(4, 4, 1, true)), 0);
    assert_int_equal(misfits_of(test_dragonfly(4, 3)), 0);
    plug("leaf0", 1, "leaf1", 1);
    assert_int_equal(misfits_of(topology_copy(fabric)), 1);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(crossed_cables_are_two_wrong_ones_and_the_plugs_move_on_one_switch),
        TEST(a_cable_is_missing_or_extra_only_within_what_the_plan_covers),
        TEST(a_plan_is_read_however_a_spreadsheet_saved_it),
        TEST(a_bad_plan_is_refused_with_its_line),
        TEST(an_ndt_file_names_directors_adapters_and_placeholders),
        TEST(a_switch_with_its_factory_name_is_known_by_its_place),
        TEST(a_written_plan_survives_shared_names_and_holds_no_formula),
        TEST(only_a_cable_across_a_tree_is_a_misfit),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
