/* The tables of a large fabric do not fit in a cache, so every hop of a walk waits for memory. The
 * index has a column for each LID of a host, which says what the route to it can carry from each
 * leaf. Equal columns are stored once: a whole fabric of one speed has one, and slow links add
 * more. */
#include "smd/sa/routes.h"

#include <sys/param.h>

#include "base/digest.h"
#include "fabric/directed.h"

enum { RATE_UNIT_MBPS = 500, ANY_RATE = (1 << 13) - 1 };
enum {
    CELLS_EACH_STEP = 1 << 18,
    CELLS_EACH_WALK = 256, /* which take about as long */
    MOST_CELLS = 6 << 20,  /* LIDs whose columns do not fit are walked */
};

/* The rate in RATE_UNIT_MBPS, and below it the MTU. */
typedef uint16_t packed_width;
enum { MTU_BITS = 3, MTU_MASK = (1 << MTU_BITS) - 1, DEAD_END = 0 };

/* A place in the list of the widths that routes have. Links have too few widths and speeds to fill
 * that list. */
typedef uint8_t cell;
enum { MOST_WIDTHS = UINT8_MAX + 1 };

struct route_switch {
    const uint8_t *lft;
    uint32_t first_port;
    uint16_t lids;
    uint8_t last_port;
};

struct route_port {
    uint32_t next; /* the switch beyond, or NONE */
    packed_width link;
    uint16_t row; /* of a host's port: 1 + its leaf's place in each column; otherwise 0 */
};

struct destination {
    uint32_t column; /* its first cell, or NONE */
    uint32_t last_exit;
};

/* The route from one switch to the LID whose column is being made. */
struct onward {
    uint16_t lid;
    packed_width width;
    uint8_t switches; /* that it crosses */
};

struct routes {
    const struct subnet *subnet;
    const struct topology *topology;
    struct route_switch *switches; /* by node */
    struct route_port *ports;
    VECTOR(uint32_t) leaves; /* the switches that have hosts */

    atomic_bool is_indexed; /* until then, all that follows is the worker's */
    struct destination *destinations;
    VECTOR(cell) cells;
    packed_width widths[MOST_WIDTHS];
    unsigned width_count;
    unsigned next_lid;
    struct guid_map column_by_digest;
    struct onward *onwards; /* by node */
};

static packed_width narrower(packed_width a, packed_width b)
{
    return (packed_width)(MIN(a & ~MTU_MASK, b & ~MTU_MASK) | MIN(a & MTU_MASK, b & MTU_MASK));
}

static struct width width_of(packed_width packed)
{
    return (struct width){(uint32_t)(packed >> MTU_BITS) * RATE_UNIT_MBPS, packed & MTU_MASK};
}

static struct route_port describe_port(const struct topology *topology, const struct port *port)
{
    const struct port *peer = port_peer(topology, port);
    /* A switch's port 0 has no link: only its buffers limit a path. */
    unsigned mtu = port->number ? port->mtu : field(port->info, IB_PORT_MTU_CAP_F);
    unsigned rate = port->number && port->mbps ? port->mbps / RATE_UNIT_MBPS : ANY_RATE;

    if (peer)
        mtu = MIN(mtu, peer->mtu);
    return (struct route_port){
        peer && node_is_switch(port_node(topology, peer)) ? peer->node : NONE,
        (packed_width)(MIN(rate, ANY_RATE) << MTU_BITS | MIN(MAX(mtu, 1U), LARGEST_MTU))};
}

struct routes *routes_new(const struct subnet *subnet)
{
    const struct topology *topology = subnet->topology;
    struct routes *routes = NEW(struct routes);
    uint16_t *rows = NEW_ARRAY(uint16_t, topology->nodes.count);

    routes->subnet = subnet;
    routes->topology = topology;
    routes->switches = NEW_ARRAY(struct route_switch, topology->nodes.count);
    routes->ports = NEW_ARRAY(struct route_port, topology->ports.count);
    EACH_NODE(node, topology)
        if (node->lft)
            routes->switches[node_index(topology, node)] = (struct route_switch){
                node->lft->bytes, node->first_port, (uint16_t)node->lft->size, node->last_port};
    EACH_PORT(port, topology) {
        struct route_port *entry = &routes->ports[port_index(topology, port)];

        *entry = describe_port(topology, port);
        if (!port->lid || entry->next == NONE)
            continue;
        if (!rows[entry->next]) {
            PUSH(routes->leaves, entry->next);
            rows[entry->next] = (uint16_t)routes->leaves.count;
        }
        entry->row = rows[entry->next];
    }
    free(rows);
    return routes;
}

void routes_free(struct routes *routes)
{
    free(routes->switches);
    free(routes->ports);
    free(routes->leaves.items);
    free(routes->destinations);
    free(routes->cells.items);
    guid_map_clear(&routes->column_by_digest);
    free(routes->onwards);
    free(routes);
}

struct width routes_port_width(const struct routes *routes, const struct port *port)
{
    return width_of(routes->ports[port_index(routes->topology, port)].link);
}

/* The port that hands a packet to this end port. */
static uint32_t last_exit_to(const struct routes *routes, const struct port *to)
{
    return to->number ? to->peer : port_index(routes->topology, to);
}

/* NONE if the switch has no route. */
static uint32_t exit_for(const struct routes *routes, uint32_t at, unsigned lid)
{
    const struct route_switch *via = &routes->switches[at];

    return lid < via->lids && via->lft[lid] <= via->last_port ? via->first_port + via->lft[lid]
                                                              : NONE;
}

/* A packet on its way. */
struct walk {
    uint32_t at; /* a switch, or NONE once the walk is over */
    uint32_t last_exit;
    unsigned lid;
    packed_width width;
    bool arrives;
};

static inline struct walk start_walk(const struct routes *routes, const struct port *from,
                                     const struct port *to, unsigned lid)
{
    uint32_t first = port_index(routes->topology, from);
    const struct route_port *start = &routes->ports[first];
    struct walk walk = {NONE, last_exit_to(routes, to), lid, start->link};

    walk.arrives = first == port_index(routes->topology, to) || first == walk.last_exit;
    if (!walk.arrives)
        walk.at = from->number ? start->next : from->node;
    return walk;
}

static inline void step(const struct routes *routes, struct walk *walk)
{
    uint32_t exit = walk->at == NONE ? NONE : exit_for(routes, walk->at, walk->lid);

    walk->at = NONE;
    if (exit == NONE)
        return;
    walk->width = narrower(walk->width, routes->ports[exit].link);
    walk->arrives = exit == walk->last_exit;
    if (!walk->arrives)
        walk->at = routes->ports[exit].next;
}

static void fetch_last_step(const struct routes *routes, uint32_t at, unsigned lid)
{
    if (at != NONE && lid < routes->switches[at].lids)
        __builtin_prefetch(&routes->switches[at].lft[lid]);
}

/* Each step waits for memory, so the two walks go side by side, and each ends where the other
 * starts. */
static struct round_trip walk_round_trip(const struct routes *routes, const struct port *from,
                                         unsigned from_lid, const struct port *to, unsigned to_lid)
{
    struct walk there = start_walk(routes, from, to, to_lid);
    struct walk back = start_walk(routes, to, from, from_lid);

    fetch_last_step(routes, there.at, from_lid);
    fetch_last_step(routes, back.at, to_lid);
    for (unsigned hops = 0; hops <= MAX_HOPS && (there.at != NONE || back.at != NONE); hops++) {
        step(routes, &there);
        step(routes, &back);
    }
    return (struct round_trip){{width_of(there.width), there.arrives},
                               {width_of(back.width), back.arrives}};
}

/* NULL if the index does not have that route. */
static inline const cell *find_cell(const struct routes *routes, const struct port *from,
                                    const struct port *to, unsigned lid)
{
    unsigned row = routes->ports[port_index(routes->topology, from)].row;

    if (!row || lid > routes->subnet->top_lid || routes->destinations[lid].column == NONE ||
        routes->destinations[lid].last_exit != last_exit_to(routes, to))
        return NULL;
    return &routes->cells.items[routes->destinations[lid].column + row - 1];
}

static inline struct leg leg_from(const struct routes *routes, const struct port *from, cell found)
{
    packed_width rest = routes->widths[found];
    packed_width own = routes->ports[port_index(routes->topology, from)].link;

    return (struct leg){width_of(narrower(own, rest)), rest != DEAD_END};
}

struct round_trip routes_round_trip(const struct routes *routes, const struct port *from,
                                    unsigned from_lid, const struct port *to, unsigned to_lid)
{
    if (routes->is_indexed && from->node != to->node) {
        const cell *there = find_cell(routes, from, to, to_lid);
        const cell *back = find_cell(routes, to, from, from_lid);

        if (there && back)
            return (struct round_trip){leg_from(routes, from, *there), leg_from(routes, to, *back)};
    }
    return walk_round_trip(routes, from, from_lid, to, to_lid);
}

void routes_prefetch(const struct routes *routes, const struct port *from, const struct port *to)
{
    if (!routes->is_indexed)
        return;
    __builtin_prefetch(find_cell(routes, from, to, to->lid));
    __builtin_prefetch(find_cell(routes, to, from, from->lid));
}

static void note_onward(struct routes *routes, uint32_t at, unsigned lid, uint32_t last_exit);

/* Routes to one LID merge, so what lies beyond each switch is worked out once. */
static inline struct onward onward_from(struct routes *routes, uint32_t at, unsigned lid,
                                        uint32_t last_exit)
{
    struct onward dead_end = {(uint16_t)lid, DEAD_END};
    uint32_t exit = exit_for(routes, at, lid);

    if (exit == NONE)
        return dead_end;
    struct route_port port = routes->ports[exit];
    if (exit == last_exit)
        return (struct onward){(uint16_t)lid, port.link, 1};
    if (port.next == NONE)
        return dead_end;
    if (routes->onwards[port.next].lid != lid)
        note_onward(routes, port.next, lid, last_exit);
    struct onward rest = routes->onwards[port.next];
    if (rest.width == DEAD_END || rest.switches > MAX_HOPS)
        return dead_end;
    return (struct onward){(uint16_t)lid, narrower(port.link, rest.width), rest.switches + 1};
}

/* The switch counts as a dead end meanwhile, which ends a forwarding loop. */
static void note_onward(struct routes *routes, uint32_t at, unsigned lid, uint32_t last_exit)
{
    routes->onwards[at] = (struct onward){(uint16_t)lid, DEAD_END};
    routes->onwards[at] = onward_from(routes, at, lid, last_exit);
}

/* False if the list is full. */
static bool find_width(struct routes *routes, packed_width width, cell *found)
{
    unsigned at = 0;

    while (at < routes->width_count && routes->widths[at] != width)
        at++;
    if (at == MOST_WIDTHS)
        return false;
    if (at == routes->width_count)
        routes->widths[routes->width_count++] = width;
    *found = (cell)at;
    return true;
}

/* Returns its first cell, or NONE if there is no room. */
static uint32_t store_column(struct routes *routes, const cell *column, uint64_t digest)
{
    uint32_t like = guid_map_get(&routes->column_by_digest, digest);
    size_t height = routes->leaves.count, first = routes->cells.count;

    if (like != NONE && memcmp(&routes->cells.items[like], column, height * sizeof(*column)) == 0)
        return like;
    if (first + height > MOST_CELLS)
        return NONE;
    for (size_t row = 0; row < height; row++)
        PUSH(routes->cells, column[row]);
    guid_map_put(&routes->column_by_digest, digest, (uint32_t)first);
    return (uint32_t)first;
}

static struct destination index_lid(struct routes *routes, unsigned lid, cell *column)
{
    const struct port *owner = subnet_end_by_lid(routes->subnet, lid);
    uint64_t digest = 1;

    if (!owner || !routes->ports[port_index(routes->topology, owner)].row)
        return (struct destination){NONE};
    uint32_t last_exit = last_exit_to(routes, owner);
    for (size_t row = 0; row < routes->leaves.count; row++) {
        struct onward onward = onward_from(routes, routes->leaves.items[row], lid, last_exit);

        if (!find_width(routes, onward.width, &column[row]))
            return (struct destination){NONE};
        digest = digest_mix(digest, column[row]);
    }
    return (struct destination){store_column(routes, column, digest), last_exit};
}

size_t routes_index_cost(const struct routes *routes)
{
    return routes->leaves.count * routes->subnet->top_lid / CELLS_EACH_WALK;
}

bool routes_extend_index(struct routes *routes)
{
    if (routes->is_indexed)
        return false;
    if (!routes->destinations) {
        routes->destinations = NEW_ARRAY(struct destination, routes->subnet->top_lid + 1);
        routes->onwards = NEW_ARRAY(struct onward, routes->topology->nodes.count);
    }
    cell *column = NEW_ARRAY(cell, routes->leaves.count);
    for (size_t cells = 0; cells < CELLS_EACH_STEP && routes->next_lid <= routes->subnet->top_lid;
         cells += routes->leaves.count, routes->next_lid++)
        routes->destinations[routes->next_lid] = index_lid(routes, routes->next_lid, column);
    free(column);
    routes->is_indexed = routes->next_lid > routes->subnet->top_lid;
    return !routes->is_indexed;
}
