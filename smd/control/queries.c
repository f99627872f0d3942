#include "smd/control/queries.h"

#include <stdarg.h>

#include <utlist.h>

enum { MOST_WAITING = 64 };

const char *const severity_names[] = {"notice", "warning", "critical"};

struct job {
    struct queries *queries; /* NULL once those are gone */
    const struct query *query;
    struct call *call;
    struct question question;
    size_t next_need;
    json_t *result;
    struct job *prev, *next;
};

/* The context of one command. */
struct entry {
    struct queries *queries;
    const struct query *query;
    struct command table[2];
};

static const struct {
    const char *name;
    const struct query *query;
} listed[] = {
    {"nodes", &nodes_query},   {"node", &node_query},         {"links", &links_query},
    {"map", &map_query},       {"topology", &topology_query}, {"why", &why_query},
    {"health", &health_query}, {"metrics", &metrics_query},   {"holders", &holders_query},
};

struct queries {
    struct loop *loop;
    struct control *control;
    struct replica *replica;
    struct state *state;
    const struct settings *settings;
    struct entry entries[COUNT_OF(listed)];
    struct job *jobs; /* the first is under way */
    size_t job_count;
};

static void free_job(struct job *job)
{
    json_decref(job->question.arguments);
    json_decref(job->question.answers);
    json_decref(job->result);
    free(job);
}

static void work(void *context)
{
    struct job *job = context;

    if (job->question.snapshot || job->query->without_subnet)
        job->result = job->query->answer(&job->question);
    else
        refuse(&job->question, OUTCOME_UNAVAILABLE,
               "this member does not know the fabric yet; see `smctl status`");
    snapshot_free(job->question.snapshot);
}

static void prepare(struct job *job);

static void on_worked(void *context)
{
    struct job *job = context;
    struct queries *queries = job->queries;

    if (queries) {
        DL_DELETE(queries->jobs, job);
        queries->job_count--;
        if (queries->jobs)
            prepare(queries->jobs);
        if (job->question.outcome == OUTCOME_OK)
            call_succeed(job->call, json_incref(job->result));
        else
            call_fail(job->call, job->question.outcome, "%s", job->question.error.text);
    }
    free_job(job);
}

static void on_need_met(void *context, enum outcome outcome, json_t *result, const char *error)
{
    struct job *job = context;

    if (!job->queries) {
        free_job(job);
        return;
    }
    if (result)
        json_object_set_new(job->question.answers, job->query->needs[job->next_need - 1],
                            json_deep_copy(result));
    prepare(job);
}

static void prepare(struct job *job)
{
    struct queries *queries = job->queries;

    while (job->next_need < COUNT_OF(job->query->needs)) {
        const char *name = job->query->needs[job->next_need++];
        const struct command *need = name ? control_find(queries->control, name) : NULL;

        if (need && (!(need->flags & COMMAND_ON_MASTER) || replica_leads(queries->replica))) {
            control_run(queries->control, name, NULL, call_origin(job->call), on_need_met, job);
            return;
        }
    }
    /* A standby that says it is in sync must not answer from a subnet that trails its records. */
    if (!replica_leads(queries->replica))
        state_catch_up(queries->state);
    const struct subnet *subnet = state_subnet(queries->state);
    if (subnet)
        job->question.snapshot = snapshot_new(subnet, queries->replica, queries->settings,
                                              loop_wall_clock(queries->loop));
    loop_offload(queries->loop, work, on_worked, job);
}

static void run(void *context, struct call *call, json_t *arguments)
{
    struct entry *entry = context;
    struct queries *queries = entry->queries;

    if (queries->job_count == MOST_WAITING) {
        call_fail(call, OUTCOME_UNAVAILABLE, "too many queries are waiting; try again");
        return;
    }
    struct job *job = NEW(struct job);
    *job =
        (struct job){queries, entry->query, call, {NULL, json_deep_copy(arguments), json_object()}};
    DL_APPEND(queries->jobs, job);
    if (++queries->job_count == 1)
        prepare(job);
}

struct queries *queries_new(struct loop *loop, struct control *control, struct replica *replica,
                            struct state *state, const struct settings *settings)
{
    struct queries *queries = NEW(struct queries);

    *queries = (struct queries){loop, control, replica, state, settings};
    for (size_t i = 0; i < COUNT_OF(listed); i++) {
        queries->entries[i] = (struct entry){
            queries, listed[i].query, {{listed[i].name, 0, run, listed[i].query->takes}}};
        control_add(control, queries->entries[i].table, &queries->entries[i]);
    }
    return queries;
}

void queries_free(struct queries *queries)
{
    struct job *job, *next;

    DL_FOREACH_SAFE(queries->jobs, job, next) {
        call_fail(job->call, OUTCOME_UNAVAILABLE, "smd is stopping");
        job->queries = NULL;
        if (job != queries->jobs)
            free_job(job);
    }
    free(queries);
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
    char all[200] = "";

    if (!given)
        return 0;
    for (int i = 0; choices[i]; i++) {
        if (strcasecmp(given, choices[i]) == 0)
            return i;
        snprintf(all + strlen(all), sizeof(all) - strlen(all), "%s%s",
                 !i               ? ""
                 : choices[i + 1] ? ", "
                                  : " or ",
                 choices[i]);
    }
    refuse(question, OUTCOME_INVALID, "the %s must be %s", name, all);
    return -1;
}

bool question_pkey(struct question *question, uint16_t *pkey)
{
    const char *text = string_at(question->arguments, "pkey");

    *pkey = 0;
    if (text && !pkey_from_text(text, pkey, &question->error))
        question->outcome = OUTCOME_INVALID;
    return question->outcome == OUTCOME_OK;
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
