/* The running jobs as the master holds them, in step with their records. */
#include <ctype.h>
#include <sys/param.h>

#include "smd/jobs/internal.h"
#include "smd/state/records.h"

/* The last keeps one record well within a frame of the stream. */
enum { MOST_JOBS = 65536, MOST_MIB = 32, MOST_PORTS_EACH_JOB = 1 << 17 };

/* Slurm calls the parts of a heterogeneous job 4711+0, 4711+1 and so on. */
bool job_name_check(const char *name, struct error *error)
{
    size_t length = 0;

    while (isalnum((unsigned char)name[length]) || (name[length] && strchr("._-", name[length])))
        length++;
    if (name[length] == '+' && isdigit((unsigned char)name[length + 1]))
        length += 1 + strspn(name + length + 1, "0123456789");
    return (length && !name[length] && length <= LONGEST_JOB_NAME) ||
           fail(error, "a job's name is up to %d letters, digits, dots, dashes and underscores",
                LONGEST_JOB_NAME);
}

struct job *table_entry(struct jobs *jobs, const char *name)
{
    struct job *job;

    HASH_FIND_STR(jobs->by_name, name, job);
    if (job)
        return job;
    job = NEW(struct job);
    text_copy(job->name, sizeof(job->name), name);
    HASH_ADD_STR(jobs->by_name, name, job);
    return job;
}

void table_release(struct jobs *jobs, struct job *job)
{
    if (job->record || job->changes)
        return;
    // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it takes the table's head for one with a `prev`
    HASH_DEL(jobs->by_name, job);
    free(job);
}

/* Takes over `record`, which may be NULL. */
static void hold(struct jobs *jobs, struct job *job, Smd__JobRecord *record)
{
    message_free(job->record);
    job->record = record;
    jobs->size -= job->size;
    job->size = record ? protobuf_c_message_get_packed_size(&record->base) : 0;
    jobs->size += job->size;
    if (!record)
        return;
    jobs->last_id = MAX(jobs->last_id, record->id);
    jobs->next_expiry = MIN(jobs->next_expiry, record->ended_ms ? 0 : record->expires_ms);
}

static void forget_records(struct jobs *jobs)
{
    struct job *job, *next;

    HASH_ITER(hh, jobs->by_name, job, next) {
        hold(jobs, job, NULL);
        table_release(jobs, job);
    }
}

static void load_job(void *jobs, const char *key, const struct blob *value)
{
    Smd__JobRecord *record = record_unpack(RECORD_JOB, value);
    struct error error;

    if (record && job_name_check(record->name, &error) &&
        record->n_ports == record->n_hosts * record->rails)
        hold(jobs, table_entry(jobs, record->name), record);
    else
        message_free(record);
}

bool table_load(struct jobs *jobs)
{
    struct replica *replica = jobs->parts.replica;

    if (!replica_leads(replica) || jobs->epoch == replica_stamp(replica).epoch)
        return replica_leads(replica);
    jobs->epoch = replica_stamp(replica).epoch;
    forget_records(jobs);
    record_each_packed(replica, RECORD_JOB, load_job, jobs);
    archive_load(&jobs->archive);
    jobs->last_id = MAX(jobs->last_id, archive_last_number(&jobs->archive));
    jobs->index_serial++;
    jobs->has_unchecked = true;
    return true;
}

bool table_has_room(const struct jobs *jobs, const struct job *job, const Smd__JobRecord *record,
                    struct error *error)
{
    size_t size = jobs->size - job->size + protobuf_c_message_get_packed_size(&record->base);

    if (record->n_ports + record->n_storage_ports > MOST_PORTS_EACH_JOB)
        return fail(error, "a job may have %d ports", MOST_PORTS_EACH_JOB);
    return ((job->record || HASH_COUNT(jobs->by_name) <= MOST_JOBS) && size <= (size_t)MOST_MIB
                                                                                   << 20) ||
           fail(error, "the running jobs are at their limit of %d jobs or %d MiB", MOST_JOBS,
                MOST_MIB);
}

static struct record_key key_of(const struct job *job)
{
    return record_named(RECORD_JOB, "%s", job->name);
}

bool table_put(struct jobs *jobs, struct job *job, const Smd__JobRecord *record)
{
    bool changed = record_put(jobs->parts.replica, key_of(job), &record->base);

    hold(jobs, job, record_read(jobs->parts.replica, key_of(job)));
    return changed;
}

static Smd__JobShare share_record(struct job_shares shares)
{
    Smd__JobShare share = SMD__JOB_SHARE__INIT;

    share.ring = shares.of[COLLECTIVE_RING];
    share.all_to_all = shares.of[COLLECTIVE_ALL_TO_ALL];
    share.butterfly = shares.of[COLLECTIVE_BUTTERFLY];
    return share;
}

void table_mark_end(struct jobs *jobs, struct job *job, Smd__JobRecord__Ending ending)
{
    Smd__JobRecord record = *job->record;
    struct job_routes routes;
    Smd__JobShare before, after;

    if (job_routes_read(jobs->parts.replica, record.id, &routes)) {
        before = share_record(routes.before);
        after = share_record(routes.after);
        record.share_before = &before;
        record.share_after = &after;
    }
    record.ended_ms = MAX(loop_wall_clock(jobs->parts.loop), MAX(record.started_ms, 1));
    record.ending = ending;
    table_put(jobs, job, &record);
}

void table_retire(struct jobs *jobs, struct job *job)
{
    if (job->record->ending != SMD__JOB_RECORD__ENDING__REFUSED)
        archive_add(&jobs->archive, job->record);
    record_delete(jobs->parts.replica, key_of(job));
    hold(jobs, job, NULL);
}

const host_index *table_hosts(struct jobs *jobs)
{
    if (jobs->index_is_stale) {
        free(jobs->index.items);
        jobs->index = hosts_index(state_subnet(jobs->parts.state)->topology);
        jobs->index_is_stale = false;
    }
    return &jobs->index;
}

void jobs_each(struct jobs *jobs, void (*visit)(void *context, const Smd__JobRecord *job),
               void *context)
{
    if (table_load(jobs))
        EACH_JOB(job, jobs)
    if (job_is_running(job))
        visit(context, job->record);
}

/* A job on one host sends nothing over the fabric. */
static void list_ports(void *list, const Smd__JobRecord *job)
{
    if (job->n_hosts < 2 || !job->rails)
        return;
    uint64_t *guids = NEW_ARRAY(uint64_t, job->n_ports);
    for (size_t rail = 0; rail < job->rails; rail++)
        for (size_t rank = 0; rank < job->n_hosts; rank++)
            guids[rail * job->n_hosts + rank] = job_port(job, rank, rail);
    PUSH(*(job_ports_list *)list, (struct job_ports){job->id, job->n_hosts, job->rails, guids});
}

static void tell_sweep(void *jobs, job_ports_list *list)
{
    jobs_each(jobs, list_ports, list);
}

struct jobs *jobs_new(const struct jobs_parts *parts)
{
    struct jobs *jobs = NEW(struct jobs);

    *jobs = (struct jobs){*parts, .archive = {parts->replica}, .index_is_stale = true};
    timer_init(&jobs->steps, parts->loop, changes_run, jobs);
    sweeper_ask_for_jobs(parts->sweeper, tell_sweep, jobs);
    upkeep_start(jobs);
    return jobs;
}

void jobs_free(struct jobs *jobs)
{
    if (!jobs)
        return;
    changes_abandon(jobs);
    forget_records(jobs);
    timer_stop(&jobs->steps);
    timer_stop(&jobs->upkeep);
    free(jobs->archive.records.items);
    free(jobs->index.items);
    free(jobs);
}

const struct jobs_parts *jobs_parts(const struct jobs *jobs)
{
    return &jobs->parts;
}
