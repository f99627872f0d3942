/* What health says of drains, and of cables and adapters that are not what they were or should be.
 */
#include <inttypes.h>

#include "fabric/misfits.h"
#include "smd/control/health.h"
#include "smd/state/kept_plan.h"

static const struct port *port_at(const struct topology *topology, uint64_t guid, unsigned number)
{
    const struct node *node = topology_find_node(topology, guid);

    return node && number <= node->last_port ? node_port(topology, node, number) : NULL;
}

static void add_fault(struct health *health, const struct cable_fault *fault, const char *affects)
{
    health_add(
        health,
        (struct problem){SEVERITY_WARNING, "miscabled", affects, cable_fault_remedy(fault).text,
                         port_at(health->snapshot->topology, fault->at.guid, fault->at.port)},
        "%s", cable_fault_text(fault).text);
}

static void add_drain(struct health *health, const struct drain *drain,
                      const struct cable_plan *kept)
{
    static const char *const states[] = {[DRAIN_IN_PLACE] = "drained",
                                         [DRAIN_UNPLUGGED] = "drained and unplugged",
                                         [DRAIN_SWAPPED] = "drained, and has been swapped"};
    const struct snapshot *snapshot = health->snapshot;
    const struct mark *mark = &drain->mark;
    enum drain_state state = drain_state(drain, snapshot->topology);
    bool is_overdue = state != DRAIN_IN_PLACE && drain_has_expired(drain, snapshot->now);
    const char *reason = drain->story->reason;

    health_add(health,
               (struct problem){is_overdue ? SEVERITY_WARNING : SEVERITY_NOTICE, "drained",
                                "Routes keep off it.", "Run `smctl undrain` when the work is done.",
                                port_at(snapshot->topology, mark->near.node, mark->near.port)},
               "%s%s%s is %s%s%s%s", mark->near.name.text, mark->near.port ? " - " : "",
               mark->far.name.text, states[state], is_overdue ? ", past its expiry" : "",
               reason[0] ? ": " : "", reason);
    if (state != DRAIN_SWAPPED)
        return;
    struct cable_check check = drain_check_cables(drain, kept, snapshot->topology);
    EACH(fault, check.faults)
        if (fault->verdict == CABLE_WRONG)
            add_fault(health, fault, "The new switch cannot return to service.");
    cable_check_clear(&check);
}

static bool was_seen_going_down(const struct snapshot *snapshot, const struct planned_end *end)
{
    EACH(cable, snapshot->cables)
        for (int i = 0; i < 2; i++)
            if ((*cable)->ends[i]->node_guid == end->guid && (*cable)->ends[i]->port == end->port)
                return true;
    return false;
}

/* Cables that went down, and those of a drain, are reported with their cause. A host that is off
 * is no fault of the cabling. */
static bool is_news_of_missing(const struct snapshot *snapshot, const struct cable_fault *fault)
{
    const struct node *near = topology_find_node(snapshot->topology, fault->at.guid);

    return near && node_is_switch(near) && !was_seen_going_down(snapshot, &fault->at) &&
           !drains_cover(&snapshot->drains, fault->at.guid, fault->at.port) &&
           !drains_cover(&snapshot->drains, fault->expected.guid, fault->expected.port);
}

static void add_missing(struct health *health, const struct cable_check *check)
{
    const struct snapshot *snapshot = health->snapshot;
    const struct cable_fault *example = NULL;
    bool joins_switches = false;
    size_t count = 0;

    EACH(fault, check->faults) {
        if (fault->verdict != CABLE_MISSING || !is_news_of_missing(snapshot, fault))
            continue;
        const struct node *far = topology_find_node(snapshot->topology, fault->expected.guid);
        count++;
        if (!example || (far && node_is_switch(far)))
            example = fault;
        joins_switches |= far && node_is_switch(far);
    }
    if (count)
        health_add(
            health,
            (struct problem){joins_switches ? SEVERITY_WARNING : SEVERITY_NOTICE, "miscabled",
                             "The fabric lacks those links.", "`smctl cables check` lists them.",
                             port_at(snapshot->topology, example->at.guid, example->at.port)},
            "%zu planned cable%s missing; %s", count, count == 1 ? " is" : "s are",
            cable_fault_text(example).text);
}

static bool is_at_swapped_switch(const struct snapshot *snapshot, const struct cable_fault *fault)
{
    EACH(drain, snapshot->drains) {
        uint64_t guid = drain->mark.near.node;

        if (drain_state(drain, snapshot->topology) == DRAIN_SWAPPED &&
            (fault->at.guid == guid || fault->found.guid == guid || fault->expected.guid == guid))
            return true;
    }
    return false;
}

static void add_differences(struct health *health, const struct cable_plan *kept)
{
    const struct snapshot *snapshot = health->snapshot;
    struct cable_check check = cable_check(kept, snapshot->topology);

    EACH(fault, check.faults)
        if (fault->verdict == CABLE_EXTRA ||
            (fault->verdict == CABLE_WRONG && !is_at_swapped_switch(snapshot, fault)))
            add_fault(health, fault,
                      snapshot->topology->ports.items[fault->cabled].flags & PORT_AVOIDED
                          ? "Routes keep off this cable."
                          : "The cable is in use, though the plan does not have it.");
    add_missing(health, &check);
    cable_check_clear(&check);
}

static void add_misfits(struct health *health)
{
    const struct topology *topology = health->snapshot->topology;
    misfit_list misfits = misfits_find(topology);

    EACH(port, misfits)
        if (!drains_cover_port(&health->snapshot->drains, topology, *port))
            health_add(health,
                       (struct problem){SEVERITY_WARNING, "misfit",
                                        "It can unbalance the routes, or make an engine decline.",
                                        "Move the cable. If it is meant to be there, keep a plan "
                                        "that has it: see `smctl cables keep`.",
                                        *port},
                       "%s - %s joins two switches of one level, unlike the other cables",
                       port_label(topology, *port).text,
                       port_label(topology, port_peer(topology, *port)).text);
    free(misfits.items);
}

/* After `replace`, the new port has the old one's LID. */
static void add_if_swapped(struct health *health, const Smd__CableRecord *cable)
{
    const struct topology *topology = health->snapshot->topology;
    const struct port *facing = cable_end_port(topology, cable->ends[0]);
    const struct port *new = facing ? port_peer(topology, facing) : NULL;
    const Smd__CableEnd *old = cable->ends[1];
    char advice[160];

    if (!new || !port_is_end(new) || old->on_switch || new->lid == old->lid ||
        topology_find_node(topology, old->node_guid))
        return;
    snprintf(advice, sizeof(advice),
             "Run `smctl replace 0x%016" PRIx64 " 0x%016" PRIx64 "` to pass them on.",
             old->port_guid, new->guid);
    health_add(health,
               (struct problem){SEVERITY_NOTICE, "swapped",
                                "The new adapter lacks the old one's LID, and its partitions that "
                                "go by GUID.",
                                advice, new},
               "%s, cabled to %s, has taken the place of %s (0x%016" PRIx64 ")",
               port_label(topology, new).text, port_label(topology, facing).text, old->name,
               old->port_guid);
}

void health_add_cabling(struct health *health)
{
    struct cable_plan *kept = kept_plan_open(health->snapshot->kept_plan);

    EACH(drain, health->snapshot->drains)
        add_drain(health, drain, kept);
    if (kept)
        add_differences(health, kept);
    else
        add_misfits(health);
    EACH(cable, health->snapshot->cables)
        add_if_swapped(health, *cable);
    cable_plan_free(kept);
}
