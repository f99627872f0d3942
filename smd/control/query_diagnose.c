/* The query "diagnose". */
#include <sys/param.h>

#include "fabric/hosts.h"
#include "smd/control/history.h"
#include "smd/control/host_list.h"
#include "smd/control/queries.h"
#include "smd/telemetry/advice.h"

enum { CAUSES_LISTED = 50, EVENTS_LISTED = 50 };

/* The ports of the hosts that were named. Those that are down now are known from the history. */
struct named_hosts {
    const struct topology *topology;
    text_list names; /* sorted */
    bool *is_known;  /* by name */
    guid_list ports;
    millis searched_list;
};

static int compare_names(const void *a, const void *b)
{
    return strcasecmp(*(char *const *)a, *(char *const *)b);
}

static void add_if_named(struct named_hosts *hosts, const Smd__ListedNode *listed, uint64_t port)
{
    struct node node = {.type = NODE_ADAPTER};
    struct label host;

    text_copy(node.description, sizeof(node.description), listed->name);
    if (!node_host_name(&node, &host))
        return;
    for (size_t at = FIRST_NOT(name, hosts->names, strcasecmp(*name, host.text) < 0);
         at < hosts->names.count && strcasecmp(hosts->names.items[at], host.text) == 0; at++) {
        hosts->is_known[at] = true;
        PUSH(hosts->ports, port);
    }
}

static bool add_lost_ports(void *context, const Smd__LinkSample *sample,
                           const struct link_list *list)
{
    struct named_hosts *hosts = context;

    for (uint32_t link = 0; list->time != hosts->searched_list && link < list->count; link++) {
        uint64_t port = list->record->host_ports[link];

        if (port && !topology_find_port(hosts->topology, port))
            add_if_named(hosts, link_end(list, link, 1).node, port);
    }
    hosts->searched_list = list->time;
    return true;
}

static bool add_present_ports(struct question *question, struct named_hosts *hosts)
{
    host_index index = hosts_index(hosts->topology);
    size_t slow_lookups = 0;
    bool good = true;

    for (size_t i = 0; good && i < hosts->names.count; i++) {
        const char *name = hosts->names.items[i];
        struct host_ports found = {0};
        uint64_t guid;

        /* A number is a job's ID far more often than a LID. */
        if (!name[strspn(name, "0123456789")])
            good = fail(&question->error, "a number is not a host's name");
        else if (text_is_host_name(name))
            good = hosts_find(&index, name, &found, &question->error) == HOST_FOUND ||
                   hosts->is_known[i];
        else if ((good = host_list_look_up(question->snapshot->subnet, name, &slow_lookups, &guid,
                                           &question->error)))
            PUSH(hosts->ports, guid);
        for (size_t port = 0; port < found.count; port++)
            PUSH(hosts->ports, found.items[port].guid);
    }
    free(index.items);
    return good;
}

/* The caller frees `ports`, whatever the result. */
static bool find_hosts(struct question *question, const struct inquiry *inquiry, guid_list *ports)
{
    const char *text = text_at(question->arguments, "of");
    struct named_hosts hosts = {question->snapshot->topology};
    bool good = host_list_expand(inquiry->subnet, &text, 1, &hosts.names, &question->error);

    hosts.is_known = NEW_ARRAY(bool, hosts.names.count);
    SORT(hosts.names, compare_names);
    if (good)
        link_history_each(question->history, inquiry->since, inquiry->until, add_lost_ports,
                          &hosts);
    if (!good || !add_present_ports(question, &hosts)) {
        struct error why = question->error;

        good = refuse(question, OUTCOME_NOT_FOUND,
                      "no job of the last week is called '%.64s', and %s", text, why.text);
    }
    *ports = hosts.ports;
    text_list_clear(&hosts.names);
    free(hosts.is_known);
    return good;
}

static json_t *json_owned_text(char *text)
{
    json_t *string = json_printable(text);

    free(text);
    return string;
}

static json_t *json_suspect_end(const struct suspect_end *end)
{
    return json_pack("{ss so si sI sI}", "name", end->node.text, "node_guid",
                     json_guid(end->node_guid), "port", end->port, "errors",
                     (json_int_t)end->errors, "discards", (json_int_t)end->discards);
}

static json_t *json_cause(const struct suspect *suspect)
{
    const struct episode *worst = &suspect->episodes[suspect->worst];
    json_t *kinds = json_array(), *sharers = json_array();

    for (int symptom = 0; symptom < SYMPTOMS; symptom++)
        if (suspect->episodes[symptom].to)
            json_array_append_new(kinds, json_string(symptom_names[symptom]));
    EACH(name, suspect->sharers)
        json_array_append_new(sharers, json_printable(*name));
    return json_pack("{ss so sb sb so so sI sI so so so sb}", "kind", symptom_names[suspect->worst],
                     "kinds", kinds, "likely", suspect_is_likely(suspect), "on_routes",
                     suspect->was_on_routes, "a", json_suspect_end(&suspect->ends[0]), "b",
                     json_suspect_end(&suspect->ends[1]), "from_ms", (json_int_t)worst->from,
                     "to_ms", (json_int_t)worst->to, "text",
                     json_owned_text(suspect_describe(suspect)), "advice",
                     json_owned_text(suspect_advise(suspect)), "shared_with", sharers,
                     "shared_with_more", suspect->has_more_sharers);
}

struct event_selection {
    const struct inquiry *inquiry;
    json_t *events;
    size_t left_out;
    bool begins_later; /* older events than those that are kept may have been in that time */
    bool has_seen_any;
};

static void make_room(struct event_selection *selection)
{
    size_t index, victim = 0;
    json_t *event;

    json_array_foreach(selection->events, index, event)
        if (strcmp(text_at(event, "level"), "info") == 0) {
            victim = index;
            break;
        }
    json_array_remove(selection->events, victim);
    selection->left_out++;
}

static void select_event(void *context, const struct event *event)
{
    struct event_selection *selection = context;
    const struct inquiry *inquiry = selection->inquiry;
    /* On a busy cluster, other jobs' comings and goings would crowd out the fabric's. */
    bool is_routine = event_is_routine(event->kind, event->level);

    if (!selection->has_seen_any)
        selection->begins_later = event->number > 1 && event->time > inquiry->since;
    selection->has_seen_any = true;
    if (event->time < inquiry->since || event->time > inquiry->until || is_routine)
        return;
    json_array_append_new(selection->events, json_event(event));
    if (json_array_size(selection->events) > EVENTS_LISTED)
        make_room(selection);
}

/* What the answer cannot know. */
static json_t *list_notes(struct question *question, const struct inquiry *inquiry,
                          const struct diagnosis *diagnosis, bool events_begin_later)
{
    millis start = link_history_start(question->history), now = question->snapshot->now;
    millis length = inquiry->until - inquiry->since;
    json_t *notes = json_array();

    if (start > inquiry->until && start != NEVER)
        json_array_append_new(notes, json_sprintf("The history of the links goes back %s, and that "
                                                  "time ended %s ago.",
                                                  duration_label(start, now).text,
                                                  duration_label(inquiry->until, now).text));
    else if (diagnosis->covered * 100 < length)
        json_array_append_new(
            notes, json_string("The history of the links covers little or none of that time."));
    else if (diagnosis->covered < length - length / 20)
        json_array_append_new(
            notes, json_sprintf("The history of the links covers only %u%% of that time.",
                                (unsigned)(diagnosis->covered * 100 / length)));
    if (diagnosis->covered && !diagnosis->has_counters)
        json_array_append_new(notes, json_string("No counters of these links were read in that "
                                                 "time, so errors and congestion are unknown."));
    if (diagnosis->routes_differ)
        json_array_append_new(notes, json_string("Routes have changed since then. This goes by "
                                                 "today's, so it may miss a link or blame one that "
                                                 "was not in use."));
    if (events_begin_later)
        json_array_append_new(notes, json_string("The events do not go back to the start of that "
                                                 "time."));
    return notes;
}

static const char *verdict_of(const struct diagnosis *diagnosis)
{
    if (diagnosis->suspects.count && suspect_is_likely(diagnosis->suspects.items))
        return "found";
    return diagnosis->has_counters ? "clear" : "unknown";
}

static json_t *report(struct question *question, const struct inquiry *inquiry)
{
    struct diagnosis diagnosis = diagnosis_make(inquiry, question->history);
    struct event_selection selection = {inquiry, json_array()};
    size_t listed = MIN(diagnosis.suspects.count, CAUSES_LISTED);
    json_t *causes = json_array();

    for (size_t i = 0; i < listed; i++)
        json_array_append_new(causes, json_cause(&diagnosis.suspects.items[i]));
    event_history_each(question->events, select_event, &selection);
    json_t *result =
        json_pack("{so? sI sI ss so sI so sI so}", "job",
                  inquiry->job ? json_printable(inquiry->job->name) : NULL, "since_ms",
                  (json_int_t)inquiry->since, "until_ms", (json_int_t)inquiry->until, "verdict",
                  verdict_of(&diagnosis), "causes", causes, "causes_left_out",
                  (json_int_t)(diagnosis.suspects.count - listed), "events", selection.events,
                  "events_left_out", (json_int_t)selection.left_out, "notes",
                  list_notes(question, inquiry, &diagnosis, selection.begins_later));
    diagnosis_clear(&diagnosis);
    return result;
}

static json_t *diagnose_job(struct question *question, struct inquiry inquiry)
{
    const Smd__JobRecord *job = inquiry.job;

    inquiry.ports = (struct port_rows){job->ports, job->n_ports, job->rails};
    inquiry.since = MAX(inquiry.since, job->started_ms);
    inquiry.until = MIN(inquiry.until, job->ended_ms ? job->ended_ms : NEVER);
    inquiry.since = MIN(inquiry.since, inquiry.until);
    return report(question, &inquiry);
}

static json_t *diagnose_hosts(struct question *question, struct inquiry inquiry)
{
    guid_list ports;
    json_t *result = NULL;

    if (!json_object_get(question->arguments, "since_ms"))
        inquiry.since = inquiry.until - MIN(inquiry.until, HOUR_MS);
    if (find_hosts(question, &inquiry, &ports)) {
        inquiry.ports = (struct port_rows){ports.items, ports.count, 1};
        result = report(question, &inquiry);
    }
    free(ports.items);
    return result;
}

struct job_search {
    const char *name;
    Smd__JobRecord *found;
};

static bool match_job(void *context, const Smd__JobRecord *job)
{
    struct job_search *search = context;

    if (strcmp(job->name, search->name) == 0)
        search->found = message_copy(&job->base);
    return !search->found;
}

static json_t *answer_diagnose(struct question *question)
{
    struct snapshot *snapshot = question->snapshot;
    struct inquiry inquiry = {
        .until = snapshot->now, .subnet = snapshot->subnet, .limits = &snapshot->limits};
    struct job_search search = {text_at(question->arguments, "of")};
    json_t *result;

    if (!question_span(question, &inquiry.since, &inquiry.until))
        return NULL;
    /* A job that was requeued has run more than once under its name, and the times say which run.
     */
    job_history_each(question->jobs, inquiry.since, inquiry.until, match_job, &search);
    inquiry.job = search.found;
    if (search.found)
        result = diagnose_job(question, inquiry);
    else if ((search.found = job_history_find(question->jobs, search.name)))
        result = refuse(question, OUTCOME_INVALID, "job %s did not run in that time", search.name);
    else
        result = diagnose_hosts(question, inquiry);
    message_free(search.found);
    return result;
}

void serve_diagnose(void *sources, struct call *call, json_t *arguments)
{
    query_start(sources, call, answer_diagnose,
                NEEDS_SUBNET | NEEDS_HISTORY | NEEDS_JOBS | NEEDS_EVENTS);
}
