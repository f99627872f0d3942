/* Matching a plan's cables with the fabric's. cable_report.c puts the result into words. */
#include "fabric/cable_check.h"

#include <inttypes.h>
#include <strings.h>

#include "fabric/hosts.h"
#include "fabric/plan_names.h"

enum { CONFLICTS_NAMED = 8 };

/* A cable of the plan, on the fabric. */
struct match {
    const struct planned_cable *cable;
    const struct node *nodes[2]; /* NULL if absent */
    const struct port *ports[2];
    bool is_settled;
};

struct checking {
    const struct topology *topology;
    uint64_t only; /* a node's GUID, or 0 */
    plan_names names;
    VECTOR(struct match) matches;
    bool *is_named;               /* by node */
    const struct match **planned; /* by port */
    bool *is_explained;           /* by port: its cable is right, or has been reported */
    bool has_hosts, has_trunks;   /* the plan has cables to hosts that exist, or between switches */
    struct cable_check check;
};

static const struct port *port_numbered(const struct topology *topology, const struct node *node,
                                        unsigned number)
{
    if (!node || number > node->last_port || (!number && node_is_switch(node)))
        return NULL;
    if (number)
        return node_port(topology, node, number);
    EACH_PORT_OF(port, topology, node)
        if (port->peer != NONE)
            return port;
    return node->last_port ? node_port(topology, node, 1) : NULL;
}

static void place_end(const struct checking *checking, struct match *match, int side)
{
    const struct planned_end *end = &match->cable->ends[side];
    size_t first;

    match->nodes[side] = end->guid ? topology_find_node(checking->topology, end->guid) : NULL;
    /* A GUID that is absent may be the name of a stand-in, but no other name counts beside one. */
    bool goes_by_name = !end->guid || strncasecmp(end->device.text, "0x", 2) == 0;
    if (!match->nodes[side] && goes_by_name &&
        plan_names_find(&checking->names, end->device.text, &first) == 1)
        match->nodes[side] = &checking->topology->nodes.items[checking->names.items[first].node];
    match->ports[side] = port_numbered(checking->topology, match->nodes[side], end->port);
}

static bool goes_by(const struct checking *checking, uint32_t node, const char *name)
{
    size_t first, count = plan_names_find(&checking->names, name, &first);

    for (size_t i = first; i < first + count; i++)
        if (checking->names.items[i].node == node)
            return true;
    return false;
}

/* Where the plan names only a host, whichever of its adapters and ports is there will do. */
static void settle_for_what_is_there(const struct checking *checking, struct match *match, int side)
{
    const struct planned_end *end = &match->cable->ends[side];
    const struct port *other = match->ports[!side];
    const struct port *there = other ? port_peer(checking->topology, other) : NULL;

    if (!there || end->guid || (match->nodes[side] && end->port) ||
        !goes_by(checking, there->node, end->device.text))
        return;
    const struct node *node = port_node(checking->topology, there);
    if (node_is_switch(node) && end->port != there->number)
        return;
    match->nodes[side] = node;
    match->ports[side] = there;
}

static void place_all(struct checking *checking)
{
    EACH(match, checking->matches) {
        for (int side = 0; side < 2; side++)
            place_end(checking, match, side);
        for (int side = 0; side < 2; side++) {
            settle_for_what_is_there(checking, match, side);
            if (match->nodes[side])
                checking->is_named[node_index(checking->topology, match->nodes[side])] = true;
        }
    }
}

/* The node at the end of a cable whose planned device is absent, or NULL. */
static const struct node *found_instead(const struct checking *checking, const struct match *match,
                                        int side)
{
    const struct port *other = match->ports[!side];

    if (match->nodes[side] || !other || other->peer == NONE)
        return NULL;
    return port_node(checking->topology, port_peer(checking->topology, other));
}

/* A new switch has its factory's name. It is taken for an absent one of the plan if most of that
 * one's cables, of those that are plugged in, lead to it. */
static void find_stand_ins(struct checking *checking)
{
    plan_names votes = {0};
    size_t known = checking->names.count;

    EACH(match, checking->matches)
        for (int side = 0; side < 2; side++) {
            const struct node *node = found_instead(checking, match, side);

            if (node && node_is_switch(node) && match->cable->ends[side].port)
                PUSH(votes, (struct plan_alias){match->cable->ends[side].device,
                                                node_index(checking->topology, node)});
        }
    plan_names_sort(&votes);
    for (size_t at = 0, count, first; at < votes.count; at += count) {
        size_t same = 0;

        count = plan_names_find(&votes, votes.items[at].name.text, &first);
        const struct plan_alias *median = &votes.items[at + count / 2];
        for (size_t i = at; i < at + count; i++)
            same += votes.items[i].node == median->node;
        if (same * 2 <= count || checking->is_named[median->node])
            continue;
        const struct node *node = &checking->topology->nodes.items[median->node];
        checking->is_named[median->node] = true;
        PUSH(checking->names, *median);
        PUSH(checking->check.notes,
             xasprintf("%s (0x%016" PRIx64 ") is taken for %s, since it is cabled in its place.",
                       node_label(node).text, node->guid, median->name.text));
    }
    free(votes.items);
    if (checking->names.count == known)
        return;
    plan_names_sort(&checking->names);
    place_all(checking);
}

static bool is_wanted(const struct checking *checking, const struct match *match)
{
    return !checking->only || (match->nodes[0] && match->nodes[0]->guid == checking->only) ||
           (match->nodes[1] && match->nodes[1]->guid == checking->only);
}

static struct planned_end end_at(const struct checking *checking, const struct port *port)
{
    const struct node *node = port_node(checking->topology, port);
    const struct match *match = checking->planned[port_index(checking->topology, port)];
    struct planned_end end = {plan_name_of(node), port->number, node->guid};

    /* Installers know a stand-in by the plan's name. */
    if (match && !match->cable->ends[match->ports[1] == port].guid && node_is_switch(node))
        end.device = match->cable->ends[match->ports[1] == port].device;
    return end;
}

static struct planned_end end_of(const struct checking *checking, const struct match *match,
                                 int side)
{
    struct planned_end end = match->cable->ends[side];

    end.guid = match->nodes[side] ? match->nodes[side]->guid : 0;
    return match->ports[side] ? end_at(checking, match->ports[side]) : end;
}

static void explain(struct checking *checking, struct match *match, const struct port *port)
{
    match->is_settled = true;
    if (port && port->peer != NONE)
        checking->is_explained[port_index(checking->topology, port)] =
            checking->is_explained[port->peer] = true;
}

/* False if an earlier row has one of its ports. A plan may list a cable from both ends. */
static bool reserve_ports(struct checking *checking, const struct match *match)
{
    for (int side = 0; side < 2; side++) {
        const struct port *port = match->ports[side];
        const struct match *earlier =
            port ? checking->planned[port_index(checking->topology, port)] : NULL;

        if (!earlier)
            continue;
        if (earlier->ports[earlier->ports[0] == port] != match->ports[!side] &&
            checking->check.conflicts++ < CONFLICTS_NAMED)
            PUSH(checking->check.notes, xasprintf("The plan gives %s two different cables.",
                                                  port_label(checking->topology, port).text));
        return false;
    }
    for (int side = 0; side < 2; side++)
        if (match->ports[side])
            checking->planned[port_index(checking->topology, match->ports[side])] = match;
    return true;
}

/* What is not a number is read as an adapter's name, and so follows the device's. */
static bool gives_switches_their_ports(struct checking *checking, const struct match *match)
{
    for (int side = 0; side < 2; side++) {
        struct label device = match->cable->ends[side].device;
        const struct node *node = match->nodes[side];
        size_t first;

        if (match->cable->ends[side].port)
            continue;
        *strchrnul(device.text, ' ') = '\0';
        if (!node && plan_names_find(&checking->names, device.text, &first) == 1)
            node = &checking->topology->nodes.items[checking->names.items[first].node];
        if (!node || !node_is_switch(node))
            continue;
        if (checking->check.conflicts++ < CONFLICTS_NAMED)
            PUSH(checking->check.notes,
                 xasprintf("The plan has '%s' where a switch and a port's number should be.",
                           match->cable->ends[side].device.text));
        return false;
    }
    return true;
}

static void find_correct(struct checking *checking)
{
    EACH(match, checking->matches) {
        match->is_settled =
            !gives_switches_their_ports(checking, match) || !reserve_ports(checking, match);
        if (match->is_settled)
            continue;
        checking->check.planned += is_wanted(checking, match);
        if (!match->ports[0] || !match->ports[1])
            continue;
        bool is_trunk = node_is_switch(match->nodes[0]) && node_is_switch(match->nodes[1]);
        checking->has_trunks |= is_trunk;
        checking->has_hosts |= !is_trunk;
        if (port_peer(checking->topology, match->ports[0]) == match->ports[1]) {
            checking->check.correct += is_wanted(checking, match);
            explain(checking, match, match->ports[0]);
        }
    }
}

/* Such as "Server 1 IB Port 2". An adapter's description has two words. A switch may have more,
 * but it has a port's number too. */
static bool is_placeholder(const struct planned_end *end)
{
    const char *name = end->device.text;

    return strchr(name, ' ') != strrchr(name, ' ') && (!end->port || strcasestr(name, " port "));
}

static bool is_uncheckable(const struct checking *checking, const struct match *match, int side)
{
    const struct node *found = found_instead(checking, match, side);
    const struct planned_end *end = &match->cable->ends[side];

    if (match->nodes[side] || end->guid || (found && node_is_switch(found)))
        return false;
    if (is_placeholder(end))
        return true;
    /* While a host boots, its adapter gives only its model. */
    return found ? !checking->has_hosts || !node_host_name(found, &(struct label){0})
                 : !checking->has_hosts && !end->port;
}

static void set_placeholders_aside(struct checking *checking)
{
    const char *example = NULL;
    size_t count = 0;

    EACH(match, checking->matches)
        for (int side = 0; side < 2; side++)
            if (!match->is_settled && is_uncheckable(checking, match, side)) {
                explain(checking, match, match->ports[!side]);
                example = example ? example : match->cable->ends[side].device.text;
                count += is_wanted(checking, match);
            }
    if (count)
        PUSH(
            checking->check.notes,
            xasprintf("%zu cable%s not checked, since no node goes by the host's name in the plan, "
                      "such as '%s'.",
                      count, count == 1 ? " was" : "s were", example));
}

/* The ways to pair a planned cable with a real one, best first. */
enum likeness { ONLY_THE_PORT_DIFFERS, A_HOST_END_IS_RIGHT, BOTH_NODES_EXIST, ONE_END_IS_RIGHT };

static void pair_at(struct checking *checking, struct match *match, int side,
                    enum likeness likeness)
{
    const struct port *port = match->ports[side];

    if (match->is_settled || !port || port->peer == NONE || checking->is_explained[port->peer])
        return;
    const struct port *found = port_peer(checking->topology, port);
    const struct node *far = port_node(checking->topology, found);
    if ((likeness == ONLY_THE_PORT_DIFFERS && far != match->nodes[!side]) ||
        (likeness == A_HOST_END_IS_RIGHT && node_is_switch(match->nodes[side])) ||
        (likeness == BOTH_NODES_EXIST && !match->nodes[!side]))
        return;
    explain(checking, match, port);
    if (is_wanted(checking, match) || far->guid == checking->only)
        PUSH(checking->check.faults,
             (struct cable_fault){CABLE_WRONG, end_at(checking, port), end_at(checking, found),
                                  end_of(checking, match, !side),
                                  port_index(checking->topology, port)});
}

static void find_wrong_and_missing(struct checking *checking)
{
    for (int likeness = 0; likeness <= ONE_END_IS_RIGHT; likeness++)
        EACH(match, checking->matches)
            for (int side = 0; side < 2; side++)
                pair_at(checking, match, side, (enum likeness)likeness);
    EACH(match, checking->matches)
        if (!match->is_settled && is_wanted(checking, match))
            PUSH(checking->check.faults,
                 (struct cable_fault){CABLE_MISSING, end_of(checking, match, !match->nodes[0]),
                                      .expected = end_of(checking, match, !!match->nodes[0]),
                                      .cabled = NONE});
}

static void find_extra(struct checking *checking)
{
    const struct topology *topology = checking->topology;

    EACH_PORT(port, topology) {
        const struct port *peer = port_peer(topology, port);

        if (!peer || peer < port || checking->is_explained[port->peer] ||
            !(checking->is_named[port->node] || checking->is_named[peer->node]))
            continue;
        const struct node *near = port_node(topology, port), *far = port_node(topology, peer);
        bool is_trunk = node_is_switch(near) && node_is_switch(far);
        if ((is_trunk ? checking->has_trunks : checking->has_hosts) &&
            (!checking->only || near->guid == checking->only || far->guid == checking->only) &&
            port_has_outer_cable(topology, port))
            PUSH(checking->check.faults,
                 (struct cable_fault){CABLE_EXTRA, end_at(checking, port), end_at(checking, peer),
                                      .cabled = port_index(topology, port)});
    }
}

struct cable_check cable_check_of(const struct cable_plan *plan, const struct topology *topology,
                                  uint64_t node_guid)
{
    struct checking checking = {topology,
                                node_guid,
                                plan_names_index(topology),
                                .is_named = NEW_ARRAY(bool, topology->nodes.count),
                                .planned = NEW_ARRAY(const struct match *, topology->ports.count),
                                .is_explained = NEW_ARRAY(bool, topology->ports.count)};

    EACH(cable, plan->cables)
        PUSH(checking.matches, (struct match){cable});
    place_all(&checking);
    find_stand_ins(&checking);
    find_correct(&checking);
    set_placeholders_aside(&checking);
    find_wrong_and_missing(&checking);
    find_extra(&checking);
    free(checking.names.items);
    free(checking.matches.items);
    free(checking.is_named);
    free(checking.planned);
    free(checking.is_explained);
    return checking.check;
}

struct cable_check cable_check(const struct cable_plan *plan, const struct topology *topology)
{
    return cable_check_of(plan, topology, 0);
}

void cable_check_clear(struct cable_check *check)
{
    free(check->faults.items);
    text_list_clear(&check->notes);
    *check = (struct cable_check){0};
}
