#include "smd/control/observe.h"

#include "fabric/pkey_table.h"
#include "routing/host_routes.h"
#include "smd/control/status.h"
#include "smd/sweep/observer.h"

enum { MOST_LISTED = 200 };

struct effects {
    json_t *lines;
    json_int_t lids, keys, links, routes, holes;
};

static void list(struct effects *effects, json_t *line)
{
    if (json_array_size(effects->lines) < MOST_LISTED)
        json_array_append(effects->lines, line);
    json_decref(line);
}

static void compare_keys(struct effects *effects, const struct observation *seen, uint32_t index)
{
    const struct topology *before = seen->found->topology, *after = seen->planned->topology;
    struct pkey_table old, new;
    bool differs = false;

    pkey_table_load(before, &before->ports.items[index], &old);
    pkey_table_load(after, &after->ports.items[index], &new);
    for (unsigned slot = 0; slot < old.capacity; slot++)
        if (old.slots[slot] != new.slots[slot]) {
            list(effects, json_sprintf("%s: P_Key index %u goes from 0x%04x to 0x%04x",
                                       port_label(before, &before->ports.items[index]).text, slot,
                                       old.slots[slot], new.slots[slot]));
            differs = true;
        }
    effects->keys += differs;
}

/* Both have the same nodes, and so the same indexes. */
static struct effects compare(const struct observation *seen)
{
    const struct topology *before = seen->found->topology, *after = seen->planned->topology;
    struct effects effects = {json_array()};

    EACH_PORT(old, before) {
        const struct port *new = &after->ports.items[port_index(before, old)];

        effects.links +=
            old->peer != NONE && old->peer > port_index(before, old) && old->state != new->state;
        if (old->lid && old->lid != new->lid) {
            list(&effects, json_sprintf("%s moves from LID %u to %u", port_label(before, old).text,
                                        old->lid, new->lid));
            effects.lids++;
        }
        if (port_is_end(old))
            compare_keys(&effects, seen, port_index(before, old));
    }
    EACH_NODE(node, before)
        for (unsigned lid = 1; node->lft && lid <= seen->found->top_lid; lid++) {
            unsigned old = lft_lookup(node->lft, lid);
            bool differs = subnet_port_by_lid(seen->found, lid) &&
                           old != lft_lookup(after->nodes.items[node_index(before, node)].lft, lid);

            effects.routes += differs;
            effects.holes += differs && old == NO_ROUTE;
        }
    return effects;
}

static json_int_t count_host_routes_moved(const struct observation *seen)
{
    const struct topology *found = seen->found->topology;
    struct graph *graph = graph_new(found);
    struct blob **before = tables_installed(graph);
    struct blob **after = NEW_ARRAY(struct blob *, graph->switches.count);

    for (size_t at = 0; at < graph->switches.count; at++)
        after[at] =
            seen->planned->topology->nodes.items[node_index(found, graph->switches.items[at].node)]
                .lft;
    size_t moved = host_routes_moved(graph, before, after);
    free(after);
    tables_free(graph, before);
    graph_free(graph);
    return (json_int_t)moved;
}

static json_t *describe_writes(const struct observation *seen)
{
    static const char *const names[WRITE_KINDS] = {
        "PortInfo",    "SwitchInfo", "unicast table",    "multicast table",
        "P_Key table", "QoS table",  "adaptive routing", "other"};
    json_t *writes = json_array();

    for (unsigned kind = 0; kind < WRITE_KINDS; kind++)
        if (seen->writes[kind])
            json_array_append_new(writes, json_pack("{ss sI sI}", "what", names[kind], "sets",
                                                    (json_int_t)seen->writes[kind], "nodes",
                                                    (json_int_t)seen->nodes[kind]));
    return writes;
}

static void on_observed(void *call, const struct observation *seen)
{
    if (!seen->planned) {
        call_fail(call, OUTCOME_FAILED, "%s", seen->problem.text);
        return;
    }
    const struct topology *topology = seen->found->topology;
    const struct port *master = topology_find_port(topology, seen->found->sm_guid);
    struct effects effects = compare(seen);
    call_succeed(call,
                 json_pack("{so sI sb so so so so sI sI sI sI so sI sI sb so}", "master",
                           master ? json_printable(port_label(topology, master).text) : json_null(),
                           "nodes", (json_int_t)topology->nodes.count, "routes_verify",
                           seen->routes_verify, "routes_fault",
                           json_printable(seen->routes_verify ? "" : seen->routes_fault.text),
                           "problem", json_printable(seen->problem.text), "engine",
                           json_printable(seen->planned->routing.engine), "writes",
                           describe_writes(seen), "lids_moved", effects.lids, "pkey_tables_changed",
                           effects.keys, "routes_moved", effects.routes, "links_brought_up",
                           effects.links, "changes", effects.lines, "holes_filled", effects.holes,
                           "host_routes_moved", count_host_routes_moved(seen), "host_routes_loop",
                           seen->host_routes_loop, "declined",
                           json_printable(seen->planned->routing.declined)));
}

void serve_observe(void *observer, struct call *call, json_t *arguments)
{
    if (observer)
        observer_rehearse(observer, on_observed, call);
    else
        call_fail(call, OUTCOME_INVALID, "this smd was not started with --observe");
}

/* An observer polls no SM, so the master is the port that its own port's MasterSMLID names. */
static void add_master(const struct subnet *subnet, json_t *status)
{
    const struct port *master =
        subnet ? topology_find_port(subnet->topology, subnet->sm_guid) : NULL;

    if (master)
        json_object_set_new(status, "master",
                            json_printable(port_label(subnet->topology, master).text));
}

void observe_add_status(void *observer, json_t *status)
{
    unsigned planes = observer_settings(observer)->planes;

    add_master(observer_subnet(observer), status);
    json_object_set_new(status, "observing", json_true());
    if (planes > 1)
        status_warn(status, "this port is on a fabric of %u planes, which smd cannot manage",
                    planes);
    status_warn(status, "this smd only observes; `smctl observe` reads the fabric again, and "
                        "shows what a takeover would write");
}
