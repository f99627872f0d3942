/* The real port, its reader threads and SA's framing, over a strict model of ib_umad. */
#include "tests/support/unit.h"

#include <errno.h>
#include <unistd.h>

#include "base/loop_uv.h"
#include "smd/mad/smp.h"
#include "smd/mad/umad_port.h"
#include "tests/support/fabrics.h"
#include "tests/support/sa_rig.h"
#include "tests/umad/model.h"

static const struct adapter_port adapter = {"model0", 1, MODEL_GUID};
static struct loop *loop;
static struct mad_port *port;
static struct sa_rig *rig;
static struct model_send sent;
static ib_mad_addr_t client;

static struct {
    unsigned count;
    int error;
    size_t size;
    struct umad_hdr header;
} heard;

#define RUN_UNTIL(condition)                                                                       \
    for (millis deadline = loop_now(loop) + 60000; !(condition);                                   \
         uv_run(loop_uv_raw(loop), UV_RUN_NOWAIT), usleep(200))                                    \
    assert_true(loop_now(loop) < deadline)

static void on_smp(void *context, const struct mad *mad)
{
    heard.count++;
    heard.error = mad->error;
    heard.size = mad->size;
    memcpy(&heard.header, mad->bytes, sizeof(heard.header));
}

static int set_up(void **state)
{
    struct error error;

    model_reset();
    loop = loop_uv_new();
    port = umad_port_open(loop, &adapter, &error);
    rig = sa_rig_on(test_fat_tree(4, 2, 2), "auto", loop, port);
    client = (ib_mad_addr_t){htobe32(1), .lid = htobe16(sa_rig_host(rig, 1)->lid)};
    heard.count = 0;
    mad_port_listen(port, MAD_SMP_REPLY, on_smp, NULL);
    mad_port_listen(port, MAD_SMP_REQUEST, on_smp, NULL);
    return 0;
}

static int tear_down(void **state)
{
    struct store *store = rig->store;

    assert_string_equal(model_misuse(), "");
    sa_rig_free(rig);
    umad_port_free(port);
    loop_uv_free(loop);
    store_close(store);
    blob_replace(&sent.bytes, NULL);
    model_reset();
    return 0;
}

static const uint8_t *await_send(void)
{
    blob_replace(&sent.bytes, NULL);
    RUN_UNTIL(model_take(&sent));
    return sent.bytes->bytes;
}

static const uint8_t *exchange(const void *request, size_t size)
{
    assert_true(model_arrive(&client, request, size));
    const uint8_t *reply = await_send();
    assert_memory_equal(reply + 8, (const uint8_t *)request + 8, 8);
    return reply;
}

static const uint8_t *ask(sa_packet request)
{
    return exchange(&request, sizeof(request));
}

static void every_method_that_hosts_use_arrives(void **state)
{
    static const uint8_t sa_methods[][2] = {
        {GET, 0x81}, {SET, 0x81}, {GET_TABLE, 0x92}, {GET_MULTI, 0x94}, {DELETE, 0x95}};
    static const uint8_t smps[][2] = {{1, GET}, {1, SET}, {1, 5}, {0x81, GET}, {0x81, SET}};

    for (size_t i = 0; i < COUNT_OF(sa_methods); i++)
        assert_int_equal(ask(sa_request(sa_methods[i][0], UMAD_SA_ATTR_TRACE_REC, 0))[3],
                         sa_methods[i][1]);
    for (size_t i = 0; i < COUNT_OF(smps); i++)
        assert_true(
            model_arrive(&client, &(struct umad_packet){{1, smps[i][0], 1, smps[i][1]}}, 256));
    RUN_UNTIL(heard.count == COUNT_OF(smps));
    assert_int_not_equal(model_descriptor(UMAD_CLASS_SUBN_ADM), model_descriptor(0x81));
}

static void a_table_is_one_buffer_of_exactly_its_records(void **state)
{
    static const unsigned cases[][3] = {{0, 0, 14}, {1, 3, 1}, {1, 999, 0}};

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        sa_packet request = sa_request(GET_TABLE, UMAD_SA_ATTR_NODE_REC, cases[i][0]);

        wire_put(request.data, 2, cases[i][1]);
        const uint8_t *reply = ask(request);
        assert_true(sent.is_rmpp);
        assert_int_equal(sent.bytes->size, 56 + cases[i][2] * 112);
        assert_int_equal(wire_get(reply + 4, 2), 0);
        assert_int_equal(wire_get(reply + 44, 2), 112 / 8);
    }
}

static void other_replies_are_single_packets(void **state)
{
    sa_packet path = path_request(sa_rig_host(rig, 1), sa_rig_host(rig, 2));

    path.rmpp_hdr = (struct umad_rmpp_hdr){1, 1, 7, .seg_num = 1};
    assert_memory_equal(ask(path) + 24, (uint8_t[12]){0}, 12);
    assert_int_equal(sent.bytes->size, 256);
    const uint8_t *denied = ask(sa_request(GET_TABLE, UMAD_SA_ATTR_PKEY_TABLE_REC, 0));
    assert_int_equal(wire_get(denied + 4, 2), DENIED);
    assert_true(!sent.is_rmpp && sent.bytes->size == 256);
}

static void replies_and_reports_go_back_the_way_requests_came(void **state)
{
    port->guid = rig->port.guid;
    sa_rig_set_pkeys(rig, sa_rig_host(rig, 0), (uint16_t[]){0xffff, 0x8001, 0x8002, 0});
    sa_rig_publish(rig);
    client = (ib_mad_addr_t){htobe32(0x4711),
                             0,
                             client.lid,
                             3,
                             1,
                             1,
                             2,
                             64,
                             8,
                             .gid = {0xfe, 0x80, 9},
                             .flow_label = htobe32(0x12345),
                             .pkey_index = 2};
    ask(subscription_request(144, true));
    assert_memory_equal(&sent.to, &client, sizeof(client));

    sa_forward_trap(rig->sa, (uint8_t[64]){0x84, 0, 0, 1, 0, 144, 0, 1});
    sa_packet response = {0};
    memcpy(&response, await_send(), sizeof(response));
    assert_true(sent.to.qpn == client.qpn && sent.to.lid == client.lid && sent.to.sl == 3 &&
                sent.to.pkey_index == 2 && sent.to.grh_present && sent.to.gid[2] == 9);
    response.mad_hdr.method = UMAD_METHOD_REPORT_RESP;
    assert_true(model_arrive(&client, &response, sizeof(response)));
    RUN_UNTIL(sa_rig_count(rig, SA_REPORTS) == 1);
}

static void a_retry_or_an_abandoned_transfer_is_only_counted(void **state)
{
    sa_packet request = sa_request(GET_TABLE, UMAD_SA_ATTR_LINK_REC, 0);

    ask(request);
    assert_true(model_arrive(&client, &request, sizeof(request)));
    RUN_UNTIL(sa_rig_count(rig, SA_UNDELIVERED) == 1);
    model_expire();
    RUN_UNTIL(sa_rig_count(rig, SA_UNDELIVERED) == 2);
    ask(request);
    assert_int_equal(sa_rig_count(rig, SA_RECEIVED), 3);
}

static void a_long_message_is_read_and_a_huge_one_blocks_nothing(void **state)
{
    enum { GIDS = 20, HUGE = 1 << 20 };
    sa_packet *request = xcalloc(1, HUGE);
    uint8_t *record = (uint8_t *)request + 56;

    *request = sa_request(GET_MULTI, UMAD_SA_ATTR_MULTI_PATH_REC, 3 << 19);
    request->rmpp_hdr.rmpp_rtime_flags = 1;
    record[15] = record[16] = GIDS / 2;
    for (size_t i = 0; i < GIDS; i++)
        gid_write(record + 24 + 16 * i, link_local(sa_rig_host(rig, i % 8)->guid));
    assert_true(model_arrive(&client, request, HUGE));
    assert_int_equal(wire_get(exchange(request, 56 + 24 + 16 * GIDS) + 16, 2),
                     UMAD_SA_ATTR_PATH_REC);
    assert_int_equal(sent.bytes->size, 56 + 100 * 64);
    assert_int_equal(sa_rig_count(rig, SA_UNREAD), 1);
    free(request);
}

static void a_request_is_answered_only_while_it_waits(void **state)
{
    struct umad_packet smp = {{1, 0x81, 1, GET, .tid = htobe64(5)}};

    assert_true(mad_port_send(port, &client, &smp, sizeof(smp), 200, 0));
    assert_false(mad_port_send(port, &client, &smp, sizeof(smp), 200, 0));
    model_expire();
    RUN_UNTIL(heard.count == 1);
    assert_true(heard.error == ETIMEDOUT && heard.size == 24 &&
                (uint32_t)be64toh(heard.header.tid) == 5);
    await_send();
    assert_true(mad_port_send(port, &client, &smp, sizeof(smp), 200, 0));
    memcpy(&smp, await_send(), sizeof(smp));
    smp.mad_hdr.method = UMAD_METHOD_GET_RESP;
    assert_true(model_arrive(&client, &smp, sizeof(smp)));
    RUN_UNTIL(heard.count == 2);
    assert_true(!heard.error && heard.size == 256);
}

static void ignore_reply(void *context, const struct smp_reply *reply)
{
}

static size_t take_all_sent(void)
{
    size_t count = 0;

    for (struct model_send send; model_take(&send); count++)
        blob_unref(send.bytes);
    return count;
}

/* The model's timers run only when the test says so, as a kernel's may run late. */
static void smps_never_queue_in_the_kernel(void **state)
{
    static const struct settings settings = {
        .smp_window = 128, .smp_node_window = 2, .smp_timeout_ms = 10000};
    struct smps *smps = smps_new(loop, port, &settings);
    struct smp_query query = {UMAD_METHOD_GET, .path = {1, {1}}, .done = ignore_reply};

    for (query.node = 1; query.node <= 300; query.node++)
        smp_send(smps, &query);
    size_t count = take_all_sent();
    query.flags = SMP_URGENT;
    smp_send(smps, &query);
    assert_int_equal(take_all_sent(), 1);
    RUN_UNTIL((model_expire(), count += take_all_sent()) == 300);
    assert_int_equal(model_backlogged(), 0);
    smps_free(smps);
}

static void reports_never_queue_in_the_kernel(void **state)
{
    size_t count = 0;

    port->guid = rig->port.guid;
    for (unsigned host = 1; host < 8; host++) {
        client.lid = htobe16(sa_rig_host(rig, host)->lid);
        ask(subscription_request(144, true));
    }
    for (unsigned trap = 0; trap < 4; trap++)
        sa_forward_trap(rig->sa, (uint8_t[64]){0x84, 0, 0, 1, 0, 144, 0, 1});
    RUN_UNTIL((model_expire(), count += take_all_sent()) >= 28);
    assert_int_equal(model_backlogged(), 0);
}

static void issm_never_blocks_and_can_be_raised_afresh(void **state)
{
    assert_false(model_is_sm());
    assert_true(port->ops->claim(port, true) && port->ops->claim(port, true) && model_is_sm());
    assert_true(port->ops->claim(port, false) && !model_is_sm());
    model_give_issm_to_another_sm();
    assert_false(port->ops->claim(port, true));
    assert_int_equal(errno, EAGAIN);
}

static void a_second_sm_on_the_port_is_told_why_it_fails(void **state)
{
    struct error error;

    assert_null(umad_port_open(loop, &adapter, &error));
    assert_contains(error.text, "another subnet manager");
}

static void the_port_comes_back_with_its_device(void **state)
{
    assert_true(port->ops->claim(port, true));
    model_set_present(false);
    RUN_UNTIL(model_descriptor(UMAD_CLASS_SUBN_ADM) < 0);
    assert_false(model_is_sm());
    model_set_present(true);
    RUN_UNTIL(model_descriptor(UMAD_CLASS_SUBN_ADM) >= 0);
    assert_int_equal(wire_get(ask(sa_request(GET, UMAD_ATTR_CLASS_PORT_INFO, 0)) + 56, 2), 0x0102);
    assert_true(port->ops->claim(port, true));
}

static void the_two_devices_of_a_multi_plane_adapter_are_paired(void **state)
{
    loop = loop_uv_new();
    for (int planes = 0; planes <= 4; planes++) {
        struct adapter_port chosen;
        struct error error = {""};

        model_reset();
        model_set_planes(planes);
        assert_true(adapter_choose(MODEL_GUID, false, &chosen, &error));
        assert_int_equal(chosen.planes, planes ? planes : 1);
        port = umad_port_open(loop, &chosen, &error);
        assert_string_equal(error.text, "");
        assert_true(port->ops->claim(port, true));
        umad_port_free(port);
    }
    loop_uv_free(loop);
    model_reset();
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_method_that_hosts_use_arrives),
        TEST(a_table_is_one_buffer_of_exactly_its_records),
        TEST(other_replies_are_single_packets),
        TEST(replies_and_reports_go_back_the_way_requests_came),
        TEST(a_retry_or_an_abandoned_transfer_is_only_counted),
        TEST(a_long_message_is_read_and_a_huge_one_blocks_nothing),
        TEST(a_request_is_answered_only_while_it_waits),
        TEST(smps_never_queue_in_the_kernel),
        TEST(reports_never_queue_in_the_kernel),
        TEST(issm_never_blocks_and_can_be_raised_afresh),
        TEST(a_second_sm_on_the_port_is_told_why_it_fails),
        TEST(the_port_comes_back_with_its_device),
        cmocka_unit_test(the_two_devices_of_a_multi_plane_adapter_are_paired),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
