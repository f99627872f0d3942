/* A port whose link is down has no name, so it can join its host's jobs only when it is back. It
 * gets the job's key before the record lists it, so that the next master would try again. */
#include <ctype.h>

#include "base/digest.h"
#include "smd/jobs/internal.h"

struct search {
    struct jobs *jobs;
    struct guid_map owners; /* port to the digest of its host's name; filled when first needed */
    bool has_found;
};

static uint32_t name_digest(const char *name)
{
    uint64_t digest = 1;

    for (; *name && *name != '.'; name++)
        digest = digest_mix(digest, (uint64_t)tolower((unsigned char)*name));
    return (uint32_t)digest >> 1;
}

static void note_owners(void *owners, const Smd__JobRecord *job)
{
    for (size_t at = 0; at < job->n_ports; at++)
        if (job->ports[at] && text_is_host_name(job->hosts[at / job->rails]))
            guid_map_put(owners, job->ports[at], name_digest(job->hosts[at / job->rails]));
}

/* A host chooses its own description. It must not get from one job into another by changing it. */
static bool may_join(struct search *search, const char *host, uint64_t guid)
{
    if (!search->owners.count)
        jobs_each(search->jobs, note_owners, &search->owners);
    uint32_t owner = guid_map_get(&search->owners, guid);
    return owner == NONE || owner == name_digest(host);
}

static bool lists(const guid_list *ports, uint64_t guid)
{
    EACH(port, *ports)
        if (*port == guid)
            return true;
    return false;
}

static void add_returned(struct search *search, const char *host, guid_list *ports)
{
    struct host_ports found;
    struct error ignored;

    hosts_find(table_hosts(search->jobs), host, &found, &ignored);
    EACH(port, found)
        if (!lists(ports, port->guid) && may_join(search, host, port->guid)) {
            PUSH(*ports, port->guid);
            search->has_found = true;
        }
}

static void add_known(guid_list *ports, const uint64_t *guids, size_t first, size_t count)
{
    for (size_t at = first; at < first + count; at++)
        if (guids[at])
            PUSH(*ports, guids[at]);
}

/* The record with the ports that have returned, for message_free; NULL if none has. */
static Smd__JobRecord *with_returned(struct search *search, const Smd__JobRecord *old)
{
    guid_list *ports = NEW_ARRAY(guid_list, old->n_hosts), storage = {0};
    Smd__JobRecord record = *old, *copy = NULL;

    search->has_found = false;
    for (size_t rank = 0; rank < old->n_hosts; rank++) {
        add_known(&ports[rank], old->ports, rank * old->rails, old->rails);
        add_returned(search, old->hosts[rank], &ports[rank]);
    }
    add_known(&storage, old->storage_ports, 0, old->n_storage_ports);
    for (size_t i = 0; i < old->n_storage; i++)
        add_returned(search, old->storage[i], &storage);
    if (search->has_found) {
        struct placement placement = placement_make(table_hosts(search->jobs), old, ports);

        record.rails = (uint32_t)placement.rails;
        record.ports = placement.ports;
        record.n_ports = old->n_hosts * placement.rails;
        record.storage_ports = storage.items;
        record.n_storage_ports = storage.count;
        copy = message_copy(&record.base);
        free(placement.ports);
    }
    for (size_t rank = 0; rank < old->n_hosts; rank++)
        free(ports[rank].items);
    free(ports);
    free(storage.items);
    return copy;
}

static void record_returned(struct job_change *change)
{
    struct jobs *jobs = change->jobs;

    if (change->edit_outcome == POLICY_UNAVAILABLE) {
        change->job->checked_index = 0;
        change_finish(change);
        return;
    }
    if (change->edit_outcome != POLICY_DONE)
        events_add(jobs->parts.events, LEVEL_WARNING, "job",
                   "a port that has come up is not in the partition of job %s: %s",
                   change->job->name, change->edit_error.text);
    table_put(jobs, change->job, change->draft);
    sweeper_replan(jobs->parts.sweeper);
    change_finish(change);
}

/* Only the new ones, since an operator may have taken others out of the partition. */
static void list_new_members(struct job_change *change)
{
    member_list *members = &change->edit.members;
    struct guid_map known = {0};

    change_list_members(change, change->job->record);
    EACH(member, *members)
        guid_map_put(&known, member->guid, 0);
    members->count = 0;
    change_list_members(change, change->draft);
    size_t kept = 0;
    EACH(member, *members)
        if (guid_map_get(&known, member->guid) == NONE)
            members->items[kept++] = *member;
    members->count = kept;
    guid_map_clear(&known);
}

static void admit_returned(struct job_change *change)
{
    if (change->draft->has_partition && change_finds_partition(change)) {
        change->edit.verb = TENANT_ADD;
        list_new_members(change);
        change_edit_partition(change, record_returned);
    } else {
        record_returned(change);
    }
}

static void check_job(struct search *search, struct job *job)
{
    Smd__JobRecord *draft = with_returned(search, job->record);
    struct error error;

    job->checked_index = search->jobs->index_serial;
    if (draft && table_has_room(search->jobs, job, draft, &error))
        change_queue(search->jobs,
                     (struct job_change){{job->name, "smd"}, admit_returned, .draft = draft});
    else
        message_free(draft);
}

bool returns_check(struct jobs *jobs)
{
    struct search search = {jobs};
    size_t hosts = 0;

    jobs->has_unchecked = false;
    EACH_JOB(job, jobs)
    {
        if (job->changes || hosts >= HOSTS_EACH_TURN) {
            jobs->has_unchecked = true;
        } else if (job_is_running(job) && job->checked_index != jobs->index_serial) {
            hosts += 1 + job->record->n_hosts + job->record->n_storage;
            check_job(&search, job);
            jobs->has_unchecked |= job->changes != NULL;
        }
    }
    guid_map_clear(&search.owners);
    return hosts >= HOSTS_EACH_TURN;
}
