/* ibdmchk, from Debian's ibutils, as a second opinion on credit loops. */
#include "tests/support/unit.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "fabric/vl_map.h"
#include "routing/multicast.h"
#include "routing/report.h"
#include "routing/verify.h"
#include "tests/support/fabrics.h"
#include "tests/support/routed.h"

static void write_end(FILE *file, const struct topology *fabric, const struct port *port)
{
    const struct node *node = port_node(fabric, port);
    const struct port *end = port_end(fabric, port);

    fprintf(file,
            "{ %s Ports:%02X SystemGUID:%016" PRIx64 " NodeGUID:%016" PRIx64 " PortGUID:%016" PRIx64
            " VenID:000000 DevID:0000 Rev:00000000 {%s} LID:%04X PN:%02X } ",
            node_is_switch(node) ? "SW" : "CA", node->last_port, node->guid, node->guid, end->guid,
            node->description, end->lid, port->number);
}

static void write_links(FILE *file, const struct routed *routed)
{
    EACH_PORT(port, routed->fabric)
        if (port->peer != NONE) {
            write_end(file, routed->fabric, port);
            write_end(file, routed->fabric, port_peer(routed->fabric, port));
            fputs("PHY=4x LOG=ACT SPD=10\n", file);
        }
}

static void write_tables(FILE *file, const struct routed *routed)
{
    EACH_NODE(node, routed->fabric) {
        if (!node->lft)
            continue;
        fprintf(file, "dump_ucast_routes: Switch 0x%016" PRIx64 "\n", node->guid);
        EACH_PORT(to, routed->fabric)
            if (to->lid)
                fprintf(file, "0x%04X : %03u  : 00   : yes\n", to->lid,
                        lft_lookup(node->lft, to->lid));
    }
}

static void write_groups(FILE *file, const struct routed *routed)
{
    EACH_NODE(node, routed->fabric) {
        const uint8_t *block = node_block(node, mft_key(0, 0));

        if (block)
            fprintf(file, "\nSwitch 0x%016" PRIx64 "\nLID    : Out Port(s)\n", node->guid);
        for (size_t slot = 0; block && slot < MLIDS_PER_BLOCK; slot++) {
            unsigned mask = block[2 * slot] << 8 | block[2 * slot + 1];

            if (mask)
                fprintf(file, "0x%04zX :", FIRST_MLID + slot);
            for (; mask; mask &= mask - 1)
                fprintf(file, " 0x%03X %s", __builtin_ctz(mask), mask & (mask - 1) ? "" : "\n");
        }
    }
}

static void write_sls(FILE *file, const struct routed *routed)
{
    EACH_PORT(from, routed->fabric)
        EACH_PORT(to, routed->fabric)
            if (from->lid && to->lid)
                fprintf(file, "0x%016" PRIx64 " %u %u\n", port_node(routed->fabric, from)->guid,
                        to->lid, vl_map_path_sl(&routed->memo, routed->fabric, from, to));
}

static void write_vls(FILE *file, const struct routed *routed)
{
    EACH_PORT(out, routed->fabric) {
        const struct node *node = port_node(routed->fabric, out);

        for (unsigned in = 0; node_is_switch(node) && in <= node->last_port; in++) {
            fprintf(file, "0x%016" PRIx64 " %u %u", node->guid, in, out->number);
            for (unsigned sl = 0; sl < 16; sl++)
                fprintf(file, sl % 2 ? "%x" : " 0x%x",
                        vl_map_vl(&routed->memo, node, in, out->number, sl));
            fputc('\n', file);
        }
    }
}

/* Each file is anonymous, and ibdmchk inherits it. */
static char *file_of(const struct routed *routed, void (*fill)(FILE *, const struct routed *),
                     FILE **file)
{
    *file = tmpfile();
    assert_non_null(*file);
    if (fill)
        fill(*file, routed);
    fflush(*file);
    return xasprintf("/proc/self/fd/%d", fileno(*file));
}

static void assert_ibdmchk_says(const struct routed *routed, const char *wanted)
{
    void (*const fillers[])(FILE *, const struct routed *) = {
        write_links, write_tables, write_groups, write_sls, write_vls, NULL};
    FILE *files[COUNT_OF(fillers)];
    char *paths[COUNT_OF(fillers)];
    struct error error;

    for (size_t i = 0; i < COUNT_OF(fillers); i++)
        paths[i] = file_of(routed, fillers[i], &files[i]);
    pid_t child = fork();
    if (child == 0) {
        dup2(fileno(files[5]), STDOUT_FILENO);
        execlp("ibdmchk", "ibdmchk", "-s", paths[0], "-f", paths[1], "-m", paths[2], "-c", paths[3],
               "-d", paths[4], "-M", NULL);
        _exit(puts("cannot run ibdmchk; install ibutils") < 0 || fflush(stdout));
    }
    waitpid(child, NULL, 0);
    char *said = text_read_file(paths[5], 1 << 24, &error);
    assert_contains(said, wanted);
    free(said);
    for (size_t i = 0; i < COUNT_OF(fillers); i++) {
        fclose(files[i]);
        free(paths[i]);
    }
}

static bool verifier_finds_a_loop(const struct routed *routed)
{
    struct graph *graph = graph_new(routed->fabric);
    struct blob **tables = tables_installed(graph);
    struct verdict verdict = verify_routes(graph, tables, routed->memo.vl_map, COUNT_ALL_LOSSES);

    assert_string_equal(verdict.loss.text, "");
    tables_free(graph, tables);
    graph_free(graph);
    return verdict.loop.text[0];
}

static void assert_both_say(const struct routed *routed, bool has_loop)
{
    assert_int_equal(verifier_finds_a_loop(routed), has_loop);
    assert_ibdmchk_says(routed,
                        has_loop ? "-E- credit loops in routing" : "-I- no credit loops found");
}

static void they_agree_on_one_vl(void **state)
{
    struct routed routed = routed_new(test_grid(6, 5, 1, true), "auto");

    assert_both_say(&routed, false);
    routed.request = (struct routing_request){.chain = "dor", .allow_loops = true};
    routed_again(&routed);
    assert_both_say(&routed, true);
    routed_free(&routed);
}

static void they_agree_on_datelines(void **state)
{
    struct routed routed = routed_new(test_grid(6, 5, 1, true), "torus-2QoS");

    assert_both_say(&routed, false);
    routed_unplug(&routed, "s14", 0);
    routed_again(&routed);
    assert_string_equal(routed.memo.engine, "torus-2QoS");
    assert_both_say(&routed, false);

    struct vl_map vl_map = vl_map_open(routed.memo.vl_map);
    memset(vl_map.sls, 0, vl_map.switches * vl_map.switches);
    assert_both_say(&routed, true);
    routed_free(&routed);
}

static void install(void *topology, const struct node *node, struct block_key key,
                    const uint8_t *data)
{
    node_store_block(topology_find_node(topology, node->guid), key, data);
}

/* Eight groups, which every host joins. Returns whether their trees were said to be safe. */
static bool join_all(const struct routed *routed, const struct routing_memo *memo)
{
    struct routing_result routing = {0};
    VECTOR(struct tree_member) members = {0};

    routing_memo_copy(&routing.memo, memo);
    for (unsigned mlid = FIRST_MLID; mlid < FIRST_MLID + 8; mlid++)
        EACH_PORT(port, routed->fabric)
            if (port->number && port->lid)
                PUSH(members, (struct tree_member){port->guid, mlid, true});
    bool is_safe = multicast_route(
        &(struct multicast_request){routed->fabric, &routing, members.items, members.count, 1},
        install, routed->fabric, &(struct error){0});
    routing_result_clear(&routing);
    free(members.items);
    return is_safe;
}

static bool verify_finds_a_loop(const struct routed *routed)
{
    json_t *report = report_installed(routed->fabric, &routed->memo);
    bool has_loop = json_is_string(json_object_get(report, "credit_loop"));

    json_decref(report);
    return has_loop;
}

static void assert_trees_are_safe(struct topology *fabric, const char *engine)
{
    struct routed routed = routed_new(fabric, engine);

    assert_string_equal(routed.memo.engine, engine);
    assert_true(join_all(&routed, &routed.memo));
    assert_false(verify_finds_a_loop(&routed));
    assert_ibdmchk_says(&routed, "-I- no credit loops found");
    routed_free(&routed);
}

static void multicast_closes_no_loop(void **state)
{
    assert_trees_are_safe(test_grid(6, 5, 1, true), "auto");
    assert_trees_are_safe(test_grid(5, 4, 1, false), "dor");
    assert_trees_are_safe(test_grid(3, 3, 3, false), "dor");
    assert_trees_are_safe(test_grid(6, 5, 1, true), "torus-2QoS");
    assert_trees_are_safe(test_grid(8, 8, 1, true), "dfsssp");
    assert_trees_are_safe(test_ring(7), "dfsssp");
    assert_trees_are_safe(test_dragonfly(4, 3), "dfp");
    assert_trees_are_safe(test_deep_tree(4), "ftree");
    for (uint64_t seed = 1; seed <= 10; seed++)
        assert_trees_are_safe(test_random_fabric(8 + seed, seed), seed % 2 ? "auto" : "updn");
}

/* Trees are not checked beside routes that are allowed to loop, and so take the shortest paths. */
static void they_agree_on_trees_that_ignore_unicast(void **state)
{
    struct routed routed = routed_new(test_grid(6, 5, 1, true), "auto");

    join_all(&routed, &(struct routing_memo){.engine = "minhop", .loop = "allowed"});
    assert_false(verifier_finds_a_loop(&routed));
    assert_true(verify_finds_a_loop(&routed));
    assert_ibdmchk_says(&routed, "-E- credit loops in routing");
    routed_free(&routed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(they_agree_on_one_vl),
        cmocka_unit_test(they_agree_on_datelines),
        cmocka_unit_test(multicast_closes_no_loop),
        cmocka_unit_test(they_agree_on_trees_that_ignore_unicast),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
