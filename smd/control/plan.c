/* The command "plan", which routes the live fabric on a worker and installs nothing. */
#include "routing/report.h"
#include "smd/control/routing.h"
#include "smd/state/marks.h"

enum { MOST_WITHOUT = 4096 };

/* It owns all that the worker reads. `sources` is NULL once that has closed. */
struct live_plan {
    struct routing_sources *sources;
    struct call *call;
    const struct subnet *subnet;
    const struct policy *policy;
    struct routing_request request;
    char *chain, *groups_of;
    json_t *without, *report;
    struct error error;
    millis started_at;
};

static void make_plan(void *context)
{
    struct live_plan *plan = context;

    plan->report =
        report_plan(plan->subnet, plan->request, plan->without, plan->groups_of, &plan->error);
}

static void on_planned(void *context)
{
    struct live_plan *plan = context;

    if (plan->sources && plan->report) {
        millis took = loop_now(plan->sources->loop) - plan->started_at;

        json_object_set_new(plan->report, "seconds", json_real((double)took / 1000));
        call_succeed(plan->call, json_incref(plan->report));
    } else if (plan->sources) {
        call_fail(plan->call, OUTCOME_INVALID, "%s", plan->error.text);
    }
    if (plan->sources)
        plan->sources->plan = NULL;
    subnet_unref(plan->subnet);
    policy_unref(plan->policy);
    json_decref(plan->without);
    json_decref(plan->report);
    free(plan->chain);
    free(plan->groups_of);
    blob_unref(plan->request.lfts_file);
    free(plan);
}

static void start_plan(struct routing_sources *sources, struct call *call, json_t *arguments)
{
    const char *engine = string_at(arguments, "engine"),
               *groups_of = string_at(arguments, "groups");
    struct live_plan *plan = sources->plan = NEW(struct live_plan);
    struct routing_request *request = &plan->request;

    *plan = (struct live_plan){sources,
                               call,
                               subnet_ref(state_subnet(sources->state)),
                               policy_ref(policy_current(sources->policy)),
                               .without = json_deep_copy(json_object_get(arguments, "without")),
                               .started_at = loop_now(sources->loop)};
    *request = routing_request_for(sources->settings, plan->policy);
    if (request->lfts_file)
        blob_ref(request->lfts_file);
    request->chain = plan->chain = xstrdup(engine ? engine : request->chain);
    plan->groups_of = groups_of ? xstrdup(groups_of) : NULL;
    request->on_hold = !engine && marks_routing_held(sources->replica);
    request->rebalance = flag_at(arguments, "rebalance");
    request->allow_loops |= flag_at(arguments, "allow_credit_loops");
    loop_offload(sources->loop, make_plan, on_planned, plan);
}

void serve_plan(void *context, struct call *call, json_t *arguments)
{
    struct routing_sources *sources = context;

    if (json_array_size(json_object_get(arguments, "without")) > MOST_WITHOUT)
        call_fail(call, OUTCOME_INVALID, "'without' takes up to %d names", MOST_WITHOUT);
    else if (!state_subnet(sources->state))
        call_fail(call, OUTCOME_UNAVAILABLE, "this member does not know the fabric yet");
    else
        start_plan(sources, call, arguments);
}

void routing_sources_close(struct routing_sources *sources)
{
    if (!sources->plan)
        return;
    call_fail(sources->plan->call, OUTCOME_UNAVAILABLE, "smd is stopping");
    sources->plan->sources = NULL;
}
