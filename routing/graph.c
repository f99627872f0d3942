#include "routing/graph.h"

#include <assert.h>
#include <sys/param.h>

#include "fabric/lids.h"

static void add_destinations(struct graph *graph, uint32_t home, const struct port *end,
                             unsigned exit, bool is_host)
{
    graph->lids_each_port = MAX(graph->lids_each_port, 1U << end->lmc);
    for (unsigned offset = 0; end->lid && offset < 1U << end->lmc; offset++)
        PUSH(graph->destinations,
             (struct destination){(uint16_t)(end->lid + offset), (uint16_t)home, (uint8_t)exit,
                                  (uint8_t)offset, is_host});
}

static void add_link(struct graph *graph, struct link link, const struct port *peer)
{
    uint32_t exit = graph_exit(graph, link.from, link.port);

    graph->beyond[exit] = (uint16_t)link.to;
    graph->far_port[exit] = peer->number;
    graph->fastest = MAX(graph->fastest, graph->mbps[exit]);
    graph->slowest = MIN(graph->slowest, graph->mbps[exit]);
    PUSH(graph->links, link);
}

static void add_cables(struct graph *graph, uint32_t from, const uint32_t *switch_by_node,
                       unsigned left_out)
{
    const struct topology *topology = graph->topology;
    struct vertex *vertex = &graph->switches.items[from];

    vertex->first_link = (uint32_t)graph->links.count;
    vertex->first_destination = (uint32_t)graph->destinations.count;
    EACH_PORT_OF(port, topology, vertex->node) {
        const struct port *peer = port_peer(topology, port);

        if (!peer || peer->node == port->node || port->flags & left_out)
            continue;
        graph->mbps[graph_exit(graph, from, port->number)] = MAX(port->mbps, 1);
        if (node_is_switch(port_node(topology, peer))) {
            add_link(graph, (struct link){from, switch_by_node[peer->node], port->number}, peer);
        } else {
            bool is_host = peer->lid && !node_is_aggregator(port_node(topology, peer));

            vertex->hosts += is_host;
            add_destinations(graph, from, peer, port->number, is_host);
        }
    }
    add_destinations(graph, from, node_port(topology, vertex->node, 0), 0, false);
    vertex->end_link = (uint32_t)graph->links.count;
    vertex->end_destination = (uint32_t)graph->destinations.count;
    graph->hosts += vertex->hosts;
}

void graph_widen(struct graph *graph, size_t table_size)
{
    graph->table_size = MAX(graph->table_size, table_size);
    free(graph->by_lid);
    graph->by_lid = NEW_ARRAY(const struct destination *, graph->table_size);
    EACH(destination, graph->destinations)
        graph->by_lid[destination->lid] = destination;
}

void graph_cover_installed_lids(struct graph *graph)
{
    size_t size = 0, room = MAX_UNICAST_LID + 1;

    EACH(vertex, graph->switches) {
        unsigned capacity = field(vertex->node->switch_info, IB_SW_LINEAR_FDB_CAP_F);

        size = MAX(size, vertex->node->lft ? vertex->node->lft->size : 0);
        room = MIN(room, capacity ? capacity : room);
    }
    graph_widen(graph, MIN(size, room) / BLOCK_SIZE * BLOCK_SIZE);
}

static struct graph *build(const struct topology *topology, unsigned left_out)
{
    struct graph *graph = NEW(struct graph);
    uint32_t *switch_by_node = NEW_ARRAY(uint32_t, topology->nodes.count);

    graph->topology = topology;
    graph->slowest = UINT32_MAX;
    graph->links.items = xrealloc(NULL, graph->links.capacity = 1, sizeof(struct link));
    EACH_NODE(node, topology)
        if (node_is_switch(node)) {
            switch_by_node[node_index(topology, node)] = (uint32_t)graph->switches.count;
            graph->stride = MAX(graph->stride, node->last_port + 2U);
            PUSH(graph->switches, (struct vertex){.node = node});
        }
    graph->exits = graph->switches.count * graph->stride;
    graph->beyond = NEW_ARRAY(uint16_t, graph->exits);
    graph->far_port = NEW_ARRAY(uint8_t, graph->exits);
    graph->mbps = NEW_ARRAY(uint32_t, graph->exits);
    memset(graph->beyond, 0xff, graph->exits * sizeof(uint16_t));
    for (uint32_t from = 0; from < graph->switches.count; from++)
        add_cables(graph, from, switch_by_node, left_out);
    graph_widen(graph, ((size_t)lids_top(topology) / BLOCK_SIZE + 1) * BLOCK_SIZE);
    free(switch_by_node);
    return graph;
}

struct graph *graph_new(const struct topology *topology)
{
    return build(topology, PORT_AVOIDED);
}

struct graph *graph_of_every_link(const struct topology *topology)
{
    return build(topology, 0);
}

void graph_free(struct graph *graph)
{
    free(graph->switches.items);
    free(graph->links.items);
    free(graph->destinations.items);
    free(graph->by_lid);
    free(graph->beyond);
    free(graph->far_port);
    free(graph->mbps);
    free(graph);
}

void graph_spread(const struct graph *graph, uint16_t *distance)
{
    uint32_t *queue = NEW_ARRAY(uint32_t, graph->switches.count);
    size_t queued = 0;

    for (uint32_t at = 0; at < graph->switches.count; at++)
        if (distance[at] == 0)
            queue[queued++] = at;
    for (size_t next = 0; next < queued; next++)
        EACH_LINK(link, graph, queue[next])
            if (distance[link->to] == UNREACHABLE) {
                distance[link->to] = distance[link->from] + 1;
                queue[queued++] = link->to;
            }
    free(queue);
}

unsigned graph_vls(const struct graph *graph, unsigned most)
{
    unsigned least = UINT32_MAX;

    EACH(link, graph->links) {
        const struct port *port = graph_port(graph, graph_exit(graph, link->from, link->port));
        unsigned running = port->state == PORT_ACTIVE ? field(port->info, IB_PORT_OPER_VLS_F) : 0;
        unsigned code = running ? running : field(port->info, IB_PORT_VL_CAP_F);

        least = MIN(least, vl_code_to_count(code));
        least = running ? least : MIN(least, most);
    }
    return least;
}

struct blob **tables_new(const struct graph *graph)
{
    struct blob **tables = NEW_ARRAY(struct blob *, graph->switches.count);

    for (size_t at = 0; at < graph->switches.count; at++)
        tables[at] = blob_filled(graph->table_size, NO_ROUTE);
    return tables;
}

struct blob **tables_installed(const struct graph *graph)
{
    struct blob **tables = NEW_ARRAY(struct blob *, graph->switches.count);

    for (size_t at = 0; at < graph->switches.count; at++) {
        tables[at] = blob_ref(graph->switches.items[at].node->lft);
        if (!tables[at] || tables[at]->size != graph->table_size)
            blob_edit(&tables[at], graph->table_size, NO_ROUTE);
    }
    return tables;
}

void tables_free(const struct graph *graph, struct blob **tables)
{
    for (size_t at = 0; tables && at < graph->switches.count; at++)
        blob_unref(tables[at]);
    free(tables);
}

bool table_block_differs(const struct blob *installed, const struct blob *wanted, size_t block)
{
    size_t offset = block * BLOCK_SIZE;

    return !installed || offset >= installed->size ||
           memcmp(installed->bytes + offset, wanted->bytes + offset, BLOCK_SIZE) != 0;
}

uint64_t table_slots_changed(const struct blob *installed, const struct blob *wanted, size_t block)
{
    uint64_t slots = 0;

    for (size_t slot = 0; slot < BLOCK_SIZE; slot += sizeof(uint64_t)) {
        size_t lid = block * BLOCK_SIZE + slot;
        uint64_t old = UINT64_MAX, new;

        static_assert(NO_ROUTE == UINT8_MAX, "a table that is too short has no routes");
        if (installed && lid < installed->size)
            memcpy(&old, installed->bytes + lid, sizeof(old));
        memcpy(&new, wanted->bytes + lid, sizeof(new));
        for (uint64_t bits = le64toh(old ^ new); bits;
             bits &= ~(0xffULL << (__builtin_ctzll(bits) & ~7)))
            slots |= 1ULL << (slot + __builtin_ctzll(bits) / 8);
    }
    return slots;
}

size_t table_next_difference(const struct blob *installed, const struct blob *wanted, size_t block)
{
    size_t blocks = wanted->size / BLOCK_SIZE;

    if (installed == wanted)
        return blocks;
    while (block < blocks && !table_block_differs(installed, wanted, block))
        block++;
    return block;
}

size_t table_blocks_changed(const struct blob *installed, const struct blob *wanted)
{
    size_t count = 0;

    for (size_t block = 0; installed != wanted && block < wanted->size / BLOCK_SIZE; block++)
        count += table_block_differs(installed, wanted, block);
    return count;
}
