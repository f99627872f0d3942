#include "smd/sa/view.h"

#include <sys/param.h>

#include "fabric/directed.h"
#include "fabric/vl_map.h"
#include "routing/multicast.h"

enum { RATE_UNIT_MBPS = 500, ANY_RATE = UINT16_MAX, LARGEST_MTU = 5, FIRST_LATE_RATE = 19 };

struct view_switch {
    const uint8_t *lft;
    uint32_t first_port;
    uint16_t lids;
    uint8_t last_port;
};

struct view_port {
    uint32_t next; /* the switch beyond, or NONE */
    uint32_t first_pkey;
    uint16_t rate; /* in RATE_UNIT_MBPS */
    uint8_t mtu;
    uint8_t late_rates; /* bit n: it understands rate code FIRST_LATE_RATE + n */
};

void pkey_list_add_port(pkey_list *list, const struct topology *topology, const struct port *end)
{
    EACH_PKEY(held, topology, end)
        PUSH(*list, held.pkey);
}

/* The codes from 19 on are 28, 50, 400, 600, 800, 1200, 1600 and 2400 Gb/s. A driver rejects a code
 * that it does not know (Linux, mlx5r_ib_rate), so CapabilityMask2 must vouch for it. */
static uint8_t late_rates_of(const struct port *end)
{
    uint32_t capabilities = port_info_capabilities_2(end->info);

    return (capabilities & CAP2_WIDTH_2X ? 0x03 : 0) | (capabilities & CAP2_HDR ? 0x0e : 0) |
           (capabilities & CAP2_NDR ? 0x3e : 0) |
           (capabilities & CAP2_EXTENDED_SPEEDS_2 ? 0xfe : 0);
}

static void index_port(struct sa_view *view, const struct port *port)
{
    const struct topology *topology = view->topology;
    const struct port *peer = port_peer(topology, port);
    /* A switch's port 0 has no link: only its buffers limit a path. */
    unsigned mtu = port->number ? port->mtu : field(port->info, IB_PORT_MTU_CAP_F);

    if (peer)
        mtu = MIN(mtu, peer->mtu);
    view->ports[port_index(topology, port)] = (struct view_port){
        .next = peer && node_is_switch(port_node(topology, peer)) ? peer->node : NONE,
        .first_pkey = (uint32_t)view->pkeys.count,
        .rate = port->number && port->mbps ? (uint16_t)(port->mbps / RATE_UNIT_MBPS) : ANY_RATE,
        .mtu = (uint8_t)MIN(MAX(mtu, 1U), LARGEST_MTU),
        .late_rates = port_is_end(port) ? late_rates_of(port) : 0,
    };
    if (!port_is_end(port))
        return;
    pkey_list_add_port(&view->pkeys, topology, port);
    if (port->number) {
        struct width own = view_port_width(view, port);

        view->common.mbps = MIN(view->common.mbps, own.mbps);
        view->common.mtu = MIN(view->common.mtu, own.mtu);
    }
}

/* By port GUID: where its keys start. The caller clears the map. */
static struct guid_map index_coming_pkeys(const struct blob *blob)
{
    struct guid_map first = {0};

    for (size_t i = blob ? blob->size / sizeof(struct coming_pkey) : 0; i--;)
        guid_map_put(&first, ((const struct coming_pkey *)blob->bytes)[i].port, (uint32_t)i);
    return first;
}

static void add_coming_pkeys(struct sa_view *view, const struct port *end, uint32_t first)
{
    const struct coming_pkey *keys = (const struct coming_pkey *)view->coming_pkeys->bytes;
    size_t count = view->coming_pkeys->size / sizeof(*keys);

    for (size_t i = first; i < count && keys[i].port == end->guid; i++)
        PUSH(view->pkeys, keys[i].pkey);
}

struct sa_view *view_new(const struct subnet *subnet, const struct policy *policy,
                         struct blob *coming_pkeys)
{
    const struct topology *topology = subnet->topology;
    struct sa_view *view = NEW(struct sa_view);
    struct guid_map first_coming = index_coming_pkeys(coming_pkeys);

    *view = (struct sa_view){
        .references = 1,
        .subnet = subnet_ref(subnet),
        .topology = topology,
        .policy = policy_ref(policy),
        .coming_pkeys = blob_ref(coming_pkeys),
        .engine_sl_mask = (1U << vls_in_use(&subnet->routing).sl_bits) - 1,
        .mlid_capacity = multicast_capacity(topology),
        .common = {UINT32_MAX, LARGEST_MTU},
        .switches = NEW_ARRAY(struct view_switch, topology->nodes.count),
        .ports = NEW_ARRAY(struct view_port, subnet_port_count(subnet) + 1),
    };
    EACH_NODE(node, topology)
        if (node->lft)
            view->switches[node_index(topology, node)] = (struct view_switch){
                node->lft->bytes, node->first_port, (uint16_t)node->lft->size, node->last_port};
    EACH_PORT(port, topology) {
        index_port(view, port);
        if (coming_pkeys && port_is_end(port))
            add_coming_pkeys(view, port, guid_map_get(&first_coming, port->guid));
    }
    EACH(vport, subnet->vports.list) {
        view->ports[subnet_place_of(subnet, vport)].first_pkey = (uint32_t)view->pkeys.count;
        pkey_list_add_port(&view->pkeys, topology, vport);
        if (coming_pkeys)
            add_coming_pkeys(view, vport, guid_map_get(&first_coming, vport->guid));
    }
    guid_map_clear(&first_coming);
    view->ports[subnet_port_count(subnet)].first_pkey = (uint32_t)view->pkeys.count;
    PUSH(view->pkeys, 0); /* so that no span starts at NULL */
    return view;
}

void view_unref(struct sa_view *view)
{
    if (!view || --view->references)
        return;
    subnet_unref(view->subnet);
    policy_unref(view->policy);
    blob_unref(view->coming_pkeys);
    blob_unref(view->prefix_routes);
    free(view->switches);
    free(view->ports);
    free(view->pkeys.items);
    free(view);
}

static void narrow(struct width *width, const struct view_port *port)
{
    width->mbps = MIN(width->mbps, (uint32_t)port->rate * RATE_UNIT_MBPS);
    width->mtu = MIN(width->mtu, port->mtu);
}

struct width view_port_width(const struct sa_view *view, const struct port *port)
{
    struct width width = {UINT32_MAX, LARGEST_MTU};

    narrow(&width, &view->ports[port_index(view->topology, port)]);
    return width;
}

/* A packet on its way. */
struct walk {
    uint32_t at; /* a switch, or NONE once the walk is over */
    uint32_t last_exit;
    unsigned lid;
    struct leg leg;
};

static inline struct walk start_walk(const struct sa_view *view, const struct port *from,
                                     const struct port *to, unsigned lid)
{
    uint32_t first = port_index(view->topology, from);
    struct walk walk = {from->number ? view->ports[first].next : from->node,
                        to->number ? to->peer : port_index(view->topology, to),
                        lid,
                        {view_port_width(view, from)}};

    walk.leg.arrives = first == port_index(view->topology, to) || first == walk.last_exit;
    if (walk.leg.arrives)
        walk.at = NONE;
    return walk;
}

static inline void step(const struct sa_view *view, struct walk *walk)
{
    if (walk->at == NONE)
        return;
    const struct view_switch *via = &view->switches[walk->at];
    walk->at = NONE;
    if (walk->lid >= via->lids || via->lft[walk->lid] > via->last_port)
        return;
    uint32_t exit = via->first_port + via->lft[walk->lid];
    narrow(&walk->leg.width, &view->ports[exit]);
    walk->leg.arrives = exit == walk->last_exit;
    if (!walk->leg.arrives)
        walk->at = view->ports[exit].next;
}

static void fetch_last_step(const struct sa_view *view, uint32_t at, unsigned lid)
{
    if (at != NONE && lid < view->switches[at].lids)
        __builtin_prefetch(&view->switches[at].lft[lid]);
}

/* Each step waits for memory, so the two walks go side by side, and each ends where the other
 * starts. */
struct round_trip view_round_trip(const struct sa_view *view, const struct port *from,
                                  unsigned from_lid, const struct port *to, unsigned to_lid)
{
    struct walk there = start_walk(view, from, to, to_lid);
    struct walk back = start_walk(view, to, from, from_lid);

    fetch_last_step(view, there.at, from_lid);
    fetch_last_step(view, back.at, to_lid);
    for (unsigned hops = 0; hops <= MAX_HOPS && (there.at != NONE || back.at != NONE); hops++) {
        step(view, &there);
        step(view, &back);
    }
    return (struct round_trip){there.leg, back.leg};
}

unsigned view_rate_code(const struct sa_view *view, const struct port *a, const struct port *b,
                        unsigned mbps)
{
    unsigned understood = view->ports[port_index(view->topology, a)].late_rates &
                          view->ports[port_index(view->topology, b)].late_rates;
    unsigned code = rate_code_from_mbps(mbps);

    while (code >= FIRST_LATE_RATE && !(understood >> (code - FIRST_LATE_RATE) & 1))
        code = rate_code_from_mbps(rate_code_to_mbps(code) - 1);
    return code;
}

struct pkey_span view_pkeys(const struct sa_view *view, const struct port *end)
{
    const struct view_port *port = &view->ports[subnet_place_of(view->subnet, end)];

    return (struct pkey_span){view->pkeys.items + port->first_pkey,
                              port[1].first_pkey - port->first_pkey};
}

enum membership view_membership(const struct sa_view *view, const struct port *end, uint16_t pkey)
{
    enum membership found = NOT_A_MEMBER;
    struct pkey_span held = view_pkeys(view, end);

    EACH(key, held) {
        if (*key == (pkey | PKEY_FULL))
            return FULL_MEMBER;
        if (*key == (pkey & ~PKEY_FULL))
            found = LIMITED_MEMBER;
    }
    return found;
}

bool view_reaches(const struct sa_view *view, const struct port *end, struct pkey_span others)
{
    EACH(key, others)
        if (view_membership(view, end, *key) >= (*key & PKEY_FULL ? LIMITED_MEMBER : FULL_MEMBER))
            return true;
    return false;
}

bool view_sees(const struct sa_view *view, const struct port *requester, const struct port *end)
{
    return requester == end || view_reaches(view, requester, view_pkeys(view, end));
}
