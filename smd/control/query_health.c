/* The query "health": what is wrong with the cluster and with the fabric. */
#include <stdarg.h>

#include "smd/control/queries.h"

enum { MOST_LISTED = 2000 };

struct report {
    json_t *problems[SEVERITY_CRITICAL + 1];
    size_t counts[SEVERITY_CRITICAL + 1];
};

__attribute__((format(printf, 4, 5))) static void add(struct report *report, enum severity severity,
                                                      const char *kind, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    json_t *text = json_vsprintf(format, arguments);
    va_end(arguments);
    report->counts[severity]++;
    json_array_append_new(report->problems[severity],
                          json_pack("{ss ss so sn}", "severity", severity_names[severity], "kind",
                                    kind, "text", text, "at"));
}

static void check_member(struct report *report, json_t *sm, bool has_master)
{
    const char *name = text_at(sm, "name"), *state = text_at(sm, "state"),
               *note = text_at(sm, "note");
    const char *colon = note[0] ? ": " : "";

    if (flag_at(sm, "foreign"))
        add(report, strcmp(state, "master") == 0 ? SEVERITY_CRITICAL : SEVERITY_WARNING,
            "foreign-sm", "%s (%s) is a foreign SM, in state %s%s%s", name, text_at(sm, "guid"),
            state, colon, note);
    else if (strcmp(state, "unreachable") == 0)
        add(report, SEVERITY_WARNING, "member", "%s is unreachable%s%s", name, colon, note);
    else if (has_master && !flag_at(sm, "in_sync"))
        add(report, SEVERITY_WARNING, "out-of-sync", "%s is not in sync%s%s", name, colon, note);
    else if (note[0])
        add(report, SEVERITY_NOTICE, "member", "%s is %s: %s", name, state, note);
}

static void check_cluster(struct report *report, json_t *status)
{
    const char *problem = text_at(json_object_get(status, "sweep"), "problem");
    bool has_master = text_at(status, "master")[0];
    size_t index;
    json_t *each;

    if (!has_master)
        add(report, SEVERITY_CRITICAL, "no-master", "the fabric has no master");
    if (flag_at(json_object_get(status, "store"), "policy_lost"))
        add(report, SEVERITY_CRITICAL, "store", "damage to a store has taken part of the policy");
    if (problem[0])
        add(report, SEVERITY_CRITICAL, "sweep", "the last sweep left work undone: %s", problem);
    json_array_foreach(json_object_get(status, "members"), index, each)
        check_member(report, each, has_master);
    json_array_foreach(json_object_get(status, "warnings"), index, each)
        add(report, SEVERITY_WARNING, "cluster", "%s", json_string_value(each));
}

static void check_fabric(struct report *report, struct snapshot *snapshot)
{
    findings found = findings_collect(snapshot);

    EACH(finding, found)
        if (report->counts[finding->severity]++ < MOST_LISTED)
            json_array_append_new(report->problems[finding->severity],
                                  json_finding(snapshot->topology, finding));
    free(found.items);
}

static json_t *answer_health(struct question *question)
{
    struct report report = {{json_array(), json_array(), json_array()}};
    json_t *problems = json_array(), *counts = json_object();

    check_cluster(&report, json_object_get(question->answers, "status"));
    if (question->snapshot)
        check_fabric(&report, question->snapshot);
    else
        add(&report, SEVERITY_WARNING, "no-subnet", "this member does not know the fabric yet");
    for (int severity = SEVERITY_CRITICAL; severity >= 0; severity--) {
        json_array_extend(problems, report.problems[severity]);
        json_decref(report.problems[severity]);
        json_object_set_new(counts, severity_names[severity],
                            json_integer((json_int_t)report.counts[severity]));
    }
    return json_pack("{ss so so}", "health",
                     report.counts[SEVERITY_CRITICAL]  ? "critical"
                     : report.counts[SEVERITY_WARNING] ? "warning"
                                                       : "ok",
                     "counts", counts, "problems", problems);
}

void serve_health(void *sources, struct call *call, json_t *arguments)
{
    query_start(sources, call, answer_health, NEEDS_STATUS);
}
