#include "smd/control/queries.h"

#include <stdarg.h>
#include <sys/param.h>

#include "smd/telemetry/recorder.h"

const char *const severity_names[] = {"notice", "warning", "critical"};

struct job {
    query_answerer *answer;
    struct question question;
};

static json_t *build_answer(void *inputs, json_t *arguments, struct failure *failure)
{
    struct job *job = inputs;

    job->question.arguments = arguments;
    json_t *result = job->answer(&job->question);
    *failure = (struct failure){job->question.outcome, job->question.error};
    snapshot_free(job->question.snapshot);
    json_decref(job->question.answers);
    seen_leaves_clear(&job->question.last_seen);
    if (job->question.history)
        link_history_free(job->question.history);
    job_history_free(job->question.jobs);
    if (job->question.events)
        event_history_free(job->question.events);
    free(job);
    return result;
}

static bool has_broadcast_group(struct registry *registry)
{
    EACH_ENTRY(group, registry_read(registry)->groups)
        if (mgid_is_ipoib_broadcast(group->parameters.mgid))
            return true;
    return false;
}

void query_start(const struct query_sources *sources, struct call *call, query_answerer *answer,
                 unsigned needs)
{
    bool leads = replica_leads(sources->replica);

    /* A standby that says it is in sync must not answer from a subnet that trails its records. Only
     * smd's own parts get here with one, since they do not queue. */
    if (call_lacks_subnet(call))
        state_catch_up(sources->state);
    const struct subnet *subnet = state_subnet(sources->state);
    if (!subnet && needs & NEEDS_SUBNET) {
        call_fail(call, OUTCOME_UNAVAILABLE,
                  "this member does not know the fabric yet; see `smctl status`");
        return;
    }
    struct job job = {answer, {.answers = json_object()}};
    if (needs & NEEDS_STATUS)
        json_object_set_new(job.question.answers, "status", status_describe(sources->status));
    if (needs & NEEDS_SA_STATS && leads)
        json_object_set_new(job.question.answers, "sa-stats", sa_describe_statistics(sources->sa));
    if (needs & NEEDS_BROADCAST_GROUP)
        job.question.has_broadcast_group = has_broadcast_group(sources->sa->registry);
    if (needs & NEEDS_LAST_SEEN)
        job.question.last_seen = last_seen_take(sources->replica);
    if (subnet)
        job.question.snapshot = snapshot_new(subnet, sources->replica, sources->settings,
                                             loop_wall_clock(sources->loop));
    if (needs & NEEDS_HISTORY)
        job.question.history = recorder_history(sources->recorder);
    if (needs & NEEDS_JOBS)
        job.question.jobs = job_history_take(sources->replica);
    else if (needs & NEEDS_RUNNING_JOBS)
        job.question.jobs = job_history_take_running(sources->replica);
    if (needs & NEEDS_EVENTS)
        job.question.events = events_since(sources->events, 0);
    call_answer_on_worker(call, build_answer, xmemdup(&job, sizeof(job)));
}

json_t *refuse(struct question *question, enum outcome outcome, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(question->error.text, sizeof(question->error.text), format, arguments);
    va_end(arguments);
    question->outcome = outcome;
    return NULL;
}

int question_choice(struct question *question, const char *name, const char *const *choices)
{
    const char *given = string_at(question->arguments, name);

    for (int i = 0; given && choices[i]; i++)
        if (strcmp(given, choices[i]) == 0)
            return i;
    return 0;
}

bool question_pkey(struct question *question, uint16_t *pkey)
{
    const char *text = string_at(question->arguments, "pkey");

    *pkey = 0;
    if (text && !pkey_from_text(text, pkey, &question->error))
        question->outcome = OUTCOME_INVALID;
    return question->outcome == OUTCOME_OK;
}

bool question_span(struct question *question, millis *since, millis *until)
{
    *since = MAX(*since, (millis)number_at(question->arguments, "since_ms"));
    if (*since > *until)
        return refuse(question, OUTCOME_INVALID, "that time has not come yet");
    if (json_object_get(question->arguments, "until_ms"))
        *until = MIN(*until, (millis)number_at(question->arguments, "until_ms"));
    return *since <= *until || refuse(question, OUTCOME_INVALID, "'until' is before 'since'");
}

json_t *json_port_end(const struct topology *topology, const struct port *port)
{
    const struct node *node = port_node(topology, port);

    return json_pack("{ss so si si}", "name", node_label(node).text, "node_guid",
                     json_guid(node->guid), "port", port->number, "lid",
                     port_end(topology, port)->lid);
}

json_t *json_finding(const struct topology *topology, const struct finding *finding)
{
    return json_pack("{ss ss so so so*}", "severity", severity_names[finding->severity], "kind",
                     finding_names[finding->kind], "text", json_printable(finding->text), "at",
                     json_port_end(topology, finding->port), "lost_peer",
                     finding->lost_peer ? json_guid(finding->lost_peer) : NULL);
}

static unsigned kinds_at(const findings *found, const struct port *port)
{
    unsigned kinds = 0;

    for (size_t at = FIRST_NOT(finding, *found, finding->port < port);
         at < found->count && found->items[at].port == port; at++)
        kinds |= 1U << found->items[at].kind;
    return kinds;
}

json_t *json_link_findings(const struct topology *topology, const findings *found,
                           const struct port *port)
{
    unsigned kinds = kinds_at(found, port) |
                     (port->peer == NONE ? 0 : kinds_at(found, port_peer(topology, port)));
    json_t *names = json_array();

    for (int kind = 0; kind < FINDING_KINDS; kind++)
        if (kinds >> kind & 1)
            json_array_append_new(names, json_string(finding_names[kind]));
    return names;
}

json_t *json_stream_text(FILE *stream, char **text, size_t *size)
{
    fclose(stream);
    json_t *result = json_pack("{ss%}", "text", *text, *size);
    free(*text);
    return result;
}
