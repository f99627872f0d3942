/* Random faults from a seed, on whole clusters. `simulation FIRST COUNT` runs other seeds. */
#include "tests/support/unit.h"

#include <stdio.h>

#include "tests/support/fabrics.h"
#include "tests/support/ipoib_hosts.h"
#include "tests/support/policy_churn.h"

/* A lost trap costs one light sweep. Waiting longer would let the audit hide a false belief. */
enum { SETTLE_MS = 14000 };

static uint64_t first_seed = 1, seed_count = 400;

struct run {
    struct world *world;
    ipoib_hosts hosts;
    struct policy_churn churn;
    bool is_mixed, may_clash;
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
        if (!roll(run, 4)) {
            note(run, "wipe", site->settings.name);
            site_lose_store(site);
            run->churn.store_was_lost = true;
        }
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

/* By itself this splits nothing, since only spine0's cables are touched. */
static void toggle_uplink(struct run *run)
{
    toggle(run, test_port(run->world->hardware.fabric, "spine0", 1 + roll(run, 3)));
    world_note_splits(run->world);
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

static void note_recabling(struct run *run)
{
    world_note_splits(run->world);
    run->may_clash = true;
}

static void toggle_any_cable(struct run *run)
{
    struct topology *fabric = run->world->hardware.fabric;

    toggle(run, &fabric->ports.items[roll(run, (unsigned)fabric->ports.count)]);
    note_recabling(run);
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

    hardware_unplug(&run->world->hardware, node_port(fabric, leaf, 3));
    hardware_unplug(&run->world->hardware, node_port(fabric, leaf, 4));
    note_recabling(run);
}

static void reboot_node(struct run *run)
{
    struct topology *fabric = run->world->hardware.fabric;
    struct node *node = &fabric->nodes.items[roll(run, (unsigned)fabric->nodes.count)];

    note(run, "reboot", node->description);
    note_recabling(run);
    for (size_t i = 0; i < run->world->site_count; i++)
        if (port_node(fabric, run->world->sites[i].hardware_port) == node)
            site_kill(&run->world->sites[i]);
    hardware_reboot(&run->world->hardware, node);
}

static void ask_for_handover(struct run *run)
{
    struct site *site = pick_site(run, "handover at");

    if (site_is_awake(site))
        site_ask(site, "handover", NULL, NULL, NULL);
}

/* Often just before a fault, so that the fault finds the change under way. */
static void change_policy(struct run *run)
{
    static const char *const engines[] = {"auto", "updn", "dfsssp"};
    static const char *const changes[] = {"change a partition at", "change a partition at",
                                          "reload", "change the engine at"};
    unsigned change = roll(run, COUNT_OF(changes));
    struct site *site = pick_site(run, changes[change]);

    if (!site_is_awake(site))
        return;
    if (change < 2)
        churn_partition(&run->churn, site, roll(run, CHURNED_PARTITIONS));
    else if (change == 2 && !run->is_mixed) /* or it would be an order to move LIDs */
        churn_partition_file(&run->churn, site, roll(run, 2));
    else
        churn_routing_engine(site, engines[roll(run, COUNT_OF(engines))]);
    pass_time(run, roll(run, roll(run, 2) ? 15 : 300));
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

/* What a successor may not change in a port. */
static const enum MAD_FIELDS lasting_fields[] = {IB_PORT_LID_F,        IB_PORT_LMC_F,
                                                 IB_PORT_GID_PREFIX_F, IB_PORT_SUBN_TIMEOUT_F,
                                                 IB_PORT_HOQ_LIFE_F,   IB_PORT_VL_STALL_COUNT_F,
                                                 IB_PORT_OPER_VLS_F,   IB_PORT_PART_EN_INB_F};

static bool ports_are_as_before(const struct topology *before, const struct topology *now,
                                struct error *why)
{
    EACH_PORT(port, now)
        for (size_t i = 0; i < COUNT_OF(lasting_fields); i++) {
            uint64_t old = 0, new = 0;

            mad_decode_field(before->ports.items[port_index(now, port)].info, lasting_fields[i],
                             &old);
            mad_decode_field(port->info, lasting_fields[i], &new);
            if (old != new)
                return fail(why, "a successor changed %s of %s", mad_field_name(lasting_fields[i]),
                            port_label(now, port).text);
        }
    return true;
}

/* Whatever has happened, and whatever its own files say, a successor writes only the SM LID. */
static bool it_does_not_matter_who_leads(struct run *run, struct error *why)
{
    struct hardware *hardware = &run->world->hardware;

    pass_time(run, 300);
    if (!settle_all(run, why))
        return false;
    struct topology *before = topology_copy(hardware->fabric);
    memset(hardware->sets, 0, sizeof(hardware->sets));
    note(run, "finally kill", world_master(run->world)->settings.name);
    site_kill(world_master(run->world));
    bool good = world_settle(run->world, SETTLE_MS, why) &&
                ports_are_as_before(before, hardware->fabric, why);
    topology_free(before);
    for (unsigned attribute = 0; good && attribute < COUNT_OF(hardware->sets); attribute++)
        if (hardware->sets[attribute] && attribute != UMAD_SM_ATTR_PORT_INFO)
            return fail(why, "a successor wrote attribute %#x", attribute);
    return good;
}

/* Files that nobody has kept alike. Only the first master's count, until someone reloads. */
static void mix_settings(struct run *run, struct site *site)
{
    static const char *const choices[][3] = {
        {"lmc", "0", "1"},
        {"subnet_timeout", "17", "19"},
        {"hoq_life", "17", "19"},
        {"leaf_hoq_life", "15", "17"},
        {"vl_stall_count", "5", "6"},
        {"max_vls", "1", "4"},
        {"qos", "false", "true"},
        {"partition_enforcement", "both", "off"},
        {"routing_engine", "auto", "updn"},
        {"takeover_ms", "1000", "1500"},
        {"poll_ms", "80", "100"},
        {"sticky", "false", "true"},
    };

    for (size_t i = 0; i < COUNT_OF(choices); i++)
        site_set(site, choices[i][0], choices[i][1 + roll(run, 2)]);
}

static bool play(struct run *run, struct error *why)
{
    static const char *const hosts[] = {"h0", "h2", "h4"};
    static const unsigned pauses[] = {3, 20, 200, 1500};
    struct world *world = run->world;
    unsigned kind = kinds[roll(run, COUNT_OF(kinds))];
    bool sticky = !roll(run, 4);

    run->is_mixed = roll(run, 2);
    for (unsigned i = 0, count = 2 + roll(run, 2); i < count && i < COUNT_OF(hosts); i++) {
        struct site *site = world_add_site(world, hosts[i], 5 * roll(run, 3));

        site->settings.sticky = sticky;
        if (run->is_mixed)
            mix_settings(run, site);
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
        while (!roll(run, 2))
            change_policy(run);
        faults[roll(run, kind)](run);
        pass_time(run, roll(run, pauses[roll(run, COUNT_OF(pauses))]));
    }
    heal(run);
    if (!settle_all(run, why) || !broadcast_works(run, why))
        return false;
    if (kind == kinds[0] && world->terms != terms)
        return fail(why, "there was a false failover");
    if (!run->may_clash && world->hardware.lid_moves)
        return fail(why, "a LID moved");
    return churn_check(&run->churn, world, why) && it_does_not_matter_who_leads(run, why);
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
        churn_clear(&run.churn);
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
