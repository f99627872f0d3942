/* The query "health": what is wrong with the cluster and with the fabric. */
#include <stdarg.h>

#include "smd/control/health.h"

enum { MOST_LISTED = 2000 };

static json_t *json_optional(const char *text)
{
    return text ? json_printable(text) : json_null();
}

json_t *health_add(struct health *health, struct problem problem, const char *format, ...)
{
    char text[1280];
    va_list arguments;

    if (health->counts[problem.severity]++ >= MOST_LISTED)
        return NULL;
    va_start(arguments, format);
    text_vformat(text, sizeof(text), format, arguments);
    va_end(arguments);
    json_t *entry = json_pack(
        "{ss ss ss so so so}", "severity", severity_names[problem.severity], "kind", problem.kind,
        "text", text, "at",
        problem.at ? json_port_end(health->snapshot->topology, problem.at) : json_null(), "affects",
        json_optional(problem.affects), "advice", json_optional(problem.advice));
    json_array_append_new(health->problems[problem.severity], entry);
    return entry;
}

static void check_member(struct health *health, json_t *sm, bool has_master)
{
    static const char fewer[] = "Fewer members can take over at once if the master fails.";
    const char *name = text_at(sm, "name"), *state = text_at(sm, "state"),
               *note = text_at(sm, "note");
    const char *colon = note[0] ? ": " : "";
    bool leads = strcmp(state, "master") == 0;

    if (flag_at(sm, "foreign"))
        health_add(health,
                   (struct problem){leads ? SEVERITY_CRITICAL : SEVERITY_WARNING, "foreign-sm",
                                    leads ? "The cluster's policy is not in force."
                                          : "It may take the fabric over.",
                                    "Stop that SM, unless it is meant to run."},
                   "%s (%s) is a foreign SM, in state %s%s%s", name, text_at(sm, "guid"), state,
                   colon, note);
    else if (strcmp(state, "unreachable") == 0)
        health_add(health,
                   (struct problem){SEVERITY_WARNING, "member", fewer,
                                    "Start it, or run `smctl retire` if it has gone for good."},
                   "%s is unreachable%s%s", name, colon, note);
    else if (has_master && !flag_at(sm, "in_sync"))
        health_add(health,
                   (struct problem){SEVERITY_WARNING, "out-of-sync", fewer,
                                    "Check the network between the members, and their keys."},
                   "%s is not in sync%s%s", name, colon, note);
    else if (note[0])
        health_add(health, (struct problem){SEVERITY_NOTICE, "member"}, "%s is %s: %s", name, state,
                   note);
}

static bool holds(json_t *array, json_t *value)
{
    size_t index;
    json_t *each;

    json_array_foreach(array, index, each)
        if (json_equal(each, value))
            return true;
    return false;
}

static void check_cluster(struct health *health, json_t *status)
{
    const char *problem = text_at(json_object_get(status, "sweep"), "problem");
    json_t *of_links = json_object_get(status, "link_warnings"), *each;
    bool has_master = text_at(status, "master")[0];
    size_t index;

    if (!has_master)
        health_add(health,
                   (struct problem){SEVERITY_CRITICAL, "no-master",
                                    "No link can come up, and no host can find a path.",
                                    "`smctl status` says why each member does not lead."},
                   "the fabric has no master");
    if (flag_at(json_object_get(status, "store"), "policy_lost"))
        health_add(health,
                   (struct problem){SEVERITY_CRITICAL, "store", "No membership can change.",
                                    "`smctl status` says what was lost, and how to go on."},
                   "damage to a store has taken part of the policy");
    if (problem[0])
        health_add(health,
                   (struct problem){SEVERITY_CRITICAL, "sweep",
                                    "Part of the fabric is not set up as it should be.",
                                    "smd tries again by itself. If this lasts, check that device."},
                   "the last sweep left work undone: %s", problem);
    json_array_foreach(json_object_get(status, "members"), index, each)
        check_member(health, each, has_master);
    /* The fabric's own problems tell of the links, and say more. */
    json_array_foreach(json_object_get(status, "warnings"), index, each)
        if (!health->snapshot || !holds(of_links, each))
            health_add(health, (struct problem){SEVERITY_WARNING, "cluster"}, "%s",
                       json_string_value(each));
}

static bool member_leads(json_t *status)
{
    size_t index;
    json_t *sm;

    json_array_foreach(json_object_get(status, "members"), index, sm)
        if (!flag_at(sm, "foreign") && strcmp(text_at(sm, "state"), "master") == 0)
            return true;
    return false;
}

static void check_fabric(struct health *health, json_t *status, bool has_broadcast_group)
{
    if (member_leads(status) && !has_broadcast_group)
        health_add(
            health,
            (struct problem){SEVERITY_WARNING, "no-broadcast-group",
                             "Every IPoIB join is refused, so no host has IP over the fabric.",
                             "Give a partition the flag `ipoib`, and run `smctl reload`."},
            "no partition has an IPoIB broadcast group");
    health_add_findings(health);
    health_add_cabling(health);
}

static json_t *answer_health(struct question *question)
{
    struct health health = {question->snapshot, {json_array(), json_array(), json_array()}};
    json_t *problems = json_array(), *counts = json_object();
    json_t *status = json_object_get(question->answers, "status");
    json_t *sweep = json_object_get(status, "sweep");

    check_cluster(&health, status);
    /* A sweep that is under way is about to see to them, and one that failed has been reported. */
    if (!member_leads(status) || !(string_at(sweep, "stage") || string_at(sweep, "problem")))
        health_add_unconfigured(&health, status);
    if (question->snapshot)
        check_fabric(&health, status, question->has_broadcast_group);
    else
        health_add(&health,
                   (struct problem){SEVERITY_WARNING, "no-subnet",
                                    "The links are not checked here.", "Ask the master."},
                   "this member does not know the fabric yet");
    for (int severity = SEVERITY_CRITICAL; severity >= 0; severity--) {
        json_array_extend(problems, health.problems[severity]);
        json_decref(health.problems[severity]);
        json_object_set_new(counts, severity_names[severity],
                            json_integer((json_int_t)health.counts[severity]));
    }
    return json_pack("{ss so so}", "health",
                     health.counts[SEVERITY_CRITICAL]  ? "critical"
                     : health.counts[SEVERITY_WARNING] ? "warning"
                                                       : "ok",
                     "counts", counts, "problems", problems);
}

void serve_health(void *sources, struct call *call, json_t *arguments)
{
    query_start(sources, call, answer_health, NEEDS_STATUS | NEEDS_BROADCAST_GROUP);
}
