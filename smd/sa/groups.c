/* MCMemberRecord: creating, joining and leaving multicast groups, and asking about them. */
#include <arpa/inet.h> /* which umad_sa_mcm.h needs */
#include <sys/param.h>

#include <infiniband/umad_sa_mcm.h>

#include "smd/sa/internal.h"
#include "smd/sa/selector.h"

#define MCM(name) ((uint64_t)UMAD_SA_MCM_COMP_MASK_##name)
#define TO_JOIN (MCM(PORT_GID) | MCM(JOIN_STATE))
#define TO_CREATE (MCM(QKEY) | MCM(TCLASS) | MCM(PKEY) | MCM(SL) | MCM(FLOW_LABEL))

enum { MTU_COMPONENT = 4, RATE_COMPONENT = 8, LIFETIME_COMPONENT = 10 };
enum { ASSIGNED_SIGNATURE = 0xa01b, TRANSIENT_FLAG = 1, STATE_BITS = 0xf };

typedef struct umad_sa_mcmember_record member_record;

/* A request, unpacked. Fields that are not in the mask hold anything. */
struct wish {
    struct sa_query *query;
    struct registry *registry;
    struct group_parameters parameters;
    struct gid member;
    uint16_t mlid;
    uint8_t scope, state;
    struct selector mtu, rate, lifetime;
};

static struct wish read_wish(struct sa_query *query)
{
    member_record asked;

    memcpy(&asked, query->asked, sizeof(asked));
    struct wish wish = {
        .query = query,
        .registry = query->sa->parts.registry,
        .parameters = group_from_record(&asked),
        .member = gid_read(asked.portgid),
        .mlid = be16toh(asked.mlid),
        .mtu = selector_read(QUANTITY_MTU, asked.mtu, query->mask, MTU_COMPONENT),
        .rate = selector_read(QUANTITY_RATE, asked.rate, query->mask, RATE_COMPONENT),
        .lifetime =
            selector_read(QUANTITY_LIFETIME, asked.pkt_life, query->mask, LIFETIME_COMPONENT),
    };
    if (!query_has(query, MCM(MGID)))
        wish.parameters.mgid = (struct gid){0};
    umad_sa_mcm_get_scope_state(asked.scope_state, &wish.scope, &wish.state);
    return wish;
}

static member_record make_record(const struct group *group, struct gid member, unsigned state,
                                 bool proxy)
{
    const struct group_parameters *like = &group->parameters;
    member_record record = {
        .qkey = htobe32(like->qkey),
        .mlid = htobe16(group->mlid),
        .mtu = selector_exactly(like->mtu),
        .tclass = like->traffic_class,
        .pkey = htobe16(like->pkey),
        .rate = selector_exactly(like->rate),
        .pkt_life = selector_exactly(like->lifetime),
        .sl_flow_hop = htobe32((uint32_t)like->sl << 28 | like->flow_label << 8 | like->hop_limit),
        .scope_state = (uint8_t)(mgid_scope(like->mgid) << 4 | (state & STATE_BITS)),
        .proxy_join = proxy ? 0x80 : 0,
    };

    gid_write(record.mgid, like->mgid);
    gid_write(record.portgid, member);
    return record;
}

static bool selects(struct selector selector, unsigned code, const char *name, struct error *why)
{
    return selector_accepts(selector, code) ||
           fail(why, "it asks for %s %s, group has %s", name, selector_text(selector).text,
                quantity_text(selector.quantity, code).text);
}

/* Whether the group is as the request describes it. */
static bool agrees(const struct wish *wish, const struct group *group, struct error *why)
{
    const struct group_parameters *asked = &wish->parameters, *has = &group->parameters;
    const struct {
        uint64_t component;
        const char *name;
        unsigned asked, has;
    } fields[] = {
        {MCM(MLID), "MLID", wish->mlid, group->mlid},
        {MCM(PKEY), "P_Key", asked->pkey | PKEY_FULL, has->pkey | PKEY_FULL},
        {MCM(QKEY), "Q_Key", asked->qkey, has->qkey},
        {MCM(TCLASS), "traffic class", asked->traffic_class, has->traffic_class},
        {MCM(SL), "SL", asked->sl, has->sl},
        {MCM(FLOW_LABEL), "flow label", asked->flow_label, has->flow_label},
        {MCM(HOP_LIMIT), "hop limit", asked->hop_limit, has->hop_limit},
        {MCM(SCOPE), "scope", wish->scope, mgid_scope(has->mgid)},
    };

    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (query_has(wish->query, fields[i].component) && fields[i].asked != fields[i].has)
            return why && fail(why, "it asks for %s %#x, group has %#x", fields[i].name,
                               fields[i].asked, fields[i].has);
    if (!why)
        return selector_accepts(wish->mtu, has->mtu) && selector_accepts(wish->rate, has->rate) &&
               selector_accepts(wish->lifetime, has->lifetime);
    return selects(wish->mtu, has->mtu, "MTU", why) &&
           selects(wish->rate, has->rate, "rate", why) &&
           selects(wish->lifetime, has->lifetime, "lifetime", why);
}

static bool holds_partition(const struct wish *wish, const struct port *port, uint16_t pkey,
                            struct error *why)
{
    const struct sa_query *query = wish->query;

    return (view_membership(query->view, port, pkey) &&
            view_membership(query->view, query->requester, pkey)) ||
           fail(why, "the port is not in partition 0x%04x", pkey & ~PKEY_FULL);
}

static bool can_carry(const struct wish *wish, const struct port *port,
                      const struct group_parameters *group, struct error *why)
{
    struct width link = view_port_width(wish->query->view, port);
    unsigned mbps = rate_code_to_mbps(group->rate);

    if (link.mbps < mbps)
        return fail(why, "link is %g Gb/s, group needs %g", link.mbps / 1000.0, mbps / 1000.0);
    return link.mtu >= group->mtu ||
           fail(why, "link MTU is %u, group needs %u", mtu_code_to_bytes(link.mtu),
                mtu_code_to_bytes(group->mtu));
}

static bool may_alter(const struct wish *wish, const struct group_member *member, struct error *why)
{
    const struct sa_query *query = wish->query;
    const struct port *port = member ? subnet_find_end(query->view->subnet, member->port) : NULL;

    if (port && !view_sees(query->view, query->requester, port))
        return fail(why, "no port that it can see has that GID");
    return !member || member->proxy || member->port == query->requester->guid ||
           fail(why, "that port joined by itself, and only it may change its membership");
}

/* Otherwise SA chooses the MGID. */
static bool is_named(const struct wish *wish)
{
    return wish->parameters.mgid.prefix || wish->parameters.mgid.guid;
}

static unsigned refuse_join(const struct wish *wish, const struct port *port, unsigned status,
                            const struct error *why)
{
    const struct sa_query *query = wish->query;
    bool is_proxy = port && port != query->requester;

    return sa_refuse(query, status, "join of %s%s%s: %s",
                     is_named(wish) ? gid_text(wish->parameters.mgid).text : "a new group",
                     is_proxy ? " for " : "",
                     is_proxy ? port_label(query->view->topology, port).text : "", why->text);
}

static bool may_be_created(const struct group_parameters *group, struct error *why)
{
    struct gid mgid = group->mgid;
    uint16_t named = mgid_ipoib_pkey(mgid) & ~PKEY_FULL;

    if (!gid_is_multicast(mgid) || (mgid.prefix >> 52 & 0xf) > TRANSIENT_FLAG)
        return fail(why, "that is no valid MGID");
    if ((uint16_t)(mgid.prefix >> 32) == ASSIGNED_SIGNATURE && mgid_scope(mgid) == LINK_LOCAL_SCOPE)
        return fail(why, "only SA assigns MGIDs with that signature");
    /* Or one tenant could take the names of another's IPoIB groups. */
    return !named || named == (group->pkey & ~PKEY_FULL) ||
           fail(why, "the MGID belongs to partition 0x%04x, the request names 0x%04x", named,
                group->pkey & ~PKEY_FULL);
}

static struct gid assign_mgid(const struct wish *wish)
{
    struct sa *sa = wish->query->sa;
    uint64_t scope = query_has(wish->query, MCM(SCOPE)) ? wish->scope : LINK_LOCAL_SCOPE;
    struct gid mgid = {0xff10ULL << 48 | scope << 48 | (uint64_t)ASSIGNED_SIGNATURE << 32 |
                       wish->query->view->subnet->prefix >> 32};

    do
        mgid.guid = ++sa->last_assigned_mgid;
    while (registry_group(wish->registry, mgid));
    return mgid;
}

/* What every host could join is preferred to the most that the creator can do. */
static bool settle(struct selector selector, unsigned common, unsigned own, uint8_t *code,
                   const char *name, struct error *why)
{
    *code = (uint8_t)common;
    if (selector_lower(selector, code))
        return true;
    *code = (uint8_t)own;
    return selector_lower(selector, code) ||
           fail(why, "it asks for %s %s, link has %s", name, selector_text(selector).text,
                quantity_text(selector.quantity, own).text);
}

static bool design_group(const struct wish *wish, const struct port *port,
                         struct group_parameters *group, struct error *why)
{
    const struct sa_view *view = wish->query->view;
    struct width own = view_port_width(view, port);

    *group = wish->parameters;
    group->pkey |= PKEY_FULL;
    if (!query_has(wish->query, MCM(HOP_LIMIT)))
        group->hop_limit = 0;
    if (!is_named(wish))
        group->mgid = assign_mgid(wish);
    return (!is_named(wish) || may_be_created(group, why)) &&
           holds_partition(wish, port, group->pkey, why) &&
           settle(wish->mtu, MIN(view->common.mtu, own.mtu), own.mtu, &group->mtu, "MTU", why) &&
           settle(wish->rate, view_rate_code(view, port, port, MIN(view->common.mbps, own.mbps)),
                  rate_code_from_mbps(own.mbps), &group->rate, "rate", why) &&
           settle(wish->lifetime, view->subnet->timeout, UMAD_SA_RATE_MTU_PKT_LIFE_MASK,
                  &group->lifetime, "lifetime", why);
}

static unsigned create(const struct wish *wish, const struct port *port, const struct group **group,
                       struct error *why)
{
    const struct sa_query *query = wish->query;
    struct group_parameters parameters;

    if (!design_group(wish, port, &parameters, why))
        return UMAD_SA_STATUS_REQ_INVALID;
    uint16_t mlid = registry_choose_mlid(wish->registry, &parameters, query->view->mlid_capacity,
                                         query->sa->parts.settings->solicited_node_mlids);
    if (!mlid) {
        fail(why, "all %u MLIDs that the switches hold are in use", query->view->mlid_capacity);
        return UMAD_SA_STATUS_NO_RESOURCES;
    }
    *group = registry_put_group(wish->registry, &parameters, mlid, false);
    return UMAD_SA_STATUS_SUCCESS;
}

/* Hosts send to groups that nobody listens to all the time. A missing broadcast group is another
 * matter: without it IPoIB does not start. */
static unsigned miss(const struct wish *wish)
{
    unsigned status =
        wish->state & JOIN_ANY_FULL ? UMAD_SA_STATUS_INSUF_COMPS : UMAD_SA_STATUS_REQ_INVALID;
    struct error why;

    if (!mgid_is_ipoib_broadcast(wish->parameters.mgid)) {
        wish->query->sa->counts[SA_JOINS_TO_NOTHING]++;
        return status;
    }
    fail(&why, "partition 0x%04x has no IPoIB broadcast group; give it the flag `ipoib`",
         mgid_ipoib_pkey(wish->parameters.mgid) & ~PKEY_FULL);
    return refuse_join(wish, NULL, status, &why);
}

/* Creates `*group` if it is NULL. */
static unsigned admit(const struct wish *wish, const struct port *port, const struct group **group,
                      struct error *why)
{
    const struct group_member *old = *group ? group_find_member(*group, wish->member.guid) : NULL;
    unsigned limit = wish->query->sa->parts.settings->groups_per_port;

    if (!old && registry_holder(wish->registry, port->guid)->groups >= limit) {
        fail(why, "the port is in %u groups, which is the limit (groups_per_port)", limit);
        return UMAD_SA_STATUS_NO_RESOURCES;
    }
    if (!*group)
        return create(wish, port, group, why);
    return holds_partition(wish, port, (*group)->parameters.pkey, why) &&
                   agrees(wish, *group, why) && can_carry(wish, port, &(*group)->parameters, why) &&
                   may_alter(wish, old && old->port == port->guid ? old : NULL, why)
               ? UMAD_SA_STATUS_SUCCESS
               : UMAD_SA_STATUS_REQ_INVALID;
}

static unsigned join(struct sa_query *query)
{
    struct wish wish = read_wish(query);
    const struct port *port = query_find_gid(query, wish.member);
    const struct group *group = registry_group(wish.registry, wish.parameters.mgid);
    struct error why;

    if (!query_has(query, TO_JOIN))
        return UMAD_SA_STATUS_INSUF_COMPS;
    if (!wish.state || !port || !view_sees(query->view, query->requester, port)) {
        fail(&why,
             wish.state ? "no port that it can see has the GID %s"
                        : "it names no join state for %s",
             gid_text(wish.member).text);
        return refuse_join(&wish, NULL, UMAD_SA_STATUS_REQ_INVALID, &why);
    }
    if (!group && !(wish.state & JOIN_ANY_FULL && query_has(query, TO_CREATE)))
        return miss(&wish);
    unsigned status = admit(&wish, port, &group, &why);
    if (status)
        return refuse_join(&wish, port, status, &why);

    const struct group_member *old = group_find_member(group, wish.member.guid);
    struct group_member member = {wish.member.guid, port->guid, wish.state | (old ? old->state : 0),
                                  port != query->requester};
    member_record record = make_record(group, wish.member, member.state, member.proxy);
    registry_put_member(wish.registry, group, member);
    query->sa->counts[SA_JOINS]++;
    query_add(query, &record);
    return UMAD_SA_STATUS_SUCCESS;
}

static unsigned leave(struct sa_query *query)
{
    struct wish wish = read_wish(query);
    const struct group *group = registry_group(wish.registry, wish.parameters.mgid);
    const struct group_member *old = group ? group_find_member(group, wish.member.guid) : NULL;
    struct error why;

    if (!query_has(query, TO_JOIN | MCM(MGID)))
        return UMAD_SA_STATUS_INSUF_COMPS;
    if (!old || !wish.state || wish.state & ~old->state ||
        !holds_partition(&wish, query->requester, group->parameters.pkey, &why))
        return UMAD_SA_STATUS_REQ_INVALID;
    if (!may_alter(&wish, old, &why))
        return sa_refuse(query, UMAD_SA_STATUS_REQ_INVALID, "leave of %s for %s: %s",
                         gid_text(wish.parameters.mgid).text, gid_text(wish.member).text, why.text);

    struct group_member member = *old;
    member.state &= ~wish.state;
    member_record record = make_record(group, wish.member, member.state, member.proxy);
    registry_put_member(wish.registry, group, member);
    query->sa->counts[SA_LEAVES]++;
    query_add(query, &record);
    return UMAD_SA_STATUS_SUCCESS;
}

static void offer_member(const struct wish *wish, const struct sa_filter *filter,
                         const struct group *group, const struct group_member *member)
{
    struct gid gid = {wish->query->view->subnet->prefix, member->guid};
    member_record record = make_record(group, gid, member->state, member->proxy);

    query_offer(wish->query, filter, &record);
}

/* Without the key, a requester learns of groups and of its own memberships, but not who else is in
 * them. */
static void offer_group(const struct wish *wish, const struct sa_filter *filter,
                        const struct group *group)
{
    struct sa_query *query = wish->query;

    if (!group || !view_membership(query->view, query->requester, group->parameters.pkey) ||
        !agrees(wish, group, NULL))
        return;
    if (query_has(query, MCM(PORT_GID))) {
        const struct group_member *member = group_find_member(group, wish->member.guid);

        if (member && (query->trusted || member->port == query->requester->guid))
            offer_member(wish, filter, group, member);
    } else if (query->trusted && query->limit > 1 && group->members.count) {
        EACH(member, group->members)
            offer_member(wish, filter, group, member);
    } else {
        member_record record = make_record(group, (struct gid){0}, 0, false);

        query_add(query, &record);
    }
}

static unsigned find_groups(struct sa_query *query)
{
    struct wish wish = read_wish(query);
    struct sa_filter filter = query_filter(query, ~(MCM(JOIN_STATE) | MCM(PROXY_JOIN)));

    if (query_has(query, MCM(MGID)))
        offer_group(&wish, &filter, registry_group(wish.registry, wish.parameters.mgid));
    else
        EACH_ENTRY(group, registry_read(wish.registry)->groups)
            offer_group(&wish, &filter, group);
    return UMAD_SA_STATUS_SUCCESS;
}

const struct sa_attribute sa_member_record = {
    UMAD_SA_ATTR_MCMEMBER_REC,
    sizeof(member_record),
    (const uint16_t[]){128, 128, 32, 16, 2, 6, 8, 16, 2, 6, 2, 6, 4, 20, 8, 4, 4, 1, 0},
    find_groups,
    join,
    leave};
