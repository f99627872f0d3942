#include "smd/sa/view.h"

#include <sys/param.h>

#include "fabric/vl_map.h"
#include "routing/multicast.h"

enum { FIRST_LATE_RATE = 19 };

struct view_port {
    uint32_t first_pkey;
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

    view->ports[port_index(topology, port)] = (struct view_port){
        .first_pkey = (uint32_t)view->pkeys.count,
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
        .routes = routes_new(subnet),
        .ports = NEW_ARRAY(struct view_port, subnet_port_count(subnet) + 1),
    };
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
    routes_free(view->routes);
    free(view->ports);
    free(view->pkeys.items);
    free(view);
}

struct indexing {
    struct sa_view *view;
    bool has_more;
};

static void extend_index(void *context)
{
    struct indexing *indexing = context;

    indexing->has_more = routes_extend_index(indexing->view->routes);
}

static void on_index_extended(void *context)
{
    struct indexing *indexing = context;

    indexing->view->is_indexing = false;
    indexing->view->is_indexed = !indexing->has_more;
    view_unref(indexing->view);
    free(indexing);
}

void view_extend_index(struct sa_view *view, struct loop *loop)
{
    if (view->is_indexing)
        return;
    struct indexing *indexing = NEW(struct indexing);
    indexing->view = view;
    view->references++;
    view->is_indexing = true;
    loop_offload(loop, extend_index, on_index_extended, indexing);
}

struct width view_port_width(const struct sa_view *view, const struct port *port)
{
    return routes_port_width(view->routes, port);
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
