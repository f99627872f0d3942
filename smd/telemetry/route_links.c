#include "smd/telemetry/route_links.h"

#include <sys/param.h>

#include "fabric/adaptive.h"

typedef VECTOR(const struct port *) port_pointers;

struct route_links {
    const struct link_list *list;
    const struct topology *topology;
    uint32_t *link_by_port; /* NONE for a port without a listed link */
    bool *is_adaptive;      /* by node of the topology */
    VECTOR(uint32_t) out_of_service;
    port_pointers pending; /* where a walk has yet to go */
    /* A node is marked while its entry equals `mark`, so that nothing needs clearing. */
    uint64_t mark;
    uint64_t *passed;             /* by node of the topology */
    uint64_t *on_routes, *leaves; /* by node of the list */
};

struct link_set link_set_new(const struct link_list *list)
{
    return (struct link_set){NEW_ARRAY(uint8_t, list->count)};
}

void link_set_add(struct link_set *set, uint32_t link, enum bearing bearing)
{
    if (!set->bearings[link])
        PUSH(set->links, link);
    set->bearings[link] = (uint8_t)MAX(set->bearings[link], bearing);
}

void link_set_empty(struct link_set *set)
{
    EACH(link, set->links)
        set->bearings[*link] = BEARS_NOT;
    set->links.count = 0;
}

void link_set_free(struct link_set *set)
{
    free(set->bearings);
    free(set->links.items);
    *set = (struct link_set){0};
}

struct route_links *route_links_new(const struct link_list *list, const struct topology *topology)
{
    struct route_links *routes = NEW(struct route_links);

    *routes = (struct route_links){list,
                                   topology,
                                   NEW_ARRAY(uint32_t, topology->ports.count),
                                   .passed = NEW_ARRAY(uint64_t, topology->nodes.count),
                                   .on_routes = NEW_ARRAY(uint64_t, list->record->n_nodes),
                                   .leaves = NEW_ARRAY(uint64_t, list->record->n_nodes)};
    routes->is_adaptive = NEW_ARRAY(bool, topology->nodes.count);
    EACH_NODE(node, topology)
        routes->is_adaptive[node_index(topology, node)] = node_is_adaptive(node);
    memset(routes->link_by_port, 0xff, topology->ports.count * sizeof(uint32_t));
    for (uint32_t link = 0; link < list->count; link++) {
        const struct port *port = link_port(list, link, topology);

        if (port)
            routes->link_by_port[port_index(topology, port)] = routes->link_by_port[port->peer] =
                link;
        if (!port || port->flags & PORT_AVOIDED)
            PUSH(routes->out_of_service, link);
    }
    return routes;
}

void route_links_free(struct route_links *routes)
{
    if (!routes)
        return;
    free(routes->link_by_port);
    free(routes->out_of_service.items);
    free(routes->pending.items);
    free(routes->is_adaptive);
    free(routes->passed);
    free(routes->on_routes);
    free(routes->leaves);
    free(routes);
}

static void take(const struct route_links *routes, const struct port *exit, struct link_set *set)
{
    uint32_t link = routes->link_by_port[port_index(routes->topology, exit)];

    if (link != NONE)
        link_set_add(set, link, BEARS_ON);
}

/* Where a switch may send a LID: its table's port, and any of its adaptive group. */
static unsigned list_exits(const struct node *node, bool is_adaptive, unsigned lid, uint8_t *exits)
{
    uint32_t group = is_adaptive ? node_ar_group_of(node, lid) : NONE;
    struct port_mask ports;
    unsigned count = 0;

    if (group != NONE && group != NO_GROUP && node_ar_group(node, group, &ports))
        count = port_mask_list(&ports, exits);
    exits[count] = (uint8_t)lft_lookup(node->lft, lid);
    return count + 1;
}

/* A switch treats a LID alike wherever it came from, so each is passed only once. */
static void walk(struct route_links *routes, const struct port *entry, unsigned lid,
                 struct link_set *set)
{
    PUSH(routes->pending, entry);
    while (routes->pending.count) {
        const struct port *at = routes->pending.items[--routes->pending.count];
        const struct node *node = port_node(routes->topology, at);
        uint8_t exits[UINT8_MAX + 2];

        if (routes->passed[at->node] == routes->mark)
            continue;
        routes->passed[at->node] = routes->mark;
        for (unsigned left = list_exits(node, routes->is_adaptive[at->node], lid, exits); left--;) {
            const struct port *exit = exits[left] > node->last_port
                                          ? NULL
                                          : node_port(routes->topology, node, exits[left]);

            if (!exit || exit->peer == NONE)
                continue;
            take(routes, exit, set);
            PUSH(routes->pending, port_peer(routes->topology, exit));
        }
    }
}

static void walk_rail(struct route_links *routes, struct port_rows ports, size_t rail,
                      struct link_set *set)
{
    port_pointers ends = {0}, entries = {0};

    routes->mark++;
    for (size_t i = rail; i < ports.count; i += ports.rails) {
        const struct port *port =
            ports.guids[i] ? topology_find_port(routes->topology, ports.guids[i]) : NULL;
        const struct port *entry = port ? port_peer(routes->topology, port) : NULL;

        if (!entry)
            continue;
        take(routes, port, set);
        PUSH(ends, port);
        if (routes->passed[entry->node] != routes->mark)
            PUSH(entries, entry);
        routes->passed[entry->node] = routes->mark;
    }
    EACH(end, ends)
        for (unsigned offset = 0; (*end)->lid && offset < 1U << (*end)->lmc; offset++) {
            routes->mark++;
            EACH(entry, entries)
                walk(routes, *entry, (*end)->lid + offset, set);
        }
    free(ends.items);
    free(entries.items);
}

/* Returns whether the routes go from one switch to another at all. */
static bool mark_switches(struct route_links *routes, const struct link_set *set)
{
    bool crosses = false;

    routes->mark++;
    EACH(link, set->links) {
        uint32_t near = link_end(routes->list, *link, 0).node_index;

        if (set->bearings[*link] != BEARS_ON)
            continue;
        routes->on_routes[near] = routes->mark;
        routes->on_routes[link_end(routes->list, *link, 1).node_index] = routes->mark;
        if (routes->list->record->host_ports[*link])
            routes->leaves[near] = routes->mark;
        else
            crosses = true;
    }
    return crosses;
}

static bool is_beside(const struct route_links *routes, uint32_t link)
{
    uint32_t near = link_end(routes->list, link, 0).node_index;
    uint32_t far = link_end(routes->list, link, 1).node_index;

    return routes->leaves[near] == routes->mark || routes->leaves[far] == routes->mark ||
           (routes->on_routes[near] == routes->mark && routes->on_routes[far] == routes->mark);
}

static void add_out_of_service(struct route_links *routes, struct port_rows ports,
                               struct link_set *set)
{
    bool crosses = mark_switches(routes, set);
    struct guid_map own = {0};

    for (size_t i = 0; i < ports.count; i++)
        if (ports.guids[i])
            guid_map_put(&own, ports.guids[i], 0);
    EACH(link, routes->out_of_service) {
        uint64_t host_port = routes->list->record->host_ports[*link];

        if (host_port ? guid_map_get(&own, host_port) != NONE : crosses && is_beside(routes, *link))
            link_set_add(set, *link, host_port ? BEARS_ON : BEARS_BESIDE);
    }
    guid_map_clear(&own);
}

void route_links_find(struct route_links *routes, struct port_rows ports, struct link_set *set)
{
    for (size_t rail = 0; rail < MIN(ports.rails, ports.count); rail++)
        walk_rail(routes, ports, rail, set);
    if (routes->out_of_service.count)
        add_out_of_service(routes, ports, set);
}
