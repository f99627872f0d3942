/* Deciding whether to route, and whether that is a repair or a rebalance. */
#include "fabric/refusals.h"
#include "routing/avoid.h"
#include "smd/state/marks.h"
#include "smd/sweep/pass.h"

struct routing_request routing_request_for(const struct settings *settings,
                                           const struct policy *policy)
{
    const struct setting_file *lfts = &settings->lfts_file;
    struct routing_request request = {
        .chain = policy->routing_engine,
        .roots = policy->roots.items,
        .root_count = policy->roots.count,
        .lfts_file = lfts->content,
        .max_vls = policy->max_vls,
        .allow_loops = settings->allow_credit_loops,
        .adaptive = {settings->adaptive_sl_mask, settings->adaptive_transport_mask},
        .keep_found = settings->keep_found_routes};

    fail(&request.lfts_problem, "%s", lfts->problem ?: "");
    return request;
}

/* The settings that may give other routes, though the chain and the roots are the same. Never 0. */
static uint64_t digest_settings(const struct settings *settings, const char *chain)
{
    return (routing_chain_has(chain, "file") ? settings->lfts_file.digest : 0) << 2 |
           settings->allow_credit_loops << 1 | 1;
}

static bool is_usable(const struct topology *topology, const struct port *port)
{
    return port_joins_switches(topology, port) && !(port->flags & PORT_AVOIDED);
}

static bool any_link_added(const struct pass *pass)
{
    const struct topology *now = pass->topology;

    EACH(change, pass->changes) {
        const struct port *port = change->now, *old = change->was;

        if (!port || !is_usable(now, port))
            continue;
        if (pass->before
                ? !old || !is_usable(pass->before->topology, old) || old->mbps != port->mbps
                : port->state < PORT_ACTIVE)
            return true;
    }
    return false;
}

static bool is_given_up_on(const struct node *node)
{
    const struct refusal *refusal = node_refuses(node, LFT_NAME);

    return refusal && refusal->count >= REFUSALS_TO_GIVE_UP;
}

static bool fabric_is_as_published(const struct pass *pass)
{
    const struct topology *now = pass->topology;
    const struct topology *before = pass->before ? pass->before->topology : NULL;

    if (!before || pass->parts->memory->routes_unsettled || !topology_same_cabling(before, now))
        return false;
    EACH_PORT(port, now) {
        const struct port *old = &before->ports.items[port_index(now, port)];

        if (port->lid != old->lid || port->lmc != old->lmc || port->mbps != old->mbps ||
            (port->flags ^ old->flags) & PORT_AVOIDED)
            return false;
    }
    EACH_NODE(node, now)
        if (node_is_switch(node) && !is_given_up_on(node) &&
            (!node->lft || !blob_equal(node->lft, before->nodes.items[node_index(now, node)].lft)))
            return false;
    return true;
}

static void route(void *context)
{
    struct pass *pass = context;
    struct routing_memo previous = pass->routing.memo;
    struct routing_request request = pass->request;
    struct error error;

    request.previous = &previous;
    if (routing_plan(&request, &pass->routing, &error)) {
        pass->routing.memo.settings = pass->routing_settings;
        pass->waves = waves_plan(pass->topology, &pass->routing);
    } else {
        routing_memo_copy(&pass->routing.memo, &previous);
        pass_note_failure(pass, "no engine can route this fabric: %s", error.text);
    }
    routing_memo_clear(&previous);
}

void unicast_plan(struct pass *pass)
{
    struct routing_memo *memo = &pass->routing.memo;
    struct routing_request *request = &pass->request;
    bool is_held = marks_routing_held(pass->parts->replica);

    *request = routing_request_for(pass->parts->settings, pass->policy);
    if (request->lfts_file)
        blob_ref(request->lfts_file);
    request->topology = pass->topology;
    request->baseline = baseline_ref(baseliner_latest(pass->parts->baseliner));
    request->links_added = any_link_added(pass);
    request->read_back =
        pass->tables_read && 2 * pass->tables_read > topology_census(pass->topology).switches;
    request->defers_digest = true;
    request->rebalance =
        pass->orders.reroute ||
        (pass->orders.hold_down_ended && memo->unbalanced && !is_held && !request->links_added);
    request->on_hold = is_held;
    pass->routing_settings = digest_settings(pass->parts->settings, request->chain);
    memo->settings = memo->settings ?: pass->routing_settings;
    bool is_as_asked =
        memo->inputs == routing_inputs(request) && memo->settings == pass->routing_settings;
    if (!request->rebalance && (is_held || is_as_asked) && fabric_is_as_published(pass)) {
        pass->routing.waits = blob_ref(pass->parts->memory->waits);
        return;
    }
    pass->parts->memory->routes_unsettled = true;
    pass_offload(pass, route);
}

static size_t blocks_to_write(const struct pass *pass)
{
    size_t blocks = 0;

    EACH_NODE(node, pass->topology) {
        const struct blob *wanted = pass->routing.tables[node_index(pass->topology, node)];

        blocks += wanted ? table_blocks_changed(node->lft, wanted) : 0;
    }
    return blocks;
}

static void report_engine(struct pass *pass)
{
    const struct routing_memo *memo = &pass->routing.memo, none = {0};
    const struct routing_memo *old = pass->before ? &pass->before->routing : &none;
    struct events *events = pass->parts->events;

    if (memo->declined[0] && strcmp(old->declined, memo->declined) != 0)
        events_add(events, LEVEL_WARNING, "routing", "routed by %s, since %s", memo->engine,
                   memo->declined);
    else if (pass->request.rebalance || strcmp(old->engine, memo->engine) != 0)
        events_add(events, LEVEL_INFO, "routing", "%s by %s: %zu blocks change",
                   pass->request.rebalance ? "rebalanced" : "routed", memo->engine,
                   blocks_to_write(pass));
    if (memo->loop[0] && !old->loop[0])
        events_add(events, LEVEL_WARNING, "routing", "allow_credit_loops lets through a %s",
                   memo->loop);
    if (pass->waves.loop.text[0])
        events_add(events, LEVEL_WARNING, "routing",
                   "smd found no safe order in which to change the tables, so until all are "
                   "written, traffic can stall in a %s",
                   pass->waves.loop.text);
}

void unicast_announce(struct pass *pass)
{
    if (!pass->routing.tables)
        return;
    pass->parts->memory->routes_unsettled = false;
    EACH_NODE(node, pass->topology) {
        const struct blob *wanted = pass->routing.tables[node_index(pass->topology, node)];

        if (wanted && wanted != node->lft)
            pass_doubt(pass, node, DOUBT_LFT);
    }
    log_debug("routing followed %zu routes", pass->routing.routes_followed);
    report_engine(pass);
}

static void digest(void *context)
{
    routing_result_digest(&((struct pass *)context)->routing);
}

void unicast_digest(struct pass *pass)
{
    if (pass->routing.tables && !pass->routing.memo.tables)
        pass_offload(pass, digest);
}

void unicast_remember(struct pass *pass)
{
    blob_replace(&pass->parts->memory->waits, blob_ref(pass->routing.waits));
}
