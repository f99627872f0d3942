#include "tests/support/unit.h"

#include "fabric/ibnetdiscover.h"
#include "tests/support/fabrics.h"

static const char grouped[] =
    "\xef\xbb\xbf[12:30:01] root@sm1:~# ibnetdiscover -g\r\n"
    "Switch names are cached\r\n"
    "Chassis 1 (guid 0xa0)\r\n\r\n"
    "# Spine Nodes\r\n"
    "vendid=0x2c9\r\nsysimgguid=0xa0\t\t# Chassis 1\r\nswitchguid=0xa1(a2)\t# Line 1 Chip 1\r\n"
    "\033[1;32mSwitch\033[0m\t8 \"S-00000000000000a1\"\t\t# \"rack \"3\" # lid 9\" enhanced port 0 "
    "lid 7 lmc 0\r\n"
    "[1][ext 6]\t\"H-00000000000000b0\"[2](b7) \t\t# \"node 1xSDR\" lid 12 4xNDR\r\n"
    "[3]\t\"R-00000000000000c0\"[1](c1) \t\t# \"gateway\" lid 5 2xFDR10 (scp)\r\n\r\n"
    "Non-Chassis Nodes\r\n\r\n"
    "caguid=0xb0\r\nCa\t2 \"H-00000000000000b0\"\t\t# \"node 1xSDR\"\r\n"
    "[2](b7) \t\"S-00000000000000a1\"[1][ext 6]\t\t# lid 12 lmc 2 \"rack\" lid 7 4xNDR\r\n\r\n"
    "rtguid=0xc0\r\nRt\t1 \"R-00000000000000c0\"\t\t# \"gateway\"\r\n"
    "[root@sm1 ~]# ";

static char *written(const struct topology *topology, unsigned flags)
{
    char *text = NULL;
    size_t size;
    FILE *file = open_memstream(&text, &size);

    ibnetdiscover_write(file, topology, flags);
    fclose(file);
    return text;
}

static void grouped_output_is_read_as_saved(void **state)
{
    struct error error = {""};
    struct topology *fabric = ibnetdiscover_parse(grouped, &error);

    assert_string_equal(error.text, "");
    const struct port *host = test_port(fabric, "node 1xSDR", 2);
    const struct port *zero = topology_find_port(fabric, 0xa2);
    assert_int_equal(host->guid, 0xb7);
    assert_int_equal(host->lid, 12);
    assert_int_equal(host->lmc, 2);
    assert_int_equal(host->mbps, 400000);
    assert_int_equal(port_peer(fabric, host)->mbps, 400000);
    assert_int_equal(zero->lid, 7);
    assert_true(node_has_enhanced_port0(port_node(fabric, zero)));
    assert_string_equal(port_node(fabric, zero)->description, "rack \"3\" # lid 9");
    assert_int_equal(topology_find_port(fabric, 0xc1)->mbps, 20000);
    topology_free(fabric);
}

static void what_is_written_reads_back(void **state)
{
    struct error error;
    struct topology *fabric = ibnetdiscover_parse(grouped, &error);
    char *text = written(fabric, 0), *simulated = written(fabric, IBNETDISCOVER_FOR_IBSIM);
    struct topology *again = ibnetdiscover_parse(text, &error);
    char *text_again = written(again, 0);

    assert_true(topology_same_cabling(fabric, again));
    assert_string_equal(text, text_again);
    assert_contains(text, "4xNDR");
    assert_null(strstr(simulated, "NDR"));
    assert_contains(simulated, "# \"rack _3_ _ _id 9\" enhanced port 0 lid 7 lmc 0");
    free(text);
    free(text_again);
    free(simulated);
    topology_free(fabric);
    topology_free(again);
}

static void the_short_form_gets_ibsims_guids(void **state)
{
    struct error error;
    struct topology *fabric = ibnetdiscover_parse("Hca 2 \"a\"\n[2] \"s\"[1] w=12\n\nHca 1 \"b\"\n"
                                                  "[1] \"s\"[2]\n\nSwitch 2 \"s\"\n",
                                                  &error);

    assert_int_equal(test_port(fabric, "a", 2)->guid, 0x100002);
    assert_int_equal(test_port(fabric, "b", 1)->guid, 0x100004);
    assert_int_equal(test_port(fabric, "s", 0)->guid, 0x200000);
    assert_int_equal(test_port(fabric, "s", 1)->mbps, 30000);
    topology_free(fabric);
}

static void errors_name_their_line(void **state)
{
    static const char *const cases[][2] = {
        {"", "no Switch or Ca record"},
        {"[1] \"s\"[1]\n", "line 1: a cable comes before any node"},
        {"Switch 2 \"s\"\n[3] \"s\"[1]\n", "line 2: s has no port 3"},
        {"Switch 2 \"s\"\n[1] \"t\"[1]\n", "line 2: there is no node \"t\""},
        {"Switch 2 \"s\"\n[1] \"t", "line 2: expected a cable"},
        {"Switch 3 \"s\"\n[1] \"s\"[2]\n[3] \"s\"[2]\n", "line 3: s[2] already has another cable"},
        {"Switch 2 \"s\"\n\nSwitch 2 \"s\"\n", "line 3: a second node is called \"s\""},
        {"Switch 999 \"s\"\n", "line 1: a node has from 1 to 254 ports"},
        {"caguid=0x5\nCa 1 \"a\"\ncaguid=0x5\nCa 1 \"b\"\n", "line 4: the GUID 0x0000000000000005"},
    };
    struct error error;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_null(ibnetdiscover_parse(cases[i][0], &error));
        assert_contains(error.text, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(grouped_output_is_read_as_saved),
        cmocka_unit_test(what_is_written_reads_back),
        cmocka_unit_test(the_short_form_gets_ibsims_guids),
        cmocka_unit_test(errors_name_their_line),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
