/* Slurm's topology files, as a cluster gives them while hosts come and go. */
#include "tests/support/unit.h"

#include "smd/state/records.h"
#include "tests/support/fabrics.h"
#include "tests/support/world.h"

static const char whole[] = "SwitchName=leaf0 Nodes=h0,h1\n"
                            "SwitchName=leaf1 Nodes=h2,h3\n"
                            "SwitchName=leaf2 Nodes=h4,h5\n"
                            "SwitchName=spine0 Switches=leaf0,leaf1,leaf2\n";

static struct world *world;
static struct topology *fabric;
static struct site *master, *standby;
static char text[2048];

static void settle(void)
{
    struct error why = {""};

    world_run(world, 200);
    if (!world_settle(world, 30000, &why))
        assert_string_equal(why.text, "settled");
}

static int set_up(void **state)
{
    world = world_new(test_fat_tree(3, 2, 2), 1);
    fabric = world->hardware.fabric;
    site_start(master = world_add_site(world, "h0", 10));
    site_start(standby = world_add_site(world, "h2", 5));
    settle();
    return 0;
}

static int tear_down(void **state)
{
    world_free(world);
    return 0;
}

static void must(struct site *site, const char *command, const char *arguments)
{
    struct error error = {""};
    json_t *result = site_command(site, command, arguments, &error);

    assert_string_equal(error.text, "");
    snprintf(text, sizeof(text), "%s", json_string_value(json_object_get(result, "text")) ?: "");
    json_decref(result);
}

/* Without the comments, which stay in `text`. */
static const char *file_from(struct site *site, const char *arguments)
{
    const char *line = text;

    must(site, "topology", arguments);
    while (*line == '#')
        line = strchr(line, '\n') + 1;
    return line;
}

static const char *tree_from(struct site *site)
{
    return file_from(site, "{\"format\": \"slurm\"}");
}

static void unplug(const struct node *node)
{
    EACH_PORT_OF(port, fabric, node)
        if (port->peer != NONE)
            hardware_unplug(&world->hardware, port);
    settle();
}

static void boot_as(struct node *node, const char *description)
{
    unplug(node);
    snprintf(node->description, sizeof(node->description), "%s", description);
    hardware_plug(&world->hardware, node_port(fabric, node, 1));
    settle();
}

static void blocks_are_leaves_and_none_is_below_the_base_size(void **state)
{
    assert_string_equal(file_from(master, "{\"format\": \"slurm-block\"}"),
                        "BlockName=leaf0 Nodes=h0,h1\nBlockName=leaf1 Nodes=h2,h3\n"
                        "BlockName=leaf2 Nodes=h4,h5\nBlockSizes=2\n");
    assert_string_equal(
        file_from(master, "{\"format\": \"slurm-block\", \"nodes\": \"h[0-1]\\r\\nH4\\n\"}"),
        "BlockName=leaf0 Nodes=h0,h1\nBlockName=leaf2 Nodes=H4\nBlockSizes=1\n");
}

static void an_empty_list_of_nodes_gives_no_empty_file(void **state)
{
    struct error error;

    assert_null(
        site_command(master, "topology", "{\"format\": \"slurm\", \"nodes\": \" \"}", &error));
    assert_contains(error.text, "empty");
}

static void yaml_has_the_tree_and_the_blocks(void **state)
{
    assert_string_equal(file_from(master, "{\"format\": \"slurm-yaml\", \"nodes\": \"h[2-5]\"}"),
                        "---\n"
                        "- topology: tree\n"
                        "  cluster_default: true\n"
                        "  tree:\n"
                        "    switches:\n"
                        "      - switch: \"leaf1\"\n"
                        "        nodes: \"h2,h3\"\n"
                        "      - switch: \"leaf2\"\n"
                        "        nodes: \"h4,h5\"\n"
                        "      - switch: \"spine0\"\n"
                        "        children: \"leaf1,leaf2\"\n"
                        "- topology: block\n"
                        "  cluster_default: false\n"
                        "  block:\n"
                        "    block_sizes:\n"
                        "      - 2\n"
                        "    blocks:\n"
                        "      - block: \"leaf1\"\n"
                        "        nodes: \"h2,h3\"\n"
                        "      - block: \"leaf2\"\n"
                        "        nodes: \"h4,h5\"\n");
}

static void hosts_that_are_down_stay_through_a_failover_and_a_restart(void **state)
{
    unplug(test_node(fabric, "h3"));
    unplug(test_node(fabric, "leaf2"));
    assert_string_equal(tree_from(master), whole);
    assert_contains(text, "last seen: h3 0x");
    assert_null(strstr(text, "last seen: h2"));
    site_kill(master);
    unplug(test_node(fabric, "h0"));
    assert_string_equal(tree_from(standby), whole);
    site_kill(standby);
    site_start(standby);
    settle();
    assert_string_equal(tree_from(standby), whole);
}

static void a_master_that_kept_no_records_is_remembered_by_its_successor(void **state)
{
    records_delete_all(master->member->replica, RECORD_LAST_SEEN);
    settle();
    site_kill(master);
    unplug(test_node(fabric, "h0"));
    assert_string_equal(tree_from(standby), whole);
}

static void a_host_that_boots_keeps_its_name_until_it_gives_another(void **state)
{
    struct node *host = test_node(fabric, "h3");

    boot_as(host, "MT4123 ConnectX6   Mellanox Technologies");
    assert_string_equal(tree_from(master), whole);
    boot_as(host, "gpu7 mlx5_0");
    unplug(host);
    assert_contains(tree_from(master), "SwitchName=leaf1 Nodes=gpu7,h2\n");
}

static void a_name_is_where_it_was_seen_last(void **state)
{
    struct node *successor = test_node(fabric, "h5");

    unplug(test_node(fabric, "h3"));
    boot_as(successor, "h3");
    assert_contains(tree_from(master), "leaf1 Nodes=h2\nSwitchName=leaf2 Nodes=h3,h4\n");
    unplug(successor);
    assert_contains(tree_from(master), "leaf1 Nodes=h2\nSwitchName=leaf2 Nodes=h3,h4\n");
}

static void a_host_does_not_move_when_its_first_rail_goes_down(void **state)
{
    struct node *first = test_node(fabric, "h5");

    boot_as(first, "gpu1 mlx5_0");
    boot_as(test_node(fabric, "h3"), "gpu1 mlx5_1");
    unplug(first);
    assert_contains(tree_from(master), "leaf1 Nodes=h2\nSwitchName=leaf2 Nodes=gpu1,h4\n");
    assert_null(strstr(text, "last seen"));
}

static void a_shared_name_is_no_host(void **state)
{
    boot_as(test_node(fabric, "h3"), "ubuntu mlx5_0");
    boot_as(test_node(fabric, "h5"), "ubuntu mlx5_0");
    assert_contains(tree_from(master), "leaf1 Nodes=h2\nSwitchName=leaf2 Nodes=h4\n");
    assert_contains(text, "several machines have this name: ubuntu\n");
}

static void a_host_that_is_forgotten_goes(void **state)
{
    char arguments[64];

    snprintf(arguments, sizeof(arguments), "{\"old\": \"%u\"}", test_port(fabric, "h3", 1)->lid);
    unplug(test_node(fabric, "h3"));
    must(master, "forget", arguments);
    assert_contains(tree_from(standby), "SwitchName=leaf1 Nodes=h2\n");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(blocks_are_leaves_and_none_is_below_the_base_size),
        TEST(an_empty_list_of_nodes_gives_no_empty_file),
        TEST(yaml_has_the_tree_and_the_blocks),
        TEST(hosts_that_are_down_stay_through_a_failover_and_a_restart),
        TEST(a_master_that_kept_no_records_is_remembered_by_its_successor),
        TEST(a_host_that_boots_keeps_its_name_until_it_gives_another),
        TEST(a_name_is_where_it_was_seen_last),
        TEST(a_host_does_not_move_when_its_first_rail_goes_down),
        TEST(a_shared_name_is_no_host),
        TEST(a_host_that_is_forgotten_goes),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
