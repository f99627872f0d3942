#include "smd/telemetry/sampling.h"

#include <math.h>
#include <sys/param.h>

#include "fabric/nvidia.h"
#include "fabric/speeds.h"
#include "smd/telemetry/findings.h"
#include "smd/telemetry/link_sample.h"
#include "smd/telemetry/route_links.h"

enum {
    SAMPLES_UNTIL_RENAMING = 60, /* a list is worth about three samples */
    LEAST_ROOM_FOR_JOBS = 16 << 10,
};

struct draft {
    struct sampling *sampling;
    const struct link_list *list;
    Smd__LinkSample record;
    struct link_state *states; /* by link */
    VECTOR(Smd__LinkCounts *) counts;
    VECTOR(Smd__JobLinks *) jobs;
    size_t job_bytes;
    struct route_links *routes[ROUTINGS_KEPT]; /* once a job has needed them */
    struct link_set set;
};

void sampling_free(struct sampling *sampling)
{
    if (!sampling)
        return;
    snapshot_free(sampling->start);
    snapshot_free(sampling->end);
    for (size_t i = 0; i < sampling->routing_count; i++)
        subnet_unref(sampling->routings[i].subnet);
    job_history_free(sampling->jobs);
    free(sampling);
}

static void renew(struct link_list **list, const struct topology *topology, millis now)
{
    struct link_list *old = *list, *renewed = link_list_renew(old, topology, now);
    bool is_same = old && blob_equal(old->packed, renewed->packed);

    *list = is_same ? old : renewed;
    link_list_free(is_same ? renewed : old);
}

/* New links are listed at once. New names wait, since a host that boots changes its own twice. */
static void follow_cabling(const struct sampling *sampling, struct link_list **list)
{
    millis now = sampling->end->now, step = now - MIN(now, sampling->start->now);

    for (size_t i = 0; i < sampling->routing_count; i++)
        if (!link_list_covers(*list, sampling->routings[i].subnet->topology))
            renew(list, sampling->routings[i].subnet->topology, now);
    if (now - (*list)->time >= SAMPLES_UNTIL_RENAMING * step)
        renew(list, sampling->end->topology, now);
}

static bool continues(const struct tally *before, const struct tally *after)
{
    for (int i = 0; i < COUNTERS; i++)
        if (after->totals[i] < before->totals[i])
            return false;
    return before->time;
}

/* `seen_down` is when a sweep last saw the link go, or 0. */
static void read_end(const struct sampling *sampling, const struct port *port, int end,
                     millis seen_down, struct link_state *state)
{
    const struct port *then =
        port_counterpart(sampling->end->topology, port, sampling->start->topology);
    const struct tally *before = then ? snapshot_tally(sampling->start, then) : &(struct tally){0};
    const struct tally *after = snapshot_tally(sampling->end, port);
    double sent = after->sent, waited = after->waited;
    uint64_t added[COUNTERS];

    if (after->time <= before->time)
        return;
    if (continues(before, after)) {
        double seconds = (double)(after->time - before->time) / 1000;

        for (int i = 0; i < COUNTERS; i++)
            added[i] = after->totals[i] - before->totals[i];
        sent = (double)added[TRANSMIT_BYTES] / seconds;
        waited = (double)added[TRANSMIT_WAIT] / seconds;
        state->errors[end] = physical_errors(added);
        state->discards[end] = added[TRANSMIT_DISCARDS];
        /* A port tells of a loss only once it is back, and an earlier sample has that one. */
        bool is_known =
            added[LINK_DOWNS] && seen_down >= before->time && seen_down <= sampling->start->now;
        state->downs = MAX(state->downs, (unsigned)added[LINK_DOWNS] - is_known);
    } else if (tally_has_one_reading(after)) {
        return;
    } else {
        /* Its totals began anew, with all that the port had ever counted. The hourly counts did
         * not, and have faded only a little. */
        state->errors[end] = (uint64_t)llroundf(after->errors);
        state->discards[end] = (uint64_t)llroundf(after->discards);
    }
    state->load[end] = state->lanes ? fmin(sent / link_bytes_a_second(state), 1) : 0;
    state->waited[end] = waited;
    if (waited >= sampling->end->limits.link_wait_limit)
        state->flags |= LINK_CONGESTED;
}

static void read_link(struct draft *draft, uint32_t link)
{
    const struct topology *topology = draft->sampling->end->topology;
    const struct port *port = link_port(draft->list, link, topology);
    struct link_state *state = &draft->states[link];
    millis seen_down = state->down_ms;

    *state = (struct link_state){.load = {-1, -1}, .waited = {-1, -1}};
    if (seen_down > draft->record.from_ms) {
        state->downs = 1;
        state->down_ms = seen_down;
    }
    if (!port)
        return;
    state->flags = LINK_UP | (port->flags & PORT_AVOIDED ? LINK_AVOIDED : 0);
    state->lanes = port_lanes(port);
    state->speed = (unsigned)(port_speed(topology, port) - lane_speeds);
    if (state->speed == QDR && port_runs_fdr10(topology, port))
        state->flags |= LINK_FDR10;
    read_end(draft->sampling, port, 0, seen_down, state);
    read_end(draft->sampling, port_peer(topology, port), 1, seen_down, state);
}

static void read_links(struct draft *draft)
{
    struct snapshot *snapshot = draft->sampling->end;
    findings found = findings_collect(snapshot);
    int end;

    EACH(cable, snapshot->cables) {
        const Smd__CableEnd *first = (*cable)->ends[0];
        uint32_t link = link_at(draft->list, first->node_guid, first->port, &end);

        if (link != NONE)
            draft->states[link].down_ms = (*cable)->down_ms;
    }
    for (uint32_t link = 0; link < draft->list->count; link++)
        read_link(draft, link);
    EACH(finding, found) {
        uint32_t link = link_at(draft->list, port_node(snapshot->topology, finding->port)->guid,
                                finding->port->number, &end);

        if (link != NONE && (finding->kind == FINDING_NARROW || finding->kind == FINDING_SLOW))
            draft->states[link].flags |= LINK_SLOW;
    }
    free(found.items);
}

static void add_counts(struct draft *draft, uint32_t link)
{
    struct link_state *state = &draft->states[link];
    Smd__LinkCounts counts = SMD__LINK_COUNTS__INIT;

    counts.link = link;
    counts.n_errors = counts.n_discards = 2;
    counts.errors = state->errors;
    counts.discards = state->discards;
    counts.downs = state->downs;
    counts.down_ms = state->down_ms;
    PUSH(draft->counts, xmemdup(&counts, sizeof(counts)));
}

/* By each routing that the job ran under. One that came and went between two gets the next. */
static void find_job_links(struct draft *draft, const Smd__JobRecord *job)
{
    const struct sampling *sampling = draft->sampling;
    bool has_any = false;

    link_set_empty(&draft->set);
    for (size_t i = 0; i < sampling->routing_count; i++) {
        const struct routing_then *routing = &sampling->routings[i];

        if (routing->time < job->started_ms ||
            (has_any && job->ended_ms && routing->time > job->ended_ms))
            continue;
        if (!draft->routes[i])
            draft->routes[i] = route_links_new(draft->list, routing->subnet->topology);
        route_links_find(draft->routes[i], (struct port_rows){job->ports, job->n_ports, job->rails},
                         &draft->set);
        has_any = true;
    }
}

static bool add_job(void *context, const Smd__JobRecord *job)
{
    struct draft *draft = context;
    Smd__JobLinks links = SMD__JOB_LINKS__INIT;

    if (draft->job_bytes > MAX(draft->record.links.len, LEAST_ROOM_FOR_JOBS)) {
        draft->record.jobs_left_out = true;
        return false;
    }
    find_job_links(draft, job);
    links.name = job->name;
    links.started_ms = job->started_ms;
    links.ended_ms = job->ended_ms;
    links.on_routes = NEW_ARRAY(uint32_t, draft->set.links.count);
    links.beside_routes = NEW_ARRAY(uint32_t, draft->set.links.count);
    EACH(link, draft->set.links) {
        if (!link_is_in_trouble(&draft->states[*link]))
            continue;
        if (draft->set.bearings[*link] == BEARS_ON)
            links.on_routes[links.n_on_routes++] = *link;
        else
            links.beside_routes[links.n_beside_routes++] = *link;
    }
    if (links.n_on_routes || links.n_beside_routes) {
        PUSH(draft->jobs, message_copy(&links.base));
        draft->job_bytes += smd__job_links__get_packed_size(&links);
    }
    free(links.on_routes);
    free(links.beside_routes);
    return true;
}

static void clear_draft(struct draft *draft)
{
    EACH(counts, draft->counts)
        free(*counts);
    EACH(job, draft->jobs)
        message_free(*job);
    for (size_t i = 0; i < ROUTINGS_KEPT; i++)
        route_links_free(draft->routes[i]);
    link_set_free(&draft->set);
    free(draft->counts.items);
    free(draft->jobs.items);
    free(draft->states);
    free(draft->record.links.data);
}

struct blob *sampling_run(struct sampling *sampling, struct link_list **list)
{
    follow_cabling(sampling, list);
    uint32_t count = (*list)->count;
    struct draft draft = {sampling, *list, SMD__LINK_SAMPLE__INIT,
                          NEW_ARRAY(struct link_state, count), .set = link_set_new(*list)};
    struct packed_link *links = NEW_ARRAY(struct packed_link, count);
    Smd__LinkSample *record = &draft.record;
    bool has_trouble = false;

    record->to_ms = sampling->end->now;
    record->from_ms = MIN(sampling->start->now, record->to_ms);
    record->round_ms = MIN(sampling->round_ms, record->from_ms);
    record->list_ms = (*list)->time;
    record->tables = sampling->end->subnet->routing.tables;
    record->links = bytes_field(links, count * sizeof(*links));
    read_links(&draft);
    for (uint32_t link = 0; link < count; link++) {
        links[link] = link_state_pack(&draft.states[link]);
        has_trouble |= link_is_in_trouble(&draft.states[link]);
        if (link_has_counts(&draft.states[link]))
            add_counts(&draft, link);
    }
    if (has_trouble)
        job_history_each(sampling->jobs, record->from_ms - record->round_ms, record->to_ms, add_job,
                         &draft);
    record->n_counts = draft.counts.count;
    record->counts = draft.counts.items;
    record->n_jobs = draft.jobs.count;
    record->jobs = draft.jobs.items;
    struct blob *packed = message_pack(&record->base);
    clear_draft(&draft);
    return packed;
}
