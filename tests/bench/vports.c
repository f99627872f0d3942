/* Brings up many virtual functions on the strict model, in virtual time, and counts the SMPs.
 * Usage: vports [FUNCTIONS on each of 648 hosts] */
#include <time.h>

#include "tests/support/vport_rig.h"

enum { LEAVES = 36, SPINES = 18, HOSTS_EACH = 18, GLANCE_MS = 50 };

static unsigned functions_each = 64;

struct cost {
    size_t gets, sets;
    clock_t cpu;
};

static struct cost cost_so_far(void)
{
    const struct hardware *hardware = devices.hardware;
    struct cost cost = {.cpu = clock()};

    for (size_t attribute = 0; attribute < COUNT_OF(hardware->gets); attribute++) {
        cost.gets += hardware->gets[attribute];
        cost.sets += hardware->sets[attribute];
    }
    return cost;
}

static unsigned count_active(void)
{
    unsigned count = 0;

    EACH_PORT(port, devices.fabric)
        for (unsigned index = 1; vport_model_of(port) && index < MODEL_VPORTS; index++)
            count += vport_model_of(port)->functions[index].state == PORT_ACTIVE;
    return count;
}

static void converge_and_report(const char *what, struct cost before)
{
    world_run(devices.world, 150);
    while (!sweeper_status(devices.master->member->sweeper).converged)
        world_run(devices.world, GLANCE_MS);
    struct cost after = cost_so_far();
    printf("%-16s %7zu Gets %7zu Sets %7.2f s of CPU, %u functions Active\n", what,
           after.gets - before.gets, after.sets - before.sets,
           (double)(after.cpu - before.cpu) / CLOCKS_PER_SEC, count_active());
}

static void measure(void **state)
{
    unsigned started = 0;

    vports_set_up_on(test_fat_tree(LEAVES, SPINES, HOSTS_EACH));
    devices_set("sweep_interval_ms", "3600000");
    devices_set("counter_interval_ms", "0");
    devices_partition("Default=0x7fff, ipoib : ALL=limited ;\nvms=0x10 : ALL_VCAS=full ;\n");
    EACH_PORT(port, devices.fabric)
        for (unsigned index = 1; vport_model_of(port) && index <= functions_each; index++)
            vport_model_start(port, index, VM(++started));
    struct cost before = cost_so_far();
    site_start(devices.master);
    site_start(devices.standby);
    converge_and_report("cold start", before);
    assert_true(count_active() == started || devices_events("LIDs have run out") > 0);
    assert_true(vms_talk("h1", 1, "h100", functions_each, 0x8010));
    world_run(devices.world, 5000);

    before = cost_so_far();
    start_vm("h100", functions_each + 1, VM(0));
    converge_and_report("one more starts", before);

    before = cost_so_far();
    devices_fail_over();
    converge_and_report("failover", before);
    assert_true(vms_talk("h1", 1, "h100", functions_each, 0x8010));
    if (devices_events("LIDs have run out"))
        puts("smd has said that LIDs have run out.");
    vports_tear_down(state);
}

int main(int count, char **words)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(measure)};

    if (count > 1)
        functions_each = (unsigned)strtoul(words[1], NULL, 10) % (MODEL_VPORTS - 1);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
