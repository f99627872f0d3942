/* The query "why": whether one port can reach another, by the tables that are installed. */
#include <stdarg.h>
#include <sys/param.h>

#include "base/text.h"
#include "fabric/lookup.h"
#include "fabric/pkeys.h"
#include "fabric/trace.h"
#include "smd/control/queries.h"

struct inquiry {
    struct snapshot *snapshot;
    const struct topology *topology;
    const struct port *from, *to;
    uint16_t pkey; /* the one to use; 0 for any */
    json_t *answer;
};

/* Returns whether the cause is "reachable". */
__attribute__((format(printf, 3, 4))) static bool
conclude(struct inquiry *inquiry, const char *cause, const char *format, ...)
{
    bool reachable = strcmp(cause, "reachable") == 0;
    char text[768];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    json_object_set_new(inquiry->answer, "reachable", json_boolean(reachable));
    json_object_set_new(inquiry->answer, "cause", json_string(cause));
    json_object_set_new(inquiry->answer, "reason", json_printable(text));
    return reachable;
}

/* Lets `lookup` search the ends of lost cables, as it would a fabric. */
static struct subnet *subnet_of_the_lost(const struct snapshot *snapshot)
{
    struct topology *lost = topology_new();

    EACH(cable, snapshot->cables)
        for (int i = 0; i < 2 && cable_is_down(snapshot->topology, *cable); i++) {
            const Smd__CableEnd *end = (*cable)->ends[i];

            if (!end->node_guid || topology_find_port(snapshot->topology, end->port_guid) ||
                topology_find_node(lost, end->node_guid) || end->port >= NO_ROUTE)
                continue;
            uint32_t index = topology_add_node(
                lost, end->node_guid, end->on_switch ? NODE_SWITCH : NODE_ADAPTER, end->port);
            struct node *node = &lost->nodes.items[index];
            struct port *port = node_port(lost, node, end->on_switch ? 0 : end->port);

            text_copy(node->description, sizeof(node->description), end->name);
            topology_name_port(lost, port, end->port_guid);
            port->lid = (uint16_t)MIN(end->lid, MAX_UNICAST_LID);
        }
    return subnet_new(lost, &(struct routing_memo){0});
}

static bool explain_loss(struct inquiry *inquiry, uint64_t port_guid)
{
    const struct snapshot *snapshot = inquiry->snapshot;
    const Smd__CableRecord *best = NULL;
    int side = 0;

    EACH(cable, snapshot->cables)
        for (int i = 0; i < 2; i++)
            if ((*cable)->ends[i]->port_guid == port_guid &&
                cable_is_down(snapshot->topology, *cable) &&
                (!best || (!cable_end_port(snapshot->topology, best->ends[!side]) &&
                           cable_end_port(snapshot->topology, (*cable)->ends[!i])))) {
                best = *cable;
                side = i;
            }
    if (!best)
        return false;
    const Smd__CableEnd *near = best->ends[side], *far = best->ends[!side];
    struct label since = duration_label(best->down_ms, snapshot->now);
    if (cable_end_port(snapshot->topology, far))
        conclude(inquiry, "link-down", "the link from %s[%u] to %s[%u] has been down for %s",
                 near->name, near->port, far->name, far->port, since.text);
    else
        conclude(inquiry, "link-down",
                 "%s has been cut off for %s, together with %s, which it is cabled to", near->name,
                 since.text, far->name);
    return true;
}

/* Empty if it is not on the fabric. The inquiry is then concluded, or the question refused. */
static found_list find_ends(struct question *question, struct inquiry *inquiry,
                            const char *argument)
{
    const char *text = string_at(question->arguments, argument);
    found_list ends = lookup_end_ports(inquiry->snapshot->subnet, text, &question->error);
    struct error ignored;

    if (ends.count) {
        json_object_set_new(inquiry->answer, argument,
                            json_port_end(inquiry->topology, ends.items[0].port));
        return ends;
    }
    struct subnet *lost = subnet_of_the_lost(inquiry->snapshot);
    found_list gone = lookup_end_ports(lost, text, &ignored);
    if (!gone.count || !explain_loss(inquiry, gone.items[0].port->guid))
        question->outcome = text ? OUTCOME_NOT_FOUND : OUTCOME_INVALID;
    free(gone.items);
    subnet_unref(lost);
    return ends;
}

static json_t *describe_hops(struct inquiry *inquiry, const struct trace *trace,
                             const findings *found)
{
    const struct topology *topology = inquiry->topology;
    json_t *hops = json_array();

    for (unsigned hop = 0; hop < trace->hops; hop++) {
        const struct port *exit = trace->exits[hop];

        json_array_append_new(hops,
                              json_pack("{so so ss so}", "from", json_port_end(topology, exit),
                                        "to", json_port_end(topology, port_peer(topology, exit)),
                                        "rate", link_rate_label(topology, exit).text, "problems",
                                        json_link_findings(topology, found, exit)));
    }
    return hops;
}

static bool check_route(struct inquiry *inquiry, const struct trace *trace, const struct port *to)
{
    const struct topology *topology = inquiry->topology;
    struct label last = node_label(port_node(topology, trace->last));
    struct label target = node_label(port_node(topology, to));

    if (!to->lid)
        return conclude(inquiry, "no-lid", "%s has no LID", target.text);
    for (unsigned hop = 0; hop < trace->hops; hop++) {
        const struct port *exit = trace->exits[hop], *entry = port_peer(topology, exit);

        if (exit->state != PORT_ACTIVE || entry->state != PORT_ACTIVE)
            return conclude(inquiry, "link-down", "the link from %s to %s is not active",
                            port_label(topology, exit).text, port_label(topology, entry).text);
    }
    if (trace->end == TRACE_NO_ROUTE)
        return conclude(inquiry, "no-route", "%s has no route to %s (LID %u)", last.text,
                        target.text, to->lid);
    if (trace->end == TRACE_ASTRAY)
        return conclude(inquiry, "no-route", "the route to %s (LID %u) ends at %s instead",
                        target.text, to->lid, last.text);
    return trace->end == TRACE_ARRIVED ||
           conclude(inquiry, "no-route", "the route to %s (LID %u) runs in a loop", target.text,
                    to->lid);
}

static bool check_partitions(struct inquiry *inquiry)
{
    const struct topology *topology = inquiry->topology;
    struct label from = node_label(port_node(topology, inquiry->from));
    struct label to = node_label(port_node(topology, inquiry->to));
    json_t *shared = json_object_get(inquiry->answer, "pkeys");
    unsigned limited = 0, wanted = inquiry->pkey;

    for (unsigned pkey = wanted ? wanted : 1; pkey <= (wanted ? wanted : PKEY_DEFAULT); pkey++) {
        if (!port_membership(topology, inquiry->from, pkey) ||
            !port_membership(topology, inquiry->to, pkey))
            continue;
        if (ports_share_pkey(topology, inquiry->from, inquiry->to, pkey))
            json_array_append_new(shared, json_hex(pkey));
        else if (!limited)
            limited = pkey;
    }
    if (json_array_size(shared))
        return true;
    if (limited)
        return conclude(inquiry,
                        limited == PKEY_DEFAULT && !wanted ? "no-partition" : "both-limited",
                        limited == PKEY_DEFAULT && !wanted
                            ? "%s and %s share no partition but the default (0x%04x), and both are "
                              "limited members of that"
                            : "%s and %s are both limited members of partition 0x%04x; one of them "
                              "must be a full member",
                        from.text, to.text, limited);
    if (wanted)
        return conclude(inquiry, "no-partition", "%s is not in partition 0x%04x",
                        port_membership(topology, inquiry->from, wanted) ? to.text : from.text,
                        wanted);
    return conclude(inquiry, "no-partition", "%s and %s share no partition", from.text, to.text);
}

static void follow(struct inquiry *inquiry, const findings *found)
{
    const struct topology *topology = inquiry->topology;
    struct trace out, back;

    json_object_set_new(inquiry->answer, "from", json_port_end(topology, inquiry->from));
    json_object_set_new(inquiry->answer, "to", json_port_end(topology, inquiry->to));
    trace_route(topology, inquiry->from, inquiry->to->lid, &out);
    trace_route(topology, inquiry->to, inquiry->from->lid, &back);
    json_object_set_new(inquiry->answer, "hops", describe_hops(inquiry, &out, found));
    json_object_set_new(inquiry->answer, "return_hops", describe_hops(inquiry, &back, found));
    if (!check_route(inquiry, &out, inquiry->to) || !check_route(inquiry, &back, inquiry->from) ||
        !check_partitions(inquiry))
        return;
    json_object_set_new(inquiry->answer, "mtu", json_integer(mtu_code_to_bytes(out.mtu)));
    json_object_set_new(inquiry->answer, "mbps", json_integer(out.mbps));
    conclude(inquiry, "reachable", "%s reaches %s over %u link%s, at %g Gb/s with an MTU of %d",
             node_label(port_node(topology, inquiry->from)).text,
             node_label(port_node(topology, inquiry->to)).text, out.hops, out.hops == 1 ? "" : "s",
             out.mbps / 1000.0, mtu_code_to_bytes(out.mtu));
}

static json_t *blank_answer(void)
{
    return json_pack("{sb sn sn sn sn s[] s[] s[]}", "reachable", false, "cause", "reason", "from",
                     "to", "pkeys", "hops", "return_hops");
}

/* Hosts with several adapters are asked about rail by rail. The answer is that of the first rail
 * that fails, or else of the first. */
static void follow_rails(struct inquiry *inquiry, const found_list *from, const found_list *to)
{
    findings found = findings_collect(inquiry->snapshot);
    json_t *rails = json_array();

    for (size_t at = 0; at < MAX(from->count, to->count); at++) {
        struct inquiry rail = *inquiry;
        bool from_has_more = from->count >= to->count;

        rail.from =
            from_has_more ? from->items[at].port : lookup_like_port(from, &to->items[at], at);
        rail.to = from_has_more ? lookup_like_port(to, &from->items[at], at) : to->items[at].port;
        rail.answer = blank_answer();
        follow(&rail, &found);
        json_array_append_new(rails, rail.answer);
        if (at && (flag_at(rail.answer, "reachable") || !flag_at(inquiry->answer, "reachable")))
            continue;
        json_decref(inquiry->answer);
        inquiry->answer = json_copy(rail.answer);
    }
    if (json_array_size(rails) > 1)
        json_object_set(inquiry->answer, "rails", rails);
    json_decref(rails);
    free(found.items);
}

static json_t *answer_why(struct question *question)
{
    uint16_t pkey;

    if (!question_pkey(question, &pkey))
        return NULL;
    struct inquiry inquiry = {question->snapshot, question->snapshot->topology, .pkey = pkey,
                              .answer = blank_answer()};
    found_list from = find_ends(question, &inquiry, "from"), to = {0};
    if (question->outcome == OUTCOME_OK)
        to = find_ends(question, &inquiry, "to");
    if (from.count && to.count)
        follow_rails(&inquiry, &from, &to);
    free(from.items);
    free(to.items);
    return inquiry.answer;
}

void serve_why(void *context, struct call *call, json_t *arguments)
{
    const struct query_sources *sources = context;

    if (call_resolve_partition(call, arguments, sources->sa->policy))
        query_start(sources, call, answer_why, NEEDS_SUBNET);
}
