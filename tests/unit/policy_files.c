/* The readers of OpenSM's files, and what a policy then says of ports and paths. */
#include "tests/support/unit.h"

#include "fabric/pkey_table.h"
#include "smd/config/partitions_file.h"
#include "smd/policy/source.h"
#include "tests/support/fabrics.h"

static struct topology *fabric;
static struct policy *policy;
static struct error error;

static int set_up(void **state)
{
    fabric = test_fat_tree(2, 1, 2);
    for (unsigned host = 0; host < 4; host++)
        test_port(fabric, (char[]){'h', (char)('0' + host), 0}, 1)->guid = 0xa0 + host;
    return 0;
}

static int tear_down(void **state)
{
    policy_unref(policy);
    topology_free(fabric);
    return 0;
}

static bool compile(const char *settings, const char *partitions, const char *qos)
{
    Smd__PolicyFiles files = SMD__POLICY_FILES__INIT;

    files.settings = (char *)settings;
    files.partitions_path = *partitions ? "parts" : "";
    files.partitions = (char *)partitions;
    files.qos_path = *qos ? "qos" : "";
    files.qos = (char *)qos;
    Smd__PolicyVersion version = policy_version_of(&files);
    policy_unref(policy);
    error.text[0] = '\0';
    return (policy = policy_compile(&version, &error));
}

/* h0 is the master. */
static void assert_keys(const char *node, const char *expected)
{
    port_keys keys = {0};
    char text[200] = "";

    assert_string_equal(error.text, "");
    policy_port_keys(policy, fabric, test_port(fabric, node, node[0] == 'h'), 0xa0, &keys);
    EACH(key, keys)
        sprintf(text + strlen(text), "%s%x=%s%s", *text ? " " : "", key->pkey,
                membership_names[key->membership], key->index0 ? "@0" : "");
    free(keys.items);
    assert_string_equal(text, expected);
}

static void later_lines_win_and_repeated_keys_merge(void **state)
{
    compile("",
            "a=0x8005, defmember=full : ALL_CAS, 0xa2=limi ;\n"
            "b=6 : 0xa1=full ; a=5, indx0 : 163 ; b=6 : ALL_SWITCHES=both, ALL_CAS ;\n"
            "b : defmember=full : 0xa2 ; 0x7 : SELF, ALL_ROUTERS=full ; c : 0xa1",
            "");
    assert_keys("h0", "7fff=full 5=full 6=limited 7=limited");
    assert_keys("h1", "7fff=limited 5=full 6=limited 1=limited");
    assert_keys("h2", "7fff=limited 5=limited 6=full");
    assert_keys("h3", "7fff=limited 5=limited@0 6=limited");
    assert_keys("leaf0", "7fff=limited 6=full");
    compile("allow_both_pkeys = true;", "a=5 : 0xa1=both ;", "");
    assert_keys("h1", "7fff=limited 5=both");
}

static void spacing_and_line_ends_do_not_matter(void **state)
{
    static const char *const texts[] = {
        "x=0x10,IPoIB,mtu=5:0xa1=full,0xa2;",
        "# Gr\xf6\xdf"
        "e\r\n\tx\t=\t0X10 ,\tipoib , mtu = 5 :\r\n 0xA1 = full # one\r\n 0xa2 ,\r\n ;\r\n",
        "# a Mac\rx=16, ipoib,\r mtu=5 : 161=full\r162",
    };

    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        compile("", texts[i], "");
        assert_keys("h1", "7fff=limited 10=full");
        assert_keys("h2", "7fff=limited 10=limited");
        assert_int_equal(policy->groups.count, 1);
        assert_int_equal(policy->groups.items[0].mtu, 5);
    }
}

static void a_line_may_have_any_length(void **state)
{
    char *text = xcalloc(1 << 20, 1), *end = text + sprintf(text, "long=1 : ");

    for (unsigned guid = 0x1000; guid < 0x11000; guid++)
        end += sprintf(end, "0x%x,", guid);
    sprintf(end, "0xa3=full;");
    compile("", text, "");
    assert_keys("h3", "7fff=limited 1=full");
    free(text);
}

static void each_mistake_is_placed(void **state)
{
    static const char *const cases[][3] = {
        {"a=1, mtu=5 rate=7 : ALL ;", "", "parts:1:10: '5 rate=7' is not an MTU code"},
        {"a=1, ipoib mtu=5 : ALL ;", "", "parts:1:6: no flag is called 'ipoib mtu'; is a comma"},
        {"a=1, mtu=4096 : ALL ;", "", "is from 1 to 5, not '4096'"},
        {"a=1 : ALL\nb=2 : ALL ;", "", "parts:2:1: this ':' starts another definition"},
        {"a=1 : ALL\nb=2, ipoib : ALL ;", "", "parts:2:1: 'b' is not a port GUID"},
        {"a=1 : 0xa1 0xa2 ;", "", "parts:1:7: '0xa1 0xa2' is not a port GUID; is a comma"},
        {"a=1 : 0xa1=full 0xa2=full ;", "", "is a comma missing?"},
        {"\xc3\xa4=1 : ALL=FULL ;", "", "parts:1:11: 'FULL' is not full, limited or both"},
        {" \n", "", "parts:1:1: the file is empty"},
        {"a=1\xc2\xa0: ALL ;", "", "it holds a character that is not ASCII"},
        {"a=010 : ALL ;", "", "as octal"},
        {"a=0x10000 : ALL ;", "", "parts:1:3: a P_Key is from 0 to 65535"},
        {"Our partitions\na=1 : ALL ;", "", "parts:1:1: a definition looks like"},
        {"a=1 : mgid=fe80::1\n;", "", "parts:1:12: 'fe80::1' is not a multicast GID"},
        {"", "qos-ulps\n default : 16\nend-qos-ulps", "qos:2:12: an SL is from 0 to 15"},
        {"", "qos-ulps\n default : 0\n", "qos:1:1: this section has no end-qos-ulps"},
        {"", "qos-ulps\n rds : 1\nend-qos-ulps", "no level called DEFAULT"},
        {"", "qos-levels\n qos-level\n  mtu: 4", "qos:3:3: expected name, use, sl, mtu-limit"},
        {"",
         "qos-match-rules\nqos-match-rule\nqos-level-name: Fast\nend-qos-match-rule\n"
         "end-qos-match-rules",
         "qos:3:17: no level is called 'Fast'"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_false(compile("", cases[i][0], cases[i][1]));
        assert_contains(error.text, cases[i][2]);
    }
}

static void groups_inherit_their_partitions_flags(void **state)
{
    compile("qos = true; ipoib_rate = 7;",
            "a=0x12, ipoib, sl=2, scope=2, scope=5 :\n mgid=ff12:601b::2, sl=1\n ALL ;\n"
            "a=0x12 : mgid=ff12::9, Q_Key=0x11, mtu=2\n mgid=ff12:401b::1, mtu=2\n ;",
            "");
    const struct preset_group *groups = policy->groups.items;
    assert_int_equal(policy->groups.count, 5);
    assert_memory_equal(groups[1].mgid, "\xff\x15\x40\x1b\x80\x12\0\0\0\0\0\0\xff\xff\xff\xff", 16);
    assert_memory_equal(groups[2].mgid, "\xff\x12\x60\x1b\x80\x12\0\0\0\0\0\0\0\0\0\2", 16);
    assert_int_equal(groups[0].sl * 100 + groups[0].mtu * 10 + groups[0].rate, 247);
    assert_int_equal(groups[2].sl, 1);
    assert_int_equal(groups[2].qkey, IPOIB_QKEY);
    assert_int_equal(groups[4].qkey, 0x11);
    assert_contains(policy->warnings.items[0], "parts:5:7: this IP group is left out");
}

static void an_open_default_partition_is_pointed_out(void **state)
{
    compile("", "Default=0x7fff : ALL=full ; all=1 : ALL=full ;", "");
    assert_int_equal(policy->warnings.count, 0);
    compile("", "Default=0x7fff : ALL_CAS=full ; job=1 : 0xa1=full ;", "");
    assert_contains(policy->warnings.items[0], "partition 0x0001 isolates nothing");
}

static unsigned sl_of(const char *from, const char *to, struct path_question question)
{
    assert_string_equal(error.text, "");
    question.source = test_port(fabric, from, from[0] == 'h');
    question.destination = test_port(fabric, to, to[0] == 'h');
    return policy_path_limits(policy, fabric, &question).sl;
}

static void the_first_rule_that_matches_decides(void **state)
{
    compile("", "",
            "qos-ulps\n default : 1\n sdp, port-num 30-40 : 2\n rds : 3\n ipoib : 4\n"
            " any, source-target-port-guid 0xa3 : 5\nend-qos-ulps\n"
            "qos-match-rules\n qos-match-rule\n  source: Low, Switches\n  qos-class: 7-9, 11\n"
            "  qos-level-name: Top\n end-qos-match-rule\nend-qos-match-rules\n"
            "port-groups\n port-group\n  name: Low\n  port-guid: 0xa0 - 0xa1\n end-port-group\n"
            " port-group\n  name: Switches\n  node-type: SWITCH\n end-port-group\nend-port-groups\n"
            "qos-levels\n qos-level\n  name: Top\n  sl: 6\n end-qos-level\nend-qos-levels");
    struct path_question classed = {.names_class = true, .qos_class = 11};
    assert_int_equal(sl_of("h1", "h2", (struct path_question){.pkey = 0xffff}), 1);
    assert_int_equal(sl_of("h1", "h2", (struct path_question){.pkey = 0xffff, .names_pkey = true}),
                     4);
    assert_int_equal(
        sl_of("h1", "h2", (struct path_question){.names_service = true, .service_id = 0x10020}), 2);
    assert_int_equal(
        sl_of("h1", "h2", (struct path_question){.names_service = true, .service_id = 0x10648ca}),
        3);
    assert_int_equal(sl_of("h3", "h2", classed), 5);
    assert_int_equal(sl_of("h2", "h3", classed), 5);
    assert_int_equal(sl_of("h1", "h3", classed), 6);
    assert_int_equal(sl_of("leaf0", "h2", classed), 6);
    assert_false(policy_fits_vls(policy, (struct vl_use){2, 1}, &error));
}

static bool takes_sl_1(const char *engine)
{
    char settings[60];

    sprintf(settings, "routing_engine = \"%s\";", engine);
    assert_true(compile(settings, "", "qos-ulps\n default : 1\nend-qos-ulps"));
    return policy_fits_engines(policy, &error);
}

static void only_engines_that_use_vls_restrict_qos(void **state)
{
    assert_true(takes_sl_1("ftree,dfp"));
    assert_false(takes_sl_1("ftree,dfsssp"));
    assert_contains(error.text, "QoS does not fit dfsssp");
    assert_false(takes_sl_1("torus-2QoS"));
}

static void a_key_keeps_its_index(void **state)
{
    struct pkey_table table = {5, {0xffff, 0x8001, 0, 0x0003}};
    port_keys keys = {0};

    compile("", "3 : ALL=full ; 4, indx0 : ALL ;", "");
    policy_port_keys(policy, fabric, test_port(fabric, "h1", 1), 0xa0, &keys);
    assert_true(pkey_table_place(&table, policy, &keys, MAY_COPY).index0_waits);
    assert_memory_equal(table.slots, ((uint16_t[]){0x7fff, 0, 4, 0x8003, 0}), 10);
    assert_false(pkey_table_place(&table, policy, &keys, MAY_MOVE).index0_waits);
    assert_memory_equal(table.slots, ((uint16_t[]){4, 0, 0x7fff, 0x8003, 0}), 10);

    struct pkey_table facing = {3};
    assert_int_equal(pkey_table_mirror(&facing, &table), 0);
    assert_memory_equal(facing.slots, ((uint16_t[]){4, 0x8003, 0x7fff}), 6);
    facing.capacity = 2;
    assert_int_equal(pkey_table_mirror(&facing, &table), 3);
    free(keys.items);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(later_lines_win_and_repeated_keys_merge),
        cmocka_unit_test(spacing_and_line_ends_do_not_matter),
        cmocka_unit_test(a_line_may_have_any_length),
        cmocka_unit_test(each_mistake_is_placed),
        cmocka_unit_test(groups_inherit_their_partitions_flags),
        cmocka_unit_test(an_open_default_partition_is_pointed_out),
        cmocka_unit_test(the_first_rule_that_matches_decides),
        cmocka_unit_test(only_engines_that_use_vls_restrict_qos),
        cmocka_unit_test(a_key_keeps_its_index),
    };

    return cmocka_run_group_tests(tests, set_up, tear_down);
}
