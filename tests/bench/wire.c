/* A pair of members brings up a fat tree, repairs it and fails over, in virtual time, while SMPs
 * take as long as tests/support/delays.h says. Arguments choose numbers of hosts and sets of
 * delays, and NAME=VALUE is a setting. It prints the table of docs/performance.md. */
#include <stdio.h>

#include "tests/support/delays.h"
#include "tests/support/fabrics.h"
#include "tests/support/world_internal.h"

enum { LOOK_MS = 50, QUIET_MS = 1000, PATIENCE_MS = 3600000, ROUTES_TRIED_EACH_HOST = 32 };

/* These are assumptions, and not measurements. */
static const struct delay_set delay_sets[] = {
    {"fast", .hop = 1, .pass = 4, .answer = 100, .room = 128},
    {"slow", .hop = 1, .pass = 10, .answer = 1000, .room = 128},
    {"cramped", .hop = 1, .pass = 10, .answer = 1000, .room = 12},
    {"lossy", .hop = 1, .pass = 10, .answer = 1000, .room = 128, .loss = 10000},
};

static const struct size {
    const char *hosts, *label;
    unsigned radix;
} sizes[] = {{"2000", "2,000", 20}, {"11664", "11,664", 36}};

typedef VECTOR(const char *) word_list;

static void give_up(const char *why)
{
    fprintf(stderr, "\n%s\n", why);
    exit(1);
}

static bool has_converged(struct world *world)
{
    const struct site *master = world_master(world);

    if (!master)
        return false;
    struct cluster_report report = cluster_report(master->member->cluster);
    bool good = report.converged;
    free(report.sms.items);
    for (const struct site *site = world->sites; site < world->sites + world->site_count; site++)
        if (site != master && site->member)
            good &= replica_peer(master->member->replica, site->port.guid).in_sync;
    return good;
}

/* A sample, since hardware_is_whole would take minutes at the largest size. */
static void check_routes(struct world *world)
{
    const struct topology *fabric = world->hardware.fabric;
    unsigned sm_lid = world_master(world)->hardware_port->lid;
    VECTOR(const struct port *) hosts = {0};

    EACH_PORT(port, fabric)
        if (port_is_end(port) && port->number)
            PUSH(hosts, port);
    EACH(from, hosts)
        for (unsigned tried = 0; tried < ROUTES_TRIED_EACH_HOST; tried++) {
            const struct port *to = hosts.items[test_random(&world->dice, (unsigned)hosts.count)];

            if (hardware_forward(&world->hardware, *from, to->lid, false) != to ||
                world->hardware.ports[port_index(fabric, to)].sa_lid != sm_lid)
                give_up("a host cannot be reached, or does not know where SA is");
        }
    free(hosts.items);
}

/* Runs until there have been writes and they have stopped. */
static void settle(struct world *world)
{
    for (millis end = world->now + PATIENCE_MS; world->now < end;) {
        delays_run(world, LOOK_MS);
        micros last_set = delays_counts(world)->last_set;

        if (world->broken.text[0] || world->hardware.misuse.text[0])
            give_up(world->broken.text[0] ? world->broken.text : world->hardware.misuse.text);
        if (last_set && last_set / 1000 + QUIET_MS < world->now && has_converged(world)) {
            check_routes(world);
            return;
        }
    }
    give_up("the fabric did not settle");
}

static void time_until(struct world *world, const micros *end)
{
    struct delay_counts *counts = delays_counts(world);
    micros began = world->now * 1000;

    counts->last_set = counts->last_block = 0;
    world_repeat_traps(world);
    settle(world);
    printf(" %.2f s |", (double)(*end - began) / 1e6);
    fflush(stdout);
}

static struct site *add_member(struct world *world, const char *host, unsigned priority,
                               const word_list *words)
{
    struct site *site = world_add_site(world, host, priority);
    struct error error;

    site_set(site, "routing_engine", "ftree");
    EACH(word, *words) {
        const char *equals = strchr(*word, '=');
        char name[64];

        if (!equals)
            continue;
        snprintf(name, sizeof(name), "%.*s", (int)(equals - *word), *word);
        if (!settings_set(&site->settings, name, equals + 1, &error))
            give_up(error.text);
    }
    return site;
}

static void measure(const struct size *size, const struct delay_set *set, const word_list *words)
{
    struct topology *fabric = test_deep_tree(size->radix);
    struct world *world = world_new(fabric, 1);
    struct site *master = add_member(world, "h0", 10, words);
    struct site *standby = add_member(world, "h100", 5, words);
    const struct node *leaf = test_node(fabric, "leaf30");

    printf("| %s | %s |", size->label, set->name);
    delays_attach(world, set);
    const struct delay_counts *counts = delays_counts(world);
    site_start(master);
    time_until(world, &counts->last_set);
    site_start(standby);
    settle(world);
    hardware_unplug(&world->hardware, node_port(fabric, leaf, leaf->last_port));
    time_until(world, &counts->last_block);
    /* Directed routes from the master pass through this one. */
    EACH_PORT_OF(port, fabric, test_node(fabric, "spine3"))
        hardware_unplug(&world->hardware, port);
    time_until(world, &counts->last_block);
    site_kill(master);
    time_until(world, &counts->last_set);
    printf(" %zu |\n", counts->dropped);
    if (world->terms != 2)
        give_up("there was an election that no fault called for");
    delays_detach(world);
    world_free(world);
}

static bool has_word(const word_list *words, const char *wanted)
{
    EACH(word, *words)
        if (strcmp(*word, wanted) == 0)
            return true;
    return false;
}

int main(int argc, char **argv)
{
    word_list words = {0};
    size_t settings = 0, sizes_named = 0, sets_named = 0;

    for (int i = 1; i < argc; i++) {
        PUSH(words, argv[i]);
        settings += strchr(argv[i], '=') != NULL;
    }
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        sizes_named += has_word(&words, sizes[i].hosts);
    for (size_t i = 0; i < COUNT_OF(delay_sets); i++)
        sets_named += has_word(&words, delay_sets[i].name);
    if (settings + sizes_named + sets_named != words.count)
        give_up("usage: wire [2000|11664]... [fast|slow|cramped|lossy]... [SETTING=VALUE]...");
    puts("| Hosts | Switches | Bringup | Lost uplink | Lost spine | Failover | SMPs lost |\n"
         "|---|---|---|---|---|---|---|");
    for (const struct size *size = sizes; size < sizes + COUNT_OF(sizes); size++)
        for (size_t set = 0; set < COUNT_OF(delay_sets); set++)
            if ((!sizes_named || has_word(&words, size->hosts)) &&
                (!sets_named || has_word(&words, delay_sets[set].name)))
                measure(size, &delay_sets[set], &words);
    free(words.items);
    return 0;
}
