/* The commands that list and show jobs. Any member answers them, from its records. */
#include "smd/control/jobs.h"
#include "smd/state/records.h"

enum { MOST_FINISHED_LISTED = 1000 };

static json_t *json_shares(double ring, double all_to_all, double butterfly)
{
    return json_pack("{sf sf sf}", "ring", ring, "all_to_all", all_to_all, "butterfly", butterfly);
}

static json_t *json_predicted(struct job_shares shares)
{
    return json_shares(shares.of[COLLECTIVE_RING], shares.of[COLLECTIVE_ALL_TO_ALL],
                       shares.of[COLLECTIVE_BUTTERFLY]);
}

static json_t *json_recorded(const Smd__JobShare *share)
{
    return json_shares(share->ring, share->all_to_all, share->butterfly);
}

json_t *json_job_share(const Smd__JobRecord *job, const struct job_routes *routes)
{
    if (routes)
        return json_pack("{so so}", "before", json_predicted(routes->before), "after",
                         json_predicted(routes->after));
    if (!job->share_before || !job->share_after)
        return json_null();
    return json_pack("{so so}", "before", json_recorded(job->share_before), "after",
                     json_recorded(job->share_after));
}

json_t *json_job(const Smd__JobRecord *job)
{
    static const char *const states[] = {"running",    "ended",    "timed-out",
                                         "reconciled", "replaced", "refused"};

    return json_pack("{so ss sI si so sI sI so so}", "name", json_printable(job->name), "state",
                     (size_t)job->ending < COUNT_OF(states) ? states[job->ending] : "ended",
                     "host_count", (json_int_t)job->n_hosts, "rails", job->rails, "pkey",
                     job->pkey ? json_hex(job->pkey) : json_null(), "started_ms",
                     (json_int_t)job->started_ms, "expires_ms", (json_int_t)job->expires_ms,
                     "ended_ms",
                     job->ended_ms ? json_integer((json_int_t)job->ended_ms) : json_null(),
                     "author", json_printable(job->author));
}

struct row {
    uint64_t id;
    json_t *job;
};

struct listing {
    VECTOR(struct row) rows;
    size_t finished;
};

static bool add_row(void *context, const Smd__JobRecord *job)
{
    struct listing *listing = context;

    if (job->ended_ms && ++listing->finished > MOST_FINISHED_LISTED)
        return false;
    PUSH(listing->rows, (struct row){job->id, json_job(job)});
    return true;
}

static int oldest_first(const void *left, const void *right)
{
    return COMPARE(((const struct row *)left)->id, ((const struct row *)right)->id);
}

static json_t *build_list(void *history, json_t *arguments, struct failure *failure)
{
    struct listing listing = {0};
    json_t *jobs = json_array();

    job_history_each(history, 0, NEVER, add_row, &listing);
    job_history_free(history);
    SORT(listing.rows, oldest_first);
    EACH(row, listing.rows)
        json_array_append_new(jobs, row->job);
    free(listing.rows.items);
    return json_pack("{so sb}", "jobs", jobs, "more", listing.finished > MOST_FINISHED_LISTED);
}

void serve_job_list(void *jobs, struct call *call, json_t *arguments)
{
    const struct replica *replica = jobs_parts(jobs)->replica;

    call_answer_on_worker(call, build_list,
                          flag_at(arguments, "all") ? job_history_take(replica)
                                                    : job_history_take_running(replica));
}

struct showing {
    Smd__JobRecord *job;         /* if it is running; */
    struct job_history *history; /* else where to look for it */
    const struct subnet *subnet; /* may be NULL */
    bool is_routed;
    struct job_routes routes;
};

static json_t *describe_host(const struct showing *showing, size_t rank)
{
    const Smd__JobRecord *job = showing->job;
    json_t *ports = json_array(), *down = json_array();

    for (size_t rail = 0; rail < job->rails; rail++) {
        uint64_t guid = job_port(job, rank, rail);

        json_array_append_new(ports, guid ? json_guid(guid) : json_null());
        if (guid && !job->ended_ms && showing->subnet &&
            !topology_find_port(showing->subnet->topology, guid))
            json_array_append_new(down, json_guid(guid));
    }
    return json_pack("{so so so}", "name", json_printable(job->hosts[rank]), "ports", ports, "down",
                     down);
}

static json_t *describe_whole(const struct showing *showing)
{
    const Smd__JobRecord *job = showing->job;
    const struct job_routes *routes = showing->is_routed ? &showing->routes : NULL;
    json_t *result = json_job(job), *hosts = json_array();

    for (size_t rank = 0; rank < job->n_hosts; rank++)
        json_array_append_new(hosts, describe_host(showing, rank));
    json_object_update_new(
        result,
        json_pack("{so so so so}", "hosts", hosts, "storage",
                  json_text_copies((text_list){job->storage, job->n_storage}), "share",
                  json_job_share(job, routes), "declined",
                  routes && routes->declined[0] ? json_printable(routes->declined) : json_null()));
    return result;
}

static json_t *build_show(void *inputs, json_t *arguments, struct failure *failure)
{
    struct showing *showing = inputs;
    const char *name = text_at(arguments, "name");

    if (!showing->job)
        showing->job = job_history_find(showing->history, name);
    json_t *result = showing->job
                         ? describe_whole(showing)
                         : fail_with(failure, OUTCOME_NOT_FOUND,
                                     "no job is called '%s'; see `smctl job list --all`", name);
    message_free(showing->job);
    job_history_free(showing->history);
    subnet_unref(showing->subnet);
    free(showing);
    return result;
}

void serve_job_show(void *jobs, struct call *call, json_t *arguments)
{
    const struct jobs_parts *parts = jobs_parts(jobs);
    const char *name = text_at(arguments, "name");
    struct error error;

    if (!job_name_check(name, &error)) {
        call_fail(call, OUTCOME_INVALID, "%s", error.text);
        return;
    }
    struct showing showing = {record_read(parts->replica, record_named(RECORD_JOB, "%s", name)),
                              .subnet = subnet_ref(state_subnet(parts->state))};
    if (showing.job)
        showing.is_routed = job_routes_read(parts->replica, showing.job->id, &showing.routes);
    else
        showing.history = job_history_take(parts->replica);
    call_answer_on_worker(call, build_show, xmemdup(&showing, sizeof(showing)));
}
