/* The queries "nodes", "links", "node" and "vports". */
#include <math.h>
#include <sys/param.h>

#include "base/text.h"
#include "fabric/hosts.h"
#include "fabric/lookup.h"
#include "fabric/nvidia.h"
#include "fabric/pkeys.h"
#include "smd/control/queries.h"

/* The loop writes a reply out, so a long list comes in pages. */
enum { PAGE_ROWS = 2000 };

static const char *const type_names[] = {"any", "adapter", "switch", "router", "aggregator", NULL};
enum { TYPE_AGGREGATOR = NODE_ROUTER + 1 };

struct listing {
    struct snapshot *snapshot;
    json_t *rows;
    const char *match;
    found_list only;
    int type;
    findings found;
    bool troubled, congested;
};

static bool matches(const struct listing *listing, const struct node *node)
{
    EACH(found, listing->only)
        if (found->node == node)
            return true;
    return !listing->match ||
           (!listing->only.count && (strcasestr(node_label(node).text, listing->match) ||
                                     strcasestr(node->description, listing->match)));
}

/* "match" is a part of a name, or else anything that names a node or a host. */
static bool read_match(struct question *question, struct listing *listing, bool prefer_one)
{
    bool any = false;

    if (!(listing->match = string_at(question->arguments, "match")))
        return true;
    EACH_NODE(node, listing->snapshot->topology)
        any |= matches(listing, node);
    bool is_number = text_to_number(listing->match, &(uint64_t){0});
    if (!any || prefer_one || is_number)
        listing->only = lookup_all(listing->snapshot->subnet, listing->match, &question->error);
    if (!any && !listing->only.count) {
        question->outcome = OUTCOME_NOT_FOUND;
        free(listing->only.items);
    }
    return question->outcome == OUTCOME_OK;
}

/* It uses up the listing. */
static json_t *list_page(struct question *question, struct listing *listing, const char *name,
                         void (*add_rows)(struct listing *, const struct node *))
{
    const char *from = string_at(question->arguments, "from");
    json_t *next = json_null();
    uint64_t first = 0;

    if (from && !text_to_guid(from, &first)) {
        free(listing->only.items);
        return refuse(question, OUTCOME_INVALID, "'from' must be the 'next' of an earlier page");
    }
    listing->rows = json_array();
    EACH_NODE(node, listing->snapshot->topology) {
        if (json_array_size(listing->rows) >= PAGE_ROWS) {
            next = json_guid(node->guid);
            break;
        }
        if (node->guid >= first)
            add_rows(listing, node);
    }
    free(listing->only.items);
    return json_pack("{so so}", name, listing->rows, "next", next);
}

static json_t *describe_node(const struct topology *topology, const struct node *node)
{
    struct firmware firmware = node_firmware(node);
    json_t *ends = json_array();
    int links = 0;

    EACH_PORT_OF(port, topology, node) {
        links += port->peer != NONE;
        if (port_is_end(port))
            json_array_append_new(ends, json_pack("{si so si si}", "port", port->number, "guid",
                                                  json_guid(port->guid), "lid", port->lid, "lmc",
                                                  port->lmc));
    }
    return json_pack(
        "{ss so so ss si si si si so sb ss? ss?}", "name", node_label(node).text, "description",
        json_printable(node->description), "guid", json_guid(node->guid), "type",
        type_names[node->type <= NODE_ROUTER ? node->type : 0], "vendor",
        field(node->info, IB_NODE_VENDORID_F), "device", field(node->info, IB_NODE_DEVID_F),
        "port_count", node->last_port, "links", links, "addresses", ends, "aggregator",
        node_is_aggregator(node), "firmware", *firmware.version ? firmware.version : NULL, "psid",
        *firmware.psid ? firmware.psid : NULL);
}

static void add_node_row(struct listing *listing, const struct node *node)
{
    int type = node_is_aggregator(node) ? TYPE_AGGREGATOR : node->type;

    if (matches(listing, node) && (!listing->type || listing->type == type))
        json_array_append_new(listing->rows, describe_node(listing->snapshot->topology, node));
}

static json_t *answer_nodes(struct question *question)
{
    struct listing listing = {question->snapshot,
                              .type = question_choice(question, "type", type_names)};

    if (!read_match(question, &listing, false))
        return NULL;
    return list_page(question, &listing, "nodes", add_node_row);
}

static const char *state_name(const struct port *port)
{
    static const char *const names[] = {"down", "down", "init", "armed", "active"};

    return names[MIN(port->state, PORT_ACTIVE)];
}

static json_t *json_load(struct snapshot *snapshot, const struct port *port)
{
    return snapshot_tally(snapshot, port)->time
               ? json_real(round(snapshot_load(snapshot, port) * 1024) / 1024)
               : json_null();
}

static json_t *describe_link_end(struct snapshot *snapshot, const struct port *port)
{
    json_t *end = json_port_end(snapshot->topology, port);

    json_object_set_new(end, "load", json_load(snapshot, port));
    json_object_set_new(end, "wait_ticks_per_s",
                        json_integer(llroundf(snapshot_tally(snapshot, port)->waited)));
    return end;
}

static bool is_wanted(struct listing *listing, const struct port *port, json_t *problems)
{
    const struct port *peer = port_peer(listing->snapshot->topology, port);

    if (listing->congested)
        return (snapshot_tally(listing->snapshot, port)->conditions |
                snapshot_tally(listing->snapshot, peer)->conditions) &
               CONDITION_CONGESTED;
    return !listing->troubled || json_array_size(problems);
}

/* Each link is listed once: from the end that matches, or else from its switch. */
static void add_link_rows(struct listing *listing, const struct node *node)
{
    const struct topology *topology = listing->snapshot->topology;

    if (!matches(listing, node))
        return;
    EACH_PORT_OF(port, topology, node) {
        const struct port *peer = port_peer(topology, port);
        const struct node *far = peer ? port_node(topology, peer) : NULL;

        if (!far ||
            (matches(listing, far) &&
             (node_is_switch(far) == node_is_switch(node) ? peer < port : node_is_switch(far))))
            continue;
        json_t *problems = json_link_findings(topology, &listing->found, port);
        if (is_wanted(listing, port, problems))
            json_array_append_new(
                listing->rows,
                json_pack("{so so ss ss si sO}", "a", describe_link_end(listing->snapshot, port),
                          "b", describe_link_end(listing->snapshot, peer), "state",
                          state_name(port), "rate", link_rate_label(topology, port).text, "mbps",
                          port->mbps, "problems", problems));
        json_decref(problems);
    }
}

static json_t *answer_links(struct question *question)
{
    struct listing listing = {
        question->snapshot,
        .troubled = flag_at(question->arguments, "problems"),
        .congested = flag_at(question->arguments, "congested"),
    };

    if (!read_match(question, &listing, true))
        return NULL;
    listing.found = findings_collect(question->snapshot);
    json_t *page = list_page(question, &listing, "links", add_link_rows);
    free(listing.found.items);
    return page;
}

static json_t *describe_counters(const struct tally *tally)
{
    if (!tally->time)
        return json_null();
    json_t *counters = json_pack("{sI}", "time_ms", (json_int_t)tally->time);
    for (int i = 0; i < COUNTERS; i++)
        json_object_set_new(counters, counter_kinds[i].name,
                            json_integer((json_int_t)MIN(tally->totals[i], INT64_MAX)));
    return counters;
}

static json_t *describe_pkeys(const struct topology *topology, const struct port *port)
{
    json_t *pkeys = json_array();

    EACH_PKEY(held, topology, port)
        json_array_append_new(pkeys, json_hex(held.pkey));
    return pkeys;
}

static json_t *describe_port(struct snapshot *snapshot, const findings *found,
                             const struct port *port)
{
    const struct topology *topology = snapshot->topology;
    const struct port *peer = port_peer(topology, port);
    const struct tally *tally = snapshot_tally(snapshot, port);

    return json_pack("{si ss ss? si so so sI sI sI so so so}", "port", port->number, "state",
                     state_name(port), "rate", peer ? link_rate_label(topology, port).text : NULL,
                     "mtu", peer && port->mtu ? mtu_code_to_bytes(port->mtu) : 0, "peer",
                     peer ? json_port_end(topology, peer) : json_null(), "load",
                     json_load(snapshot, port), "sent_bytes_per_s", llroundf(tally->sent),
                     "received_bytes_per_s", llroundf(tally->received), "wait_ticks_per_s",
                     llroundf(tally->waited), "counters", describe_counters(tally), "pkeys",
                     describe_pkeys(topology, port), "problems",
                     json_link_findings(topology, found, port));
}

static json_t *describe_with_ports(struct snapshot *snapshot, const findings *all,
                                   const struct found *found)
{
    json_t *node = describe_node(snapshot->topology, found->node), *ports = json_array();

    EACH_PORT_OF(port, snapshot->topology, found->node)
        if (port->number && (!found->port || !found->port->number || port == found->port))
            json_array_append_new(ports, describe_port(snapshot, all, port));
    json_object_set_new(node, "ports", ports);
    return node;
}

/* A host's answer is that of its first adapter, so that it has the form of any other. */
static json_t *answer_node(struct question *question)
{
    struct snapshot *snapshot = question->snapshot;
    const char *name = string_at(question->arguments, "node");
    found_list nodes = lookup_all(snapshot->subnet, name, &question->error);

    if (!nodes.count) {
        question->outcome = name ? OUTCOME_NOT_FOUND : OUTCOME_INVALID;
        free(nodes.items);
        return NULL;
    }
    const struct port *named = nodes.items[0].port;
    EACH(found, nodes)
        found->port = flag_at(question->arguments, "all_ports") ? NULL : found->port;
    findings all = findings_collect(snapshot);
    json_t *node = describe_with_ports(snapshot, &all, nodes.items);
    if (named && named->number)
        json_object_set_new(node, "named_port", json_integer(named->number));
    if (nodes.count > 1) {
        json_t *adapters = json_array();

        EACH(found, nodes)
            json_array_append_new(adapters, describe_with_ports(snapshot, &all, found));
        json_object_set_new(node, "adapters", adapters);
    }
    free(all.items);
    free(nodes.items);
    return node;
}

static void add_vport_rows(struct listing *listing, const struct node *node)
{
    const struct topology *topology = listing->snapshot->topology;

    if (node_is_switch(node) || !matches(listing, node))
        return;
    EACH_PORT_OF(port, topology, node) {
        struct vport_span vports = vports_of(&listing->snapshot->subnet->vports, port);

        EACH(vport, vports)
            json_array_append_new(listing->rows,
                                  json_pack("{so si so ss si sb so}", "physical",
                                            json_port_end(topology, port), "index", vport->vport,
                                            "guid", json_guid(vport->guid), "state",
                                            state_name(vport), "lid", vport->lid, "shares_lid",
                                            !vport_needs_own_lid(topology, vport), "pkeys",
                                            describe_pkeys(topology, vport)));
    }
}

static json_t *answer_vports(struct question *question)
{
    struct listing listing = {question->snapshot};

    if (!read_match(question, &listing, true))
        return NULL;
    return list_page(question, &listing, "vports", add_vport_rows);
}

void serve_vports(void *sources, struct call *call, json_t *arguments)
{
    query_start(sources, call, answer_vports, NEEDS_SUBNET);
}

static json_t *answer_adapter_ports(struct question *question)
{
    const struct topology *topology = question->snapshot->topology;
    json_t *ports = json_array();

    EACH_PORT(port, topology) {
        const struct node *node = port_node(topology, port);
        struct label host;

        if (node->type != NODE_ADAPTER || !port_is_end(port) || node_is_aggregator(node))
            continue;
        if (!node_host_name(node, &host))
            host = node_label(node);
        json_t *row = json_port_end(topology, port);
        json_object_update_new(row,
                               json_pack("{so so ss}", "guid", json_guid(port->guid), "host",
                                         json_printable(host.text), "state", state_name(port)));
        json_array_append_new(ports, row);
    }
    return json_pack("{so}", "ports", ports);
}

void serve_adapter_ports(void *sources, struct call *call, json_t *arguments)
{
    query_start(sources, call, answer_adapter_ports, NEEDS_SUBNET);
}

void serve_nodes(void *sources, struct call *call, json_t *arguments)
{
    query_start(sources, call, answer_nodes, NEEDS_SUBNET);
}

void serve_links(void *sources, struct call *call, json_t *arguments)
{
    query_start(sources, call, answer_links, NEEDS_SUBNET);
}

void serve_node(void *sources, struct call *call, json_t *arguments)
{
    query_start(sources, call, answer_node, NEEDS_SUBNET);
}
