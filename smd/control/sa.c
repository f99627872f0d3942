#include "smd/control/sa.h"

#include <arpa/inet.h>

#include "base/text.h"
#include "fabric/lookup.h"
#include "fabric/trace.h"
#include "routing/multicast.h"
#include "smd/control/policy_internal.h"

enum { TOP_REQUESTERS = 10 };

/* JSON's null where the port is not on the fabric. */
static json_t *json_port_name(const struct subnet *subnet, const struct port *port)
{
    return port ? json_printable(port_label(subnet->topology, port).text) : json_null();
}

static json_t *describe_member(const struct subnet *subnet, const struct group_member *member)
{
    static const char *const names[] = {"full", "non-member", "send-only", "send-only-full"};
    const struct port *port = subnet ? subnet_find_end(subnet, member->port) : NULL;
    json_t *states = json_array();

    for (size_t bit = 0; bit < COUNT_OF(names); bit++)
        if (member->state >> bit & 1)
            json_array_append_new(states, json_string(names[bit]));
    return json_pack("{so so so so sb}", "guid", json_guid(member->guid), "port_guid",
                     json_guid(member->port), "port", json_port_name(subnet, port), "states",
                     states, "proxy", member->proxy);
}

static const char *kind_of(struct gid mgid)
{
    if (mgid_is_ipoib_broadcast(mgid))
        return "IPoIB broadcast";
    if (mgid_is_solicited_node(mgid))
        return "solicited node";
    return mgid_ipoib_pkey(mgid) ? "IPoIB" : "other";
}

static json_t *describe_group(const struct subnet *subnet, const struct group *group,
                              bool with_members)
{
    const struct group_parameters *has = &group->parameters;
    json_t *described = json_pack(
        "{ss so so so si sf si ss sb sI}", "mgid", gid_text(has->mgid).text, "mlid",
        json_hex(group->mlid), "pkey", json_hex(has->pkey), "qkey", json_hex(has->qkey), "mtu",
        mtu_code_to_bytes(has->mtu), "rate_gbps", rate_code_to_mbps(has->rate) / 1000.0, "sl",
        has->sl, "kind", kind_of(has->mgid), "preconfigured", group->preconfigured, "member_count",
        (json_int_t)group->members.count);

    if (with_members) {
        json_t *members = json_array();

        EACH(member, group->members)
            json_array_append_new(members, describe_member(subnet, member));
        json_object_set_new(described, "members", members);
    }
    return described;
}

/* Whatever is zero does not narrow the list. */
struct group_choice {
    struct gid mgid;
    uint64_t mlid;
    guid_list ports;
};

static bool read_group_name(const char *text, struct group_choice *filter)
{
    uint8_t bytes[GID_SIZE];

    if (inet_pton(AF_INET6, text, bytes) == 1) {
        filter->mgid = gid_read(bytes);
        return gid_is_multicast(filter->mgid);
    }
    if (!text_to_number(text, &filter->mlid) && !text_to_guid(text, &filter->mlid))
        return false;
    return filter->mlid - FIRST_MLID < MLID_COUNT;
}

static bool passes(const struct group_choice *filter, const struct group *group)
{
    if ((filter->mlid && filter->mlid != group->mlid) ||
        (filter->mgid.prefix && !gid_equal(filter->mgid, group->parameters.mgid)))
        return false;
    EACH(port, filter->ports)
        EACH(member, group->members)
            if (member->port == *port)
                return true;
    return !filter->ports.count;
}

/* A port that has gone may still be in groups, and is known by its GUID. */
static bool read_ports(const struct subnet *subnet, const char *text, guid_list *ports,
                       struct error *error)
{
    found_list ends = lookup_end_ports(subnet, text, error);
    uint64_t guid;

    EACH(end, ends)
        PUSH(*ports, end->port->guid);
    if (!ends.count && lookup_port_guid(subnet, text, &guid, error))
        PUSH(*ports, guid);
    free(ends.items);
    return ports->count;
}

static int by_mlid(const void *a, const void *b)
{
    const struct group *left = a, *right = b;

    return left->mlid != right->mlid
               ? COMPARE(left->mlid, right->mlid)
               : COMPARE(left->parameters.mgid.guid, right->parameters.mgid.guid);
}

/* What a worker lists. The groups are copies, whose members are only counted unless a group was
 * named. */
struct group_listing {
    const struct subnet *subnet;
    VECTOR(struct group) groups;
    json_t *result;
};

static void copy_groups(struct group_listing *listing, struct registry *registry,
                        const struct group_choice *filter, bool with_members)
{
    EACH_ENTRY(group, registry_read(registry)->groups) {
        if (!passes(filter, group))
            continue;
        struct group copy = *group;
        copy.members.items =
            with_members && group->members.count
                ? xmemdup(group->members.items, group->members.count * sizeof(struct group_member))
                : NULL;
        PUSH(listing->groups, copy);
    }
}

static json_t *build_groups(void *inputs, json_t *arguments, struct failure *failure)
{
    struct group_listing listing = *(struct group_listing *)inputs;
    const char *name = string_at(arguments, "group");

    free(inputs);
    SORT(listing.groups, by_mlid);
    EACH(group, listing.groups) {
        json_array_append_new(json_object_get(listing.result, "groups"),
                              describe_group(listing.subnet, group, name));
        free(group->members.items);
    }
    json_object_set_new(
        listing.result, "mlid_capacity",
        json_integer(listing.subnet ? multicast_capacity(listing.subnet->topology) : 0));
    free(listing.groups.items);
    subnet_unref(listing.subnet);
    if (listing.groups.count || !name || string_at(arguments, "port"))
        return listing.result;
    json_decref(listing.result);
    return fail_with(failure, OUTCOME_NOT_FOUND, "there is no group %s", name);
}

static json_t *list_refusals(const struct sa_statistics *statistics)
{
    json_t *refusals = json_array();

    EACH(refusal, statistics->refusals)
        json_array_append_new(refusals, json_pack("{sI so}", "time_ms", (json_int_t)refusal->time,
                                                  "text", json_printable(refusal->text)));
    return refusals;
}

static void clear_statistics(struct sa_statistics *statistics)
{
    free(statistics->requesters.items);
    free(statistics->refusals.items);
}

void serve_groups(void *context, struct call *call, json_t *arguments)
{
    const struct sa_sources *sources = context;
    const struct subnet *subnet = state_subnet(sources->state);
    const char *name = string_at(arguments, "group"), *port = string_at(arguments, "port");
    struct group_choice filter = {0};
    struct error error;

    if (name && !read_group_name(name, &filter)) {
        call_fail(
            call, OUTCOME_INVALID,
            "%.80s is neither an MGID, like ff12:401b:ffff::ffff:ffff, nor an MLID, like 0xc000",
            name);
        return;
    }
    if (port && !read_ports(subnet, port, &filter.ports, &error)) {
        call_fail(call, OUTCOME_NOT_FOUND, "%s", error.text);
        return;
    }
    struct sa_statistics statistics = sa_statistics(sources->sa);
    struct group_listing listing = {subnet_ref(subnet),
                                    .result = json_pack("{s[] si so}", "groups", "mlids_used",
                                                        registry_mlids_used(sources->registry),
                                                        "refusals", list_refusals(&statistics))};
    clear_statistics(&statistics);
    copy_groups(&listing, sources->registry, &filter, name);
    free(filter.ports.items);
    call_answer_on_worker(call, build_groups, xmemdup(&listing, sizeof(listing)));
}

static json_t *describe_route(const struct subnet *subnet, const struct port *from,
                              const struct port *to)
{
    static const char *const ends[] = {"arrives", "has no route", "leads elsewhere", "loops"};
    json_t *hops = json_array();
    struct trace trace;

    trace_route(subnet->topology, from, to->lid, &trace);
    for (unsigned hop = 0; hop < trace.hops; hop++) {
        const struct port *exit = trace.exits[hop];

        json_array_append_new(
            hops, json_pack("{so so sf si}", "from", json_port_name(subnet, exit), "to",
                            json_port_name(subnet, port_peer(subnet->topology, exit)), "rate_gbps",
                            exit->mbps / 1000.0, "mtu", mtu_code_to_bytes(exit->mtu)));
    }
    return json_pack("{so ss so}", "hops", hops, "outcome", ends[trace.end], "last",
                     json_port_name(subnet, trace.last));
}

static json_t *describe_end(const struct subnet *subnet, const struct port *port)
{
    return json_pack("{so so si}", "port", json_port_name(subnet, port), "guid",
                     json_guid(port->guid), "lid", port->lid);
}

static json_t *describe_path(const struct sa_sources *sources, const struct port *from,
                             const struct port *to, uint16_t pkey)
{
    const struct subnet *subnet = state_subnet(sources->state);
    json_t *result = json_pack("{so so so so}", "from", describe_end(subnet, from), "to",
                               describe_end(subnet, to), "there", describe_route(subnet, from, to),
                               "back", describe_route(subnet, to, from));
    struct sa_path path;
    struct error why;

    if (sa_describe_path(sources->sa, from, to, pkey, &path, &why))
        json_object_set_new(result, "record",
                            json_pack("{so si si sf si}", "pkey", json_hex(path.pkey), "sl",
                                      path.sl, "mtu", mtu_code_to_bytes(path.mtu), "rate_gbps",
                                      rate_code_to_mbps(path.rate) / 1000.0, "lifetime",
                                      path.lifetime));
    else
        json_object_set_new(result, "problem", json_printable(why.text));
    return result;
}

bool call_resolve_partition(struct call *call, json_t *arguments, const struct policy_state *policy)
{
    const char *name = string_at(arguments, "pkey");
    struct policy_answer answer = {0};

    if (!name || text_to_number(name, &(uint64_t){0}))
        return true;
    if (tenant_find(policy_current(policy), name, &answer.pkey, &answer)) {
        json_object_set_new(arguments, "pkey", json_hex(answer.pkey));
        return true;
    }
    call_fail(call, OUTCOME_INVALID, "%s", answer.error.text);
    return false;
}

/* Between hosts with several adapters, it is the path on the first rail. */
void serve_path(void *context, struct call *call, json_t *arguments)
{
    const struct sa_sources *sources = context;
    const struct subnet *subnet = state_subnet(sources->state);
    struct error error;
    uint16_t pkey = 0;

    if (!call_resolve_partition(call, arguments, sources->policy))
        return;
    const char *named = string_at(arguments, "pkey");
    found_list from = lookup_end_ports(subnet, string_at(arguments, "from"), &error), to = {0};
    if (from.count)
        to = lookup_end_ports(subnet, string_at(arguments, "to"), &error);
    if (named && !pkey_from_text(named, &pkey, &error))
        call_fail(call, OUTCOME_INVALID, "%s", error.text);
    else if (!to.count)
        call_fail(call, subnet ? OUTCOME_NOT_FOUND : OUTCOME_UNAVAILABLE, "%s", error.text);
    else
        call_succeed(call, describe_path(sources, from.items[0].port,
                                         lookup_like_port(&to, from.items, 0), pkey));
    free(from.items);
    free(to.items);
}

static json_t *list_requesters(const struct subnet *subnet, const struct sa_statistics *statistics)
{
    json_t *requesters = json_array();

    EACH(requester, statistics->requesters) {
        const struct port *port = subnet ? subnet_end_by_lid(subnet, requester->lid) : NULL;

        if (json_array_size(requesters) == TOP_REQUESTERS)
            break;
        json_array_append_new(requesters, json_pack("{si so sI sI}", "lid", requester->lid, "port",
                                                    json_port_name(subnet, port), "requests",
                                                    (json_int_t)requester->requests, "dropped",
                                                    (json_int_t)requester->dropped));
    }
    return requesters;
}

static json_t *count_registrations(struct registry *registry)
{
    const struct registrations *all = registry_read(registry);
    size_t members = 0;

    EACH_ENTRY(group, all->groups)
        members += group->members.count;
    return json_pack("{si sI si si sI si}", "groups", HASH_COUNT(all->groups), "memberships",
                     (json_int_t)members, "mlids", registry_mlids_used(registry), "services",
                     HASH_COUNT(all->services), "subscriptions", (json_int_t)all->subscriptions,
                     "aliases", HASH_COUNT(all->aliases));
}

json_t *sa_describe_statistics(const struct sa_sources *sources)
{
    struct sa_statistics statistics = sa_statistics(sources->sa);
    json_t *counters = json_object();

    for (size_t i = 0; i < SA_COUNTERS; i++)
        json_object_set_new(counters, sa_counter_names[i],
                            json_integer((json_int_t)statistics.counts[i]));
    json_t *described =
        json_pack("{so sI so so so}", "counters", counters, "queued", (json_int_t)statistics.queued,
                  "registered", count_registrations(sources->registry), "requesters",
                  list_requesters(state_subnet(sources->state), &statistics), "refusals",
                  list_refusals(&statistics));
    clear_statistics(&statistics);
    return described;
}

void serve_sa_stats(void *sources, struct call *call, json_t *arguments)
{
    call_succeed(call, sa_describe_statistics(sources));
}
