#include "fabric/topology.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "fabric/nvidia.h"
#include "fabric/speeds.h"

struct topology *topology_new(void)
{
    return NEW(struct topology);
}

struct topology *topology_copy(const struct topology *topology)
{
    struct topology *copy = xmemdup(topology, sizeof(*topology));

    copy->nodes.items = xmemdup(copy->nodes.items, copy->nodes.count * sizeof(struct node));
    copy->ports.items = xmemdup(copy->ports.items, copy->ports.count * sizeof(struct port));
    copy->nodes.capacity = copy->nodes.count;
    copy->ports.capacity = copy->ports.count;
    copy->node_by_guid = guid_map_copy(&topology->node_by_guid);
    copy->port_by_guid = guid_map_copy(&topology->port_by_guid);
    EACH_NODE(node, copy) {
        blob_ref(node->lft);
        blob_ref(node->blocks);
        blob_ref(node->refusals);
    }
    return copy;
}

static void release_node(const struct node *node)
{
    blob_unref(node->lft);
    blob_unref(node->blocks);
    blob_unref(node->refusals);
}

void topology_free(struct topology *topology)
{
    if (!topology)
        return;
    EACH_NODE(node, topology)
        release_node(node);
    free(topology->nodes.items);
    free(topology->ports.items);
    guid_map_clear(&topology->node_by_guid);
    guid_map_clear(&topology->port_by_guid);
    free(topology);
}

uint32_t topology_add_node(struct topology *topology, uint64_t guid, enum node_type type,
                           unsigned last_port)
{
    uint32_t index = (uint32_t)topology->nodes.count;

    PUSH(topology->nodes, (struct node){.guid = guid,
                                        .first_port = (uint32_t)topology->ports.count,
                                        .type = type,
                                        .last_port = (uint8_t)last_port});
    for (unsigned number = 0; number <= last_port; number++)
        PUSH(topology->ports, (struct port){.node = index, .peer = NONE, .number = number});
    guid_map_put(&topology->node_by_guid, guid, index);
    return index;
}

void topology_name_port(struct topology *topology, struct port *port, uint64_t guid)
{
    port->guid = guid;
    guid_map_put(&topology->port_by_guid, guid, port_index(topology, port));
}

void topology_disconnect(struct topology *topology, struct port *port)
{
    struct port *peer = port_peer(topology, port);

    if (peer)
        peer->peer = NONE;
    port->peer = NONE;
}

void topology_connect(struct topology *topology, struct port *a, struct port *b)
{
    topology_disconnect(topology, a);
    topology_disconnect(topology, b);
    a->peer = port_index(topology, b);
    b->peer = port_index(topology, a);
}

/* Marks the ports that can be reached: all of a switch's, but only the cabled one of an adapter. */
static bool *find_reachable(const struct topology *topology, uint64_t origin_guid)
{
    bool *reached = NEW_ARRAY(bool, topology->ports.count);
    const struct port *origin = topology_find_port(topology, origin_guid);
    VECTOR(uint32_t) queue = {0};

    if (!origin_guid)
        return memset(reached, true, topology->ports.count);
    if (origin)
        PUSH(queue, port_index(topology, origin));
    for (size_t next = 0; next < queue.count; next++) {
        if (reached[queue.items[next]])
            continue;
        const struct port *entry = &topology->ports.items[queue.items[next]];
        const struct node *node = port_node(topology, entry);
        EACH_PORT_OF(port, topology, node) {
            if (port != entry && !node_is_switch(node))
                continue;
            reached[port_index(topology, port)] = true;
            if (port->peer != NONE && !reached[port->peer])
                PUSH(queue, port->peer);
        }
    }
    free(queue.items);
    return reached;
}

static int by_guid(const void *a, const void *b)
{
    return COMPARE((*(const struct node *const *)a)->guid, (*(const struct node *const *)b)->guid);
}

/* Keeps the nodes that were reached, in order of GUID, and notes in `moved` where each port is to
 * go: those of the other nodes last. Returns how many ports are kept. */
static uint32_t sort_nodes(struct topology *topology, const bool *reached, uint32_t *moved)
{
    VECTOR(const struct node *) kept = {0};
    uint32_t front = 0, back = (uint32_t)topology->ports.count;

    EACH_NODE(node, topology) {
        if (memchr(&reached[node->first_port], true, node->last_port + 1U)) {
            PUSH(kept, node);
            continue;
        }
        for (unsigned number = 0; number <= node->last_port; number++)
            moved[node->first_port + number] = --back;
        release_node(node);
    }
    SORT(kept, by_guid);
    struct node *sorted = NEW_ARRAY(struct node, kept.count);
    for (uint32_t index = 0; index < kept.count; index++) {
        sorted[index] = *kept.items[index];
        sorted[index].first_port = front;
        EACH_PORT_OF(port, topology, kept.items[index]) {
            moved[port_index(topology, port)] = front++;
            port->node = index;
        }
    }
    free(topology->nodes.items);
    topology->nodes.items = sorted;
    topology->nodes.count = topology->nodes.capacity = kept.count;
    free(kept.items);
    return front;
}

/* In place, since a second array of ports would be the peak of a master's memory. */
static void move_ports(struct topology *topology, uint32_t *moved)
{
    struct port *ports = topology->ports.items;

    EACH_PORT(port, topology)
        if (port->peer != NONE)
            port->peer = moved[port->peer];
    for (uint32_t at = 0; at < topology->ports.count; at++)
        for (uint32_t to; (to = moved[at]) != at;) {
            struct port displaced = ports[to];

            ports[to] = ports[at];
            ports[at] = displaced;
            moved[at] = moved[to];
            moved[to] = to;
        }
}

static bool is_in_order(const struct topology *topology, const bool *reached)
{
    EACH_NODE(node, topology)
        if ((node > topology->nodes.items && node[-1].guid >= node->guid) ||
            !memchr(&reached[node->first_port], true, node->last_port + 1U))
            return false;
    return true;
}

static void put_in_order(struct topology *topology, const bool *reached)
{
    uint32_t *moved = NEW_ARRAY(uint32_t, topology->ports.count);
    uint32_t kept = sort_nodes(topology, reached, moved);

    move_ports(topology, moved);
    topology->ports.count = kept;
    guid_map_clear(&topology->node_by_guid);
    EACH_NODE(node, topology)
        guid_map_put(&topology->node_by_guid, node->guid, node_index(topology, node));
    free(moved);
}

void topology_finish(struct topology *topology, uint64_t origin_guid)
{
    bool *reached = find_reachable(topology, origin_guid);

    EACH_PORT(port, topology)
        if (reached[port_index(topology, port)])
            port->mbps = port_mbps(topology, port);
        else
            *port = (struct port){.node = port->node, .peer = NONE, .number = port->number};
    if (!is_in_order(topology, reached))
        put_in_order(topology, reached);
    topology->ports.items =
        xrealloc(topology->ports.items, topology->ports.count, sizeof(struct port));
    topology->ports.capacity = topology->ports.count;
    guid_map_clear(&topology->port_by_guid);
    EACH_PORT(port, topology)
        if (port_is_end(port))
            topology_name_port(topology, port, port->guid);
    free(reached);
}

bool topology_same_cabling(const struct topology *a, const struct topology *b)
{
    if (a->nodes.count != b->nodes.count || a->ports.count != b->ports.count)
        return false;
    for (size_t i = 0; i < a->nodes.count; i++)
        if (a->nodes.items[i].guid != b->nodes.items[i].guid)
            return false;
    for (size_t i = 0; i < a->ports.count; i++)
        if (a->ports.items[i].peer != b->ports.items[i].peer ||
            a->ports.items[i].node != b->ports.items[i].node ||
            a->ports.items[i].guid != b->ports.items[i].guid)
            return false;
    return true;
}

struct census topology_census(const struct topology *topology)
{
    struct census census = {0};

    EACH_NODE(node, topology)
        census.switches += node_is_switch(node);
    EACH_PORT(port, topology) {
        if (port_is_end(port) && port->number)
            *(node_is_aggregator(port_node(topology, port)) ? &census.aggregation_nodes
                                                            : &census.adapter_ports) += 1;
        census.links += port->peer < port_index(topology, port);
    }
    return census;
}

struct node *topology_find_node(const struct topology *topology, uint64_t guid)
{
    uint32_t index = guid_map_get(&topology->node_by_guid, guid);

    return index == NONE ? NULL : &topology->nodes.items[index];
}

struct port *topology_find_port(const struct topology *topology, uint64_t port_guid)
{
    uint32_t index = guid_map_get(&topology->port_by_guid, port_guid);

    return index == NONE ? NULL : &topology->ports.items[index];
}

const struct port *port_counterpart(const struct topology *from, const struct port *port,
                                    const struct topology *in)
{
    const struct node *node = in ? topology_find_node(in, port_node(from, port)->guid) : NULL;

    return node && port->number <= node->last_port ? node_port(in, node, port->number) : NULL;
}

void node_set_info(struct node *node, const uint8_t *node_info)
{
    memcpy(node->info, node_info, sizeof(node->info));
    set_field64(node->info, IB_NODE_PORT_GUID_F, 0);
    set_field(node->info, IB_NODE_LOCAL_PORT_F, 0);
}

void port_set_info(struct port *port, const uint8_t *port_info)
{
    memmove(port->info, port_info, sizeof(port->info));
    /* It names the port that the SMP came in by, so it would change with the route. */
    set_field(port->info, IB_PORT_LOCAL_PORT_F, port->number);
    port->state = (uint8_t)field(port->info, IB_PORT_STATE_F);
    port->mtu = (uint8_t)field(port->info, IB_PORT_NEIGHBOR_MTU_F);
    port->flags |= PORT_READ;
}

uint32_t port_capabilities(const struct topology *topology, const struct port *port)
{
    return field(port_end(topology, port)->info, IB_PORT_CAPMASK_F);
}

bool node_has_enhanced_port0(const struct node *node)
{
    return node_is_switch(node) && field(node->switch_info, IB_SW_ENHANCED_PORT0_F);
}

bool node_has_active_link(const struct topology *topology, const struct node *node)
{
    EACH_PORT_OF(port, topology, node)
        if (port->number && port->state == PORT_ACTIVE)
            return true;
    return false;
}

bool port_carries_traffic(const struct topology *topology, const struct port *end)
{
    return end->number ? end->state == PORT_ACTIVE
                       : node_has_active_link(topology, port_node(topology, end));
}

bool node_is_aggregator(const struct node *node)
{
    return node->type == NODE_ADAPTER &&
           (strstr(node->description, "Aggregation Node") || node_is_sharp_device(node));
}

struct label node_label(const struct node *node)
{
    struct label label;

    if (node->name[0])
        text_copy(label.text, sizeof(label.text), node->name);
    else if (node->description[0])
        text_copy(label.text, sizeof(label.text), node->description);
    else
        snprintf(label.text, sizeof(label.text), "0x%016" PRIx64, node->guid);
    return label;
}

struct label port_label(const struct topology *topology, const struct port *port)
{
    struct label label = node_label(port_node(topology, port));
    size_t length = strlen(label.text);

    if (port->vport)
        snprintf(label.text + length, sizeof(label.text) - length, "[%u] vport %u", port->number,
                 port->vport);
    else
        snprintf(label.text + length, sizeof(label.text) - length, "[%u]", port->number);
    return label;
}

/* A node that has the GUID, and where it is: by the port in dispute, or else by any that is cabled.
 */
static const struct port *place_of(const struct topology *topology, const struct node *node,
                                   unsigned disputed)
{
    const struct port *place = NULL;

    EACH_PORT_OF(port, topology, node)
        if (port->peer != NONE && (!place || port->number == disputed))
            place = port_peer(topology, port);
    return place;
}

struct error port_trouble(const struct topology *topology, const struct port *port)
{
    const struct node *twin = topology_find_node(topology, port->twin_node);
    const struct port *place = twin ? place_of(topology, twin, port->twin_port) : NULL;
    struct label here = port_label(topology, port);
    struct error trouble;

    if (!(port->flags & PORT_DUPLICATE))
        fail(&trouble, "the node beyond %s does not answer", here.text);
    else if (!place)
        fail(&trouble, "the node beyond %s has a duplicate GUID, and is left out", here.text);
    else
        fail(&trouble,
             "the node beyond %s has a duplicate GUID, and is left out: %s (0x%016" PRIx64
             ") is beyond %s",
             here.text, node_label(twin).text, twin->guid, port_label(topology, place).text);
    return trouble;
}
