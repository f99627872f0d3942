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
                                          &result});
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
    return dr_tree_new(known, topology_find_port(known, devices.master->port.guid), NULL);
}

/* As the sweeper has it after a trap from that port's switch. */
static struct survey_plan plan_for_trap(const struct dr_tree *routes, const struct port *port)
{
    struct survey_plan plan = {0};

    survey_plan_raise(&plan, port_node(routes->topology, port)->guid, READ);
    while ((port = dr_tree_parent(routes, port)))
        survey_plan_raise(&plan, port_node(routes->topology, port)->guid, CHECK);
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

/* A switch whose known way in is lost may be dead, so it is read only after another way to it has
 * been checked. */
static void lose_cable(uint32_t index)
{
    const struct topology *known = bring_up();
    const struct port *port = &known->ports.items[index], *far = port_peer(known, port);
    struct dr_tree *routes = routes_of(known);
    struct survey_plan plan = plan_for_trap(routes, port);
    size_t reads = devices.hardware->gets[UMAD_SM_ATTR_NODE_DESC];

    hardware_unplug(devices.hardware, &devices.fabric->ports.items[index]);
    struct survey_result result = survey(known, &plan);
    /* The two switches, and the master's own adapter. */
    assert_in_range(devices.hardware->gets[UMAD_SM_ATTR_NODE_DESC] - reads, 2, 3);
    if (dr_tree_parent(routes, far) == port) {
        assert_int_equal(guid_map_get(&result.again.nodes, port_node(known, far)->guid), READ);
        assert_int_equal(result.again.nodes.count, 1);
    } else {
        assert_true(survey_plan_is_empty(&result.again));
        assert_is_as_discovered(result.topology);
    }
    topology_free(result.topology);
    guid_map_clear(&result.again.nodes);
    guid_map_clear(&plan.nodes);
    dr_tree_free(routes);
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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_survey_reads_both_ends_of_a_lost_cable),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
