#include <assert.h>
#include <stdio.h>
#include <sys/param.h>

#include <utlist.h>

#include "tests/support/fabrics.h"
#include "tests/support/virtual_loop.h"
#include "tests/support/world_internal.h"

enum { CHORES_MS = 100, SETTLE_CHECK_MS = 50, LONGEST_COMMAND_MS = 120000 };

static const struct site *running; /* whose code runs, or ran last */

static void log_line(enum log_level level, const char *line)
{
    if (running && getenv("SMD_TEST_LOG"))
        printf("%7ju %s: %s\n", (uintmax_t)running->clock, running->settings.name, line);
}

struct world *world_new(struct topology *fabric, uint64_t seed)
{
    struct world *world = NEW(struct world);

    hardware_init(&world->hardware, fabric);
    world->now = 100000;
    world->dice = seed;
    world->post_directed = world_post;
    log_set_sink(log_line);
    return world;
}

static void discard(struct world *world, struct packet *packet)
{
    DL_DELETE(world->packets, packet);
    blob_unref(packet->bytes);
    free(packet);
}

void world_free(struct world *world)
{
    for (struct site *site = world->sites; site < world->sites + world->site_count; site++)
        site_kill(site);
    for (struct site *site = world->sites; site < world->sites + world->site_count; site++) {
        store_close(site->store);
        settings_clear(&site->settings);
        free(site->awaited.items);
    }
    while (world->packets)
        discard(world, world->packets);
    world_free_wires(world);
    hardware_clear(&world->hardware);
    running = NULL;
    free(world);
}

void world_post(struct world *world, struct packet packet)
{
    struct packet *copy = xmemdup(&packet, sizeof(packet));

    copy->sender = running;
    DL_APPEND(world->packets, copy);
}

void world_break(struct world *world, const char *what, const struct site *site)
{
    if (!world->broken.text[0])
        fail(&world->broken, "at %ju, %s %s", (uintmax_t)world->now, site->settings.name, what);
}

void site_set(struct site *site, const char *setting, const char *value)
{
    bool good = settings_set(&site->settings, setting, value, &(struct error){0});

    assert(good);
}

void site_lose_store(struct site *site)
{
    assert(!site->member);
    store_close(site->store);
    site->store = store_open(":memory:", &(struct error){""});
}

struct site *world_add_site(struct world *world, const char *node, unsigned priority)
{
    struct site *site = &world->sites[world->site_count++];
    const struct topology *fabric = world->hardware.fabric;

    site->world = world;
    site->hardware_port = port_end(fabric, test_port(fabric, node, 1));
    site->port = (struct mad_port){&world_port_ops, site->hardware_port->guid};
    settings_init(&site->settings);
    site_set(site, "name", node);
    site->settings.priority = priority;
    site->settings.has_stream = site->settings.has_peers = true;
    site_lose_store(site);
    return site;
}

/* A member that has lost its store has only its file's key, until a peer answers. */
static bool cannot_know_m_key(const struct site *site)
{
    return field64(site->hardware_port->info, IB_PORT_MKEY_F) != site->settings.m_key &&
           policy_current(site->member->policy)->may_be_stale &&
           !record_packed(site->member->replica, record_key(RECORD_MEMBER, site->port.guid));
}

static void on_ended(void *context, const char *failure)
{
    struct site *site = context;

    if (failure && !(strstr(failure, "M_Key") && cannot_know_m_key(site)))
        world_break(site->world, failure, site);
    site->has_ended = true;
}

static void on_serving(void *context, bool serving)
{
    struct site *site = context;

    site->serving_since = serving ? site->clock : 0;
}

static void on_state(void *context, enum sm_state state, const char *reason)
{
    ((struct site *)context)->world->terms += state == SM_MASTER;
}

void site_start(struct site *site)
{
    struct error error;

    if (site->member)
        return;
    running = site;
    site->clock = site->world->now;
    site->is_stopping = site->has_ended = false;
    site->loop = virtual_loop_new(&site->clock);
    virtual_loop_slow_workers(site->loop, site->world->slowest_job_ms, &site->world->dice);
    site->member = member_new(&(struct member_setup){site->loop, &site->port, site->store,
                                                     &site->settings, on_ended, site},
                              &error);
    assert(site->member);
    cluster_add_task(site->member->cluster, (struct master_task){"test", on_serving, NULL, site});
    cluster_on_state(site->member->cluster, on_state, site);
    world_connect_all(site->world);
}

void site_kill(struct site *site)
{
    struct world *world = site->world;
    struct member *member = site->member;
    struct packet *packet, *next;

    if (!member)
        return;
    world->escape_was_lost |= site_is_awake(site) && smps_escaped(member->smps)->count;
    running = NULL;
    site->member = NULL;
    site->clock = world->now;
    world_disconnect(world, site);
    member_free(member);
    virtual_loop_free(site->loop);
    hardware_set_is_sm(&world->hardware, site->hardware_port, false);
    site->awaited.count = site->serving_since = site->stall_in_next_write = 0;
    /* What it would have sent on waking from a stall dies with it. */
    DL_FOREACH_SAFE(world->packets, packet, next)
        if (packet->reader == site ||
            (packet->sender == site &&
             packet->due > world->now + 1 + (packet->wire ? world->stream_lag_ms : 0)))
            discard(world, packet);
}

bool site_is_awake(const struct site *site)
{
    return site->member && site->clock <= site->world->now;
}

static void enter(struct site *site)
{
    running = site;
    site->clock = MAX(site->clock, site->world->now);
}

void site_stop(struct site *site)
{
    if (!site_is_awake(site))
        return;
    enter(site);
    site->is_stopping = true;
    cluster_leave(site->member->cluster);
}

void site_freeze(struct site *site, millis duration)
{
    site->clock = MAX(site->clock, site->world->now + duration);
}

static millis due_at(const struct packet *packet)
{
    if (packet->wire && world_wire_is_held(packet->wire))
        return NEVER;
    return packet->reader && packet->reader->member ? MAX(packet->due, packet->reader->clock)
                                                    : packet->due;
}

static millis deliver_packets(struct world *world)
{
    millis next = NEVER;

    for (struct packet *packet = world->packets, *after; packet; packet = after) {
        bool is_due = due_at(packet) <= world->now;

        if (is_due && packet->reader)
            enter(packet->reader);
        if (is_due && (!packet->reader || packet->reader->member))
            packet->arrive(world, packet);
        after = packet->next;
        if (is_due)
            discard(world, packet);
        else
            next = MIN(next, due_at(packet));
    }
    return next;
}

static millis sooner(millis a, millis b)
{
    return MIN(a, b);
}

/* As main.c does. */
static void end_member(struct site *site)
{
    const char *foreign = site->member ? cluster_foreign_store(site->member->cluster) : NULL;
    struct error reason;

    fail(&reason, "%s", foreign ? foreign : "");
    site_kill(site);
    if (reason.text[0] && store_set_aside_foreign(site->store, reason.text, &site->world->broken))
        site_start(site);
}

/* Packets go before timers, which is the harder order for a member that has just woken. */
static millis take_turn(struct world *world)
{
    if (world->now >= world->next_chores) {
        world->next_chores = world->now + CHORES_MS;
        world_note_splits(world);
        world_repeat_traps(world);
        world_connect_all(world);
    }
    deliver_packets(world);
    for (struct site *site = world->sites; site < world->sites + world->site_count; site++) {
        if (site_is_awake(site) && virtual_loop_next(site->loop) <= world->now) {
            enter(site);
            virtual_loop_turn(site->loop);
        }
        if (site->has_ended)
            end_member(site);
    }
    millis next = NEVER;
    for (struct site *site = world->sites; site < world->sites + world->site_count; site++)
        next = sooner(next, world_expire_requests(site));
    next = sooner(next, deliver_packets(world));
    for (struct site *site = world->sites; site < world->sites + world->site_count; site++)
        if (site->member)
            next = MIN(next, MAX(site->clock, virtual_loop_next(site->loop)));
    return MIN(next, world->next_chores);
}

void world_run(struct world *world, millis duration)
{
    millis end = world->now + duration;

    for (millis next; (next = take_turn(world)) <= end;)
        world->now = MAX(world->now, next);
    world->now = end;
}

struct answer {
    bool has_come;
    json_t *result;
    struct error *error;
};

static void on_answer(void *context, enum outcome outcome, json_t *result, const char *error)
{
    struct answer *answer = context;

    answer->has_come = true;
    answer->result = json_incref(result);
    fail(answer->error, "%s", error ? error : "");
}

static void ignore_answer(void *context, enum outcome outcome, json_t *result, const char *error)
{
}

void site_ask(struct site *site, const char *command, json_t *arguments, call_finished *done,
              void *context)
{
    enter(site);
    control_run(site->member->control, command, arguments, "a test", done ? done : ignore_answer,
                context);
    json_decref(arguments);
}

void site_submit(struct site *site, const struct submission *submission)
{
    enter(site);
    control_submit(site->member->control, submission);
}

json_t *site_command(struct site *site, const char *command, const char *arguments,
                     struct error *error)
{
    struct answer answer = {.error = error};

    site_ask(site, command, json_loads(arguments, 0, NULL), on_answer, &answer);
    for (millis waited = 0; !answer.has_come; waited++) {
        assert(waited < LONGEST_COMMAND_MS);
        world_run(site->world, 1);
    }
    return answer.result;
}

struct site *world_master(struct world *world)
{
    struct site *master = NULL;

    for (struct site *site = world->sites; site < world->sites + world->site_count; site++)
        if (site->serving_since && site_is_awake(site)) {
            if (master)
                return NULL;
            master = site;
        }
    return master;
}

static bool describes_hardware(const struct site *site, struct error *why)
{
    const struct subnet *subnet = state_subnet(site->member->state);
    const struct topology *real = site->world->hardware.fabric;

    if (!subnet)
        return fail(why, "%s has no subnet", site->settings.name);
    EACH_PORT(port, subnet->topology) {
        const struct node *node = port_node(subnet->topology, port);
        const struct node *device = topology_find_node(real, node->guid);
        const struct port *actual = node_port(real, device, port->number);

        if ((port->peer == NONE) != (actual->peer == NONE) || port->lid != actual->lid ||
            (!port->number && node->lft &&
             (!device->lft || device->lft->size < node->lft->size ||
              memcmp(node->lft->bytes, device->lft->bytes, node->lft->size) != 0)))
            return fail(why, "%s is wrong about %s", site->settings.name,
                        port_label(real, actual).text);
    }
    return true;
}

static bool is_settled(struct world *world, struct error *why)
{
    struct site *master = world_master(world);

    if (!master)
        return fail(why, "there is not exactly one master");
    enter(master);
    struct cluster_report report = cluster_report(master->member->cluster);
    bool good = report.converged || fail(why, "%s has not converged", report.self->name);
    free(report.sms.items);
    for (struct site *site = world->sites; site < world->sites + world->site_count; site++) {
        struct peer_view view = replica_peer(master->member->replica, site->port.guid);

        if (!good || !site_is_awake(site) || site->off_network || master->off_network ||
            site->hardware_port->state == PORT_DOWN)
            continue;
        if (site != master && (!view.in_sync || view.batches_behind))
            good = fail(why, "%s is not in sync", site->settings.name);
        good = good && describes_hardware(site, why);
    }
    return good && describes_hardware(master, why) &&
           hardware_is_whole(&world->hardware, master->hardware_port, why);
}

bool world_settle(struct world *world, millis limit, struct error *why)
{
    const struct site *last = NULL;

    for (millis end = world->now + limit;; world_run(world, SETTLE_CHECK_MS)) {
        if (world->broken.text[0] || world->hardware.misuse.text[0])
            return fail(why, "%s%s", world->broken.text, world->hardware.misuse.text);
        if (world->backlogged)
            return fail(why, "%u requests had to queue in a kernel", world->backlogged);
        /* Twice in a row, since a handover may be about to start. */
        const struct site *master = is_settled(world, why) ? world_master(world) : NULL;
        if (master && master == last)
            return true;
        if (!master && world->now >= end)
            return false;
        last = master;
    }
}
