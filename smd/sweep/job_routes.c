#include "smd/sweep/job_routes.h"

#include "base/digest.h"
#include "base/framing.h"
#include "base/text.h"
#include "proto/job_routes.pb-c.h"
#include "routing/jobs.h"
#include "smd/state/marks.h"
#include "smd/state/records.h"
#include "smd/sweep/pass.h"

struct job_plan {
    routed_jobs jobs;      /* those that run, in the order of their starts, and then the ended */
    struct error declined; /* or empty */
};

bool job_routes_read(const struct replica *replica, uint64_t id, struct job_routes *routes)
{
    Smd__JobRoutesRecord *record = record_read(replica, record_key(RECORD_JOB_ROUTES, id));

    *routes = (struct job_routes){0};
    if (!record)
        return false;
    for (size_t i = 0; i < COLLECTIVES && i < record->n_before && i < record->n_after; i++) {
        routes->before.of[i] = record->before[i];
        routes->after.of[i] = record->after[i];
    }
    routes->entries_moved = record->entries_moved;
    text_copy(routes->declined, sizeof(routes->declined), record->declined);
    message_free(record);
    return true;
}

static size_t port_count(const struct job_ports *job)
{
    return job->ranks * job->rails;
}

static uint64_t digest_ports(const struct job_ports *job)
{
    uint64_t digest = job->ranks;

    for (size_t i = 0; i < port_count(job); i++)
        digest = digest_mix(digest, job->guids[i]);
    return digest;
}

static bool is_absent(const struct pass *pass, uint64_t guid)
{
    const struct port *port = topology_find_port(pass->topology, guid);

    return !port || !port->lid || !port_peer(pass->topology, port);
}

/* A port that goes away changes nothing, so that a host's reboot writes no table. */
static bool is_as_planned(const struct pass *pass, const struct job_ports *job,
                          const Smd__JobRoutesRecord *record)
{
    for (size_t i = 0; i < record->n_absent; i++)
        if (!is_absent(pass, record->absent[i]))
            return false;
    return record->ports == digest_ports(job);
}

static enum job_stage stage_of(const struct pass *pass, const struct job_ports *job, bool is_held)
{
    Smd__JobRoutesRecord *record =
        record_read(pass->parts->replica, record_key(RECORD_JOB_ROUTES, job->id));
    enum job_stage stage = JOB_STARTING;

    if (!record && is_held)
        stage = JOB_WAITING;
    else if (record && !pass->routing.is_fresh && (is_held || is_as_planned(pass, job, record)))
        stage = JOB_RUNNING;
    message_free(record);
    return stage;
}

static int by_id(const void *a, const void *b)
{
    return COMPARE(((const struct job_ports *)a)->id, ((const struct job_ports *)b)->id);
}

struct listing {
    routed_jobs *jobs;
    struct guid_map listed; /* by ID */
};

static void list_if_ended(void *context, const char *key, const struct blob *packed)
{
    struct listing *listing = context;
    uint64_t id = record_key_guid(key);

    if (guid_map_get(&listing->listed, id) != NONE)
        return;
    guid_map_put(&listing->listed, id, 0);
    PUSH(*listing->jobs, (struct routed_job){{id}, JOB_ENDED});
}

/* Returns whether any needs a plan. */
static bool list_jobs(const struct pass *pass, routed_jobs *jobs)
{
    const struct sweep_parts *parts = pass->parts;
    bool is_held = marks_routing_held(parts->replica), any = false;
    struct listing listing = {jobs};
    job_ports_list running = {0};

    parts->jobs(parts->jobs_context, &running);
    SORT(running, by_id);
    EACH(job, running) {
        guid_map_put(&listing.listed, job->id, 0);
        PUSH(*jobs, (struct routed_job){*job, stage_of(pass, job, is_held)});
    }
    if (!is_held || pass->routing.is_fresh)
        record_each_packed(parts->replica, RECORD_JOB_ROUTES, list_if_ended, &listing);
    EACH(job, *jobs)
        any |= job->stage == JOB_STARTING || job->stage == JOB_ENDED;
    if (any || pass->routing.is_fresh)
        record_each_packed(parts->replica, RECORD_JOB_MOVES, list_if_ended, &listing);
    guid_map_clear(&listing.listed);
    free(running.items);
    return any || (pass->routing.is_fresh && jobs->count);
}

static void read_moves(const struct replica *replica, struct routed_job *job)
{
    Smd__JobMovesRecord *record = record_read(replica, record_key(RECORD_JOB_MOVES, job->ports.id));

    for (size_t i = 0; record && i < record->n_switches && i < record->n_entries; i++) {
        uint32_t entry = record->entries[i];

        PUSH(job->moved, (struct moved_entry){record->switches[i], (uint16_t)(entry >> 16),
                                              (uint8_t)(entry >> 8), (uint8_t)entry});
    }
    message_free(record);
}

static void route(void *context)
{
    struct pass *pass = context;
    uint64_t tables = pass->routing.memo.tables;

    jobs_route(pass->topology, &pass->jobs->jobs, pass->request.baseline, &pass->routing,
               &pass->jobs->declined);
    if (!pass->routing.tables || (pass->waves.count && pass->routing.memo.tables == tables))
        return;
    waves_clear(&pass->waves);
    pass->waves = waves_plan(pass->topology, &pass->routing);
}

/* With no new tables and routes that are unsettled, routing has failed. */
void job_routes_plan(struct pass *pass)
{
    routed_jobs jobs = {0};

    if (!pass->parts->jobs || (!pass->routing.tables && pass->parts->memory->routes_unsettled) ||
        !list_jobs(pass, &jobs)) {
        routed_jobs_clear(&jobs);
        return;
    }
    EACH(job, jobs)
        if (job->stage != JOB_RUNNING && !pass->routing.is_fresh)
            read_moves(pass->parts->replica, job);
    pass->jobs = NEW(struct job_plan);
    pass->jobs->jobs = jobs;
    pass_offload(pass, route);
}

static void write_moves(struct replica *replica, const struct routed_job *job)
{
    Smd__JobMovesRecord record = SMD__JOB_MOVES_RECORD__INIT;

    record.switches = NEW_ARRAY(uint64_t, job->moved.count);
    record.entries = NEW_ARRAY(uint32_t, job->moved.count);
    EACH(entry, job->moved) {
        record.switches[record.n_switches++] = entry->node;
        record.entries[record.n_entries++] =
            (uint32_t)entry->lid << 16 | (uint32_t)entry->from << 8 | entry->to;
    }
    record_put(replica, record_key(RECORD_JOB_MOVES, job->ports.id),
               job->moved.count ? &record.base : NULL);
    free(record.switches);
    free(record.entries);
}

static void write_routes(const struct pass *pass, struct routed_job *job)
{
    Smd__JobRoutesRecord record = SMD__JOB_ROUTES_RECORD__INIT;

    record.ports = digest_ports(&job->ports);
    record.absent = NEW_ARRAY(uint64_t, port_count(&job->ports));
    for (size_t i = 0; i < port_count(&job->ports); i++)
        if (job->ports.guids[i] && is_absent(pass, job->ports.guids[i]))
            record.absent[record.n_absent++] = job->ports.guids[i];
    record.n_before = record.n_after = COLLECTIVES;
    record.before = job->before.of;
    record.after = job->after.of;
    record.entries_moved = (uint32_t)job->moved.count;
    record.declined = pass->jobs->declined.text;
    record_put(pass->parts->replica, record_key(RECORD_JOB_ROUTES, job->ports.id), &record.base);
    free(record.absent);
}

/* If a table could not be written, the next pass plans for the same jobs again. */
void job_routes_record(struct pass *pass)
{
    if (!pass->jobs || pass->parts->memory->routes_unsettled)
        return;
    EACH(job, pass->jobs->jobs) {
        if (job->stage == JOB_STARTING)
            write_routes(pass, job);
        if (job->stage == JOB_ENDED)
            record_delete(pass->parts->replica, record_key(RECORD_JOB_ROUTES, job->ports.id));
        if (job->stage == JOB_STARTING || job->stage == JOB_ENDED)
            write_moves(pass->parts->replica, job);
    }
}

void job_plan_free(struct job_plan *plan)
{
    if (plan)
        routed_jobs_clear(&plan->jobs);
    free(plan);
}
