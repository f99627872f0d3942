/* PathRecord. */
#include <sys/param.h>

#include "fabric/prefix_routes.h"
#include "fabric/vl_map.h"
#include "smd/sa/path.h"
#include "smd/sa/selector.h"

/* Above 1, a host sends a GRH (Linux, ib_init_ah_attr_from_path), by which the adapter finds the
 * function. */
enum { VPORT_HOP_LIMIT = 2 };

typedef VECTOR(struct path_end) end_list;

static struct path_end whole_port(const struct port *port, struct gid gid)
{
    return (struct path_end){port, gid, port->lid, 1U << port->lmc};
}

static struct gid own_gid(const struct sa_view *view, const struct port *port)
{
    return (struct gid){view->subnet->prefix, port->guid};
}

static bool is_off_subnet(const struct sa_view *view, struct gid gid)
{
    return gid.prefix != view->subnet->prefix && gid.prefix != LINK_LOCAL_PREFIX;
}

static bool can_talk(const struct sa_view *view, const struct port *a, const struct port *b,
                     uint16_t pkey)
{
    enum membership first = view_membership(view, a, pkey);
    enum membership second = view_membership(view, b, pkey);

    return first && second && (a == b || first == FULL_MEMBER || second == FULL_MEMBER);
}

/* Returns 0 if no P_Key will do. */
static uint16_t choose_pkey(const struct path_search *search, const struct port *from,
                            const struct port *to, struct path_limits *limits)
{
    const struct sa_view *view = search->view;
    uint16_t named = be16toh(search->asked.pkey);
    struct path_question question = {
        .source = from,
        .destination = to,
        .names_pkey = search->mask & PATH_PKEY && named & ~PKEY_FULL,
        .names_service = search->mask & PATH_SERVICE_ID,
        .names_class = search->mask & PATH_QOS_CLASS,
        .service_id = be64toh(search->asked.service_id),
        .qos_class = be16toh(search->asked.qos_class_and_sl) >> 4,
        .master_guid = view->subnet->sm_guid,
    };
    struct pkey_span keys =
        question.names_pkey ? (struct pkey_span){&named, 1} : view_pkeys(view, from);

    EACH(key, keys) {
        if (!can_talk(view, from, to, *key))
            continue;
        question.pkey = *key;
        *limits = policy_path_limits(view->policy, view->topology, &question);
        if (limits->allowed)
            return *key;
    }
    return 0;
}

/* The engine's bits keep the fabric free of credit loops, so no request overrides them. */
static bool choose_sl(const struct path_search *search, const struct port *from,
                      const struct port *to, const struct path_limits *limits, unsigned *sl)
{
    const struct sa_view *view = search->view;
    unsigned named = be16toh(search->asked.qos_class_and_sl) & SL_BITS;

    *sl = search->mask & PATH_SL && !limits->sl_is_fixed ? named : limits->sl;
    if (view->engine_sl_mask)
        *sl = (*sl & ~view->engine_sl_mask) |
              vl_map_path_sl(&view->subnet->routing, view->topology, from, to);
    return !(search->mask & PATH_SL) || *sl == named;
}

/* Takes the codes that the route can carry, and leaves what the reply says. */
static bool apply_selectors(const struct path_search *search, struct path_record *path)
{
    const struct path_record *asked = &search->asked;
    uint64_t mask = search->mask;
    bool fits =
        !(mask >> PATH_MTU_COMPONENT) ||
        (selector_lower(selector_read(QUANTITY_MTU, asked->mtu, mask, PATH_MTU_COMPONENT),
                        &path->mtu) &&
         selector_lower(selector_read(QUANTITY_RATE, asked->rate, mask, PATH_RATE_COMPONENT),
                        &path->rate) &&
         selector_lower(
             selector_read(QUANTITY_LIFETIME, asked->lifetime, mask, PATH_LIFETIME_COMPONENT),
             &path->lifetime));

    path->mtu = selector_exactly(path->mtu);
    path->rate = selector_exactly(path->rate);
    path->lifetime = selector_exactly(path->lifetime);
    return fits;
}

/* The hints come back as they were sent. */
static struct path_record start_record(const struct path_search *search, struct gid from,
                                       struct gid to, uint16_t pkey, unsigned sl)
{
    const struct path_record *asked = &search->asked;
    uint64_t mask = search->mask;
    unsigned qos_class = mask & PATH_QOS_CLASS ? be16toh(asked->qos_class_and_sl) & ~SL_BITS : 0;
    struct path_record path = {
        .service_id = mask & PATH_SERVICE_ID ? asked->service_id : 0,
        .flow_and_hop_limit =
            mask & PATH_FLOW_LABEL ? asked->flow_and_hop_limit & htobe32(FLOW_BITS) : 0,
        .traffic_class = mask & PATH_TRAFFIC_CLASS ? asked->traffic_class : 0,
        .pkey = htobe16(pkey),
        .qos_class_and_sl = htobe16((uint16_t)(qos_class | sl)),
    };

    gid_write(path.sgid, from);
    gid_write(path.dgid, to);
    return path;
}

/* 0 is no limit. */
static void limit_width(struct width *width, unsigned mbps, unsigned mtu)
{
    if (mbps)
        width->mbps = MIN(width->mbps, mbps);
    if (mtu)
        width->mtu = (uint8_t)MIN(width->mtu, mtu);
}

/* A path that must be reversible is no wider than its way back. */
static bool measure(const struct path_search *search, const struct port *from,
                    const struct port *to, const struct path_limits *limits,
                    struct path_record *path)
{
    const struct sa_view *view = search->view;
    bool must_reverse =
        search->mask & PATH_REVERSIBLE && search->asked.reversible_and_count & REVERSIBLE_BIT;
    struct round_trip trip =
        routes_round_trip(view->routes, from, be16toh(path->slid), to, be16toh(path->dlid));
    struct width there = trip.there.width;

    if (!trip.there.arrives || (must_reverse && !trip.back.arrives))
        return false;
    if (must_reverse)
        limit_width(&there, trip.back.width.mbps, trip.back.width.mtu);
    limit_width(&there, limits->mbps, limits->mtu);
    if (from == to)
        there.mbps = MIN(there.mbps, from->mbps);
    path->reversible_and_count = trip.back.arrives ? REVERSIBLE_BIT : 0;
    path->mtu = there.mtu;
    path->rate = (uint8_t)view_rate_code(view, from, to, there.mbps);
    path->lifetime = limits->life >= 0 ? (uint8_t)limits->life : view->subnet->timeout;
    if (from == to)
        path->lifetime = 0;
    return apply_selectors(search, path);
}

static bool may_try(struct path_search *search)
{
    if (search->tries_left)
        search->tries_left--;
    else
        search->query->overflowed = true;
    return !search->query->overflowed;
}

void path_offer(struct path_search *search, const struct path_end *from, const struct path_end *to,
                unsigned first, unsigned end)
{
    struct path_limits limits;
    uint16_t pkey = choose_pkey(search, from->port, to->port, &limits);
    unsigned sl, most = MAX(from->lids, to->lids);
    size_t enough = search->query->count + search->each_pair;

    if (!pkey || !choose_sl(search, from->port, to->port, &limits, &sl))
        return;
    struct path_record path = start_record(search, from->gid, to->gid, pkey, sl);
    if (from->port->vport || to->port->vport)
        path.flow_and_hop_limit |= htobe32(VPORT_HOP_LIMIT);
    if (is_off_subnet(search->view, to->gid))
        path.flow_and_hop_limit |= htobe32(HOP_LIMIT_BITS);
    for (unsigned n = first; n < end && search->query->count < enough && may_try(search); n++) {
        unsigned along = n & (most - 1), across = along + n / most;

        path.slid = htobe16(from->lid + ((from->lids == most ? along : across) & (from->lids - 1)));
        path.dlid = htobe16(to->lid + ((from->lids == most ? across : along) & (to->lids - 1)));
        if (measure(search, from->port, to->port, &limits, &path))
            query_add(search->query, &path);
    }
}

static bool names_group(const struct path_search *search)
{
    return search->mask & PATH_DGID
               ? gid_is_multicast(gid_read(search->asked.dgid))
               : search->mask & PATH_DLID && be16toh(search->asked.dlid) >= FIRST_MLID;
}

static void add_group_path(const struct path_search *search, const struct path_end *from,
                           const struct group *group)
{
    const struct group_parameters *like = &group->parameters;
    struct path_record path = start_record(search, from->gid, like->mgid, like->pkey, like->sl);

    if (!view_membership(search->view, search->query->requester, like->pkey) ||
        !view_membership(search->view, from->port, like->pkey) ||
        (search->mask & PATH_DLID && be16toh(search->asked.dlid) != group->mlid) ||
        (search->mask & PATH_PKEY && (be16toh(search->asked.pkey) ^ like->pkey) & ~PKEY_FULL))
        return;
    path.slid = htobe16((uint16_t)from->lid);
    path.dlid = htobe16(group->mlid);
    path.flow_and_hop_limit = htobe32(like->flow_label << 8 | like->hop_limit);
    path.traffic_class = like->traffic_class;
    path.mtu = like->mtu;
    path.rate = like->rate;
    path.lifetime = like->lifetime;
    if (apply_selectors(search, &path))
        query_add(search->query, &path);
}

static void add_group_paths(const struct path_search *search, const struct path_end *from)
{
    struct registry *registry = search->query->sa->parts.registry;
    const struct group *named = registry_group(registry, gid_read(search->asked.dgid));

    if (!(search->mask & PATH_DGID))
        EACH_ENTRY(group, registry_read(registry)->groups)
            add_group_path(search, from, group);
    else if (named)
        add_group_path(search, from, named);
}

bool path_find_end(const struct sa_query *query, const uint8_t *gid, const uint16_t *lid,
                   struct path_end *end)
{
    const struct sa_view *view = query->view;
    const struct port *by_lid = lid ? subnet_end_by_lid(view->subnet, be16toh(*lid)) : NULL;
    const struct port *port = gid ? query_find_gid(query, gid_read(gid)) : by_lid;

    /* A virtual port may share its LID with another. */
    if (port && port->vport && lid && port->lid == be16toh(*lid))
        by_lid = port;
    if (!port || (lid && port != by_lid) || !view_sees(view, query->requester, port))
        return false;
    *end = whole_port(port, gid ? gid_read(gid) : own_gid(view, port));
    if (lid)
        *end = (struct path_end){port, end->gid, be16toh(*lid), 1};
    return true;
}

/* The path to another subnet is the path to its router, under the GID that was asked for. */
static bool find_destination(const struct path_search *search, struct path_end *end)
{
    const struct sa_view *view = search->view;
    const uint8_t *gid = search->mask & PATH_DGID ? search->asked.dgid : NULL;
    const uint16_t *lid = search->mask & PATH_DLID ? &search->asked.dlid : NULL;
    uint8_t router_gid[GID_SIZE];

    if (!gid || !is_off_subnet(view, gid_read(gid)))
        return path_find_end(search->query, gid, lid, end);
    const struct port *router = prefix_routes_find(view->prefix_routes, view->topology,
                                                   view->first_router, gid_read(gid).prefix);
    if (!router)
        return false;
    gid_write(router_gid, own_gid(view, router));
    bool found = path_find_end(search->query, router_gid, lid, end);
    end->gid = gid_read(gid);
    return found;
}

static void add_all_paths(struct path_search *search, const struct path_end *from,
                          const struct path_end *to)
{
    const struct sa_view *view = search->view;
    end_list all = {0};

    for (size_t place = 0; place < subnet_port_count(view->subnet); place++) {
        const struct port *port = subnet_port_at(view->subnet, place);

        if (port->lid && view_sees(view, search->query->requester, port))
            PUSH(all, whole_port(port, own_gid(view, port)));
    }
    size_t sources = from ? 1 : all.count, destinations = to ? 1 : all.count;
    search->query->overflowed = sources * destinations > search->tries_left;
    for (size_t pair = 0; pair < sources * destinations && !search->query->overflowed; pair++) {
        const struct path_end *source = from ? from : &all.items[pair / destinations];
        const struct path_end *destination = to ? to : &all.items[pair % destinations];

        path_offer(search, source, destination, 0, source->lids * destination->lids);
    }
    free(all.items);
}

static struct path_search start_search(struct sa_query *query)
{
    enum { LEAST_TRIES = 1 << 16 };
    struct path_search search = {query, query->view, .mask = query->mask,
                                 .tries_left = MAX(query->limit, LEAST_TRIES)};

    memcpy(&search.asked, query->asked, sizeof(search.asked));
    search.each_pair =
        query->mask & PATH_COUNT ? search.asked.reversible_and_count & COUNT_BITS : 0;
    if (query->limit == 1)
        search.each_pair = 1;
    else if (!search.each_pair)
        search.each_pair = query->limit + 1;
    return search;
}

static unsigned find_paths(struct sa_query *query)
{
    struct path_search search = start_search(query);
    const struct path_record *asked = &search.asked;
    uint64_t mask = query->mask;
    bool names_source = mask & (PATH_SGID | PATH_SLID);
    bool names_destination = mask & (PATH_DGID | PATH_DLID);
    struct path_end from = whole_port(query->requester, own_gid(query->view, query->requester)), to;

    if (names_source && !path_find_end(query, mask & PATH_SGID ? asked->sgid : NULL,
                                       mask & PATH_SLID ? &asked->slid : NULL, &from))
        return UMAD_SA_STATUS_SUCCESS;
    if (names_group(&search)) {
        add_group_paths(&search, &from);
        return UMAD_SA_STATUS_SUCCESS;
    }
    if (names_destination && !find_destination(&search, &to))
        return UMAD_SA_STATUS_SUCCESS;
    if (names_source && names_destination)
        path_offer(&search, &from, &to, 0, from.lids * to.lids);
    else
        add_all_paths(&search, names_source ? &from : NULL, names_destination ? &to : NULL);
    return UMAD_SA_STATUS_SUCCESS;
}

/* Groups and aliases are in the registry, which only the loop may read. */
static bool leaves_an_end_open(const struct sa_query *query)
{
    struct registry *registry = query->sa->parts.registry;
    struct path_search search = {.mask = query->mask};

    if (query->mask & (PATH_SGID | PATH_SLID) && query->mask & (PATH_DGID | PATH_DLID))
        return false;
    memcpy(&search.asked, query->asked, sizeof(search.asked));
    return !names_group(&search) &&
           !(query->mask & PATH_SGID &&
             registry_alias(registry, gid_read(search.asked.sgid).guid)) &&
           !(query->mask & PATH_DGID && registry_alias(registry, gid_read(search.asked.dgid).guid));
}

const struct sa_attribute sa_path_record = {UMAD_SA_ATTR_PATH_REC, sizeof(struct path_record),
                                            .find = find_paths, .is_wide = leaves_an_end_open};

bool sa_describe_path(struct sa *sa, const struct port *from, const struct port *to, uint16_t pkey,
                      struct sa_path *described, struct error *why)
{
    struct path_search search = {
        .view = sa_view(sa),
        .asked = {.reversible_and_count = REVERSIBLE_BIT, .pkey = htobe16(pkey)},
        .mask = PATH_REVERSIBLE | PATH_PKEY};
    struct path_record path = {.slid = htobe16(from->lid), .dlid = htobe16(to->lid)};
    struct path_limits limits;
    uint16_t chosen = choose_pkey(&search, from, to, &limits);
    unsigned sl;

    if (!chosen && pkey && !can_talk(search.view, from, to, pkey))
        return fail(why, "both must hold P_Key 0x%04x, and one of them as a full member", pkey);
    if (!chosen)
        return fail(why, view_sees(search.view, from, to)
                             ? "the QoS policy allows none of the P_Keys that they share"
                             : "they share no partition in which one of them is a full member");
    if (!choose_sl(&search, from, to, &limits, &sl) || !measure(&search, from, to, &limits, &path))
        return fail(why, "the forwarding tables do not lead there and back");
    *described = (struct sa_path){chosen, (uint8_t)sl, umad_sa_get_rate_mtu_or_life(path.mtu),
                                  umad_sa_get_rate_mtu_or_life(path.rate),
                                  umad_sa_get_rate_mtu_or_life(path.lifetime)};
    return true;
}
