/* A survey that starts from what is known finds what a discovery finds, and asks little. */
#include "tests/support/device_rig.h"

#include "smd/sweep/survey.h"
#include "tests/support/fabrics.h"

enum { RADIX = 4, SURVEY_MS = 200 };

static void keep_result(void *kept, struct survey_result result)
{
    *(struct survey_result *)kept = result;
}

static struct survey_result survey(const struct topology *known, const struct survey_plan *plan)
{
    struct survey_result result = {0};

    survey_start(&(struct survey_request){devices.master->loop, devices.master->member->smps, NULL,
                                          known, plan, devices.master->port.guid, keep_result,
                                          &result, .checks_the_way = true});
    world_run(devices.world, SURVEY_MS);
    assert_non_null(result.topology);
    return result;
}

/* The master then leaves the fabric alone. Returns what it knows. */
static const struct topology *bring_up(void)
{
    devices_build(test_deep_tree(RADIX));
    site_start(devices.master);
    devices_settle();
    sweeper_hold(devices.master->member->sweeper, true);
    return state_subnet(devices.master->member->state)->topology;
}

static struct dr_tree *routes_of(const struct topology *known)
{
    return dr_tree_new(known, topology_find_port(known, devices.master->port.guid));
}

/* As the sweeper has it after a trap from that port's switch. */
static struct survey_plan plan_for_trap(const struct topology *known, const struct port *port)
{
    struct survey_plan plan = {0};

    survey_plan_raise(&plan, port_node(known, port)->guid, READ);
    return plan;
}

static void assert_is_as_discovered(const struct topology *found)
{
    struct topology *discovered = survey(NULL, &(struct survey_plan){0}).topology;

    assert_true(topology_same_cabling(found, discovered));
    EACH_PORT(port, discovered) {
        assert_int_equal(found->ports.items[port_index(discovered, port)].state, port->state);
        assert_int_equal(found->ports.items[port_index(discovered, port)].mbps, port->mbps);
    }
    topology_free(discovered);
}

static void lose_cable(uint32_t index)
{
    const struct topology *known = bring_up();
    const struct port *port = &known->ports.items[index];
    struct survey_plan plan = plan_for_trap(known, port);
    size_t reads = devices.hardware->gets[UMAD_SM_ATTR_NODE_DESC];

    hardware_unplug(devices.hardware, &devices.fabric->ports.items[index]);
    struct survey_result result = survey(known, &plan);
    /* The two switches, and the master's own adapter. */
    assert_in_range(devices.hardware->gets[UMAD_SM_ATTR_NODE_DESC] - reads, 2, 3);
    assert_true(survey_plan_is_empty(&result.again));
    assert_is_as_discovered(result.topology);
    topology_free(result.topology);
    guid_map_clear(&result.again.nodes);
    guid_map_clear(&plan.nodes);
    world_free(devices.world);
}

static void one_survey_reads_both_ends_of_a_lost_cable(void **state)
{
    struct topology *fabric = test_deep_tree(RADIX);
    const struct node *leaf = port_node(fabric, port_peer(fabric, test_port(fabric, "h9", 1)));
    unsigned cables = 0;

    EACH_PORT_OF(port, fabric, leaf) {
        if (port->peer == NONE || port_is_end(port_peer(fabric, port)))
            continue;
        lose_cable(port_index(fabric, port));
        lose_cable(port->peer);
        cables++;
    }
    assert_int_equal(cables, RADIX / 2);
    topology_free(fabric);
}

static uint64_t timeouts(void)
{
    return smps_counts(devices.master->member->smps).timeouts;
}

/* The switch beyond that port dies, and only this port's switch sends a trap. */
static void lose_switch_beyond(uint32_t index)
{
    const struct topology *known = bring_up();
    const struct port *port = &known->ports.items[index];
    struct survey_plan plan = plan_for_trap(known, port);

    EACH_PORT_OF(dead, devices.fabric, &devices.fabric->nodes.items[port_peer(known, port)->node])
        hardware_unplug(devices.hardware, dead);
    struct survey_result result = survey(known, &plan);
    assert_int_equal(timeouts(), 0);
    assert_is_as_discovered(result.topology);
    topology_free(result.topology);
    guid_map_clear(&result.again.nodes);
    guid_map_clear(&plan.nodes);
    world_free(devices.world);
}

static void a_dead_switch_is_found_without_a_timeout(void **state)
{
    static const char *const names[] = {"spine0", "spine1", "spine4", "spine5", "core0", "core3"};
    struct topology *fabric = test_deep_tree(RADIX);

    for (size_t i = 0; i < COUNT_OF(names); i++)
        for (unsigned number = 1; number <= RADIX; number++)
            lose_switch_beyond(test_port(fabric, names[i], number)->peer);
    topology_free(fabric);
}

static void silence_on_an_unchecked_route_costs_one_try_and_loses_no_order(void **state)
{
    const struct topology *known = bring_up();
    const struct port *host = test_port(known, "h9", 1);
    struct dr_tree *routes = routes_of(known);
    const struct port *way = dr_tree_parent(routes, dr_tree_parent(routes, host));
    struct survey_plan plan = {0};
    struct survey_result result = {0};

    survey_plan_raise(&plan, port_node(known, host)->guid, READ);
    hardware_unplug(devices.hardware, &devices.fabric->ports.items[port_index(known, way)]);
    survey_start(&(struct survey_request){devices.master->loop, devices.master->member->smps, NULL,
                                          known, &plan, devices.master->port.guid, keep_result,
                                          &result});
    world_run(devices.world, 10 * SURVEY_MS);
    /* NodeDescription and PortInfo. */
    assert_int_equal(timeouts(), 2);
    assert_null(result.topology);
    assert_int_equal(result.again.switches, CHECK);
    assert_int_equal(guid_map_get(&result.again.nodes, port_node(known, host)->guid), READ);
    guid_map_clear(&result.again.nodes);
    guid_map_clear(&plan.nodes);
    dr_tree_free(routes);
    world_free(devices.world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_survey_reads_both_ends_of_a_lost_cable),
        cmocka_unit_test(a_dead_switch_is_found_without_a_timeout),
        cmocka_unit_test(silence_on_an_unchecked_route_costs_one_try_and_loses_no_order),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
