#include "routing/multicast.h"

#include <sys/param.h>

#include <infiniband/umad_sm.h>

#include "fabric/vl_map.h"
#include "routing/multicast_choice.h"

enum { POSITION_SHIFT = 28 };

/* The members at or below one switch. */
struct tally {
    uint32_t members, receivers;
};

struct planner {
    struct graph *graph;
    uint32_t *switch_by_node;
    struct forest forest;
    struct tally *below;
    VECTOR(uint32_t) touched;
    unsigned positions;
    uint8_t *masks; /* one block of MLIDs, by switch and position */
};

unsigned mft_blocks(const struct node *node)
{
    unsigned capacity = field(node->switch_info, IB_SW_MCAST_FDB_CAP_F);

    return node_is_switch(node) ? howmany(MIN(capacity, MLID_COUNT), MLIDS_PER_BLOCK) : 0;
}

unsigned mft_positions(const struct node *node)
{
    return node->last_port / PORTS_PER_POSITION + 1U;
}

struct block_key mft_key(unsigned block, unsigned position)
{
    return (struct block_key){UMAD_SM_ATTR_MCAST_FT, 0, position << POSITION_SHIFT | block};
}

unsigned mft_key_block(struct block_key key)
{
    return key.modifier & ((1U << POSITION_SHIFT) - 1);
}

unsigned mft_key_position(struct block_key key)
{
    return key.modifier >> POSITION_SHIFT;
}

/* Masks are 16 bits, big-endian. */
static size_t byte_of(unsigned mlid, unsigned port)
{
    return mlid % MLIDS_PER_BLOCK * 2 + (port % PORTS_PER_POSITION < 8);
}

unsigned multicast_capacity(const struct topology *topology)
{
    unsigned capacity = MLID_COUNT;

    EACH_NODE(node, topology)
        if (node_is_switch(node) && mft_blocks(node))
            capacity = MIN(capacity, field(node->switch_info, IB_SW_MCAST_FDB_CAP_F));
    return capacity;
}

static uint8_t *block_of(const struct planner *planner, uint32_t at, unsigned position)
{
    return planner->masks + ((size_t)at * planner->positions + position) * BLOCK_SIZE;
}

static void forward(struct planner *planner, uint32_t at, unsigned mlid, unsigned port)
{
    block_of(planner, at, port / PORTS_PER_POSITION)[byte_of(mlid, port)] |= 1U << port % 8;
}

/* The switch port that a member is, or is cabled to; NULL if there is none. */
static const struct port *attachment(const struct topology *topology, uint64_t port_guid)
{
    const struct port *port = topology_find_port(topology, port_guid);

    if (port && port->number)
        port = port_peer(topology, port);
    return port && node_is_switch(port_node(topology, port)) ? port : NULL;
}

static const struct branch *tree_for(const struct planner *planner, unsigned mlid)
{
    return planner->forest.trees[mlid % MULTICAST_TREES];
}

/* A cable carries packets one way only if a member is behind it and a receiver ahead. */
static void join_branches(struct planner *planner, unsigned mlid, struct tally all)
{
    EACH(at, planner->touched) {
        const struct branch *branch = &tree_for(planner, mlid)[*at];
        struct tally below = planner->below[*at];

        if (branch->parent != NONE && below.receivers < all.receivers)
            forward(planner, *at, mlid, branch->up);
        if (branch->parent != NONE && below.receivers && below.members < all.members)
            forward(planner, branch->parent, mlid, branch->down);
        planner->below[*at] = (struct tally){0};
    }
    planner->touched.count = 0;
}

/* Takes the members of the first one's MLID, and returns the next after them. */
static const struct tree_member *
route_mlid(struct planner *planner, const struct tree_member *member, const struct tree_member *end)
{
    unsigned mlid = member->mlid;
    struct tally all = {0};

    for (; member < end && member->mlid == mlid; member++) {
        const struct port *port = attachment(planner->graph->topology, member->port_guid);

        if (!port)
            continue;
        const struct branch *tree = tree_for(planner, mlid);
        uint32_t first = planner->switch_by_node[port->node];
        if (member->receives)
            forward(planner, first, mlid, port->number);
        all.members++;
        all.receivers += member->receives;
        for (uint32_t at = first; at != NONE; at = tree[at].parent) {
            if (!planner->below[at].members++)
                PUSH(planner->touched, at);
            planner->below[at].receivers += member->receives;
        }
    }
    join_branches(planner, mlid, all);
    return member;
}

static void visit_block(const struct planner *planner, unsigned block, mft_visitor *visit,
                        void *context)
{
    for (uint32_t at = 0; at < planner->graph->switches.count; at++) {
        const struct node *node = planner->graph->switches.items[at].node;
        unsigned positions = block < mft_blocks(node) ? mft_positions(node) : 0;

        for (unsigned position = 0; position < positions; position++)
            visit(context, node, mft_key(block, position), block_of(planner, at, position));
    }
}

static struct planner start_planner(const struct topology *topology)
{
    struct planner planner = {graph_new(topology), NEW_ARRAY(uint32_t, topology->nodes.count)};
    size_t count = planner.graph->switches.count;

    for (uint32_t at = 0; at < count; at++) {
        const struct node *node = planner.graph->switches.items[at].node;

        planner.switch_by_node[node_index(topology, node)] = at;
        planner.positions = MAX(planner.positions, mft_positions(node));
    }
    planner.below = NEW_ARRAY(struct tally, count);
    planner.masks = xcalloc(count * planner.positions, BLOCK_SIZE);
    return planner;
}

static void end_planner(struct planner *planner)
{
    forest_clear(&planner->forest);
    free(planner->masks);
    free(planner->touched.items);
    free(planner->below);
    free(planner->switch_by_node);
    graph_free(planner->graph);
}

static int by_mlid(const void *a, const void *b)
{
    return COMPARE(((const struct tree_member *)a)->mlid, ((const struct tree_member *)b)->mlid);
}

static void note_members(struct planner *planner, const struct multicast_request *request)
{
    unsigned engine_bits = (1U << vls_in_use(&request->routing->memo).sl_bits) - 1;

    for (size_t i = 0; i < request->count; i++) {
        const struct tree_member *member = &request->members[i];
        const struct port *port = attachment(request->topology, member->port_guid);

        if (!port)
            continue;
        planner->forest.span[planner->switch_by_node[port->node]] = true;
        planner->forest.sls[member->mlid % MULTICAST_TREES] |= 1U << (member->sl & engine_bits);
    }
}

static void visit_tables(struct planner *planner, const struct multicast_request *request,
                         mft_visitor *visit, void *context)
{
    const struct tree_member *next = request->members, *end = next + request->count;

    for (unsigned block = 0; block < request->blocks; block++) {
        memset(planner->masks, 0, planner->graph->switches.count * planner->positions * BLOCK_SIZE);
        while (next < end && next->mlid < FIRST_MLID + (block + 1) * MLIDS_PER_BLOCK)
            next = route_mlid(planner, next, end);
        visit_block(planner, block, visit, context);
    }
}

static void note_difference(void *differs, const struct node *node, struct block_key key,
                            const uint8_t *data)
{
    *(bool *)differs |= !node_holds_block(node, key, data);
}

bool multicast_route(const struct multicast_request *request, mft_visitor *visit, void *context,
                     struct error *loop)
{
    struct planner planner = start_planner(request->topology);
    const struct routing_result *routing = request->routing;
    bool differs = routing->waits || routing->tables || request->checks_installed, good = true;

    planner.forest = forest_new(planner.graph, request->routing);
    qsort(request->members, request->count, sizeof(*request->members), by_mlid);
    note_members(&planner, request);
    forest_grow(&planner.forest);
    /* A master that has just taken over, and changes nothing, is spared a walk of every route. */
    if (!differs)
        visit_tables(&planner, request, note_difference, &differs);
    if (differs && !routing->memo.loop[0])
        good = forest_check(&planner.forest, loop);
    if (differs)
        visit_tables(&planner, request, visit, context);
    end_planner(&planner);
    return good;
}
