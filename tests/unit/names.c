/* Nodes' names: where they come from, how they are found, and that they stay text. */
#include "fabric/dot.h"
#include "fabric/lookup.h"
#include "fabric/node_names.h"
#include "fabric/slurm.h"
#include "smd/control/queries.h"
#include "tests/support/fabrics.h"
#include "tests/support/unit.h"

static const char hostile[] = "a\"];\nSwitchName=x\\N&lt;\x1b\xff\\";

static struct topology *fabric;
static struct subnet *subnet;
static char *text;

static void describe(const char *name, const char *description)
{
    snprintf(test_node(fabric, name)->description, DESCRIPTION_SIZE + 1, "%s", description);
}

static const char *written_by(void (*write)(FILE *, const struct topology *))
{
    size_t size;
    FILE *out = open_memstream(&text, &size);

    write(out, fabric);
    fclose(out);
    return text;
}

static int set_up(void **state)
{
    fabric = *state ? test_ring(3) : test_fat_tree(3, 2, 2);
    subnet = subnet_new(fabric, &(struct routing_memo){0});
    text = NULL;
    return 0;
}

static int tear_down(void **state)
{
    subnet_unref(subnet);
    free(text);
    return 0;
}

static void dot_keeps_a_description_inside_its_label(void **state)
{
    describe("h1", hostile);
    assert_contains(written_by(dot_write), "label=\"a\\\"];?SwitchName=x\\\\N&amp;lt;??\\\\\"];\n");
}

static void metrics_keep_a_description_inside_its_label(void **state)
{
    size_t nodes = fabric->nodes.count;
    struct snapshot *snapshot = NEW(struct snapshot);

    test_port(fabric, "leaf0", 1)->flags |= PORT_SILENT;
    describe("leaf0", hostile);
    *snapshot = (struct snapshot){subnet_ref(subnet),
                                  fabric,
                                  {.flap_limit = 3},
                                  .records = NEW_ARRAY(struct blob *, nodes),
                                  .tallies = NEW_ARRAY(struct node_tallies *, nodes)};
    json_t *result = answer_metrics(&(struct question){snapshot});
    assert_contains(json_string_value(json_object_get(result, "text")),
                    ",node=\"a\\\"];?SwitchName=x\\\\N&lt;??\\\\\",host=\"h0\",peer=\"h0\",peer_"
                    "port=\"1\",kind=\"silent\"");
    json_decref(result);
    snapshot_free(snapshot);
}

static void write_slurm_tree(FILE *out, const struct topology *topology)
{
    slurm_write(out, topology, &(struct slurm_request){SLURM_TREE});
}

static void slurm_folds_hosts_and_takes_only_plain_names(void **state)
{
    describe("h0", "gpu1.example.org mlx5_10");
    describe("h2", "gpu1.example.org mlx5_2");
    describe("h3", hostile);
    describe("h4", "MT4123 ConnectX6   Mellanox Technologies");
    describe("leaf1", hostile);
    assert_string_equal(strchr(written_by(write_slurm_tree), '\n') + 1,
                        "# Adapter ports left out, since their descriptions name no host: 2\n"
                        "SwitchName=leaf0 Nodes=h1\n"
                        "SwitchName=a____SwitchName_x_N_lt____ Nodes=gpu1\n"
                        "SwitchName=leaf2 Nodes=h5\n"
                        "SwitchName=spine0 Switches=a____SwitchName_x_N_lt____,leaf0,leaf2\n");
}

static void slurm_gets_a_root_and_distinct_names_on_a_ring(void **state)
{
    EACH_NODE(node, fabric)
        if (node_is_switch(node))
            snprintf(node->description, sizeof(node->description), "Quantum");
    assert_contains(written_by(write_slurm_tree), "SwitchName=fabric Switches=switch-0x");
    assert_null(strstr(text, "Quantum"));
}

static const char *found_by(const char *name)
{
    static struct error error;
    struct found found;

    return lookup(subnet, name, &found, &error) ? found.node->description : error.text;
}

static void lookup_prefers_the_closest_name_and_refuses_a_tie(void **state)
{
    describe("h0", "gpu1 mlx5_0");
    describe("h1", "gpu1 mlx5_1");
    describe("h2", "db2 HCA-1");
    describe("h3", "rack[2]");
    describe("leaf1", "MF0;top:MQM8700/U1");
    assert_contains(found_by("gpu1"), "fits 2 nodes");
    assert_string_equal(found_by("GPU1 mlx5_1[1]"), "gpu1 mlx5_1");
    assert_string_equal(found_by("db2"), "db2 HCA-1");
    assert_string_equal(found_by("rack[2]"), "rack[2]");
    assert_string_equal(found_by("top[2]"), "MF0;top:MQM8700/U1");
    assert_contains(found_by("999"), "no port has LID 999");
}

static void a_map_takes_what_people_write_and_names_the_line_that_is_wrong(void **state)
{
    static const char *const wrong[] = {"leaf \"a\"", "0x1", "0x1 \"a", "0x1 \"a\" b", "0x2 \"c\""};
    struct node *leaf = test_node(fabric, "leaf0"), *spine = test_node(fabric, "spine0");
    struct error error;

    text = xasprintf("# racks\n\n 0X%llX\t\"rack #7\" # new\r\n%016llx top \n",
                     (unsigned long long)leaf->guid, (unsigned long long)spine->guid);
    struct blob *names = node_names_parse(text, &error);
    node_names_apply(names, fabric);
    blob_unref(names);
    assert_string_equal(node_label(leaf).text, "rack #7");
    assert_string_equal(found_by("top"), "spine0");
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        char lines[64];

        snprintf(lines, sizeof(lines), "0x2 \"b\"\n%s", wrong[i]);
        assert_null(node_names_parse(lines, &error));
        assert_contains(error.text, "line 2: ");
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(dot_keeps_a_description_inside_its_label),
        TEST(metrics_keep_a_description_inside_its_label),
        TEST(slurm_folds_hosts_and_takes_only_plain_names),
        cmocka_unit_test_prestate_setup_teardown(slurm_gets_a_root_and_distinct_names_on_a_ring,
                                                 set_up, tear_down, "ring"),
        TEST(lookup_prefers_the_closest_name_and_refuses_a_tie),
        TEST(a_map_takes_what_people_write_and_names_the_line_that_is_wrong),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
