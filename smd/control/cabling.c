/* The list of drains, and the commands about a plan of the cables. */
#include "fabric/plan_names.h"
#include "smd/control/queries.h"
#include "smd/control/routing.h"
#include "smd/state/kept_plan.h"
#include "smd/state/records.h"

static const char no_plan[] = "the cluster keeps no plan of the cables; see `smctl cables keep`";

static json_t *json_time(millis time)
{
    return time ? json_integer((json_int_t)time) : json_null();
}

static json_t *describe_drain(const struct snapshot *snapshot, const struct drain *drain,
                              const struct cable_plan *kept)
{
    static const char *const states[] = {
        [DRAIN_IN_PLACE] = "drained", [DRAIN_UNPLUGGED] = "unplugged", [DRAIN_SWAPPED] = "swapped"};
    const struct mark *mark = &drain->mark;
    const Smd__DrainRecord *story = drain->story;
    enum drain_state state = drain_state(drain, snapshot->topology);
    json_t *result = json_pack(
        "{so so si so so so so so ss sb so}", "name", json_printable(mark->near.name.text), "guid",
        json_guid(mark->near.node), "port", mark->near.port, "peer",
        mark->near.port ? json_printable(mark->far.name.text) : json_null(), "reason",
        json_printable(story->reason), "author", json_printable(story->author), "since_ms",
        json_time(story->since_ms), "expires_ms", json_time(story->expires_ms), "state",
        states[state], "overdue", drain_has_expired(drain, snapshot->now), "replaces",
        story->replaces ? json_guid(story->replaces) : json_null());

    if (state == DRAIN_SWAPPED) {
        struct cable_check check = drain_check_cables(drain, kept, snapshot->topology);

        json_object_set_new(result, "cables", cable_check_json(&check));
        cable_check_clear(&check);
    }
    return result;
}

static json_t *answer_drains(struct question *question)
{
    const struct snapshot *snapshot = question->snapshot;
    struct cable_plan *kept = snapshot->drains.count ? kept_plan_open(snapshot->kept_plan) : NULL;
    json_t *list = json_array();

    EACH(drain, snapshot->drains)
        json_array_append_new(list, describe_drain(snapshot, drain, kept));
    cable_plan_free(kept);
    return json_pack("{so}", "drains", list);
}

void serve_drains(void *sources, struct call *call, json_t *arguments)
{
    query_start(sources, call, answer_drains, NEEDS_SUBNET);
}

static json_t *answer_check(struct question *question)
{
    const struct snapshot *snapshot = question->snapshot;
    const char *csv = string_at(question->arguments, "csv");
    struct error error;
    struct cable_plan *plan =
        csv ? cable_plan_parse(csv, &error) : kept_plan_open(snapshot->kept_plan);

    if (!plan)
        return refuse(question, csv ? OUTCOME_INVALID : OUTCOME_NOT_FOUND, "%s",
                      csv ? error.text : no_plan);
    struct cable_check check = cable_check(plan, snapshot->topology);
    json_t *result = cable_check_json(&check);
    Smd__CablePlanTerms *terms =
        csv ? NULL : record_unpack(RECORD_CABLE_TERMS, snapshot->plan_terms);

    if (terms)
        json_object_set_new(result, "kept",
                            json_pack("{so so sb}", "author", json_printable(terms->author),
                                      "since_ms", json_time(terms->since_ms), "enforce",
                                      terms->enforce));
    message_free(terms);
    cable_check_clear(&check);
    cable_plan_free(plan);
    return result;
}

void serve_cables_check(void *sources, struct call *call, json_t *arguments)
{
    query_start(sources, call, answer_check, NEEDS_SUBNET);
}

static json_t *answer_plan(struct question *question)
{
    struct cable_plan *plan = flag_at(question->arguments, "kept")
                                  ? kept_plan_open(question->snapshot->kept_plan)
                                  : cable_plan_from(question->snapshot->topology);

    if (!plan)
        return refuse(question, OUTCOME_NOT_FOUND, "%s", no_plan);
    char *csv = cable_plan_format(plan);
    json_t *result = json_pack("{ss}", "text", csv);

    free(csv);
    cable_plan_free(plan);
    return result;
}

void serve_cables_plan(void *sources, struct call *call, json_t *arguments)
{
    query_start(sources, call, answer_plan, NEEDS_SUBNET);
}

/* The change is in force once it is recorded, whatever else the sweep has trouble with. */
static void answer_kept(struct routing_sources *sources, struct call *call, json_t *arguments,
                        const char *problem)
{
    if (problem && !replica_leads(sources->replica)) {
        call_fail(call, OUTCOME_FAILED, "%s", problem);
        return;
    }
    /* The last reference goes to the worker that writes it, since freeing it may take long. */
    json_t *result = json_incref(json_object_get(arguments, "result"));
    json_object_del(arguments, "result");
    call_succeed(call, result);
}

static void finish(struct routing_sources *sources, struct call *call, json_t *arguments,
                   json_t *result)
{
    json_object_set_new(arguments, "result", result);
    routing_after_records(sources, call, arguments, answer_kept);
}

struct offered_plan {
    struct routing_sources *sources;
    struct call *call;
    json_t *arguments;
    char *csv;
    const struct subnet *subnet;
    json_t *check; /* NULL if the plan is refused */
    struct error error;
};

static void vet_plan(void *context)
{
    struct offered_plan *offer = context;
    struct cable_plan *plan = cable_plan_parse(offer->csv, &offer->error);

    if (!plan)
        return;
    struct cable_check check = cable_check(plan, offer->subnet->topology);
    if (check.conflicts)
        fail(&offer->error,
             "some cable lacks a port, or shares one; `smctl cables check` names it");
    else if (!check.correct)
        fail(&offer->error, "not one cable of the plan is on this fabric");
    else
        offer->check = cable_check_json(&check);
    free(offer->csv);
    offer->csv = cable_plan_format(plan);
    cable_check_clear(&check);
    cable_plan_free(plan);
}

static void keep(struct offered_plan *offer)
{
    struct routing_sources *sources = offer->sources;
    Smd__CablePlanTerms terms = SMD__CABLE_PLAN_TERMS__INIT;

    terms.enforce = flag_at(offer->arguments, "enforce");
    terms.author = (char *)call_origin(offer->call);
    terms.since_ms = loop_wall_clock(sources->loop);
    bool changed = kept_plan_put(sources->replica, offer->csv, &terms);
    if (changed)
        events_add(sources->events, LEVEL_INFO, "routing",
                   "%s has the cluster %s a plan of %lld cables", terms.author,
                   terms.enforce ? "enforce" : "keep", number_at(offer->check, "planned"));
    json_object_set_new(offer->check, "changed", json_boolean(changed));
    finish(sources, offer->call, offer->arguments, json_incref(offer->check));
}

static void on_vetted(void *context)
{
    struct offered_plan *offer = context;

    if (offer->sources) {
        offer->sources->offer = NULL;
        if (!offer->check)
            call_fail(offer->call, OUTCOME_INVALID, "%s", offer->error.text);
        else if (!replica_leads(offer->sources->replica))
            call_fail(offer->call, OUTCOME_UNAVAILABLE, "this member is no longer the master");
        else
            keep(offer);
    }
    json_decref(offer->check);
    subnet_unref(offer->subnet);
    free(offer->csv);
    free(offer);
}

void cabling_close(struct routing_sources *sources)
{
    if (!sources->offer)
        return;
    call_fail(sources->offer->call, OUTCOME_UNAVAILABLE, "smd is stopping");
    sources->offer->sources = NULL;
    sources->offer = NULL;
}

void serve_cables_keep(void *context, struct call *call, json_t *arguments)
{
    struct routing_sources *sources = context;
    const struct subnet *subnet = state_subnet(sources->state);

    if (!subnet) {
        call_fail(call, OUTCOME_UNAVAILABLE, "the fabric is not known");
        return;
    }
    struct offered_plan offer = {sources, call, arguments, xstrdup(text_at(arguments, "csv")),
                                 subnet_ref(subnet)};
    sources->offer = xmemdup(&offer, sizeof(offer));
    loop_offload(sources->loop, vet_plan, on_vetted, sources->offer);
}

void serve_cables_drop(void *context, struct call *call, json_t *arguments)
{
    struct routing_sources *sources = context;
    bool changed = kept_plan_drop(sources->replica);

    if (changed)
        events_add(sources->events, LEVEL_INFO, "routing", "%s drops the plan of the cables",
                   call_origin(call));
    finish(sources, call, arguments, json_pack("{sb}", "changed", changed));
}
