/* The SMP layer against a port that only records what it is given. */
#include "tests/support/unit.h"

#include <sys/param.h>

#include "smd/mad/smp.h"
#include "tests/support/virtual_loop.h"

static const struct settings settings = {
    .smp_window = 8, .smp_node_window = 2, .smp_timeout_ms = 200, .smp_retries = 2};

static millis clock_now;
static struct loop *loop;
static struct mad_port port;
static struct smps *smps;
static VECTOR(struct umad_smp) sent;
static size_t outcomes[3];
static bool may_write, closes_in_send;

static bool record(struct mad_port *self, const ib_mad_addr_t *to, const void *bytes, size_t size,
                   unsigned timeout_ms, unsigned retries)
{
    assert_int_not_equal(timeout_ms, 0);
    assert_int_equal(retries, 0);
    PUSH(sent, *(const struct umad_smp *)bytes);
    may_write &= !closes_in_send;
    return true;
}

static bool fence(void *context)
{
    return may_write;
}

static void count_outcome(void *context, const struct smp_reply *reply)
{
    outcomes[reply->outcome]++;
}

static int set_up(void **state)
{
    static const struct mad_port_ops ops = {record};

    clock_now = 1;
    loop = virtual_loop_new(&clock_now);
    port = (struct mad_port){&ops};
    smps = smps_new(loop, &port, &settings);
    smps_set_fence(smps, fence, NULL);
    memset(outcomes, 0, sizeof(outcomes));
    may_write = true;
    closes_in_send = false;
    return 0;
}

static int tear_down(void **state)
{
    smps_free(smps);
    virtual_loop_free(loop);
    free(sent.items);
    memset(&sent, 0, sizeof(sent));
    return 0;
}

static void ask(uint8_t method, uint64_t node, unsigned times)
{
    while (times--)
        smp_send(smps, &(struct smp_query){method, .attribute = UMAD_SM_ATTR_LINEAR_FT,
                                           .node = node, .done = count_outcome});
}

/* As the kernel does, this puts its own number in the TID's upper half. */
static void answer(size_t index)
{
    struct umad_smp reply = sent.items[index];

    reply.method = UMAD_METHOD_GET_RESP;
    reply.status = htobe16(UMAD_SMP_DIRECTION);
    reply.tid |= htobe64(0x1234ULL << 32);
    mad_port_deliver(&port, &(struct mad){.size = sizeof(reply), .bytes = &reply});
}

static void the_windows_bound_what_is_in_flight(void **state)
{
    ask(UMAD_METHOD_GET, 1, 5);
    assert_int_equal(sent.count, 2);
    for (uint64_t node = 2; node < 20; node++)
        ask(UMAD_METHOD_GET, node, 1);
    assert_int_equal(sent.count, 8);
    answer(0);
    assert_int_equal(sent.count, 9);
    assert_int_equal(outcomes[SMP_OK], 1);
}

/* Of a window's worth of SMPs, the first few get an answer only when they are sent again. */
static void send_a_window_and_lose(unsigned lost)
{
    size_t first = sent.count;

    for (uint64_t node = 1; node <= settings.smp_window; node++)
        ask(UMAD_METHOD_GET, node, 1);
    for (size_t index = first + lost; index < sent.count; index++)
        answer(index);
    first = sent.count;
    virtual_loop_run(loop, settings.smp_timeout_ms);
    assert_int_equal(sent.count - first, lost);
    for (size_t index = first; index < sent.count; index++)
        answer(index);
}

/* How many of a burst go out before any is answered. */
static size_t window_in_use(void)
{
    size_t first = sent.count;

    for (uint64_t node = 1; node <= 20; node++)
        ask(UMAD_METHOD_GET, node, 1);
    size_t at_once = sent.count - first;
    for (size_t index = first; index < sent.count; index++)
        answer(index);
    return at_once;
}

static void an_overflow_narrows_the_window_once_and_it_widens_slowly(void **state)
{
    send_a_window_and_lose(5);
    assert_int_equal(window_in_use(), 6);
    assert_int_equal(window_in_use(), 6);
    for (size_t width = 7; width <= 9; width++) {
        virtual_loop_run(loop, 1000);
        window_in_use();
        assert_int_equal(window_in_use(), MIN(width, settings.smp_window));
    }
}

static void losses_one_at_a_time_leave_the_window_alone(void **state)
{
    for (unsigned round = 0; round < 5; round++) {
        send_a_window_and_lose(1);
        assert_int_equal(window_in_use(), 8);
    }
}

static void the_silence_of_a_wrong_m_key_leaves_the_window_alone(void **state)
{
    smps_set_m_keys(smps, (uint64_t[]){1, 2}, 2, 2);
    send_a_window_and_lose(5);
    assert_int_equal(window_in_use(), 8);
}

/* The SM checks the M_Key of an SMInfo itself, and accepts its whole ring. */
static void an_sm_that_answers_does_not_keep_its_port_from_being_asked_with_each_key(void **state)
{
    smps_set_m_keys(smps, (uint64_t[]){1, 2}, 2, 2);
    for (uint64_t key = 1; key <= 2; key++) {
        smp_send(smps, &(struct smp_query){UMAD_METHOD_GET, SMP_ONCE, UMAD_SM_ATTR_NODE_INFO,
                                           .done = count_outcome});
        assert_int_equal(be64toh(sent.items[sent.count - 1].mkey), key);
        virtual_loop_run(loop, 100);
        smp_send(smps, &(struct smp_query){UMAD_METHOD_GET, SMP_URGENT | SMP_ONCE,
                                           UMAD_SM_ATTR_SM_INFO, .done = count_outcome});
        answer(sent.count - 1);
        virtual_loop_run(loop, 200);
    }
}

static void silent_nodes_do_not_hold_the_window(void **state)
{
    for (uint64_t node = 1; node <= 50; node++)
        ask(UMAD_METHOD_GET, node, 1);
    virtual_loop_run(loop, 199);
    assert_int_equal(sent.count, 50);
}

static void each_try_has_a_new_tid_and_a_late_answer_is_ignored(void **state)
{
    ask(UMAD_METHOD_GET, 1, 1);
    virtual_loop_run(loop, 200);
    assert_int_not_equal(sent.items[0].tid, sent.items[1].tid);
    answer(0);
    virtual_loop_run(loop, 400);
    assert_int_equal(sent.count, 3);
    assert_int_equal(outcomes[SMP_OK], 0);
    assert_int_equal(outcomes[SMP_UNANSWERED], 1);
}

static void a_closed_fence_holds_sets_and_their_retries_but_not_gets(void **state)
{
    ask(UMAD_METHOD_SET, 1, 1);
    may_write = false;
    ask(UMAD_METHOD_SET, 2, 1);
    ask(UMAD_METHOD_GET, 3, 1);
    answer(1);
    virtual_loop_run(loop, 1000);
    assert_int_equal(sent.count, 2);
    may_write = true;
    smps_resume(smps);
    assert_int_equal(sent.count, 4);
}

static void a_write_that_escapes_a_stall_is_named(void **state)
{
    closes_in_send = true;
    ask(UMAD_METHOD_SET, 7, 2);
    assert_int_equal(sent.count, 1);
    assert_int_equal(smps_escaped(smps)->count, 1);
    assert_int_equal(smps_escaped(smps)->items[0], 7);
}

/* As on ibsim, this port never reports a timeout. */
static void room_comes_back_without_a_word_from_the_kernel(void **state)
{
    for (uint64_t node = 1; node <= 500; node++)
        ask(UMAD_METHOD_GET, node, 1);
    virtual_loop_run(loop, 10000);
    assert_int_equal(outcomes[SMP_UNANSWERED], 500);
}

static void a_query_may_ask_for_a_longer_timeout(void **state)
{
    smp_send(smps, &(struct smp_query){UMAD_METHOD_GET, .done = count_outcome, .timeout_ms = 500});
    ask(UMAD_METHOD_GET, 1, 1);
    virtual_loop_run(loop, 499);
    assert_int_equal(sent.count, 1 + 3);
    answer(0);
    assert_int_equal(outcomes[SMP_OK], 1);
}

/* A switch's management processor may be busy for a moment, and pass nothing on meanwhile. */
static void a_route_that_is_silent_for_less_than_all_tries_loses_nothing(void **state)
{
    for (uint8_t node = 1; node <= 250; node++)
        smp_send(smps, &(struct smp_query){UMAD_METHOD_GET, .node = node, .path = {2, {1, node}},
                                           .done = count_outcome});
    virtual_loop_run(loop, 590);
    assert_int_equal(outcomes[SMP_UNANSWERED], 0);
    virtual_loop_run(loop, 10000);
    assert_int_equal(outcomes[SMP_UNANSWERED], 250);
    assert_in_range(sent.count, 250, 2 * 250);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_windows_bound_what_is_in_flight),
        TEST(an_overflow_narrows_the_window_once_and_it_widens_slowly),
        TEST(losses_one_at_a_time_leave_the_window_alone),
        TEST(the_silence_of_a_wrong_m_key_leaves_the_window_alone),
        TEST(an_sm_that_answers_does_not_keep_its_port_from_being_asked_with_each_key),
        TEST(silent_nodes_do_not_hold_the_window),
        TEST(each_try_has_a_new_tid_and_a_late_answer_is_ignored),
        TEST(a_closed_fence_holds_sets_and_their_retries_but_not_gets),
        TEST(a_write_that_escapes_a_stall_is_named),
        TEST(room_comes_back_without_a_word_from_the_kernel),
        TEST(a_query_may_ask_for_a_longer_timeout),
        TEST(a_route_that_is_silent_for_less_than_all_tries_loses_nothing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
