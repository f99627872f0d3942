/* What goes wrong with the members, their network and the cables. */
#include "tests/simulation/run.h"
#include "tests/support/sa_requests.h"
#include "tests/support/virtual_loop.h"

static struct site *pick_victim(struct run *run, enum tally fault)
{
    struct site *site = pick_site(run);

    note(run, fault, site->settings.name);
    return site;
}

static void kill_member(struct run *run)
{
    site_kill(pick_victim(run, FAULT_KILL));
}

static void stop_member(struct run *run)
{
    site_stop(pick_victim(run, FAULT_STOP));
}

static void freeze_member(struct run *run)
{
    struct site *site = pick_victim(run, FAULT_FREEZE);

    site_freeze(site, 100 + roll(run, 2400));
}

static void start_again(struct run *run, struct site *site)
{
    if (site->member)
        return;
    if (run->has_bad_stores && roll(run, 3))
        spoil_store(run, site);
    note(run, FAULT_START, site->settings.name);
    site_start(site);
}

static void start_members(struct run *run)
{
    EACH_SITE(site, run)
        if (roll(run, 2))
            start_again(run, site);
}

static void restart_member(struct run *run)
{
    struct site *site = pick_victim(run, FAULT_KILL);

    site_kill(site);
    pass_time(run, roll(run, 200));
    start_again(run, site);
}

static void toggle(struct run *run, enum tally fault, struct port *port)
{
    note(run, fault, port_label(run->world->hardware.fabric, port).text);
    (port->peer == NONE ? hardware_plug : hardware_unplug)(&run->world->hardware, port);
    world_note_splits(run->world);
}

/* By itself this splits nothing, since only spine0's cables are touched. */
static void toggle_uplink(struct run *run)
{
    struct topology *fabric = run->world->hardware.fabric;

    toggle(run, FAULT_UPLINK, test_port(fabric, "spine0", 1 + roll(run, 3)));
    run->spine_was_away |= !node_has_active_link(fabric, test_node(fabric, "spine0"));
}

static void stall_in_a_write(struct run *run)
{
    struct site *site = pick_victim(run, FAULT_STALL);

    site->stall_in_next_write = 500 + roll(run, 2000);
    site->writes_before_stall = roll(run, 6);
    toggle_uplink(run);
    pass_time(run, roll(run, 3000));
}

static void toggle_network(struct run *run)
{
    pick_victim(run, FAULT_NETWORK)->off_network ^= true;
}

/* The standbys miss a change, and only distrust of their mirror can make up for that. */
static void die_with_a_secret(struct run *run)
{
    struct site *site = pick_victim(run, FAULT_SECRET);

    site->off_network = true;
    toggle_uplink(run);
    pass_time(run, roll(run, 2000));
    toggle_uplink(run);
    pass_time(run, roll(run, 1500));
    site_kill(site);
}

static void toggle_loss(struct run *run)
{
    run->world->loss_percent = run->world->loss_percent ? 0 : 10;
    note(run, FAULT_LOSS, run->world->loss_percent ? "10%" : "none");
}

static void drop_answer(void *context, enum outcome outcome, char *text, size_t size)
{
    free(text);
}

/* Virtual time charges nothing for work, so the workers hang, as they would under large answers. */
static void flood_with_clients(struct run *run)
{
    static const char *const asked[] = {"status",   "nodes", "routing", "groups",
                                        "job-list", "sweep", "verify"};
    struct site *site = pick_victim(run, FAULT_CLIENTS);
    const struct port *host = host_port(run, "h1");

    if (!site_is_awake(site))
        return;
    virtual_loop_hang_workers(site->loop, true);
    for (unsigned i = 0; i < 20; i++)
        site_submit(site,
                    &(struct submission){asked[roll(run, COUNT_OF(asked))], .done = drop_answer,
                                         .caller = caller_within_smd("a client")});
    for (unsigned i = 0; i < 100; i++) {
        sa_packet request = path_request(host, host_port(run, "h3"));

        request.mad_hdr.tid = htobe64(UINT32_MAX - i);
        world_ask_sa(run->world, host, &request, sizeof(request));
    }
    pass_time(run, roll(run, 2000));
    if (site->member)
        virtual_loop_hang_workers(site->loop, false);
}

static void toggle_any_cable(struct run *run)
{
    struct topology *fabric = run->world->hardware.fabric;

    toggle(run, FAULT_CABLE, &fabric->ports.items[roll(run, (unsigned)fabric->ports.count)]);
    run->was_recabled = true;
}

static void split_off(struct run *run, const struct site *site)
{
    struct hardware *hardware = &run->world->hardware;
    const struct topology *fabric = hardware->fabric;
    const struct port *own = site->hardware_port;
    const struct node *leaf =
        port_node(fabric, &fabric->ports.items[hardware->ports[port_index(fabric, own)].cable]);

    hardware_unplug(hardware, node_port(fabric, leaf, 3));
    hardware_unplug(hardware, node_port(fabric, leaf, 4));
    world_note_splits(run->world);
    run->was_recabled = true;
}

static void split(struct run *run)
{
    split_off(run, pick_victim(run, FAULT_SPLIT));
}

/* Each side elects a master, and is given changes that the other does not hear of. */
static void split_and_diverge(struct run *run)
{
    struct site *victim = pick_victim(run, FAULT_DIVERGENCE);

    victim->off_network = true;
    split_off(run, victim);
    pass_time(run, 1500 + roll(run, 1500));
    EACH_SITE(site, run)
        if (site_is_awake(site) && site->serving_since)
            (roll(run, 2) ? change_settings : change_partition_file)(run, site);
    pass_time(run, roll(run, 500));
}

static void reboot_node(struct run *run)
{
    struct topology *fabric = run->world->hardware.fabric;
    struct node *node = &fabric->nodes.items[roll(run, (unsigned)fabric->nodes.count)];

    note(run, FAULT_REBOOT, node->description);
    world_note_splits(run->world);
    run->was_recabled = true;
    EACH_SITE(site, run)
        if (port_node(fabric, site->hardware_port) == node)
            site_kill(site);
    hardware_reboot(&run->world->hardware, node);
}

static void ask_for_handover(struct run *run)
{
    struct site *site = pick_victim(run, FAULT_HANDOVER);

    if (site_is_awake(site))
        site_ask(site, "handover", NULL, NULL, NULL);
}

static void begin_maintenance(struct run *run)
{
    struct site *site = pick_victim(run, FAULT_MAINTENANCE);

    if (site_is_awake(site))
        site_ask(site, "maintenance", json_pack("{sb}", "on", true), NULL, NULL);
}

void cause_fault(struct run *run)
{
    static const struct {
        enum weather least;
        void (*cause)(struct run *);
    } faults[] = {
        {CALM, toggle_uplink},
        {CALM, toggle_network},
        {CALM, toggle_loss},
        {CALM, flood_with_clients},
        {MEMBERS_FAIL, kill_member},
        {MEMBERS_FAIL, stop_member},
        {MEMBERS_FAIL, freeze_member},
        {MEMBERS_FAIL, start_members},
        {MEMBERS_FAIL, restart_member},
        {MEMBERS_FAIL, stall_in_a_write},
        {MEMBERS_FAIL, die_with_a_secret},
        {MEMBERS_FAIL, ask_for_handover},
        {MEMBERS_FAIL, begin_maintenance},
        {FABRIC_BREAKS, toggle_any_cable},
        {FABRIC_BREAKS, split},
        {FABRIC_BREAKS, split_and_diverge},
        {FABRIC_BREAKS, reboot_node},
    };
    unsigned index;

    do
        index = roll(run, COUNT_OF(faults));
    while (faults[index].least > run->weather);
    faults[index].cause(run);
}

bool end_maintenance(struct site *site)
{
    struct cluster_report report = cluster_report(site->member->cluster);

    if (report.in_maintenance && !site->is_stopping)
        site_ask(site, "maintenance", json_pack("{sb}", "on", false), NULL, NULL);
    free(report.sms.items);
    return report.in_maintenance;
}

void heal(struct run *run)
{
    struct world *world = run->world;

    world->loss_percent = 0;
    EACH_PORT(port, world->hardware.fabric)
        if (run->was_recabled)
            hardware_plug(&world->hardware, port);
    EACH_SITE(site, run) {
        site->off_network = false;
        site->stall_in_next_write = 0;
        while (site->member && !site_is_awake(site))
            world_run(world, 100);
    }
    /* One that was told to stop has gone by now, or will hand over to another as it goes. */
    world_run(world, 300);
    EACH_SITE(site, run) {
        start_again(run, site);
        end_maintenance(site);
    }
}
