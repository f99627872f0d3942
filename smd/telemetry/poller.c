#include "smd/telemetry/poller.h"

#include <sys/param.h>

#include "smd/telemetry/cables.h"
#include "smd/telemetry/visit.h"

enum {
    VISITS = 16,
    TICK_MS = 200,
    FLUSH_MS = 1000,   /* records go to the standbys together, which costs them less */
    FLUSH_NODES = 256, /* but no more than a short turn of the loop can write */
    SETTLE_MS = 5000,  /* after a takeover, hosts are still reregistering */
    TIMEOUT_MS = 1000,
    TRIES = 2,
    EVENTS_IN_A_ROUND = 32,
};

struct slot {
    struct visit visit; /* its node is NULL while the slot is free */
    uint32_t tid;       /* 0 unless a query is out */
    unsigned tries;
    millis deadline;
};

struct finished {
    uint64_t guid;
    struct node_tallies *tallies;
};

struct poller {
    struct poller_parts parts;
    bool serving;
    struct timer tick;
    const struct subnet *subnet; /* the round's; NULL between rounds */
    struct visit_parts visiting;
    uint64_t next_guid;
    size_t next_node;
    struct slot slots[VISITS];
    VECTOR(struct finished) finished;
    unsigned allowance;
    uint32_t last_tid;
    millis round_began, flushed; /* `round_began` is 0 between rounds */
    struct poller_counts counts;
};

static void flush(struct poller *poller)
{
    EACH(node, poller->finished) {
        tallies_put(poller->parts.replica, node->guid, node->tallies);
        free(node->tallies);
    }
    poller->finished.count = 0;
    poller->flushed = loop_now(poller->parts.loop);
}

static void end_visit(struct poller *poller, struct slot *slot)
{
    PUSH(poller->finished, (struct finished){slot->visit.node->guid, slot->visit.tallies});
    *slot = (struct slot){0};
    if (poller->finished.count >= FLUSH_NODES)
        flush(poller);
}

static void send_query(struct poller *poller, struct slot *slot)
{
    struct umad_packet query;
    ib_mad_addr_t to;

    visit_compose(&slot->visit, &to, &query);
    slot->tid = ++poller->last_tid ? poller->last_tid : ++poller->last_tid;
    slot->tries++;
    slot->deadline = loop_now(poller->parts.loop) + TIMEOUT_MS;
    query.mad_hdr.tid = htobe64(slot->tid);
    poller->allowance--;
    poller->counts.queries++;
    poller->counts.resets += query.mad_hdr.method == UMAD_METHOD_SET;
    mad_port_send(poller->parts.port, &to, &query, sizeof(query), TIMEOUT_MS, 0);
}

static bool begin_visit(struct poller *poller, struct slot *slot)
{
    const struct topology *topology = poller->subnet->topology;

    while (poller->next_node < topology->nodes.count) {
        const struct node *node = &topology->nodes.items[poller->next_node++];

        poller->next_guid = node->guid + 1;
        if (visit_begin(&slot->visit, &poller->visiting, node))
            return true;
    }
    return false;
}

/* A visit outlives the subnet in which it began, for as long as its LID still leads to its port. */
static bool is_still_there(const struct visit *visit, const struct subnet *subnet)
{
    const struct port *then = port_end(visit->parts->subnet->topology, visit->port);
    const struct port *now = subnet_port_by_lid(subnet, then->lid);

    return now && now->guid == then->guid;
}

static void advance(struct poller *poller, struct slot *slot)
{
    const struct subnet *subnet = state_subnet(poller->parts.state);

    if (slot->tid || !poller->allowance || !subnet ||
        !poller->parts.may_poll(poller->parts.context))
        return;
    if (slot->visit.node && !is_still_there(&slot->visit, subnet))
        end_visit(poller, slot);
    if (slot->visit.node || (subnet == poller->subnet && begin_visit(poller, slot)))
        send_query(poller, slot);
}

static void give_up_query(struct poller *poller, struct slot *slot)
{
    slot->tid = 0;
    poller->counts.timeouts++;
    /* A second Set would clear what has been counted since the first. */
    if (slot->tries < TRIES && slot->visit.stage != STAGE_CLEAR)
        return;
    slot->tries = 0;
    if (!visit_miss(&slot->visit))
        end_visit(poller, slot);
}

static void on_mad(void *context, const struct mad *mad)
{
    struct poller *poller = context;
    const struct umad_packet *reply = mad->bytes;
    uint32_t tid = (uint32_t)be64toh(reply->mad_hdr.tid);

    for (struct slot *slot = poller->slots; tid && slot < poller->slots + VISITS; slot++) {
        if (slot->tid != tid)
            continue;
        if (mad->error) {
            give_up_query(poller, slot);
        } else if (visit_expects(&slot->visit, reply)) {
            slot->tid = slot->tries = 0;
            if (!visit_take(&slot->visit, reply))
                end_visit(poller, slot);
        }
        advance(poller, slot);
        return;
    }
}

static void let_go(struct poller *poller)
{
    for (struct slot *slot = poller->slots; slot < poller->slots + VISITS; slot++)
        if (slot->visit.node)
            end_visit(poller, slot);
    flush(poller);
    subnet_unref(poller->subnet);
    poller->subnet = NULL;
}

static bool is_visiting(const struct poller *poller)
{
    for (const struct slot *slot = poller->slots; slot < poller->slots + VISITS; slot++)
        if (slot->visit.node)
            return true;
    return false;
}

/* A round goes on through changes to the fabric, in order of GUID. */
static void follow_subnet(struct poller *poller, const struct subnet *subnet)
{
    const struct topology *topology = subnet->topology;

    let_go(poller);
    poller->subnet = poller->visiting.subnet = subnet_ref(subnet);
    poller->next_node = 0;
    while (poller->next_node < topology->nodes.count &&
           topology->nodes.items[poller->next_node].guid < poller->next_guid)
        poller->next_node++;
}

static void begin_round(struct poller *poller)
{
    poller->round_began = loop_now(poller->parts.loop);
    poller->next_guid = 0;
    poller->visiting.events_left = EVENTS_IN_A_ROUND;
}

static void end_round(struct poller *poller)
{
    millis interval = poller->parts.settings->counter_interval_ms;

    tallies_prune(poller->parts.replica, poller->subnet->topology);
    let_go(poller);
    if (poller->visiting.events_left < 0)
        events_add(poller->parts.events, LEVEL_WARNING, "health",
                   "%d more reports on ports are left out; see `smctl health`",
                   -poller->visiting.events_left);
    poller->counts.rounds++;
    poller->counts.last_round = loop_now(poller->parts.loop) - poller->round_began;
    poller->round_began = 0;
    timer_start(&poller->tick, interval - MIN(interval, poller->counts.last_round));
}

static void on_tick(void *context)
{
    struct poller *poller = context;
    const struct subnet *subnet = state_subnet(poller->parts.state);
    millis now = loop_now(poller->parts.loop);

    timer_start(&poller->tick, TICK_MS);
    if (!subnet || !poller->parts.may_poll(poller->parts.context))
        return;
    if (!poller->round_began)
        begin_round(poller);
    if (subnet != poller->subnet && !is_visiting(poller))
        follow_subnet(poller, subnet);
    poller->allowance = poller->parts.settings->counter_query_rate * TICK_MS / 1000;
    for (struct slot *slot = poller->slots; slot < poller->slots + VISITS; slot++) {
        if (slot->tid && now >= slot->deadline)
            give_up_query(poller, slot);
        advance(poller, slot);
    }
    if (subnet == poller->subnet && !is_visiting(poller) &&
        poller->next_node == subnet->topology->nodes.count)
        end_round(poller);
    else if (now >= poller->flushed + FLUSH_MS)
        flush(poller);
}

static void on_subnet(void *context, const struct subnet *before, const struct subnet *after)
{
    const struct poller *poller = context;
    const struct poller_parts *parts = &poller->parts;

    if (before && after && poller->serving)
        cables_note_losses(&(struct cable_parts){parts->replica, parts->events, parts->settings},
                           before->topology, after->topology, loop_wall_clock(parts->loop));
}

struct poller *poller_new(const struct poller_parts *parts)
{
    struct poller *poller = NEW(struct poller);

    poller->parts = *parts;
    poller->visiting = (struct visit_parts){parts->loop, parts->replica, parts->events,
                                            parts->settings, parts->port->guid};
    timer_init(&poller->tick, parts->loop, on_tick, poller);
    mad_port_listen(parts->port, MAD_PERFORMANCE, on_mad, poller);
    state_watch_later(parts->state, OWN_SWEEP, on_subnet, poller);
    return poller;
}

void poller_free(struct poller *poller)
{
    if (!poller)
        return;
    poller_serve(poller, false);
    mad_port_listen(poller->parts.port, MAD_PERFORMANCE, NULL, NULL);
    free(poller->finished.items);
    free(poller);
}

void poller_serve(struct poller *poller, bool serving)
{
    millis interval = poller->parts.settings->counter_interval_ms;

    let_go(poller);
    poller->serving = serving;
    poller->round_began = 0;
    if (serving && interval)
        timer_start(&poller->tick, MIN(interval, SETTLE_MS));
    else
        timer_stop(&poller->tick);
}

void poller_retime(struct poller *poller)
{
    millis interval = poller->parts.settings->counter_interval_ms;

    if (!interval)
        poller_serve(poller, poller->serving);
    else if (poller->serving && !poller->round_began)
        timer_start_within(&poller->tick, interval);
}

struct poller_counts poller_counts(const struct poller *poller)
{
    return poller->counts;
}
