#include "smd/sweep/islands.h"

#include "routing/avoid.h"

static const struct port *shore_of(const struct topology *topology, uint64_t port_guid)
{
    const struct port *end = topology_find_port(topology, port_guid);

    return end && end->number ? port_peer(topology, end) : end;
}

uint64_t islands_shore(const struct topology *topology, uint64_t port_guid)
{
    const struct port *shore = shore_of(topology, port_guid);

    return shore ? port_end(topology, shore)->guid : 0;
}

/* By node. A fault of the master's own cable is the election's to notice. */
static bool *mark_mainland(const struct topology *topology, uint64_t own_guid)
{
    bool *marked = NEW_ARRAY(bool, topology->nodes.count);
    const struct port *shore = shore_of(topology, own_guid);
    VECTOR(uint32_t) queue = {0};

    if (shore) {
        marked[shore->node] = true;
        PUSH(queue, shore->node);
    }
    for (size_t next = 0; next < queue.count; next++)
        EACH_PORT_OF(port, topology, &topology->nodes.items[queue.items[next]]) {
            const struct port *peer = port_peer(topology, port);

            if (!port_joins_switches(topology, port) || port->state != PORT_ACTIVE ||
                peer->state != PORT_ACTIVE || marked[peer->node])
                continue;
            marked[peer->node] = true;
            PUSH(queue, peer->node);
        }
    free(queue.items);
    return marked;
}

static bool has_inactive_cable(const struct topology *topology)
{
    EACH_PORT(port, topology)
        if (port->peer != NONE && port->state != PORT_ACTIVE)
            return true;
    return false;
}

/* A master's port names itself as the SM, and goes on doing so when that master has died. */
static bool has_gained_a_master(const struct topology *known, const struct topology *found)
{
    EACH_PORT(port, found)
        if (port_is_end(port) && !topology_find_port(known, port->guid) &&
            (!port->number || port->state == PORT_ACTIVE) && field(port->info, IB_PORT_LID_F) &&
            field(port->info, IB_PORT_LID_F) == field(port->info, IB_PORT_SMLID_F))
            return true;
    return false;
}

static guid_list nodes_known_before(const struct topology *known, const struct topology *found)
{
    guid_list nodes = {0};

    EACH_NODE(node, found)
        if (topology_find_node(known, node->guid))
            PUSH(nodes, node->guid);
    return nodes;
}

guid_list islands_rejoined(const struct topology *known, const struct topology *found,
                           uint64_t own_guid)
{
    if (!has_inactive_cable(found))
        return (guid_list){0};
    if (has_gained_a_master(known, found))
        return nodes_known_before(known, found);
    bool *was_joined = NULL, *is_joined = mark_mainland(found, own_guid);
    guid_list nodes = {0};

    EACH_NODE(node, found) {
        if (!node->lft || is_joined[node_index(found, node)])
            continue;
        was_joined = was_joined ?: mark_mainland(known, own_guid);
        const struct node *old = topology_find_node(known, node->guid);
        if (!old || !was_joined[node_index(known, old)])
            continue;
        PUSH(nodes, node->guid);
        EACH_PORT_OF(port, found, node)
            if (port->peer != NONE && !port_joins_switches(found, port))
                PUSH(nodes, port_node(found, port_peer(found, port))->guid);
    }
    free(was_joined);
    free(is_joined);
    return nodes;
}

guid_list islands_end_ports(const struct topology *known, const struct topology *found,
                            uint64_t own_guid, const struct guid_map *end_ports)
{
    if (!end_ports->count || !has_inactive_cable(found))
        return (guid_list){0};
    bool *was_joined = mark_mainland(known, own_guid), *is_joined = mark_mainland(found, own_guid);
    guid_list ports = {0};

    EACH_PORT(port, found) {
        const struct port *shore = port->number ? port_peer(found, port) : port;

        if (!port_is_end(port) || !shore || is_joined[shore->node] ||
            guid_map_get(end_ports, port->guid) == NONE)
            continue;
        const struct node *old = topology_find_node(known, port_node(found, shore)->guid);
        if (old && was_joined[node_index(known, old)])
            PUSH(ports, port->guid);
    }
    free(was_joined);
    free(is_joined);
    return ports;
}
