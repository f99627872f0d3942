/* Paths to other subnets. */
#include "tests/support/sa_cases.h"

#include <inttypes.h>

#include "fabric/prefix_routes.h"

enum { AT_HOP_LIMIT = 47, BY_DGID = 0x4, REMOTE_GUID = 0xabcd };

#define NEAR 0xfec0000000000002
#define FAR 0xfec0000000000003

static struct blob *parse(const char *text, struct error *error)
{
    return prefix_routes_parse(&(struct scan){"routes", text, NULL, error});
}

/* h5 and h6 become the routers. */
static void route_by(const char *text)
{
    port_node(rig->fabric, host(5))->type = port_node(rig->fabric, host(6))->type = NODE_ROUTER;
    sa_rig_publish(rig);
    blob_replace(&rig->settings.prefix_routes.content, parse(text, &(struct error){""}));
}

static sa_packet request_for(uint64_t prefix)
{
    sa_packet request = path_request(host(1), host(2));

    gid_write(request.data + AT_DGID, (struct gid){prefix, REMOTE_GUID});
    return request;
}

static unsigned lid_towards(uint64_t prefix)
{
    struct sa_answer answer = ask(1, request_for(prefix));

    return answer.status == 0 ? (unsigned)wire_get(answer.records + AT_DLID, 2) : 0;
}

static void the_record_leads_to_the_router_and_keeps_the_gid(void **state)
{
    assert_int_equal(lid_towards(NEAR), 0);
    route_by("* *");
    sa_packet request = request_for(NEAR);
    const uint8_t *path = ask(1, request).records;
    assert_int_equal(wire_get(path + AT_DLID, 2), host(5)->lid);
    assert_memory_equal(path + AT_DGID, request.data + AT_DGID, GID_SIZE);
    assert_int_equal(path[AT_HOP_LIMIT], 255);
    assert_int_equal(ask(1, path_request(host(1), host(5))).records[AT_HOP_LIMIT], 0);
    assert_int_equal(lid_towards(LINK_LOCAL_PREFIX), 0);

    struct sa_answer from_all = ask(1, with_mask(request, GET_TABLE, BY_DGID));
    assert_true(from_all.count >= 8);
    assert_int_equal(from_all.records[AT_HOP_LIMIT], 255);
}

static void the_first_line_counts_whose_router_is_there(void **state)
{
    char text[256];

    snprintf(text, sizeof(text),
             "# routes\r\n\r\nFEC0000000000002 \t %" PRIx64 "\r\n  0xfec0000000000002   0x%" PRIx64
             " # the usual\r\n0xfec0000000000002 *",
             host(2)->guid, host(6)->guid);
    route_by(text);
    assert_int_equal(lid_towards(NEAR), host(6)->lid);
    assert_int_equal(lid_towards(FAR), 0);
    topology_free(unplug(6));
    assert_int_equal(lid_towards(NEAR), host(5)->lid);
}

static void a_router_in_another_partition_gives_no_path(void **state)
{
    route_by("* *");
    make_tenants();
    sa_rig_set_pkeys(rig, host(5), (uint16_t[]){0x7fff, 0x8002, 0});
    sa_rig_publish(rig);
    assert_int_equal(lid_towards(NEAR), 0);
}

static void a_bad_line_is_named(void **state)
{
    static const char *const cases[][2] = {
        {"* *\nfec0::2 *", "routes:2:1: expected a subnet prefix"},
        {"0x12", "expected a router's port GUID"},
        {"* * 7", "routes:1:5: expected only"}};
    struct error error;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_null(parse(cases[i][0], &error));
        assert_contains(error.text, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SA_CASE(the_record_leads_to_the_router_and_keeps_the_gid),
        SA_CASE(the_first_line_counts_whose_router_is_there),
        SA_CASE(a_router_in_another_partition_gives_no_path),
        cmocka_unit_test(a_bad_line_is_named),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
