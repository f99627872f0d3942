/* The query "metrics", in Prometheus's text format. */
#include "smd/control/metrics.h"

/* A number in another command's answer, by its path there. */
static const struct figure {
    const char *name, *path[3];
    double unit;
    const char *help;
} figures[] = {
    {"converged", {"status", "converged"}, 1, "Whether the master has nothing left to write"},
    {"epoch", {"status", "election", "epoch"}, 1, "Rises with each new master"},
    {"last_election_timestamp_seconds", {"status", "election", "time_ms"}, 1e-3, "When it was"},
    {"switches", {"status", "subnet", "switches"}, 1, "Switches on the fabric"},
    {"adapter_ports", {"status", "subnet", "adapter_ports"}, 1, "Adapter and router ports"},
    {"aggregation_nodes", {"status", "subnet", "aggregation_nodes"}, 1, "SHARP aggregation nodes"},
    {"links", {"status", "subnet", "links"}, 1, "Links that are up"},
    {"sweeps_total", {"status", "sweep", "count"}, 1, "Sweeps by this member"},
    {"last_sweep_duration_seconds", {"status", "sweep", "last_ms"}, 1e-3, "How long it took"},
    {"smp_reads_total", {"status", "sweep", "reads"}, 1, "SMP Gets sent"},
    {"smp_writes_total", {"status", "sweep", "writes"}, 1, "SMP Sets sent"},
    {"smp_timeouts_total", {"status", "sweep", "timeouts"}, 1, "SMPs that got no answer"},
    {"policy_version", {"status", "policy", "version"}, 1, "The version of the policy in force"},
    {"poll_rounds_total", {"status", "counters", "rounds"}, 1, "Rounds of the port counters"},
    {"last_poll_duration_seconds",
     {"status", "counters", "last_ms"},
     1e-3,
     "How long a round took"},
    {"poll_queries_total", {"status", "counters", "queries"}, 1, "Counter queries sent"},
    {"poll_timeouts_total", {"status", "counters", "timeouts"}, 1, "Those that got no answer"},
    {"poll_resets_total", {"status", "counters", "resets"}, 1, "Those that cleared a counter"},
    {"loop_longest_turn_seconds",
     {"status", "loop", "longest_recent_turn_us"},
     1e-6,
     "The longest that the loop answered nothing else, in the last minute"},
    {"commands_under_way", {"status", "loop", "commands"}, 1, "Clients' commands, queued or begun"},
    {"commands_refused_total", {"status", "loop", "refused"}, 1, "Those that found the queue full"},
    {"sa_queued_requests", {"sa-stats", "queued"}, 1, "SA requests waiting for an answer"},
};

static const char *const states[] = {"master", "standby", "discovering", "not-active"};

void metric_declare(FILE *out, const char *name, const char *help)
{
    const char *suffix = strrchr(name, '_');

    fprintf(out, "# HELP smd_%s %s.\n# TYPE smd_%s %s\n", name, help, name,
            suffix && strcmp(suffix, "_total") == 0 ? "counter" : "gauge");
}

void metric_quote(FILE *out, const char *text)
{
    fputc('"', out);
    for (; text && *text; text++) {
        if (*text == '"' || *text == '\\')
            fputc_unlocked('\\', out);
        fputc_unlocked(*text, out);
    }
    fputc('"', out);
}

void metric_write(FILE *out, const char *name, const char *label, const char *text, double value)
{
    fprintf(out, "smd_%s{%s=", name, label);
    metric_quote(out, text);
    fprintf(out, "} %.15g\n", value);
}

static double number_of(json_t *value)
{
    return json_is_true(value) ? 1 : json_number_value(value);
}

static void write_figures(FILE *out, json_t *answers)
{
    for (const struct figure *figure = figures; figure < figures + COUNT_OF(figures); figure++) {
        json_t *value = answers;

        for (size_t i = 0; i < COUNT_OF(figure->path) && figure->path[i]; i++)
            value = json_object_get(value, figure->path[i]);
        if (!value)
            continue;
        metric_declare(out, figure->name, figure->help);
        fprintf(out, "smd_%s %.15g\n", figure->name, number_of(value) * figure->unit);
    }
}

static void write_gauge(FILE *out, const char *name, const char *help, size_t value)
{
    metric_declare(out, name, help);
    fprintf(out, "smd_%s %zu\n", name, value);
}

static void write_for_members(FILE *out, json_t *members, const char *name, const char *key,
                              double unit, const char *help)
{
    size_t index;
    json_t *sm;

    metric_declare(out, name, help);
    json_array_foreach(members, index, sm) {
        if (flag_at(sm, "foreign") || json_is_null(json_object_get(sm, key)))
            continue;
        fprintf(out, "smd_%s{guid=\"%s\",member=", name, string_at(sm, "guid"));
        metric_quote(out, string_at(sm, "name"));
        fprintf(out, "} %.15g\n", number_of(json_object_get(sm, key)) * unit);
    }
}

static void write_roles(FILE *out, json_t *members)
{
    size_t standbys = 0, foreign = 0, index;
    json_t *sm;

    metric_declare(out, "role", "1 for the state that this member is in");
    json_array_foreach(members, index, sm) {
        bool is_foreign = flag_at(sm, "foreign");

        foreign += is_foreign;
        standbys +=
            !is_foreign && flag_at(sm, "in_sync") && strcmp(string_at(sm, "state"), "standby") == 0;
        for (size_t i = 0; flag_at(sm, "self") && i < COUNT_OF(states); i++)
            metric_write(out, "role", "role", states[i],
                         strcmp(string_at(sm, "state"), states[i]) == 0);
    }
    write_gauge(out, "members", "Members of the cluster, running or not",
                json_array_size(members) - foreign);
    write_gauge(out, "standbys_in_sync", "Standbys that could take over from the mirror", standbys);
    write_gauge(out, "foreign_sms", "Subnet managers that are not members", foreign);
}

static void write_cluster(FILE *out, json_t *status)
{
    json_t *members = json_object_get(status, "members");
    const char *engine = string_at(json_object_get(status, "subnet"), "engine");

    metric_declare(out, "build_info", "This member's version");
    metric_write(out, "build_info", "version", string_at(status, "version"), 1);
    write_roles(out, members);
    write_for_members(out, members, "member_in_sync", "in_sync", 1,
                      "Whether its mirror is current");
    write_for_members(out, members, "member_sync_lag_seconds", "lag_ms", 1e-3,
                      "How long ago it was last known to have everything");
    write_gauge(out, "sweep_failing", "Whether the last sweep left work undone",
                string_at(json_object_get(status, "sweep"), "problem") != NULL);
    write_gauge(out, "warnings", "Warnings in `smctl status`",
                json_array_size(json_object_get(status, "warnings")));
    metric_declare(out, "routing_engine_info", "The engine that made the routes in force");
    if (engine)
        metric_write(out, "routing_engine_info", "engine", engine, 1);
}

static void write_each_of(FILE *out, json_t *numbers, const char *prefix, const char *suffix,
                          const char *help)
{
    const char *key;
    json_t *value;

    json_object_foreach(numbers, key, value) {
        char name[96];

        snprintf(name, sizeof(name), "%s%s%s", prefix, key, suffix);
        write_gauge(out, name, help, (size_t)json_integer_value(value));
    }
}

json_t *answer_metrics(struct question *question)
{
    enum metered_ports ports =
        question_choice(question, "ports", (const char *[]){"all", "problems", "none", NULL});
    json_t *sa = json_object_get(question->answers, "sa-stats");
    char *text;
    size_t size;

    FILE *out = open_memstream(&text, &size);
    write_cluster(out, json_object_get(question->answers, "status"));
    write_figures(out, question->answers);
    write_each_of(out, json_object_get(sa, "counters"), "sa_", "_total",
                  "Counted by Subnet Administration on this member");
    write_each_of(out, json_object_get(sa, "registered"), "sa_registered_", "",
                  "Held by Subnet Administration for the hosts");
    if (question->snapshot)
        metrics_write_fabric(out, question->snapshot, question->jobs, ports);
    return json_stream_text(out, &text, &size);
}

void serve_metrics(void *sources, struct call *call, json_t *arguments)
{
    query_start(sources, call, answer_metrics, NEEDS_STATUS | NEEDS_SA_STATS | NEEDS_RUNNING_JOBS);
}
