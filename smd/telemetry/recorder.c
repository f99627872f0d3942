#include "smd/telemetry/recorder.h"

#include <sys/param.h>

#include "fabric/adaptive.h"
#include "smd/state/records.h"
#include "smd/state/stream_version.h"

enum {
    TICK_MS = 1000,
    LONGEST_WAIT_FOR_ROUND_MS = 15 * 60000,
    UNRECORDED_MS = HOUR_MS, /* how far back a member can tell while nobody makes samples */
    LOSSES_KEPT = ROUTINGS_KEPT - 2,
    /* An older member would put the history into its backups, and never delete any of it. */
    STREAM_WITH_HISTORY = 2,
};

/* A sample that a worker is making. */
struct work {
    struct recorder *recorder; /* NULL once that has gone */
    struct link_history *history;
    struct snapshot *next_start;
    uint64_t epoch;
};

struct recorder {
    struct recorder_parts parts;
    struct timer tick, arrival;
    struct work *work;

    /* The sample under way. */
    struct snapshot *start; /* NULL until there is a subnet */
    struct routing_then losses[LOSSES_KEPT];
    size_t loss_count;
    uint64_t rounds_at_start;
    bool starts_unread; /* no counter had been read at its start */

    size_t last_size;
    uint64_t trimmed_to; /* the size that the records are known to fit; else NEVER */
};

static void forget_start(struct recorder *recorder)
{
    snapshot_free(recorder->start);
    recorder->start = NULL;
    while (recorder->loss_count)
        subnet_unref(recorder->losses[--recorder->loss_count].subnet);
}

static struct snapshot *take_snapshot(const struct recorder_parts *parts)
{
    const struct subnet *subnet = state_subnet(parts->state);

    return subnet
               ? snapshot_new(subnet, parts->replica, parts->settings, loop_wall_clock(parts->loop))
               : NULL;
}

/* Takes over `start`, which may be NULL. */
static void begin_sample(struct recorder *recorder, struct snapshot *start)
{
    forget_start(recorder);
    recorder->start = start;
    recorder->rounds_at_start = poller_counts(recorder->parts.poller).rounds;
    recorder->starts_unread = !records_exist(recorder->parts.replica, RECORD_COUNTERS);
}

static void add_routing(struct sampling *sampling, const struct subnet *subnet, millis time)
{
    sampling->routings[sampling->routing_count++] = (struct routing_then){subnet_ref(subnet), time};
}

/* A standby has timed no round, so this goes by the most queries that one can take. */
static millis round_length(const struct snapshot *snapshot)
{
    millis queries = 4ULL * snapshot->subnet->census.links;

    return MAX(snapshot->limits.counter_interval_ms,
               queries * 1000 / snapshot->limits.counter_query_rate);
}

/* Takes over `end`. NULL unless the sample has both a start and an end. */
static struct sampling *sample_until(const struct recorder *recorder, struct snapshot *end)
{
    if (!recorder->start || !end) {
        snapshot_free(end);
        return NULL;
    }
    struct sampling *sampling = NEW(struct sampling);
    *sampling = (struct sampling){snapshot_copy_counters(recorder->start), end,
                                  .jobs = job_history_take(recorder->parts.replica),
                                  .round_ms = round_length(end)};
    add_routing(sampling, recorder->start->subnet, recorder->start->now);
    for (size_t i = 0; i < recorder->loss_count; i++)
        add_routing(sampling, recorder->losses[i].subnet, recorder->losses[i].time);
    add_routing(sampling, end->subnet, end->now);
    return sampling;
}

struct link_history *recorder_history(const struct recorder *recorder)
{
    return link_history_take(recorder->parts.replica,
                             sample_until(recorder, take_snapshot(&recorder->parts)));
}

static void make_sample(void *work)
{
    link_history_make_latest(((struct work *)work)->history);
}

static void free_history(void *history)
{
    link_history_free(history);
}

static void do_nothing(void *context)
{
}

static void on_sample_made(void *context)
{
    struct work *work = context;
    struct recorder *recorder = work->recorder;

    if (!recorder) {
        snapshot_free(work->next_start);
        link_history_free(work->history);
        free(work);
        return;
    }
    struct replica *replica = recorder->parts.replica;
    if (replica_leads(replica) && replica_stamp(replica).epoch == work->epoch) {
        recorder->last_size = link_history_put_latest(work->history, replica);
        recorder->trimmed_to = NEVER;
        begin_sample(recorder, work->next_start);
    } else {
        snapshot_free(work->next_start);
    }
    loop_offload(recorder->parts.loop, free_history, do_nothing, work->history);
    recorder->work = NULL;
    free(work);
}

static void start_work(struct recorder *recorder)
{
    struct replica *replica = recorder->parts.replica;
    struct snapshot *end = take_snapshot(&recorder->parts);
    struct work work = {recorder, .next_start = snapshot_copy_counters(end),
                        .epoch = replica_stamp(replica).epoch};

    work.history = link_history_take(replica, sample_until(recorder, end));
    recorder->work = xmemdup(&work, sizeof(work));
    loop_offload(recorder->parts.loop, make_sample, on_sample_made, recorder->work);
}

static uint64_t room(const struct recorder *recorder)
{
    return (uint64_t)recorder->parts.settings->history_mb * 1000000;
}

/* Each sample is followed by a pause in proportion to its size, so that a day's always fit. The
 * next also waits for a round of the counters to end, since it would have gaps otherwise. */
static bool is_due(const struct recorder *recorder, millis age)
{
    const struct settings *settings = recorder->parts.settings;
    millis pause = (millis)recorder->last_size * HISTORY_SPAN_MS / room(recorder);
    bool has_round = poller_counts(recorder->parts.poller).rounds != recorder->rounds_at_start;

    /* Exact counts need a first reading to start from, so that is not kept waiting. */
    return age >= MAX(pause,
                      has_round && recorder->starts_unread ? 0 : settings->history_interval_ms) &&
           (has_round || !settings->counter_interval_ms || age >= LONGEST_WAIT_FOR_ROUND_MS);
}

static void on_tick(void *context)
{
    struct recorder *recorder = context;
    const struct recorder_parts *parts = &recorder->parts;
    millis now = loop_wall_clock(parts->loop);
    bool leads = replica_leads(parts->replica);

    timer_start(&recorder->tick, MIN(parts->settings->history_interval_ms, TICK_MS));
    if (!leads)
        recorder->trimmed_to = NEVER;
    else if (recorder->trimmed_to > room(recorder) &&
             link_history_trim(parts->replica, room(recorder)))
        recorder->trimmed_to = room(recorder);
    if (recorder->work || !state_subnet(parts->state))
        return;
    millis age =
        recorder->start && recorder->start->now <= now ? now - recorder->start->now : NEVER;
    bool records = leads && room(recorder) && age != NEVER;
    if (records && !is_due(recorder, age))
        return;
    if (records && members_all_speak(parts->replica, STREAM_WITH_HISTORY))
        start_work(recorder);
    else if (age >= UNRECORDED_MS)
        begin_sample(recorder, take_snapshot(parts));
}

static void after_arrival(void *context)
{
    struct recorder *recorder = context;

    begin_sample(recorder, take_snapshot(&recorder->parts));
}

static void on_sample_record(void *context, const char *key, const struct blob *value)
{
    struct recorder *recorder = context;

    if (!value || replica_leads(recorder->parts.replica))
        return;
    recorder->last_size = value->size;
    timer_start(&recorder->arrival, 0);
}

static bool routes_alike(const struct node *a, const struct node *b)
{
    return !node_is_switch(a) ||
           (blob_equal(a->lft, b->lft) &&
            (blob_equal(a->blocks, b->blocks) || (!node_is_adaptive(a) && !node_is_adaptive(b))));
}

static bool same_links_and_routes(const struct topology *a, const struct topology *b)
{
    if (!topology_same_cabling(a, b))
        return false;
    EACH_NODE(node, a)
        if (!routes_alike(node, &b->nodes.items[node_index(a, node)]))
            return false;
    EACH_PORT(port, a) {
        const struct port *other = &b->ports.items[port_index(a, port)];

        if (port->lid != other->lid || port->mbps != other->mbps ||
            (port->flags ^ other->flags) & PORT_AVOIDED)
            return false;
    }
    return true;
}

/* A subnet is large, so the start keeps an old one only if a sample could tell them apart. */
static void let_start_follow(struct snapshot *start, const struct subnet *before,
                             const struct subnet *after)
{
    if (start->subnet != before || !same_links_and_routes(before->topology, after->topology))
        return;
    start->subnet = subnet_ref(after);
    start->topology = after->topology;
    subnet_unref(before);
}

/* Routes leave a link that is lost or drained, so only those from before say who was on it. */
static void on_subnet(void *context, const struct subnet *before, const struct subnet *after)
{
    struct recorder *recorder = context;

    if (!before || !after || !recorder->start)
        return;
    let_start_follow(recorder->start, before, after);
    if (after->census.links >= before->census.links &&
        !(after->port_flags & ~before->port_flags & PORT_AVOIDED))
        return;
    if (recorder->loss_count == LOSSES_KEPT)
        subnet_unref(recorder->losses[--recorder->loss_count].subnet);
    recorder->losses[recorder->loss_count++] =
        (struct routing_then){subnet_ref(before), loop_wall_clock(recorder->parts.loop)};
}

struct recorder *recorder_new(const struct recorder_parts *parts)
{
    struct recorder *recorder = NEW(struct recorder);

    recorder->parts = *parts;
    recorder->trimmed_to = NEVER;
    timer_init(&recorder->tick, parts->loop, on_tick, recorder);
    timer_init(&recorder->arrival, parts->loop, after_arrival, recorder);
    timer_start(&recorder->tick, MIN(parts->settings->history_interval_ms, TICK_MS));
    record_watch(parts->replica, RECORD_LINK_SAMPLE, on_sample_record, recorder);
    state_watch_later(parts->state, ANY_SOURCE, on_subnet, recorder);
    return recorder;
}

void recorder_free(struct recorder *recorder)
{
    if (!recorder)
        return;
    if (recorder->work)
        recorder->work->recorder = NULL;
    timer_stop(&recorder->tick);
    timer_stop(&recorder->arrival);
    forget_start(recorder);
    free(recorder);
}
