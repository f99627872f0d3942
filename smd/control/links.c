/* Taking links and switches out of service, and putting them back. */
#include "base/text.h"
#include "fabric/lookup.h"
#include "routing/avoid.h"
#include "smd/control/routing.h"
#include "smd/state/drains.h"
#include "smd/state/kept_plan.h"

static const char *target_of(json_t *arguments)
{
    return string_at(arguments, "target");
}

static bool is_forced(json_t *arguments)
{
    return flag_at(arguments, "force");
}

/* A switch's port; its port 0 for the whole switch. An adapter stands for the port that faces it.
 */
static const struct port *target_at(const struct topology *topology, const struct port *port,
                                    struct error *error)
{
    const struct port *facing = port_peer(topology, port);

    if (node_is_switch(port_node(topology, port)))
        return port;
    if (facing && node_is_switch(port_node(topology, facing)))
        return facing;
    fail(error, "%s is not cabled to a switch", port_label(topology, port).text);
    return NULL;
}

/* One, or one for each adapter of a host. None on failure. The caller frees `items`. */
static found_list find_targets(const struct subnet *subnet, json_t *arguments, struct error *error)
{
    found_list targets = lookup_all(subnet, target_of(arguments), error);

    if (targets.count && !(node_is_switch(targets.items[0].node) && targets.items[0].port)) {
        free(targets.items);
        targets = lookup_end_ports(subnet, target_of(arguments), error);
    }
    EACH(target, targets)
        if (!(target->port = target_at(subnet->topology, target->port, error)))
            targets.count = 0;
    return targets;
}

/* For drains and quarantines, which are never of a host's links. So any one of those will do. */
static const struct port *find_target(const struct subnet *subnet, json_t *arguments,
                                      struct error *error)
{
    found_list targets = find_targets(subnet, arguments, error);
    const struct port *target = targets.count ? targets.items[0].port : NULL;

    free(targets.items);
    return target;
}

static struct label target_label(const struct topology *topology, const struct port *port)
{
    return port->number ? port_label(topology, port) : node_label(port_node(topology, port));
}

/* What unplugging the target would cut off from the master, besides a switch that is the target. */
struct loss {
    size_t switches, hosts;
    struct label first;
    bool own_side; /* the target's own switch is among them */
};

/* Links that are drained may be gone at any moment, so they do not count as ways round. */
static struct topology *what_is_left(const struct subnet *subnet, const struct port *target)
{
    struct topology *left = topology_copy(subnet->topology);

    EACH_PORT(port, left)
        if (port->flags & PORT_DRAINED && port->flags & PORT_AVOIDED)
            topology_disconnect(left, port);
    avoid_unplug(left, &left->ports.items[port_index(subnet->topology, target)]);
    topology_finish(left, subnet->sm_guid);
    return left;
}

static bool hangs_on_drained(const struct topology *topology, const struct node *node)
{
    EACH_PORT_OF(port, topology, node)
        if (port->peer != NONE && !(port->flags & PORT_DRAINED) &&
            !node_is_aggregator(port_node(topology, port_peer(topology, port))))
            return false;
    return true;
}

static struct loss find_loss(const struct subnet *subnet, const struct port *target)
{
    const struct topology *whole = subnet->topology;
    struct topology *left = what_is_left(subnet, target);
    struct loss loss = {0};

    EACH_PORT(port, whole) {
        const struct node *node = port_node(whole, port);

        if (!port_is_end(port) || port == target || node_is_aggregator(node) ||
            topology_find_port(left, port->guid) || hangs_on_drained(whole, node))
            continue;
        if (!loss.switches && !loss.hosts)
            loss.first = node_label(node);
        *(node_is_switch(node) ? &loss.switches : &loss.hosts) += 1;
        loss.own_side |= port->node == target->node;
    }
    topology_free(left);
    return loss;
}

static void refuse_loss(struct call *call, const char *name, const struct loss *loss,
                        bool can_force)
{
    char others[48] = "";

    if (loss->switches + loss->hosts > 1)
        snprintf(others, sizeof(others), " and %zu more", loss->switches + loss->hosts - 1);
    call_fail(call, OUTCOME_FAILED,
              "without %s the master would not reach %s%s, so nothing was changed%s", name,
              loss->first.text, others, can_force ? "; --force does it anyway" : "");
}

static bool carries_routes(const struct subnet *subnet, const struct port *port)
{
    const struct node *node = port_node(subnet->topology, port);

    for (unsigned lid = 1; lid <= subnet->top_lid; lid++)
        if (lft_lookup(node->lft, lid) == port->number && subnet_port_by_lid(subnet, lid))
            return true;
    return node->doubts & DOUBT_LFT;
}

/* A switch keeps one link, by which it and its hosts can be reached. */
static bool is_out_of_routes(const struct subnet *subnet, const struct port *target)
{
    const struct topology *topology = subnet->topology;
    unsigned in_use = 0;

    EACH_PORT_OF(port, topology, port_node(topology, target))
        if ((port == target || !target->number) && port_joins_switches(topology, port))
            in_use += !(port->flags & PORT_AVOIDED) || carries_routes(subnet, port) ||
                      carries_routes(subnet, port_peer(topology, port));
    return in_use <= !target->number;
}

static void answer_drain(struct routing_sources *sources, struct call *call, json_t *arguments,
                         const char *problem)
{
    const struct subnet *subnet = state_subnet(sources->state);
    struct error error;
    const struct port *target = find_target(subnet, arguments, &error);

    if (!target || !replica_leads(sources->replica))
        call_fail(call, OUTCOME_FAILED, "%s", problem ? problem : error.text);
    else if (!is_out_of_routes(subnet, target))
        call_fail(call, OUTCOME_FAILED, "%s is marked as drained, but is NOT safe to unplug: %s",
                  target_label(subnet->topology, target).text,
                  problem ? problem : "the fabric needs it, since others are drained too");
    else
        call_succeed(call, json_pack("{so sb}", "name",
                                     json_printable(target_label(subnet->topology, target).text),
                                     "changed", flag_at(arguments, "changed")));
}

static void drain(struct routing_sources *sources, struct call *call, json_t *arguments,
                  const struct port *target)
{
    const struct topology *topology = state_subnet(sources->state)->topology;
    const char *reason = string_at(arguments, "reason");
    struct drain_terms terms = {reason, call_origin(call), loop_wall_clock(sources->loop),
                                json_object_get(arguments, "expires_ms") != NULL,
                                (millis)number_at(arguments, "expires_ms")};

    if (reason && strlen(reason) > LONGEST_DRAIN_REASON) {
        call_fail(call, OUTCOME_INVALID, "a reason may have %d bytes", LONGEST_DRAIN_REASON);
        return;
    }
    if (terms.expires && terms.expires <= terms.now) {
        call_fail(call, OUTCOME_INVALID, "that expiry has passed already");
        return;
    }
    bool changed = drains_add(sources->replica, topology, target, &terms);
    if (changed)
        events_add(sources->events, LEVEL_INFO, "routing", "%s drains %s%s%s", call_origin(call),
                   target_label(topology, target).text, reason ? ": " : "", reason ? reason : "");
    json_object_set_new(arguments, "changed", json_boolean(changed));
    routing_after_records(sources, call, arguments, answer_drain);
}

void serve_drain(void *context, struct call *call, json_t *arguments)
{
    struct routing_sources *sources = context;
    const struct subnet *subnet = state_subnet(sources->state);
    struct error error;
    const struct port *target = find_target(subnet, arguments, &error);

    if (!target) {
        call_fail(call, OUTCOME_NOT_FOUND, "%s", error.text);
        return;
    }
    struct label name = target_label(subnet->topology, target);
    struct loss loss = find_loss(subnet, target);
    bool can_force = !target->number && !loss.switches;
    if ((loss.switches || loss.hosts) && !(can_force && is_forced(arguments))) {
        refuse_loss(call, name.text, &loss, can_force);
    } else if (target->number && !port_joins_switches(subnet->topology, target)) {
        call_fail(call, OUTCOME_INVALID, "%s has no link to another switch", name.text);
    } else {
        drain(sources, call, arguments, target);
    }
}

static bool is_at(const struct mark_end *end, const struct topology *topology,
                  const struct port *port)
{
    return port && port_node(topology, port)->guid == end->node && port->number == end->port;
}

/* What was marked may be off the fabric by now, so its old name and its GUID will do as well. */
static bool names_end(const struct mark_end *end, const char *text, const struct subnet *subnet,
                      const struct port *target)
{
    uint64_t guid;

    if (!end->node || !text)
        return false;
    if (target && (is_at(end, subnet->topology, target) ||
                   is_at(end, subnet->topology, port_peer(subnet->topology, target))))
        return true;
    return strcasecmp(text, end->name.text) == 0 ||
           (!target && text_to_guid(text, &guid) && guid == end->node);
}

static void answer_done(struct routing_sources *sources, struct call *call, json_t *arguments,
                        const char *problem)
{
    if (problem)
        call_fail(call, OUTCOME_FAILED, "%s", problem);
    else
        call_succeed(call, json_pack("{sO sb sb}", "name", json_object_get(arguments, "name"),
                                     "hold", marks_routing_held(sources->replica), "changed",
                                     flag_at(arguments, "changed")));
}

static bool is_meant(const struct mark *mark, const char *text, const struct subnet *subnet,
                     const struct port *target)
{
    return names_end(&mark->near, text, subnet, target) ||
           names_end(&mark->far, text, subnet, target);
}

static void answer_lifted(struct routing_sources *sources, struct call *call, json_t *arguments,
                          bool changed)
{
    json_object_set_new(arguments, "name", json_printable(target_of(arguments)));
    json_object_set_new(arguments, "changed", json_boolean(changed));
    if (changed)
        routing_after_records(sources, call, arguments, answer_done);
    else
        answer_done(sources, call, arguments, NULL);
}

static void release(struct routing_sources *sources, struct call *call, json_t *arguments)
{
    const struct subnet *subnet = state_subnet(sources->state);
    struct error error;
    const struct port *target = find_target(subnet, arguments, &error);
    mark_list marks = marks_read(sources->replica);
    bool any = false;

    EACH(mark, marks) {
        if (!(mark->flags & PORT_FLAPPING) || !is_meant(mark, target_of(arguments), subnet, target))
            continue;
        marks_lift(sources->replica, mark, PORT_FLAPPING);
        events_add(sources->events, LEVEL_INFO, "routing", "%s is no longer in quarantine, says %s",
                   mark->near.name.text, call_origin(call));
        any = true;
    }
    free(marks.items);
    if (any || target)
        answer_lifted(sources, call, arguments, any);
    else
        call_fail(call, OUTCOME_NOT_FOUND, "%s", error.text);
}

/* A switch that took another's place also goes by the name that the other had. */
static bool is_drain_meant(const struct drain *drain, const char *text, const struct subnet *subnet,
                           const struct port *target)
{
    struct mark_end former = {drain->story->replaces};

    text_copy(former.name.text, sizeof(former.name.text), drain->story->replaces_name);
    return is_meant(&drain->mark, text, subnet, target) || names_end(&former, text, subnet, target);
}

static void undrain(void *context, struct call *call, json_t *arguments)
{
    struct routing_sources *sources = context;
    const struct subnet *subnet = state_subnet(sources->state);
    struct error unknown;
    const struct port *target = find_target(subnet, arguments, &unknown);
    drain_list drains = drains_read(sources->replica);
    bool any = false;

    EACH(drain, drains) {
        if (!is_drain_meant(drain, target_of(arguments), subnet, target))
            continue;
        drains_lift(sources->replica, drain);
        events_add(sources->events, LEVEL_INFO, "routing", "%s is no longer drained, says %s",
                   drain->mark.near.name.text, call_origin(call));
        any = true;
    }
    if (!any && !target)
        call_fail(call, OUTCOME_NOT_FOUND, "%s", unknown.text);
    else if (!any && target->number && drains_cover_port(&drains, subnet->topology, target))
        call_fail(call, OUTCOME_FAILED, "%s is drained with its switch; `smctl drains` names that",
                  port_label(subnet->topology, target).text);
    else
        answer_lifted(sources, call, arguments, any);
    drains_clear(&drains);
}

struct swaps {
    const struct subnet *subnet;
    struct blob *kept_plan;
    drain_list drains;
    VECTOR(const struct drain *) meant;
};

static void swaps_free(struct swaps *swaps)
{
    subnet_unref(swaps->subnet);
    blob_unref(swaps->kept_plan);
    drains_clear(&swaps->drains);
    free(swaps->meant.items);
    free(swaps);
}

static void check_swaps(void *inputs, json_t *arguments, struct failure *failure)
{
    struct swaps *swaps = inputs;
    struct cable_plan *kept = kept_plan_open(swaps->kept_plan);

    EACH(drain, swaps->meant) {
        struct cable_check check = drain_check_cables(*drain, kept, swaps->subnet->topology);
        size_t wrong = cable_check_count(&check, CABLE_WRONG);

        cable_check_clear(&check);
        if (!wrong)
            continue;
        fail_with(failure, OUTCOME_FAILED,
                  "%s was swapped, and %zu of its cables %s wrong, so it stays drained; `smctl "
                  "drains` says what to move, and --force returns it as it is",
                  (*drain)->mark.near.name.text, wrong, wrong == 1 ? "is" : "are");
        break;
    }
    cable_plan_free(kept);
    swaps_free(swaps);
}

/* A switch that was swapped returns only if no cable went to the wrong port. */
void serve_undrain(void *context, struct call *call, json_t *arguments)
{
    struct routing_sources *sources = context;
    const struct subnet *subnet = state_subnet(sources->state);
    const struct port *target = find_target(subnet, arguments, &(struct error){0});
    struct swaps *swaps = NEW(struct swaps);

    *swaps = (struct swaps){subnet_ref(subnet), blob_ref(kept_plan_packed(sources->replica)),
                            drains_read(sources->replica)};
    EACH(drain, swaps->drains)
        if (subnet && drain_state(drain, subnet->topology) == DRAIN_SWAPPED &&
            is_drain_meant(drain, target_of(arguments), subnet, target))
            PUSH(swaps->meant, drain);
    if (swaps->meant.count && !is_forced(arguments)) {
        call_vet_on_worker(call, check_swaps, swaps, undrain);
        return;
    }
    swaps_free(swaps);
    undrain(sources, call, arguments);
}

/* A second sweep shows what the port has done. */
static void on_obeyed(struct routing_sources *sources, struct call *call, json_t *arguments,
                      const char *problem)
{
    if (problem)
        answer_done(sources, call, arguments, problem);
    else
        routing_after_sweep(sources, call, arguments, answer_done);
}

/* False if the port is as it should be already. */
static bool order_port(struct routing_sources *sources, struct call *call, json_t *arguments,
                       const struct port *port, enum port_action action)
{
    const struct topology *topology = state_subnet(sources->state)->topology;
    uint64_t guid = port_node(topology, port)->guid;
    const char *others = text_at(arguments, "name");

    json_object_set_new(
        arguments, "name",
        json_sprintf("%s%s%s", others, *others ? ", " : "", port_label(topology, port).text));
    if (action == PORT_ENABLE && port->state > PORT_DOWN && !port_is_disabled(port))
        return false;
    if (action != PORT_DISABLE || !port_is_disabled(port))
        json_object_set_new(arguments, "changed", json_true());
    events_add(sources->events, LEVEL_INFO, "link", "%s asks to %s %s", call_origin(call),
               string_at(arguments, "action"), port_label(topology, port).text);
    sweeper_look_at(sources->sweeper, guid, READ);
    PUSH(sweeper_orders(sources->sweeper)->ports, (struct port_order){guid, port->number, action});
    return true;
}

/* The end of the link to give the order to. NULL if the call has been refused. */
static const struct port *vet_port(const struct subnet *subnet, struct call *call,
                                   json_t *arguments, const struct port *port,
                                   enum port_action action)
{
    if (!port->number) {
        call_fail(call, OUTCOME_INVALID, "name one port of the switch, such as leaf3[12]");
        return NULL;
    }
    const struct port *peer = port_peer(subnet->topology, port);
    struct loss loss = find_loss(subnet, port);
    if (action == PORT_DISABLE && peer && peer->guid == subnet->sm_guid)
        call_fail(call, OUTCOME_FAILED,
                  "that is the master's own link; run `smctl handover` first");
    else if (action == PORT_DISABLE && loss.switches && !is_forced(arguments))
        refuse_loss(call, port_label(subnet->topology, port).text, &loss, true);
    else /* A port that is disabled on the far side of its own link could not be enabled again. */
        return loss.own_side && peer && !port_is_end(peer) ? peer : port;
    return NULL;
}

static void change_port(struct routing_sources *sources, struct call *call, json_t *arguments,
                        enum port_action action)
{
    const struct subnet *subnet = state_subnet(sources->state);
    struct error error;
    found_list targets = find_targets(subnet, arguments, &error);
    bool good = targets.count, has_ordered = false;

    if (!good)
        call_fail(call, OUTCOME_NOT_FOUND, "%s", error.text);
    EACH(target, targets)
        good = good && (target->port = vet_port(subnet, call, arguments, target->port, action));
    EACH(target, targets)
        has_ordered |= good && order_port(sources, call, arguments, target->port, action);
    free(targets.items);
    if (has_ordered)
        routing_after_sweep(sources, call, arguments, on_obeyed);
    else if (good)
        answer_done(sources, call, arguments, NULL);
}

void serve_port(void *sources, struct call *call, json_t *arguments)
{
    static const char *const actions[] = {
        [PORT_ENABLE] = "enable", [PORT_DISABLE] = "disable", [PORT_RESET] = "reset"};
    const char *action = string_at(arguments, "action");

    for (size_t i = 0; i < COUNT_OF(actions); i++)
        if (strcmp(action, actions[i]) == 0) {
            change_port(sources, call, arguments, (enum port_action)i);
            return;
        }
    release(sources, call, arguments);
}
