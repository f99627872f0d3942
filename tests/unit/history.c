/* The history of the links and the diagnosis of jobs, on a cluster in virtual time. */
#include <stdio.h>

#include "fabric/trace.h"
#include "smd/state/records.h"
#include "smd/telemetry/tally.h"
#include "tests/support/adaptive_model.h"
#include "tests/support/fabrics.h"
#include "tests/support/history_rig.h"
#include "tests/support/unit.h"
#include "tests/support/world.h"

enum { MINUTE_MS = 60000, OFFERS_WAIT = 1 << 12, MOST_PORTS = 256 };

#define EDR_WORDS 3.125e9 /* a second, on four lanes */

/* What a port counts. */
struct meter {
    unsigned errors;
    double words_a_second, waits_a_second;
    double words, waits;
    millis read_at;
};

static struct world *world;
static struct site *first, *second;
static struct meter meters[MOST_PORTS];
static json_t *answer;

static struct meter *meter_of(const struct port *port)
{
    return &meters[port_index(world->hardware.fabric, port)];
}

static void answer_counters(const struct port *end, struct umad_packet *packet)
{
    const struct topology *fabric = world->hardware.fabric;
    uint8_t *attribute = (uint8_t *)packet + IB_PC_DATA_OFFS;

    if (be16toh(packet->mad_hdr.attr_id) == UMAD_ATTR_CLASS_PORT_INFO) {
        set_field(attribute, IB_CPI_CAPMASK_F, 1 << 9 | OFFERS_WAIT);
        set_field(attribute, IB_CPI_CAPMASK2_F, 1 << 1);
        return;
    }
    struct meter *meter =
        meter_of(node_port(fabric, port_node(fabric, end), field(attribute, IB_PC_PORT_SELECT_F)));
    meter->words += meter->words_a_second * (double)(world->now - meter->read_at) / 1000;
    meter->waits += meter->waits_a_second * (double)(world->now - meter->read_at) / 1000;
    meter->read_at = world->now;
    set_field64(attribute, IB_PC_EXT_ERR_SYM_F, meter->errors);
    set_field64(attribute, IB_PC_EXT_XMT_BYTES_F, (uint64_t)meter->words);
    set_field64(attribute, IB_PC_EXT_XMT_WAIT_F, (uint64_t)meter->waits);
}

static void settle(void)
{
    struct error why;

    if (!world_settle(world, 30000, &why))
        assert_string_equal(why.text, "");
}

static int set_up(void **state)
{
    world = world_new(test_fat_tree(4, 2, 4), 1);
    world->answers_counters = answer_counters;
    if (*state)
        adaptive_model_install(&world->hardware);
    memset(meters, 0, sizeof(meters));
    first = world_add_site(world, "h0", 2);
    second = world_add_site(world, "h15", 1);
    for (struct site *site = first; site <= second; site++) {
        site_set(site, "counter_interval_ms", "10000");
        if (*state)
            site_set(site, "routing_engine", *state);
        site_start(site);
    }
    settle();
    world_run(world, MINUTE_MS / 2);
    return 0;
}

static int tear_down(void **state)
{
    json_decref(answer);
    answer = NULL;
    world_free(world);
    return 0;
}

/* The answer lasts until the next. */
__attribute__((format(printf, 3, 4))) static json_t *ask(struct site *site, const char *command,
                                                         const char *format, ...)
{
    struct error error;
    char text[512];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    json_decref(answer);
    answer = site_command(site, command, text, &error);
    if (!answer)
        assert_string_equal(error.text, "");
    return answer;
}

static void start_job(const char *name, const char *hosts)
{
    ask(world_master(world), "job-start", "{'name': '%s', 'hosts': ['%s']}", name, hosts);
}

static json_t *causes_of(const char *job)
{
    return json_object_get(ask(world_master(world), "diagnose", "{'of': '%s'}", job), "causes");
}

static struct port *host(const char *name)
{
    return test_port(world->hardware.fabric, name, 1);
}

/* The port by which that route leaves its first switch. */
static struct port *uplink(const char *from, const char *to)
{
    struct trace trace;

    assert_true(trace_route(world->hardware.fabric, host(from), host(to)->lid, &trace));
    return (struct port *)trace.exits[1];
}

static void assert_cause(json_t *cause, const struct port *port, const char *kind)
{
    assert_contains(text_at(cause, "text"), port_label(world->hardware.fabric, port).text);
    assert_string_equal(text_at(cause, "kind"), kind);
}

static json_int_t sum_of(struct site *site, const struct port *port, const char *key)
{
    json_t *history =
        ask(site, "history", "{'port': '%s'}", port_label(world->hardware.fabric, port).text);
    json_int_t sum = 0;
    size_t index;
    json_t *point;

    json_array_foreach(json_object_get(history, "points"), index, point)
        sum += number_at(point, key);
    return sum;
}

static unsigned long long wall_clock(void)
{
    return loop_wall_clock(world_master(world)->loop);
}

static void errors_are_counted_once_through_a_failover_and_a_restart(void **state)
{
    struct port *port = uplink("h4", "h8");

    meter_of(port)->errors = 700;
    world_run(world, MINUTE_MS);
    meter_of(port)->errors += 50;
    world_run(world, 11000);
    site_kill(first);
    settle();
    world_run(world, 2 * MINUTE_MS);
    assert_int_equal(sum_of(second, port, "errors"), 750);
    site_kill(second);
    site_start(second);
    settle();
    world_run(world, 2 * MINUTE_MS);
    assert_int_equal(sum_of(second, port, "errors"), 750);
    assert_int_equal(sum_of(second, port_peer(world->hardware.fabric, port), "peer_errors"), 750);
}

static void a_job_is_judged_by_the_routes_that_it_had(void **state)
{
    start_job("early", "h4,h8");
    struct port *port = uplink("h4", "h8");
    meter_of(port)->errors = 5000;
    world_run(world, 2 * MINUTE_MS);
    ask(first, "job-end", "{'name': 'early'}");
    ask(first, "drain", "{'target': '%s'}", port_label(world->hardware.fabric, port).text);
    world_run(world, 2 * MINUTE_MS);
    start_job("late", "h4,h8");
    meter_of(port)->errors += 4000;
    world_run(world, 2 * MINUTE_MS);

    json_t *cause = json_array_get(causes_of("early"), 0);
    assert_cause(cause, port, "errors");
    assert_contains(text_at(cause, "text"), "counted 5000 ");
    assert_true(flag_at(cause, "on_routes"));
    assert_int_equal(json_array_size(causes_of("late")), 0);
    assert_string_equal(text_at(answer, "verdict"), "clear");
    assert_cause(json_array_get(causes_of("h4,h8"), 0), port, "errors");
    assert_contains(json_string_value(json_array_get(json_object_get(answer, "notes"), 1)),
                    "Routes have changed");
}

static void a_lost_cable_is_held_against_only_the_jobs_that_ran_then(void **state)
{
    start_job("before", "h4,h8");
    start_job("during", "h4,h8");
    struct port *port = uplink("h4", "h8");
    ask(first, "job-end", "{'name': 'before'}");
    world_run(world, 1000);
    hardware_unplug(&world->hardware, port);
    world_run(world, 3000);
    start_job("after", "h4,h8");
    world_run(world, 2 * MINUTE_MS);

    assert_int_equal(json_array_size(causes_of("before")), 0);
    json_t *cause = json_array_get(causes_of("during"), 0);
    assert_cause(cause, port, "down");
    assert_true(flag_at(cause, "likely") && flag_at(cause, "on_routes"));
    cause = json_array_get(causes_of("after"), 0);
    assert_cause(cause, port, "down");
    assert_false(flag_at(cause, "likely") || flag_at(cause, "on_routes"));
}

static void the_full_link_comes_before_those_that_it_holds_up(void **state)
{
    start_job("ours", "h4,h8");
    start_job("theirs", "h[5-7],h[9-11]");
    start_job("elsewhere", "h1,h2");
    struct port *port = uplink("h4", "h8");
    *meter_of(port) = (struct meter){0, 0.95 * EDR_WORDS, 2e6, .read_at = world->now};
    *meter_of(host("h4")) = (struct meter){0, 0.2 * EDR_WORDS, 9e6, .read_at = world->now};
    world_run(world, 3 * MINUTE_MS);

    json_t *causes = causes_of("ours"),
           *sharers = json_object_get(json_array_get(causes, 0), "shared_with");
    assert_int_equal(json_array_size(causes), 2);
    assert_cause(json_array_get(causes, 0), port, "congested");
    assert_contains(text_at(json_array_get(causes, 0), "text"), "95% of its rate");
    assert_int_equal(json_array_size(sharers), 1);
    assert_string_equal(json_string_value(json_array_get(sharers, 0)), "theirs");
    assert_cause(json_array_get(causes, 1), host("h4"), "congested");
}

static void short_times_are_not_rounded_into_nonsense(void **state)
{
    *meter_of(host("h4")) = (struct meter){0, 0.2 * EDR_WORDS, 9e6, .read_at = world->now};
    world_run(world, 2 * MINUTE_MS);
    unsigned long long then = wall_clock() - MINUTE_MS;

    ask(first, "diagnose", "{'of': 'h4,h8', 'since_ms': %llu, 'until_ms': %llu}", then, then + 400);
    assert_contains(text_at(json_array_get(json_object_get(answer, "causes"), 0), "text"),
                    "was congested for less than a second,");
    ask(first, "diagnose", "{'of': 'h4,h8', 'since_ms': %llu}", wall_clock() - 170000);
    assert_contains(json_string_value(json_array_get(json_object_get(answer, "notes"), 0)),
                    "% of that time.");
    ask(first, "diagnose", "{'of': 'h4,h8', 'since_ms': %llu}", wall_clock() - 24ULL * HOUR_MS);
    assert_contains(json_string_value(json_array_get(json_object_get(answer, "notes"), 0)),
                    "covers little or none of that time.");
}

static void adaptive_routes_take_every_link_of_their_groups(void **state)
{
    start_job("ours", "h4,h8");
    for (unsigned number = 5; number <= 6; number++) {
        meter_of(test_port(world->hardware.fabric, "leaf1", number))->errors = 5000;
        meter_of(test_port(world->hardware.fabric, "leaf2", number))->errors = 5000;
        meter_of(test_port(world->hardware.fabric, "leaf3", number))->errors = 5000;
    }
    world_run(world, 2 * MINUTE_MS);
    assert_int_equal(json_array_size(causes_of("ours")), 4);
}

static void a_narrow_link_is_a_cause(void **state)
{
    struct port *port = host("h4");

    hardware_unplug(&world->hardware, port);
    world_run(world, 2000);
    hardware_plug(&world->hardware, port);
    set_field(port->info, IB_PORT_LINK_WIDTH_ACTIVE_F, 1);
    set_field(port_peer(world->hardware.fabric, port)->info, IB_PORT_LINK_WIDTH_ACTIVE_F, 1);
    for (struct port *end = port; end;
         end = end == port ? port_peer(world->hardware.fabric, port) : NULL)
        set_field(end->info, IB_PORT_LINK_WIDTH_SUPPORTED_F, 3);
    world_run(world, 2 * MINUTE_MS);
    start_job("ours", "h4,h8");
    world_run(world, MINUTE_MS);
    json_t *cause = json_array_get(causes_of("ours"), 0);
    assert_cause(cause, port, "slow");
    assert_contains(text_at(cause, "text"), "1x EDR");
}

static size_t links_down_at(unsigned long long time)
{
    json_t *map = ask(second, "history-map", "{'at_ms': %llu}", time);

    assert_int_equal(json_array_size(json_object_get(map, "loads")), 16 + 8);
    return json_array_size(json_object_get(json_object_get(map, "problems"), "down"));
}

static void a_host_that_has_gone_is_still_in_the_history(void **state)
{
    unsigned long long before = wall_clock();

    world_run(world, 2 * MINUTE_MS);
    hardware_unplug(&world->hardware, host("h4"));
    world_run(world, 2 * MINUTE_MS);
    assert_int_equal(links_down_at(before), 0);
    assert_int_equal(links_down_at(wall_clock()), 1);
    assert_int_equal(sum_of(second, host("h4"), "downs"), 1);
    assert_cause(json_array_get(causes_of("h[4-5]"), 0), host("h4"), "down");
}

static void it_is_in_no_backup_and_a_job_that_outlives_it_says_so(void **state)
{
    start_job("old", "h4,h8");
    world_run(world, 2 * MINUTE_MS);
    ask(first, "job-end", "{'name': 'old'}");
    world_run(world, 2 * MINUTE_MS);
    assert_int_not_equal(history_size(second->member->replica), 0);
    char *backup = json_dumps(ask(second, "backup", "{}"), 0);
    assert_null(strstr(backup, "\"history"));
    free(backup);

    first->member->settings.history_mb = 0;
    world_run(world, 3000);
    assert_int_equal(history_size(second->member->replica), 0);
    causes_of("old");
    assert_string_equal(text_at(answer, "verdict"), "unknown");
    assert_contains(json_string_value(json_array_get(json_object_get(answer, "notes"), 0)),
                    "The history of the links goes back");
}

static void a_day_fits_the_size_that_is_set(void **state)
{
    struct history_rig *rig = history_rig_new(test_fat_tree(20, 10, 20), 1);

    for (int hour = 0; hour < 40; hour++) {
        virtual_loop_run(rig->loop, HOUR_MS);
        assert_in_range(history_size(rig->replica), 1, 1000000);
    }
    struct link_history *history = recorder_history(rig->recorder);
    assert_in_range(loop_wall_clock(rig->loop) - link_history_start(history), 24 * HOUR_MS,
                    27 * HOUR_MS);
    link_history_free(history);
    history_rig_free(rig);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(errors_are_counted_once_through_a_failover_and_a_restart),
        TEST(a_job_is_judged_by_the_routes_that_it_had),
        TEST(a_lost_cable_is_held_against_only_the_jobs_that_ran_then),
        TEST(the_full_link_comes_before_those_that_it_holds_up),
        cmocka_unit_test_prestate_setup_teardown(adaptive_routes_take_every_link_of_their_groups,
                                                 set_up, tear_down, "ar_updn"),
        TEST(short_times_are_not_rounded_into_nonsense),
        TEST(a_narrow_link_is_a_cause),
        TEST(a_host_that_has_gone_is_still_in_the_history),
        TEST(it_is_in_no_backup_and_a_job_that_outlives_it_says_so),
        cmocka_unit_test(a_day_fits_the_size_that_is_set),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
