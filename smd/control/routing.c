#include "smd/control/routing.h"

#include "base/text.h"
#include "fabric/vl_map.h"
#include "routing/adaptive_report.h"
#include "smd/control/adaptive.h"
#include "smd/control/policy_internal.h"
#include "smd/control/status.h"
#include "smd/policy/tables_file.h"
#include "smd/state/marks.h"

enum { TROUBLES_NAMED = 8 };

struct wait {
    struct routing_sources *sources;
    struct call *call;
    json_t *arguments;
    routing_sequel *then;
};

static void on_swept(void *context, const char *problem)
{
    struct wait wait = *(struct wait *)context;

    free(context);
    wait.then(wait.sources, wait.call, wait.arguments, problem);
}

static void on_recorded(void *context, bool passed)
{
    struct wait *wait = context;

    if (passed)
        sweeper_await(wait->sources->sweeper, on_swept, wait);
    else
        on_swept(wait, "this member is no longer the master");
}

void routing_after_records(struct routing_sources *sources, struct call *call, json_t *arguments,
                           routing_sequel *then)
{
    struct wait wait = {sources, call, arguments, then};

    replica_barrier(sources->replica, STORED, on_recorded, xmemdup(&wait, sizeof(wait)));
}

void routing_after_sweep(struct routing_sources *sources, struct call *call, json_t *arguments,
                         routing_sequel *then)
{
    struct wait wait = {sources, call, arguments, then};

    sweeper_await(sources->sweeper, on_swept, xmemdup(&wait, sizeof(wait)));
}

static json_t *describe_marks(const mark_list *marks, unsigned flag)
{
    json_t *list = json_array();

    EACH(mark, *marks)
        if (mark->flags & flag)
            json_array_append_new(
                list,
                json_pack("{so so si so}", "name", json_printable(mark->near.name.text), "guid",
                          json_guid(mark->near.node), "port", mark->near.port, "peer",
                          mark->near.port ? json_printable(mark->far.name.text) : json_null()));
    return list;
}

static json_t *describe_routing(const struct routing_sources *sources, const mark_list *marks)
{
    const struct subnet *subnet = state_subnet(sources->state);
    const struct routing_memo none = {0}, *memo = subnet ? &subnet->routing : &none;
    millis rebalance_in = sweeper_status(sources->sweeper).rebalance_in;

    return json_pack(
        "{so so so si sb sb so so so so}", "engine", json_printable(memo->engine), "chain",
        json_printable(memo->chain), "declined", json_printable(memo->declined), "vls",
        vls_in_use(memo).vls, "hold", marks_routing_held(sources->replica), "rebalance_due",
        memo->unbalanced, "rebalance_in_ms",
        rebalance_in == NEVER ? json_null() : json_integer((json_int_t)rebalance_in), "drained",
        describe_marks(marks, PORT_DRAINED), "quarantined", describe_marks(marks, PORT_FLAPPING),
        "adaptive", adaptive_describe(sources->replica));
}

static void warn_of_subnet(const struct routing_sources *sources, const struct subnet *subnet,
                           json_t *status)
{
    struct routing_request wanted =
        routing_request_for(sources->settings, policy_current(sources->policy));

    if (marks_routing_held(sources->replica))
        status_warn(status, "routing is on hold%s; `smctl routing resume` ends that",
                    routing_inputs(&wanted) != subnet->routing.inputs
                        ? ", and a change of engine waits"
                    : subnet->routing.unbalanced ? ", and a rebalance waits"
                                                 : "");
    adaptive_warn(sources->replica, subnet, status);
    if (subnet->routing.loop[0])
        status_warn(status, "the routes hold a %s", subnet->routing.loop);
}

static void warn_of_ports(const struct subnet *subnet, json_t *status)
{
    size_t troubles = 0;

    if (!(subnet->port_flags & (PORT_SILENT | PORT_DUPLICATE)))
        return;
    EACH_PORT(port, subnet->topology)
        if (port->flags & (PORT_SILENT | PORT_DUPLICATE) && troubles++ < TROUBLES_NAMED)
            status_warn(status, "%s", port_trouble(subnet->topology, port).text);
    if (troubles > TROUBLES_NAMED)
        status_warn(status, "%zu more nodes do not answer, or are duplicates",
                    troubles - TROUBLES_NAMED);
}

void routing_add_status(void *context, json_t *status)
{
    const struct routing_sources *sources = context;
    mark_list marks = marks_read(sources->replica);

    json_object_set_new(status, "routing", describe_routing(sources, &marks));
    if (state_subnet(sources->state))
        warn_of_subnet(sources, state_subnet(sources->state), status);
    /* These are also given apart, since health tells of the same things in its own way. */
    json_t *of_links = json_pack("{s[]}", "warnings");
    if (state_subnet(sources->state))
        warn_of_ports(state_subnet(sources->state), of_links);
    EACH(mark, marks)
        status_warn(of_links, "%s%s%s is %s", mark->near.name.text, mark->near.port ? " - " : "",
                    mark->far.name.text,
                    mark->flags & PORT_FLAPPING ? "in quarantine, because it flaps" : "drained");
    json_array_extend(json_object_get(status, "warnings"), json_object_get(of_links, "warnings"));
    json_object_set(status, "link_warnings", json_object_get(of_links, "warnings"));
    json_decref(of_links);
    free(marks.items);
}

/* An order has changed something if its sweep wrote to the fabric. The call keeps the count that it
 * started from among its arguments. */
static void follow_order(struct routing_sources *sources, struct call *call, json_t *arguments,
                         routing_sequel *then)
{
    json_object_set_new(arguments, "writes_before",
                        json_integer((json_int_t)sweeper_status(sources->sweeper).writes));
    routing_after_sweep(sources, call, arguments, then);
}

static bool has_written(const struct routing_sources *sources, json_t *arguments)
{
    return sweeper_status(sources->sweeper).writes !=
           (uint64_t)number_at(arguments, "writes_before");
}

static void answer_with_routing(const struct routing_sources *sources, struct call *call,
                                bool changed, const char *problem)
{
    if (problem) {
        call_fail(call, OUTCOME_FAILED, "%s", problem);
        return;
    }
    mark_list marks = marks_read(sources->replica);
    json_t *result = describe_routing(sources, &marks);
    json_object_set_new(result, "changed", json_boolean(changed));
    call_succeed(call, result);
    free(marks.items);
}

static void answer_reroute(struct routing_sources *sources, struct call *call, json_t *arguments,
                           const char *problem)
{
    answer_with_routing(sources, call, has_written(sources, arguments), problem);
}

void serve_routing(void *context, struct call *call, json_t *arguments)
{
    struct routing_sources *sources = context;
    const struct subnet *subnet = state_subnet(sources->state);
    const char *name = string_at(arguments, "groups");
    struct error error = {"the fabric is not known"};
    const struct node *listed = name && subnet ? find_listed_switch(subnet, name, &error) : NULL;

    if (name && !listed) {
        call_fail(call, subnet ? OUTCOME_INVALID : OUTCOME_UNAVAILABLE, "%s", error.text);
        return;
    }
    mark_list marks = marks_read(sources->replica);
    json_t *routing = describe_routing(sources, &marks);
    if (listed)
        json_object_set_new(routing, "groups", report_installed_groups(listed));
    call_succeed(call, routing);
    free(marks.items);
}

static void rebalance(struct routing_sources *sources, struct call *call, json_t *arguments)
{
    events_add(sources->events, LEVEL_INFO, "routing", "%s asks for a rebalance",
               call_origin(call));
    sweeper_orders(sources->sweeper)->reroute = true;
    follow_order(sources, call, arguments, answer_reroute);
}

struct rereading {
    struct routing_sources *sources;
    struct call *call;
    json_t *arguments;
};

static void on_tables_read(void *context, const struct policy_answer *answer)
{
    struct rereading *rereading = context;

    if (answer->outcome == POLICY_DONE)
        rebalance(rereading->sources, rereading->call, rereading->arguments);
    else
        call_fail(rereading->call, outcome_of(answer->outcome), "%s", answer->error.text);
    json_decref(rereading->arguments);
    free(rereading);
}

void serve_reroute(void *context, struct call *call, json_t *arguments)
{
    struct routing_sources *sources = context;

    if (marks_routing_held(sources->replica) && !flag_at(arguments, "force")) {
        call_fail(call, OUTCOME_FAILED,
                  "routing is on hold; run `smctl routing resume`, or reroute with --force");
        return;
    }
    if (!routing_chain_has(policy_current(sources->policy)->routing_engine, "file")) {
        rebalance(sources, call, arguments);
        return;
    }
    struct rereading rereading = {sources, call, json_incref(arguments)};
    tables_file_read_again(sources->policy_manager,
                           (struct policy_request){call_origin(call), false, on_tables_read,
                                                   xmemdup(&rereading, sizeof(rereading))});
}

/* The hold is in force once it is recorded, whatever else the sweep has trouble with. */
static void answer_hold(struct routing_sources *sources, struct call *call, json_t *arguments,
                        const char *problem)
{
    answer_with_routing(sources, call, flag_at(arguments, "changed"),
                        replica_leads(sources->replica) ? NULL : problem);
}

void serve_routing_hold(void *context, struct call *call, json_t *arguments)
{
    struct routing_sources *sources = context;
    bool on = flag_at(arguments, "on");

    if (on != marks_routing_held(sources->replica)) {
        marks_hold_routing(sources->replica, on ? call_origin(call) : NULL);
        events_add(sources->events, LEVEL_INFO, "routing", "%s %s", call_origin(call),
                   on ? "puts routing on hold" : "ends the hold on routing");
        json_object_set_new(arguments, "changed", json_true());
    }
    routing_after_records(sources, call, arguments, answer_hold);
}

static void answer_sweep(struct routing_sources *sources, struct call *call, json_t *arguments,
                         const char *problem)
{
    const struct subnet *subnet = state_subnet(sources->state);

    if (problem || !subnet)
        call_fail(call, OUTCOME_FAILED, "%s", problem ? problem : "the fabric is not known");
    else
        call_succeed(call,
                     json_pack("{sI sI sb}", "nodes", (json_int_t)subnet->topology->nodes.count,
                               "ms", (json_int_t)sweeper_status(sources->sweeper).last_duration,
                               "changed", has_written(sources, arguments)));
}

static void order_sweep(void *context, struct call *call, json_t *arguments)
{
    struct routing_sources *sources = context;

    sweeper_orders(sources->sweeper)->retry = true;
    sweeper_look_everywhere(sources->sweeper, PROBE);
    follow_order(sources, call, arguments, answer_sweep);
}

void serve_sweep(void *sources, struct call *call, json_t *arguments)
{
    readback_queue(sources, call, arguments, order_sweep);
}

static void answer_verify(struct routing_sources *sources, struct call *call, json_t *arguments,
                          const char *problem)
{
    json_t *check = sweeper_check(sources->sweeper);

    if (!check) {
        call_fail(call, OUTCOME_FAILED, "%s", problem ? problem : "the tables were not read");
        return;
    }
    json_t *result = json_copy(check);
    json_object_set_new(result, "problem", problem ? json_printable(problem) : json_null());
    json_object_set_new(result, "changed", json_boolean(has_written(sources, arguments)));
    call_succeed(call, result);
}

static void order_verify(void *context, struct call *call, json_t *arguments)
{
    struct routing_sources *sources = context;

    sweeper_orders(sources->sweeper)->verify = true;
    follow_order(sources, call, arguments, answer_verify);
}

void serve_verify(void *sources, struct call *call, json_t *arguments)
{
    readback_queue(sources, call, arguments, order_verify);
}
