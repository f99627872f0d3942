/* Starting a job. Its record is written before its partition is made, so that a master which dies
 * in between leaves nothing that the job's end or its time limit would not clear away. */
#include <sys/param.h>

#include "smd/jobs/internal.h"
#include "smd/state/marks.h"

enum { ABSENT_NAMED = 8 };

/* Gives each host's ports in `ports`, or with `together` all in one list. */
static void find_ports(struct job_change *change, const job_host_list *hosts, guid_list *ports,
                       bool together)
{
    struct jobs *jobs = change->jobs;
    const struct topology *topology = state_subnet(jobs->parts.state)->topology;
    struct job_answer *answer = &change->answer;
    struct error error;

    EACH(host, *hosts) {
        if (job_host_ports(table_hosts(jobs), topology, host,
                           together ? ports : &ports[host - hosts->items], &error))
            continue;
        size_t length = strlen(answer->error.text);
        if (answer->absent.count < ABSENT_NAMED)
            snprintf(answer->error.text + length, sizeof(answer->error.text) - length, "%s%s",
                     length ? "; " : "", error.text);
        PUSH(answer->absent, xstrdup(host->name));
    }
}

/* The caller frees the array, whose names are borrowed. */
static char **names_of(const job_host_list *hosts)
{
    char **names = NEW_ARRAY(char *, hosts->count);

    EACH(host, *hosts)
        names[host - hosts->items] = host->name;
    return names;
}

/* What the order asks for. The caller releases it with message_free. */
static Smd__JobRecord *draft_record(struct job_change *change)
{
    const struct job_order *order = &change->order;
    guid_list *ports = NEW_ARRAY(guid_list, order->hosts.count), storage = {0};
    Smd__JobRecord record = SMD__JOB_RECORD__INIT;

    record.name = change->job->name;
    record.author = (char *)change->request.author;
    record.hosts = names_of(&order->hosts);
    record.n_hosts = order->hosts.count;
    record.has_partition = order->wants_partition && order->hosts.count > 1;
    find_ports(change, &order->hosts, ports, false);
    if (record.has_partition) {
        record.storage = names_of(&order->storage);
        record.n_storage = order->storage.count;
        find_ports(change, &order->storage, &storage, true);
    }
    struct placement placement = placement_make(table_hosts(change->jobs), &record, ports);
    record.rails = (uint32_t)placement.rails;
    record.ports = placement.ports;
    record.n_ports = record.n_hosts * placement.rails;
    record.storage_ports = storage.items;
    record.n_storage_ports = storage.count;
    Smd__JobRecord *draft = message_copy(&record.base);
    for (size_t rank = 0; rank < record.n_hosts; rank++)
        free(ports[rank].items);
    free(ports);
    free(record.hosts);
    free(record.storage);
    free(record.ports);
    free(record.storage_ports);
    return draft;
}

static bool same_names(char *const *a, size_t a_count, char *const *b, size_t b_count)
{
    for (size_t i = 0; a_count == b_count && i < a_count; i++)
        if (strcasecmp(a[i], b[i]) != 0)
            return false;
    return a_count == b_count;
}

static bool is_repeat(const struct job *job, const Smd__JobRecord *draft)
{
    const Smd__JobRecord *old = job->record;

    return job_is_running(job) && old->has_partition == draft->has_partition &&
           same_names(old->hosts, old->n_hosts, draft->hosts, draft->n_hosts) &&
           same_names(old->storage, old->n_storage, draft->storage, draft->n_storage);
}

static void warn_of_missing_rails(struct job_change *change)
{
    const Smd__JobRecord *record = change->job->record;
    const char *first = NULL;
    size_t count = 0;

    for (size_t rank = 0; rank < record->n_hosts; rank++) {
        size_t has = 0;

        for (size_t rail = 0; rail < record->rails; rail++)
            has += job_port(record, rank, rail) != 0;
        if (has && has < record->rails && !count++)
            first = record->hosts[rank];
    }
    if (count)
        PUSH(
            change->answer.warnings,
            xasprintf("%s%s fewer than %u ports on the fabric; a port joins when its link comes up",
                      first, count > 1 ? " and others have" : " has", record->rails));
}

static void warn_of_routes(struct job_change *change)
{
    const struct replica *replica = change->jobs->parts.replica;
    const Smd__JobRecord *record = change->job->record;
    struct job_routes routes;

    if (record->n_hosts < 2 || !record->rails)
        return;
    if (!job_routes_read(replica, record->id, &routes))
        PUSH(change->answer.warnings,
             xstrdup(marks_routing_held(replica)
                         ? "routing is on hold, so the job has the usual routes until it resumes"
                         : "the job's routes are not installed yet"));
    else if (routes.declined[0])
        PUSH(change->answer.warnings,
             xasprintf("the job has the usual routes: %s", routes.declined));
}

static void succeed(struct job_change *change)
{
    if (!cluster_is_serving(change->jobs->parts.cluster)) {
        change_refuse(change, POLICY_UNAVAILABLE, "the master is changing; ask again");
        return;
    }
    warn_of_missing_rails(change);
    warn_of_routes(change);
    change->answer.job = change->job->record;
    change_finish(change);
}

static void on_partition_made(struct job_change *change)
{
    Smd__JobRecord record = *change->job->record;

    if (change->edit_outcome == POLICY_DONE) {
        record.pkey = record.has_partition ? change->pkey : 0;
        table_put(change->jobs, change->job, &record);
        succeed(change);
    } else if (change->edit_outcome == POLICY_UNAVAILABLE || record.pkey) {
        change_refuse(change, change->edit_outcome, change->edit_error.text);
    } else {
        change->answer.outcome = POLICY_FAILED;
        fail(&change->answer.error, "the job did not start: %s", change->edit_error.text);
        change->ending = SMD__JOB_RECORD__ENDING__REFUSED;
        end_job(change);
    }
}

/* The sweep that writes the keys moves the routes too. */
static void install(struct job_change *change)
{
    const Smd__JobRecord *record = change->job->record;
    bool exists = change_finds_partition(change);

    if (record->has_partition) {
        change->edit.verb = exists ? TENANT_ADD : TENANT_CREATE;
        change->edit.replaces = exists && !record->pkey;
        change_list_members(change, record);
        change_edit_partition(change, on_partition_made);
    } else if (exists && change->drops_partition) {
        change->edit.verb = TENANT_DELETE;
        change_edit_partition(change, on_partition_made);
    } else if (record->n_hosts > 1 || change->needs_routes) {
        change_await_sweep(change, succeed);
    } else {
        succeed(change);
    }
}

static void repeat(struct job_change *change)
{
    Smd__JobRecord record = *change->job->record;

    if (change->order.time_limit)
        record.expires_ms = record.started_ms + change->order.time_limit;
    change->answer.changed = table_put(change->jobs, change->job, &record);
}

static void begin_anew(struct job_change *change)
{
    struct jobs *jobs = change->jobs;
    struct job *job = change->job;
    Smd__JobRecord *draft = change->draft;
    millis limit = change->order.time_limit;

    if (job_is_running(job))
        table_mark_end(jobs, job, SMD__JOB_RECORD__ENDING__REPLACED);
    if (job->record) {
        change->drops_partition = job->record->has_partition;
        change->needs_routes = job->record->n_hosts > 1;
        table_retire(jobs, job);
    }
    draft->started_ms = loop_wall_clock(jobs->parts.loop);
    draft->expires_ms =
        draft->started_ms + (limit ? limit : jobs->parts.settings->job_time_limit_s * 1000ULL);
    draft->id = MAX(jobs->last_id + 1, draft->started_ms * ENDED_NUMBERS_EACH_MS);
    job->checked_index = jobs->index_serial;
    change->answer.changed = table_put(jobs, job, draft);
}

static bool file_has_partition(const struct job_change *change)
{
    uint16_t pkey;

    return policy_count_named(policy_current(change->jobs->parts.policy->parts.policy),
                              change->partition, &pkey) &&
           !change_finds_partition(change);
}

/* A repeat is not refused for a host that has gone down since. */
static void start_job(struct job_change *change)
{
    struct job_answer *answer = &change->answer;
    struct error error;

    if (!state_subnet(change->jobs->parts.state)) {
        change_refuse(change, POLICY_UNAVAILABLE, "the master does not know the fabric yet");
        return;
    }
    change->draft = draft_record(change);
    if (is_repeat(change->job, change->draft)) {
        repeat(change);
        install(change);
    } else if (answer->absent.count && !change->order.allows_absent) {
        fail(&error, "%s", answer->error.text);
        if (answer->absent.count > ABSENT_NAMED)
            fail_within(&error, "%zu hosts are not on the fabric", answer->absent.count);
        change_refuse(change, POLICY_INVALID, error.text);
    } else if (!table_has_room(change->jobs, change->job, change->draft, &error)) {
        change_refuse(change, POLICY_FAILED, error.text);
    } else if (change->draft->has_partition && file_has_partition(change)) {
        fail(&error, "the partition file has a partition called '%s'", change->partition);
        change_refuse(change, POLICY_FAILED, error.text);
    } else {
        begin_anew(change);
        install(change);
    }
}

void jobs_start(struct jobs *jobs, struct job_order order, struct job_request request)
{
    change_queue(jobs, (struct job_change){request, start_job, order});
}
