/* The records other than paths and groups, and Reports. */
#include "tests/support/sa_cases.h"

#include <infiniband/umad_sm.h>

#include "smd/sa/internal.h"

static sa_packet table_of(unsigned attribute, uint64_t mask, unsigned lid)
{
    sa_packet request = sa_request(GET_TABLE, attribute, mask);

    wire_put(request.data, 2, lid);
    return request;
}

static void components_fill_their_records(void **state)
{
    const struct {
        const struct sa_attribute *attribute;
        unsigned components, bits, stride;
    } layouts[] = {
        {&sa_node_record, 15, 108 * 8, 112},
        {&sa_port_record, 58, 68 * 8, 72},
        {&sa_switch_record, 22, 24 * 8, 24},
        {&sa_manager_record, 7, 25 * 8, 32},
        {&sa_link_record, 4, 6 * 8, 8},
        {&sa_service_record, 37, 176 * 8, 176},
        {&sa_guid_record, 12, 72 * 8, 72},
        {&sa_inform_record, 16, 60 * 8, 64},
        {&sa_member_record, 18, 49 * 8 + 1, 56},
        {sa_table_record(UMAD_SA_ATTR_MCAST_FT_REC), 6, 72 * 8, 72},
        {sa_table_record(UMAD_SA_ATTR_PKEY_TABLE_REC), 5, 72 * 8, 72},
        {sa_table_record(UMAD_SA_ATTR_SLVL_REC), 5, 16 * 8, 16},
        {sa_table_record(UMAD_SA_ATTR_VL_ARB_REC), 5, 72 * 8, 72},
    };

    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        unsigned components = 0, bits = 0;

        while (layouts[i].attribute->components[components])
            bits += layouts[i].attribute->components[components++];
        assert_int_equal(components, layouts[i].components);
        assert_int_equal(bits, layouts[i].bits);
        assert_int_equal(layouts[i].attribute->stride, layouts[i].stride);
    }
}

static void tables_list_the_fabric(void **state)
{
    static const unsigned counts[][2] = {
        {UMAD_SA_ATTR_NODE_REC, 14},       {UMAD_SA_ATTR_PORT_INFO_REC, 8 + 6 * 5},
        {UMAD_SA_ATTR_SWITCH_INFO_REC, 6}, {UMAD_SA_ATTR_LINK_REC, 32},
        {UMAD_SA_ATTR_LINEAR_FT_REC, 6},   {UMAD_SA_ATTR_SM_INFO_REC, 1},
        {UMAD_SA_ATTR_GUID_INFO_REC, 28},  {UMAD_SA_ATTR_PKEY_TABLE_REC, 14},
    };

    for (size_t i = 0; i < COUNT_OF(counts); i++)
        assert_int_equal(ask(1, trusted(table_of(counts[i][0], 0, 0))).count, counts[i][1]);
    assert_int_equal(ask(1, table_of(UMAD_SA_ATTR_TRACE_REC, 0, 0)).status, 0x000c);
    assert_int_equal(ask(1, sa_request(SET, UMAD_SA_ATTR_NODE_REC, 0)).status, 0x000c);
    assert_int_equal(ask(1, sa_request(GET, UMAD_SA_ATTR_NODE_REC, 0)).status, TOO_MANY);
    make_tenants();
    assert_int_equal(ask(4, table_of(UMAD_SA_ATTR_NODE_REC, 0, 0)).count, 14 - 3);
    assert_int_equal(ask(4, table_of(UMAD_SA_ATTR_LINK_REC, 0, 0)).count, 32 - 6);
    assert_int_equal(ask(4, table_of(UMAD_SA_ATTR_NODE_REC, 1, host(1)->lid)).count, 0);
}

static void any_component_selects(void **state)
{
    sa_packet request = sa_request(GET, UMAD_SA_ATTR_NODE_REC, 0x100);

    wire_put(request.data + 24, 8, host(6)->guid);
    assert_string_equal((const char *)ask(1, request).records + 44, "h6");
    memcpy(request.data + 44, "leaf2", 6);
    assert_int_equal(wire_get(ask(1, with_mask(request, GET, 1 << 14)).records, 2),
                     test_port(rig->fabric, "leaf2", 0)->lid);
    request.data[6] = NODE_SWITCH;
    assert_int_equal(ask(1, with_mask(request, GET_TABLE, 1 << 4)).count, 6);

    set_field(host(2)->info, IB_PORT_CAPMASK_F, CAP_CLIENT_REREGISTER | 1 << 19);
    sa_rig_publish(rig);
    request = table_of(UMAD_SA_ATTR_PORT_INFO_REC, 0x80, 0);
    wire_put(request.data + 24, 4, 1 << 19);
    assert_int_equal(ask(1, request).count, 0);
    request.mad_hdr.attr_mod = htobe32(1U << 31);
    struct sa_answer targets = ask(1, request);
    assert_int_equal(targets.count, 1);
    assert_int_equal(wire_get(targets.records, 2), host(2)->lid);
}

static void installed_blocks_show_with_their_places(void **state)
{
    static const struct {
        struct block_key key;
        unsigned attribute, count;
        uint64_t place;
    } cases[] = {
        {{UMAD_SM_ATTR_MCAST_FT, 0, 1U << 28 | 5}, UMAD_SA_ATTR_MCAST_FT_REC, 1, 0x100500},
        {{UMAD_SM_ATTR_VL_ARB_TABLE, 0, 3 << 16 | 2}, UMAD_SA_ATTR_VL_ARB_REC, 1, 0x020300},
        {{UMAD_SM_ATTR_SLVL_TABLE, 0, 1 << 8 | 4}, UMAD_SA_ATTR_SLVL_REC, 1, 0x010400},
        {{UMAD_SM_ATTR_SLVL_TABLE, 0, 1 << 17 | 2}, UMAD_SA_ATTR_SLVL_REC, 5, 0x000200},
    };
    const struct port *leaf = test_port(rig->fabric, "leaf1", 0);

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint8_t data[BLOCK_SIZE] = {0x5a, (uint8_t)i};

        node_store_block(port_node(rig->fabric, leaf), cases[i].key, data);
        sa_rig_publish(rig);
        struct sa_answer answer = ask(1, table_of(cases[i].attribute, 1, leaf->lid));
        assert_int_equal(answer.count, cases[i].count);
        assert_int_equal(wire_get(answer.records + 2, 3), cases[i].place);
        assert_memory_equal(answer.records + 8, data, 8);
        node_forget_block(port_node(rig->fabric, leaf), cases[i].key);
    }
}

static void keys_are_hidden_without_the_key(void **state)
{
    sa_packet request = table_of(UMAD_SA_ATTR_PORT_INFO_REC, 1, host(2)->lid);

    set_field64(host(2)->info, IB_PORT_MKEY_F, 0x5ec2e7);
    sa_rig_publish(rig);
    assert_int_equal(wire_get(ask(1, request).records + 4, 8), 0);
    assert_int_equal(wire_get(ask(1, trusted(request)).records + 4, 8), 0x5ec2e7);
    assert_int_equal(wire_get(rig->sent.items[0].bytes->bytes + 36, 8), 0);
    wire_put(request.data + 4, 8, 0x5ec2e7);
    assert_int_equal(ask(1, with_mask(request, GET_TABLE, 8)).count, 0);
    assert_int_equal(ask(1, table_of(UMAD_SA_ATTR_PKEY_TABLE_REC, 0, 0)).status, DENIED);
    assert_int_equal(ask(1, subscription_request(256, true)).status, DENIED);
    request.sm_key[7] = 2;
    assert_int_equal(ask(1, request).status, -1);
    assert_int_equal(sa_rig_count(rig, SA_WRONG_KEY), 1);
}

static void leases_run_down_and_can_be_renewed(void **state)
{
    sa_packet all = table_of(UMAD_SA_ATTR_SERVICE_REC, 0, 0);

    assert_int_equal(ask(1, service_request(SET, 7, host(1), 100)).status, 0);
    assert_int_equal(ask(1, with_mask(service_request(SET, 8, host(1), 1), SET, 3)).status, 0);
    assert_int_equal(ask(1, with_mask(service_request(SET, 9, host(1), 1), SET, 1)).status,
                     INSUFFICIENT);
    sa_rig_run(rig, 60000);
    assert_int_equal(wire_get(ask(2, service_request(GET, 7, host(1), 0)).records + 28, 4), 40);
    ask(1, service_request(SET, 7, host(1), 100));
    sa_rig_run(rig, 99000);
    assert_int_equal(ask(2, all).count, 2);
    sa_rig_run(rig, 2000);
    assert_int_equal(ask(2, all).count, 1);
    assert_int_equal(registry_holder(rig->parts.registry, host(1)->guid)->services, 1);
}

static void a_service_belongs_to_its_port_or_its_key(void **state)
{
    sa_packet keyed = with_mask(service_request(SET, 7, host(1), 100), SET, 0x37);

    keyed.data[47] = 9;
    rig->settings.services_per_port = 1;
    assert_int_equal(ask(1, keyed).records[47], 0);
    assert_int_equal(ask(1, service_request(SET, 8, host(1), 100)).status, NO_RESOURCES);
    assert_int_equal(ask(2, service_request(GET, 7, host(1), 0)).records[47], 0);
    assert_int_equal(ask(2, trusted(service_request(GET, 7, host(1), 0))).records[47], 9);
    assert_int_equal(ask(2, service_request(SET, 7, host(1), 1)).status, DENIED);
    assert_int_equal(ask(2, service_request(DELETE, 7, host(1), 0)).status, DENIED);
    assert_int_equal(ask(2, with_mask(keyed, DELETE, 0x37)).status, 0);
    assert_int_equal(ask(1, service_request(DELETE, 7, host(1), 0)).status, NO_RECORDS);

    make_tenants();
    wire_put(keyed.data + 24, 2, 0x8001);
    assert_int_equal(ask(4, keyed).status, INVALID);
    assert_int_equal(ask(1, keyed).status, 0);
    assert_int_equal(ask(3, table_of(UMAD_SA_ATTR_SERVICE_REC, 0, 0)).count, 1);
    assert_int_equal(ask(4, table_of(UMAD_SA_ATTR_SERVICE_REC, 0, 0)).count, 0);
}

static void aliases_work_in_paths_and_joins(void **state)
{
    uint64_t alias = wire_get(ask(5, alias_request(SET, host(5), 9, 0)).records + 16, 8);
    sa_packet path = path_request(host(1), host(5));

    assert_int_equal(alias >> 40, 0x001405);
    assert_int_equal(wire_get(ask(5, alias_request(SET, host(5), 9, 0)).records + 16, 8), alias);
    assert_int_equal(wire_get(ask(6, alias_request(SET, host(6), 1, alias)).records + 16, 8), 0);
    assert_int_equal(ask(6, alias_request(SET, host(5), 2, 0x77)).status, DENIED);
    assert_int_equal(ask(5, alias_request(SET, host(5), 0, 0x77)).status, INVALID);
    assert_int_equal(ask(5, alias_request(SET, host(5), 16, 0x77)).status, INVALID);
    gid_write(path.data + AT_DGID, link_local(alias));
    struct sa_answer answer = ask(1, path);
    assert_int_equal(wire_get(answer.records + AT_DLID, 2), host(5)->lid);
    assert_int_equal(wire_get(answer.records + AT_DGID + 8, 8), alias);
    assert_int_equal(ask(1, with_mask(path, GET_TABLE, 0x4)).count, 14);
    assert_int_equal(ask(5, member_request(SET, BROADCAST_JOIN, BROADCAST_MGID, alias, 1)).status,
                     0);
    assert_int_equal(ask(5, alias_request(DELETE, host(5), 9, 0)).status, 0);
    assert_int_equal(ask(1, path).status, NO_RECORDS);
    sa_rig_run(rig, 1100);
    assert_int_equal(registry_group(rig->parts.registry, BROADCAST_MGID)->members.count, 0);
}

/* Runs, and answers the Reports that reach a host. Returns their trap numbers, as "64 66 ". */
static const char *traps_heard(unsigned number, uint64_t subject)
{
    static char heard[64];
    size_t length = 0;

    sa_rig_run(rig, 20);
    heard[0] = '\0';
    EACH(sent, rig->sent) {
        sa_packet report;

        if (sent->bytes->bytes[3] != UMAD_METHOD_REPORT)
            continue;
        memcpy(&report, sent->bytes->bytes, sizeof(report));
        assert_int_equal(be16toh(sent->to.lid), host(number)->lid);
        assert_true(sent->timeout_ms > 0);
        if (subject)
            assert_int_equal(wire_get(report.data + 24, 8), subject);
        length += (size_t)snprintf(heard + length, sizeof(heard) - length, "%u ",
                                   (unsigned)wire_get(report.data + 4, 2));
        report.mad_hdr.method = UMAD_METHOD_REPORT_RESP;
        report.mad_hdr.tid |= htobe64(0x77ULL << 32);
        sa_rig_post(rig, host(number), &report, sizeof(report));
    }
    sa_rig_forget_sent(rig);
    return heard;
}

static void forward_trap(unsigned number, const struct port *issuer)
{
    uint8_t notice[64] = {0x84, 0, 0, 1};

    wire_put(notice + 4, 2, number);
    wire_put(notice + 6, 2, issuer->lid);
    sa_forward_trap(rig->sa, notice);
}

static void subscribers_hear_of_ports_groups_and_traps(void **state)
{
    struct gid mgid = {0xff12401bffff0000, 0x99};
    uint64_t guid = host(5)->guid;

    assert_int_equal(ask(1, subscription_request(0xffff, true)).status, 0);
    assert_int_equal(ask(1, subscription_request(0xffff, true)).status, 0);
    assert_int_equal(ask(2, table_of(UMAD_SA_ATTR_INFORM_INFO_REC, 0, 0)).count, 1);
    plug_back(unplug(5));
    assert_string_equal(traps_heard(1, guid), "65 64 ");
    ask(2, member_request(SET, GROUP_JOIN, mgid, host(2)->guid, 1));
    assert_string_equal(traps_heard(1, mgid.guid), "66 ");
    ask(2, member_request(DELETE, GROUP_LEAVE, mgid, host(2)->guid, 1));
    assert_string_equal(traps_heard(1, mgid.guid), "67 ");
    forward_trap(144, host(6));
    forward_trap(256, host(6));
    assert_string_equal(traps_heard(1, 0), "144 ");
    make_tenants();
    plug_back(unplug(4));
    forward_trap(144, host(4));
    sa_rig_run(rig, 5000);
    assert_string_equal(traps_heard(1, 0), "");
    assert_int_equal(ask(1, subscription_request(0xffff, false)).status, 0);
    assert_int_equal(ask(1, subscription_request(0xffff, false)).status, INVALID);
}

static void reports_are_retried_until_the_subscriber_is_given_up(void **state)
{
    rig->settings.subscriptions_per_port = 1;
    ask(1, subscription_request(144, true));
    assert_int_equal(ask(1, subscription_request(64, true)).status, NO_RESOURCES);
    plug_back(unplug(5));
    forward_trap(144, host(6));
    sa_rig_run(rig, 2500);
    assert_string_equal(traps_heard(1, 0), "144 144 144 ");
    assert_int_equal(sa_rig_count(rig, SA_REPORTS), 1);
    forward_trap(144, host(6));
    sa_rig_run(rig, 60000);
    assert_int_equal(rig->sent.count, 10);
    assert_int_equal(registry_read(rig->parts.registry)->subscriptions, 0);
}

static void a_dead_subscriber_does_not_hold_up_the_others(void **state)
{
    size_t answered = 0;

    ask(1, subscription_request(144, true));
    ask(2, subscription_request(144, true));
    for (unsigned trap = 0; trap < 100; trap++)
        forward_trap(144, host(6));
    for (unsigned turn = 0; turn < 100; turn++, sa_rig_run(rig, 1))
        for (; answered < rig->sent.count; answered++) {
            sa_packet report;

            memcpy(&report, rig->sent.items[answered].bytes->bytes, sizeof(report));
            report.mad_hdr.method |= UMAD_METHOD_RESP_MASK;
            if (be16toh(rig->sent.items[answered].to.lid) == host(2)->lid)
                sa_rig_post(rig, host(2), &report, sizeof(report));
        }
    assert_int_equal(sa_rig_count(rig, SA_REPORTS), 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(components_fill_their_records),
        SA_CASE(tables_list_the_fabric),
        SA_CASE(any_component_selects),
        SA_CASE(installed_blocks_show_with_their_places),
        SA_CASE(keys_are_hidden_without_the_key),
        SA_CASE(leases_run_down_and_can_be_renewed),
        SA_CASE(a_service_belongs_to_its_port_or_its_key),
        SA_CASE(aliases_work_in_paths_and_joins),
        SA_CASE(subscribers_hear_of_ports_groups_and_traps),
        SA_CASE(reports_are_retried_until_the_subscriber_is_given_up),
        SA_CASE(a_dead_subscriber_does_not_hold_up_the_others),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
