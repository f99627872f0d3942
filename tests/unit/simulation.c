/* Random faults from a seed, on whole clusters. `simulation FIRST COUNT` runs other seeds. */
#include "tests/support/unit.h"

#include <stdio.h>

#include "tests/support/fabrics.h"
#include "tests/support/ipoib_hosts.h"

/* A lost trap costs one light sweep. Waiting longer would let the audit hide a false belief. */
enum { SETTLE_MS = 14000 };

static uint64_t first_seed = 1, seed_count = 400;

struct run {
    struct world *world;
    ipoib_hosts hosts;
    bool may_clash;
};

static unsigned roll(struct run *run, unsigned limit)
{
    return test_random(&run->world->dice, limit);
}

static void pass_time(struct run *run, millis duration)
{
    ipoib_hosts_run(&run->hosts, run->world, duration);
}

static void note(struct run *run, const char *what, const char *whom)
{
    if (getenv("SMD_TEST_LOG"))
        printf("%7ju ---- %s %s\n", (uintmax_t)run->world->now, what, whom);
}

/* Mostly the master, since that is the member whose faults matter. */
static struct site *pick_site(struct run *run, const char *what)
{
    struct site *master = world_master(run->world);
    struct site *site = master && roll(run, 3)
                            ? master
                            : &run->world->sites[roll(run, (unsigned)run->world->site_count)];

    note(run, what, site->settings.name);
    return site;
}

static void kill_member(struct run *run)
{
    site_kill(pick_site(run, "kill"));
}

static void stop_member(struct run *run)
{
    site_stop(pick_site(run, "stop"));
}

static void freeze_member(struct run *run)
{
    site_freeze(pick_site(run, "freeze"), 100 + roll(run, 2400));
}

static void start_members(struct run *run)
{
    for (size_t i = 0; i < run->world->site_count; i++) {
        struct site *site = &run->world->sites[i];

        if (site->member || roll(run, 2))
            continue;
        if (!roll(run, 4))
            site_lose_store(site);
        note(run, "start", site->settings.name);
        site_start(site);
    }
}

static void toggle(struct run *run, struct port *port)
{
    note(run, port->peer == NONE ? "plug" : "unplug",
         port_label(run->world->hardware.fabric, port).text);
    (port->peer == NONE ? hardware_plug : hardware_unplug)(&run->world->hardware, port);
}

/* The fabric stays connected, since only spine0's cables are touched. */
static void toggle_uplink(struct run *run)
{
    toggle(run, test_port(run->world->hardware.fabric, "spine0", 1 + roll(run, 3)));
}

static void stall_in_a_write(struct run *run)
{
    struct site *site = pick_site(run, "stall");

    site->stall_in_next_write = 500 + roll(run, 2000);
    site->writes_before_stall = roll(run, 6);
    toggle_uplink(run);
    pass_time(run, roll(run, 3000));
}

static void toggle_network(struct run *run)
{
    pick_site(run, "toggle the network of")->off_network ^= true;
}

/* The standbys miss a change, and only distrust of their mirror can make up for that. */
static void die_with_a_secret(struct run *run)
{
    struct site *site = pick_site(run, "isolate, and later kill,");

    site->off_network = true;
    toggle_uplink(run);
    pass_time(run, roll(run, 2000));
    toggle_uplink(run);
    pass_time(run, roll(run, 1500));
    site_kill(site);
}

static void toggle_loss(struct run *run)
{
    note(run, "toggle", "loss");
    run->world->loss_percent = run->world->loss_percent ? 0 : 10;
}

static void disturb(struct run *run)
{
    run->world->disturbed_at = NEVER / 2;
    run->may_clash = true;
}

static void toggle_any_cable(struct run *run)
{
    struct topology *fabric = run->world->hardware.fabric;

    disturb(run);
    toggle(run, &fabric->ports.items[roll(run, (unsigned)fabric->ports.count)]);
}

static void split(struct run *run)
{
    struct topology *fabric = run->world->hardware.fabric;
    const struct node *leaf = port_node(
        fabric,
        &fabric->ports
             .items[run->world->hardware
                        .ports[port_index(fabric, pick_site(run, "split off")->hardware_port)]
                        .cable]);

    disturb(run);
    hardware_unplug(&run->world->hardware, node_port(fabric, leaf, 3));
    hardware_unplug(&run->world->hardware, node_port(fabric, leaf, 4));
}

static void reboot_node(struct run *run)
{
    struct topology *fabric = run->world->hardware.fabric;
    struct node *node = &fabric->nodes.items[roll(run, (unsigned)fabric->nodes.count)];

    note(run, "reboot", node->description);
    disturb(run);
    for (size_t i = 0; i < run->world->site_count; i++)
        if (port_node(fabric, run->world->sites[i].hardware_port) == node)
            site_kill(&run->world->sites[i]);
    hardware_reboot(&run->world->hardware, node);
}

static void ignore_answer(void *context, enum outcome outcome, json_t *result, const char *error)
{
}

static void ask_for_handover(struct run *run)
{
    struct site *site = pick_site(run, "handover at");

    if (!site_is_awake(site))
        return;
    site->clock = run->world->now;
    control_run(site->member->control, "handover", NULL, "a test", ignore_answer, NULL);
}

/* Each kind of run draws from the faults up to its own. */
static void (*const faults[])(struct run *) = {
    toggle_uplink,    toggle_network,
    toggle_loss, /* none of these may cause an election */
    kill_member,      stop_member,
    freeze_member,    start_members,
    stall_in_a_write, die_with_a_secret,
    ask_for_handover, /* nor these move a LID */
    toggle_any_cable, split,
    reboot_node,
};
static const unsigned kinds[] = {3, 10, 10, COUNT_OF(faults), COUNT_OF(faults)};

static void heal(struct run *run)
{
    struct world *world = run->world;

    note(run, "heal", "all");
    world->loss_percent = 0;
    EACH_PORT(port, world->hardware.fabric)
        if (run->may_clash)
            hardware_plug(&world->hardware, port);
    for (struct site *site = world->sites; site < world->sites + world->site_count; site++) {
        site->off_network = false;
        site->stall_in_next_write = 0;
        while (site->member && !site_is_awake(site))
            world_run(world, 100);
    }
    /* One that was told to stop has gone by now, or will hand over to another as it goes. */
    world_run(world, 300);
    for (struct site *site = world->sites; site < world->sites + world->site_count; site++)
        site_start(site);
}

static bool settle_all(struct run *run, struct error *why)
{
    for (bool all_run = false; !all_run;) {
        if (!world_settle(run->world, SETTLE_MS, why))
            return false;
        all_run = true;
        for (size_t i = 0; i < run->world->site_count; i++) {
            all_run &= run->world->sites[i].member != NULL;
            site_start(&run->world->sites[i]);
        }
    }
    return true;
}

static bool broadcast_works(struct run *run, struct error *why)
{
    for (millis end = run->world->now + SETTLE_MS; run->world->now < end; pass_time(run, 100))
        if ((ipoib_hosts_all_joined(&run->hosts, run->world) || fail(why, "a host cannot join")) &&
            ipoib_hosts_hear_each_other(&run->hosts, run->world, why))
            return world_settle(run->world, SETTLE_MS, why);
    return false;
}

static bool play(struct run *run, struct error *why)
{
    static const char *const hosts[] = {"h0", "h2", "h4"};
    static const unsigned pauses[] = {3, 20, 200, 1500};
    struct world *world = run->world;
    unsigned kind = kinds[roll(run, COUNT_OF(kinds))];
    bool sticky = !roll(run, 4);

    for (unsigned i = 0, count = 2 + roll(run, 2); i < count && i < COUNT_OF(hosts); i++) {
        struct site *site = world_add_site(world, hosts[i], 5 * roll(run, 3));

        site->settings.sticky = sticky;
        site_start(site);
        world_run(world, roll(run, 30));
    }
    if (!world_settle(world, SETTLE_MS, why))
        return fail_within(why, "at the start");
    ipoib_hosts_add(&run->hosts, world, "h1");
    ipoib_hosts_add(&run->hosts, world, "h3");
    ipoib_hosts_add(&run->hosts, world, "h5");
    pass_time(run, 200);
    unsigned terms = world->terms;
    world->hardware.lid_moves = 0;
    for (unsigned count = 1 + roll(run, 5); count; count--) {
        faults[roll(run, kind)](run);
        pass_time(run, roll(run, pauses[roll(run, COUNT_OF(pauses))]));
    }
    heal(run);
    if (!settle_all(run, why) || !broadcast_works(run, why))
        return false;
    if (kind == kinds[0] && world->terms != terms)
        return fail(why, "there was a false failover");
    return run->may_clash || !world->hardware.lid_moves || fail(why, "a LID moved");
}

static void promises_hold_under_random_faults(void **state)
{
    unsigned failures = 0;

    for (uint64_t seed = first_seed; seed < first_seed + seed_count; seed++) {
        struct run run = {world_new(test_fat_tree(3, 2, 2), seed)};
        struct error why;

        if (!play(&run, &why)) {
            printf("seed %ju: %s\n  see it with: SMD_TEST_LOG=1 build/tests/simulation %ju 1\n",
                   (uintmax_t)seed, why.text, (uintmax_t)seed);
            failures++;
        }
        world_free(run.world);
        free(run.hosts.items);
    }
    assert_int_equal(failures, 0);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(promises_hold_under_random_faults)};

    setlinebuf(stdout);
    if (argc == 3) {
        first_seed = strtoull(argv[1], NULL, 10);
        seed_count = strtoull(argv[2], NULL, 10);
    }
    return cmocka_run_group_tests(tests, NULL, NULL);
}
