/* What SA tells virtual ports, and lets them do. Red and blue tenants share hosts, and even LIDs.
 */
#include "tests/support/vport_rig.h"

#include "routing/multicast.h"

struct vm {
    const char *host;
    unsigned index;
    uint64_t guid;
};

static const struct vm red = {"h1", 1, VM(1)}, far_red = {"h5", 1, VM(2)}, blue = {"h1", 2, VM(3)},
                       other_blue = {"h1", 3, VM(4)};

#define RED_BROADCAST ((struct gid){0xff12401b80100000, 0xffffffff})

static struct heard {
    sa_packet packet;
    ib_mad_addr_t address;
    size_t size;
    unsigned count;
} heard;

static void hear(void *context, const struct port *host, const struct mad *mad)
{
    heard = (struct heard){.address = mad->address, mad->size, heard.count + 1};
    memcpy(&heard.packet, mad->bytes,
           mad->size < sizeof(sa_packet) ? mad->size : sizeof(sa_packet));
}

static void start(void)
{
    devices_partition("Default=0x7fff, ipoib : ALL=limited ;\n"
                      "red=0x10, ipoib : 0x0200000000001001=full, 0x0200000000001002=full ;\n"
                      "blue=0x20, ipoib : 0x0200000000001003=full, 0x0200000000001004=full ;\n");
    start_vm(red.host, red.index, red.guid)->shares_lid = true;
    start_vm(far_red.host, far_red.index, far_red.guid);
    start_vm(blue.host, blue.index, blue.guid)->shares_lid = true;
    start_vm(other_blue.host, other_blue.index, other_blue.guid)->shares_lid = true;
    devices_start();
    devices.world->host_receives = hear;
}

static unsigned lid_of(struct vm vm)
{
    return vport_model_lid(devices_host(vm.host), vm.index);
}

static void send_as(struct vm vm, sa_packet request)
{
    world_ask_sa_with_grh(devices.world, devices_host(vm.host), lid_of(vm), link_local(vm.guid),
                          &request);
}

/* The status, or -1 without an answer. */
static int ask(struct vm vm, sa_packet request)
{
    heard = (struct heard){0};
    send_as(vm, request);
    world_run(devices.world, 100);
    return heard.count ? be16toh(heard.packet.mad_hdr.status) : -1;
}

static sa_packet path(struct vm from, struct vm to)
{
    sa_packet request = path_request(&(struct port){from.guid}, &(struct port){to.guid});

    wire_put(request.data + AT_PATH_PKEY, 2, 0);
    return request;
}

static sa_packet membership(unsigned method, struct gid mgid, uint16_t pkey, struct vm member)
{
    sa_packet request =
        member_request(method, method == SET ? BROADCAST_JOIN : GROUP_LEAVE, mgid, member.guid, 1);

    wire_put(request.data + AT_GROUP_PKEY, 2, pkey);
    return request;
}

static sa_packet service(unsigned method, uint64_t id, struct vm vm)
{
    sa_packet request = service_request(method, id, &(struct port){vm.guid}, UINT32_MAX);

    request.comp_mask = method == SET ? request.comp_mask : htobe64(1);
    return request;
}

static void a_path_has_the_functions_lid_and_needs_a_grh(void **state)
{
    start();
    assert_int_equal(ask(far_red, path(far_red, red)), 0);
    assert_true(heard.address.grh_present);
    assert_int_equal(gid_read(heard.address.gid).guid, far_red.guid);
    assert_int_equal(wire_get(heard.packet.data + AT_SLID, 2), lid_of(far_red));
    assert_int_equal(wire_get(heard.packet.data + AT_DLID, 2), devices_host("h1")->lid);
    assert_int_equal(wire_get(heard.packet.data + AT_PATH_PKEY, 2), 0x8010);
    assert_int_equal(heard.packet.data[47], 2);
    assert_int_equal(ask(red, path(red, far_red)), 0);
    assert_int_equal(wire_get(heard.packet.data + AT_DLID, 2), lid_of(far_red));
    assert_int_equal(ask(blue, path(blue, other_blue)), 0);
}

static void a_tenant_sees_nothing_of_another(void **state)
{
    sa_packet reply, all = sa_request(GET_TABLE, UMAD_SA_ATTR_PATH_REC, 1 << 3);

    start();
    assert_int_equal(ask(blue, path(blue, red)), NO_RECORDS);
    assert_int_equal(ask(blue, path(red, far_red)), NO_RECORDS);
    gid_write(all.data + AT_SGID, link_local(blue.guid));
    assert_int_equal(ask(blue, all), 0);
    /* To itself, to the other blue function, and to the master. */
    assert_int_equal((heard.size - offsetof(sa_packet, data)) / 64, 3);

    assert_int_equal(ask(red, service(SET, 7, red)), 0);
    assert_int_equal(ask(far_red, service(GET, 7, red)), 0);
    assert_int_equal(ask(blue, service(GET, 7, red)), NO_RECORDS);
    assert_int_equal(devices_ask("h1", path(red, far_red), &reply), NO_RECORDS);
}

static void a_tenant_cannot_join_or_deregister_for_another(void **state)
{
    start();
    assert_int_equal(ask(red, membership(SET, RED_BROADCAST, 0x8010, red)), 0);
    assert_int_equal(ask(blue, membership(SET, RED_BROADCAST, 0x8010, blue)), INVALID);
    assert_int_equal(ask(blue, membership(SET, RED_BROADCAST, 0x8010, far_red)), INVALID);
    assert_int_equal(ask(blue, membership(DELETE, RED_BROADCAST, 0x8010, red)), INVALID);
    assert_int_equal(ask(far_red, membership(SET, BROADCAST_MGID, 0xffff, red)), 0);
    assert_int_equal(ask(blue, membership(DELETE, BROADCAST_MGID, 0xffff, red)), INVALID);
    assert_int_equal(ask(red, membership(DELETE, RED_BROADCAST, 0x8010, red)), 0);

    assert_int_equal(ask(red, service(SET, 7, red)), 0);
    assert_int_equal(ask(blue, service(DELETE, 7, red)), NO_RECORDS);
    assert_int_equal(ask(blue, service(SET, 8, red)), DENIED);
    assert_int_equal(ask(red, subscription_request(64, true)), 0);
    assert_int_equal(ask(blue, subscription_request(64, false)), INVALID);
    assert_int_not_equal(ask(blue, alias_request(SET, devices_host("h1"), 1, VM(9))), 0);
}

static void a_gid_counts_only_from_its_own_port(void **state)
{
    start();
    assert_int_equal(ask((struct vm){"h1", 2, far_red.guid}, path(far_red, red)), -1);
    assert_int_equal(ask((struct vm){"h1", 2, VM(99)}, service(SET, 7, red)), -1);
    assert_int_equal(ask((struct vm){"h1", 2, devices_host("h1")->guid}, service(SET, 7, red)), 0);
}

static void quotas_are_for_each_function(void **state)
{
    devices_set("services_per_port", "1");
    devices_set("groups_per_port", "1");
    start();
    assert_int_equal(ask(blue, service(SET, 1, blue)), 0);
    assert_int_equal(ask(blue, service(SET, 2, blue)), NO_RESOURCES);
    assert_int_equal(ask(red, service(SET, 3, red)), 0);
    assert_int_equal(ask(blue, membership(SET, BROADCAST_MGID, 0xffff, blue)), 0);
    assert_int_equal(ask(red, membership(SET, RED_BROADCAST, 0x8010, red)), 0);
    assert_int_equal(ask(red, membership(SET, BROADCAST_MGID, 0xffff, red)), NO_RESOURCES);
    assert_int_equal(devices_events("refused h1[1] vport 1's join"), 1);
}

static void two_functions_on_one_lid_may_use_one_transaction_id(void **state)
{
    sa_packet first = service(SET, 1, red), second = service(SET, 2, blue);

    start();
    second.mad_hdr.tid = first.mad_hdr.tid;
    heard.count = 0;
    send_as(red, first);
    send_as(blue, second);
    world_run(devices.world, 100);
    assert_int_equal(heard.count, 2);
}

static bool gets_group(const char *host, unsigned mlid)
{
    const struct port *facing = devices_facing(host);
    const uint8_t *block = node_block(port_node(devices.fabric, facing), mft_key(0, 0));

    return wire_get(block + (size_t)2 * (mlid - FIRST_MLID), 2) >> facing->number & 1;
}

static void groups_follow_a_vm_through_a_move_and_a_failover(void **state)
{
    start();
    assert_int_equal(ask(red, membership(SET, RED_BROADCAST, 0x8010, red)), 0);
    assert_int_equal(ask(far_red, membership(SET, RED_BROADCAST, 0x8010, far_red)), 0);
    unsigned mlid = (unsigned)wire_get(heard.packet.data + AT_MLID, 2);
    devices_converge();
    assert_true(gets_group("h5", mlid));
    vport_model_stop(devices_host("h5"), 1);
    start_vm("h3", 4, far_red.guid);
    follow_traps();
    assert_true(gets_group("h3", mlid) && !gets_group("h5", mlid));
    devices_fail_over();
    world_run(devices.world, 400000);
    assert_true(gets_group("h3", mlid) && gets_group("h1", mlid));
}

static void only_its_own_tenant_hears_of_a_function(void **state)
{
    start();
    assert_int_equal(ask(red, subscription_request(65, true)), 0);
    assert_int_equal(ask(blue, subscription_request(65, true)), 0);
    heard.count = 0;
    vport_model_stop(devices_host("h5"), 1);
    world_run(devices.world, 500);
    assert_int_equal(heard.count, 1);
    assert_int_equal(heard.packet.mad_hdr.method, UMAD_METHOD_REPORT);
    assert_true(heard.address.grh_present);
    assert_int_equal(gid_read(heard.address.gid).guid, red.guid);
    assert_int_equal(gid_read(heard.packet.data + 16).guid, far_red.guid);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        VPORT_TEST(a_path_has_the_functions_lid_and_needs_a_grh),
        VPORT_TEST(a_tenant_sees_nothing_of_another),
        VPORT_TEST(a_tenant_cannot_join_or_deregister_for_another),
        VPORT_TEST(a_gid_counts_only_from_its_own_port),
        VPORT_TEST(quotas_are_for_each_function),
        VPORT_TEST(two_functions_on_one_lid_may_use_one_transaction_id),
        VPORT_TEST(groups_follow_a_vm_through_a_move_and_a_failover),
        VPORT_TEST(only_its_own_tenant_hears_of_a_function),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
