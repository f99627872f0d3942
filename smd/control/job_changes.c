/* The commands that start and end jobs. */
#include <ctype.h>
#include <sys/param.h>

#include "smd/control/host_list.h"
#include "smd/control/jobs.h"
#include "smd/control/policy_internal.h"

enum { LONGEST_LIMIT_S = 10 * 365 * 24 * 3600, USUAL_GRACE_S = 60 };

/* The caller frees the array, whose texts are borrowed. NULL if they are not all texts. */
static const char **texts_at(json_t *arguments, const char *key, size_t *count, struct error *error)
{
    json_t *given = json_object_get(arguments, key), *item;
    const char **texts = NEW_ARRAY(const char *, json_array_size(given));
    size_t index;

    *count = json_array_size(given);
    json_array_foreach(given, index, item)
        if (!(texts[index] = json_string_value(item))) {
            free(texts);
            fail(error, "'%s' must be a list of texts", key);
            return NULL;
        }
    return texts;
}

struct host_reader {
    const struct subnet *subnet;
    size_t slow_lookups;
    struct error *error;
};

/* A host's name is left to smd/jobs/, which looks it up again when ports come and go. */
static bool read_host(struct host_reader *reader, struct job_host *host)
{
    const struct topology *topology = reader->subnet->topology;

    text_make_printable(host->name);
    if (!*host->name)
        return fail(reader->error, "a host's name is empty");
    if (text_is_host_name(host->name))
        return true;
    if (!host_list_look_up(reader->subnet, host->name, &reader->slow_lookups, &host->guid,
                           reader->error))
        return false;
    const struct port *port = topology_find_port(topology, host->guid);
    return !port || !node_is_switch(port_node(topology, port)) ||
           fail(reader->error, "'%.64s' is a switch, and no host", host->name);
}

/* Some schedulers list a host once for each task on it. Its first place counts. */
static bool read_hosts(struct host_reader *reader, json_t *arguments, const char *key,
                       job_host_list *hosts)
{
    size_t count;
    const char **texts = texts_at(arguments, key, &count, reader->error);
    text_list names = {0};
    bool good = texts && host_list_expand(reader->subnet, texts, count, &names, reader->error);
    json_t *seen = json_object();

    EACH(name, names) {
        struct job_host host = {*name};
        struct label identity;

        if (!(good = good && read_host(reader, &host)))
            break;
        snprintf(identity.text, sizeof(identity.text), "%jx %s", (uintmax_t)host.guid,
                 host.guid ? "" : host.name);
        for (char *at = identity.text; *at; at++)
            *at = (char)tolower((unsigned char)*at);
        if (json_object_get(seen, identity.text))
            continue;
        json_object_set_new_nocheck(seen, identity.text, json_true());
        PUSH(*hosts, host);
        *name = NULL;
    }
    json_decref(seen);
    text_list_clear(&names);
    free(texts);
    return good;
}

static bool read_order(const struct subnet *subnet, json_t *arguments, struct job_order *order,
                       struct error *error)
{
    struct host_reader reader = {subnet, .error = error};

    if (number_at(arguments, "time_limit") > LONGEST_LIMIT_S)
        return fail(error, "a time limit is at most %d seconds", LONGEST_LIMIT_S);
    order->time_limit = (millis)number_at(arguments, "time_limit") * 1000;
    order->wants_partition = flag_at(arguments, "partition");
    order->allows_absent = flag_at(arguments, "allow_absent");
    return job_name_check(text_at(arguments, "name"), error) &&
           read_hosts(&reader, arguments, "hosts", &order->hosts) &&
           read_hosts(&reader, arguments, "storage", &order->storage) &&
           (order->hosts.count || fail(error, "a job needs at least one host")) &&
           (order->wants_partition || !order->storage.count ||
            fail(error, "storage joins the job's partition, so ask for a partition too"));
}

struct job_call {
    struct jobs *jobs;
    struct call *call;
    const char *name;
};

static json_t *describe_start(const struct job_call *waiting, const struct job_answer *answer)
{
    struct job_routes routes;
    bool is_routed = job_routes_read(jobs_parts(waiting->jobs)->replica, answer->job->id, &routes);
    json_t *result = json_job(answer->job);

    json_object_set_new(result, "share", json_job_share(answer->job, is_routed ? &routes : NULL));
    json_object_set_new(result, "absent", json_text_copies(answer->absent));
    return result;
}

static void on_answer(void *context, const struct job_answer *answer)
{
    struct job_call *waiting = context;

    if (answer->outcome == POLICY_DONE) {
        json_t *result = answer->job ? describe_start(waiting, answer)
                                     : json_pack("{ss}", "name", waiting->name);

        json_object_update_new(result, json_pack("{sb so}", "changed", answer->changed, "warnings",
                                                 json_text_copies(answer->warnings)));
        call_succeed(waiting->call, result);
    } else {
        call_fail(waiting->call, outcome_of(answer->outcome), "%s", answer->error.text);
    }
    free(waiting);
}

static struct job_request request_for(struct jobs *jobs, struct call *call, json_t *arguments)
{
    struct job_call waiting = {jobs, call, text_at(arguments, "name")};

    return (struct job_request){waiting.name, call_origin(call), on_answer,
                                xmemdup(&waiting, sizeof(waiting))};
}

void serve_job_start(void *jobs, struct call *call, json_t *arguments)
{
    const struct subnet *subnet = state_subnet(jobs_parts(jobs)->state);
    struct job_order order = {0};
    struct error error;

    if (!subnet) {
        call_fail(call, OUTCOME_UNAVAILABLE, "the master does not know the fabric yet");
    } else if (read_order(subnet, arguments, &order, &error)) {
        jobs_start(jobs, order, request_for(jobs, call, arguments));
    } else {
        job_order_clear(&order);
        call_fail(call, OUTCOME_INVALID, "%s", error.text);
    }
}

void serve_job_end(void *jobs, struct call *call, json_t *arguments)
{
    struct error error;

    if (job_name_check(text_at(arguments, "name"), &error))
        jobs_end(jobs, request_for(jobs, call, arguments));
    else
        call_fail(call, OUTCOME_INVALID, "%s", error.text);
}

struct reconciling {
    struct jobs *jobs;
    struct call *call;
    const char *prefix;
    millis grace;
    bool dry_run;
    json_t *listed; /* as keys: the scheduler's jobs that have not been found yet */
    json_t *ended;
    size_t waiting;
    struct failure failure;
};

static void finish_one(struct reconciling *work)
{
    const char *name;
    json_t *value;

    if (--work->waiting)
        return;
    json_t *unknown = json_array();
    json_object_foreach(work->listed, name, value)
        json_array_append_new(unknown, json_printable(name));
    json_t *result = json_pack("{so so sb sb}", "ended", work->ended, "unknown", unknown, "dry_run",
                               work->dry_run, "changed", json_array_size(work->ended) > 0);
    if (work->failure.outcome == OUTCOME_OK)
        call_succeed(work->call, json_incref(result));
    else
        call_fail(work->call, work->failure.outcome, "%s", work->failure.error.text);
    json_decref(result);
    json_decref(work->listed);
    free(work);
}

static void on_forgotten_ended(void *context, const struct job_answer *answer)
{
    struct reconciling *work = context;

    if (answer->outcome != POLICY_DONE)
        work->failure = (struct failure){outcome_of(answer->outcome), answer->error};
    finish_one(work);
}

static void end_unless_listed(void *context, const Smd__JobRecord *job)
{
    struct reconciling *work = context;

    if (json_object_del(work->listed, job->name) == 0 ||
        strncmp(job->name, work->prefix, strlen(work->prefix)) != 0 ||
        job->started_ms + work->grace > loop_wall_clock(jobs_parts(work->jobs)->loop))
        return;
    json_array_append_new(work->ended, json_string(job->name));
    if (work->dry_run)
        return;
    work->waiting++;
    jobs_end_forgotten(
        work->jobs, job->id,
        (struct job_request){job->name, call_origin(work->call), on_forgotten_ended, work});
}

/* A scheduler's list that was passed as one word must not end every job. */
static bool read_listed(json_t *arguments, json_t *listed, struct error *error)
{
    size_t count;
    const char **names = texts_at(arguments, "running", &count, error);
    bool good = names;

    for (size_t i = 0; good && i < count; i++) {
        good = job_name_check(names[i], error) || fail_within(error, "'%.64s'", names[i]);
        json_object_set_new(listed, names[i], json_true());
    }
    free(names);
    if (good && !count && !flag_at(arguments, "none"))
        return fail(error,
                    "the list is empty, which would end every job; if none runs, say --none");
    return good;
}

void serve_job_reconcile(void *jobs, struct call *call, json_t *arguments)
{
    json_int_t grace =
        json_object_get(arguments, "grace") ? number_at(arguments, "grace") : USUAL_GRACE_S;
    json_t *listed = json_object();
    struct error error;

    if (!read_listed(arguments, listed, &error)) {
        json_decref(listed);
        call_fail(call, OUTCOME_INVALID, "%s", error.text);
        return;
    }
    struct reconciling *work = NEW(struct reconciling);
    *work = (struct reconciling){jobs,
                                 call,
                                 text_at(arguments, "prefix"),
                                 (millis)MIN(grace, LONGEST_LIMIT_S) * 1000,
                                 flag_at(arguments, "dry_run"),
                                 listed,
                                 json_array(),
                                 .waiting = 1};
    jobs_each(jobs, end_unless_listed, work);
    finish_one(work);
}
