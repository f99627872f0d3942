/* The queries "map", "holders" and "topology": the whole fabric at once. */
#include <math.h>
#include <sys/param.h>

#include "fabric/dot.h"
#include "fabric/ibnetdiscover.h"
#include "fabric/levels.h"
#include "fabric/pkeys.h"
#include "fabric/slurm.h"
#include "smd/control/host_list.h"
#include "smd/control/queries.h"
#include "smd/telemetry/route_links.h"

/* FNV-1a. */
static uint64_t mix(uint64_t hash, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const uint8_t *)bytes)[i]) * 0x100000001b3;
    return hash;
}

static json_t *version_of(const struct snapshot *snapshot)
{
    const struct topology *topology = snapshot->topology;
    uint64_t hash = 0xcbf29ce484222325;

    EACH_NODE(node, topology) {
        struct label label = node_label(node);

        hash = mix(mix(hash, &node->guid, sizeof(node->guid)), label.text, strlen(label.text));
    }
    EACH_PORT(port, topology)
        hash = mix(mix(hash, &port->peer, sizeof(port->peer)), &port->lid, sizeof(port->lid));
    EACH(cable, snapshot->cables)
        if (cable_is_down(topology, *cable))
            hash = mix(hash, &(*cable)->down_ms, sizeof((*cable)->down_ms));
    return json_guid(hash);
}

static json_t *list_nodes(const struct topology *topology)
{
    uint8_t *levels = levels_find(topology);
    json_t *nodes = json_array();

    EACH_NODE(node, topology) {
        unsigned lid = 0;

        EACH_PORT_OF(port, topology, node)
            lid = lid ? lid : port->lid;
        json_array_append_new(
            nodes, json_pack("[s o i i]", node_label(node).text, json_guid(node->guid), lid,
                             node_is_aggregator(node) ? -1 : levels[node_index(topology, node)]));
    }
    free(levels);
    return nodes;
}

static void append_number(json_t *array, json_int_t number)
{
    json_array_append_new(array, json_integer(number));
}

/* A node's row has one LID, and an adapter may have one on each port. */
static json_t *list_port_lids(const struct topology *topology)
{
    json_t *lids = json_array();

    EACH_PORT(port, topology)
        if (port_is_end(port) && port->number && port_node(topology, port)->last_port > 1)
            json_array_append_new(lids, json_pack("[i i i]", port->node, port->number, port->lid));
    return lids;
}

static json_t *json_lost_end(const Smd__CableEnd *end)
{
    return json_pack("{so so si si sb}", "name", json_printable(end->name), "node_guid",
                     json_guid(end->node_guid), "port", end->port, "lid", end->lid, "on_switch",
                     end->on_switch);
}

static json_t *list_lost(const struct snapshot *snapshot)
{
    json_t *lost = json_array();

    EACH(cable, snapshot->cables)
        if (cable_is_down(snapshot->topology, *cable))
            json_array_append_new(lost,
                                  json_pack("{s[oo] sI}", "ends", json_lost_end((*cable)->ends[0]),
                                            json_lost_end((*cable)->ends[1]), "down_ms",
                                            (json_int_t)(*cable)->down_ms));
    return lost;
}

enum job_use { UNUSED, ON_ROUTES, OF_OWN_PORT };

/* Returns an `enum job_use` for each port, which the caller frees. */
static uint8_t *find_job_uses(const struct snapshot *snapshot, const Smd__JobRecord *job)
{
    const struct topology *topology = snapshot->topology;
    uint8_t *uses = NEW_ARRAY(uint8_t, topology->ports.count);
    struct link_list *list = link_list_renew(NULL, topology, snapshot->now);
    struct route_links *routes = route_links_new(list, topology);
    struct link_set set = link_set_new(list);

    route_links_find(routes, (struct port_rows){job->ports, job->n_ports, job->rails}, &set);
    EACH(link, set.links)
        if (set.bearings[*link] == BEARS_ON)
            uses[port_index(topology, link_port(list, *link, topology))] = ON_ROUTES;
    for (size_t i = 0; i < job->n_ports; i++) {
        const struct port *port =
            job->ports[i] ? topology_find_port(topology, job->ports[i]) : NULL;

        if (port)
            uses[port_index(topology, port)] = OF_OWN_PORT;
    }
    link_set_free(&set);
    route_links_free(routes);
    link_list_free(list);
    return uses;
}

/* Links are given by their place in the map. */
static json_t *describe_job(const struct snapshot *snapshot, const Smd__JobRecord *job)
{
    const struct topology *topology = snapshot->topology;
    uint8_t *uses = find_job_uses(snapshot, job);
    json_t *ports = json_array(), *routes = json_array();
    json_int_t place = 0;

    EACH_PORT(port, topology) {
        if (port->peer == NONE || port->peer < port_index(topology, port))
            continue;
        uint8_t use = MAX(uses[port_index(topology, port)], uses[port->peer]);
        if (use != UNUSED)
            append_number(use == OF_OWN_PORT ? ports : routes, place);
        place++;
    }
    free(uses);
    return json_pack("{so so}", "ports", ports, "routes", routes);
}

static json_t *answer_map(struct question *question)
{
    struct snapshot *snapshot = question->snapshot;
    const struct topology *topology = snapshot->topology;
    const char *job_name = string_at(question->arguments, "job");
    Smd__JobRecord *job = job_name ? job_history_find(question->jobs, job_name) : NULL;

    if (job_name && !job)
        return refuse(question, OUTCOME_NOT_FOUND, "no job is called '%.64s'", job_name);
    json_t *version = version_of(snapshot), *links = json_array(), *loads = json_array();
    bool is_known = json_equal(version, json_object_get(question->arguments, "have"));

    EACH_PORT(port, topology) {
        const struct port *peer = port_peer(topology, port);

        if (!peer || peer < port)
            continue;
        append_number(
            loads, lround(100 * MAX(snapshot_load(snapshot, port), snapshot_load(snapshot, peer))));
        for (const struct port *end = port; !is_known && end; end = end == peer ? NULL : peer) {
            append_number(links, end->node);
            append_number(links, end->number);
        }
    }
    json_t *map = json_pack("{so so}", "version", version, "loads", loads);
    if (!is_known) {
        json_object_set_new(map, "nodes", list_nodes(topology));
        json_object_set(map, "links", links);
        json_object_set_new(map, "port_lids", list_port_lids(topology));
        json_object_set_new(map, "lost", list_lost(snapshot));
    }
    if (job)
        json_object_set_new(map, "job", describe_job(snapshot, job));
    message_free(job);
    json_decref(links);
    return map;
}

static json_t *answer_holders(struct question *question)
{
    const struct topology *topology = question->snapshot->topology;
    uint16_t pkey;

    if (!question_pkey(question, &pkey) || !pkey)
        return refuse(question, OUTCOME_INVALID, "give a 'pkey', such as 0x0012");
    json_t *lids = json_array(), *limited = json_array();
    EACH_PORT(port, topology) {
        enum membership held =
            port_is_end(port) ? port_membership(topology, port, pkey) : NOT_A_MEMBER;

        if (held != NOT_A_MEMBER)
            append_number(lids, port->lid);
        if (held == LIMITED_MEMBER)
            append_number(limited, port->lid);
    }
    return json_pack("{so so}", "lids", lids, "limited", limited);
}

/* Lists may be on several lines, as sinfo prints them. The caller clears `nodes`. */
static bool read_nodes(const char *text, text_list *nodes, struct error *error)
{
    char *copy = xstrdup(text), *rest = copy;
    VECTOR(const char *) lists = {0};

    for (const char *list; (list = strsep(&rest, " \t\r\n"));)
        if (*list)
            PUSH(lists, list);
    bool good = (lists.count || fail(error, "the list of nodes is empty")) &&
                host_list_expand(NULL, lists.items, lists.count, nodes, error);
    free(lists.items);
    free(copy);
    return good;
}

static json_t *answer_for_slurm(struct question *question, enum slurm_format format)
{
    const struct topology *live = question->snapshot->topology;
    const char *only = string_at(question->arguments, "nodes");
    text_list nodes = {0};
    char *text;
    size_t size;

    if (only && !read_nodes(only, &nodes, &question->error)) {
        text_list_clear(&nodes);
        question->outcome = OUTCOME_INVALID;
        return NULL;
    }
    struct topology *known = last_seen_restore(&question->last_seen, live);
    FILE *out = open_memstream(&text, &size);
    slurm_write(out, known, &(struct slurm_request){format, only ? &nodes : NULL, live});
    topology_free(known);
    text_list_clear(&nodes);
    return json_stream_text(out, &text, &size);
}

static json_t *answer_topology(struct question *question)
{
    enum { IBNETDISCOVER, DOT, FIRST_OF_SLURM };
    int format = question_choice(
        question, "format",
        (const char *[]){"ibnetdiscover", "dot", "slurm", "slurm-block", "slurm-yaml", NULL});
    char *text;
    size_t size;

    if (format >= FIRST_OF_SLURM)
        return answer_for_slurm(question, format - FIRST_OF_SLURM);
    if (string_at(question->arguments, "nodes"))
        return refuse(question, OUTCOME_INVALID, "'nodes' is only for Slurm's formats");
    FILE *out = open_memstream(&text, &size);
    if (format == IBNETDISCOVER)
        ibnetdiscover_write(out, question->snapshot->topology, 0);
    else
        dot_write(out, question->snapshot->topology);
    return json_stream_text(out, &text, &size);
}

void serve_map(void *sources, struct call *call, json_t *arguments)
{
    query_start(sources, call, answer_map,
                NEEDS_SUBNET | (string_at(arguments, "job") ? NEEDS_JOBS : 0));
}

void serve_holders(void *context, struct call *call, json_t *arguments)
{
    const struct query_sources *sources = context;

    if (call_resolve_partition(call, arguments, sources->sa->policy))
        query_start(sources, call, answer_holders, NEEDS_SUBNET);
}

void serve_topology(void *sources, struct call *call, json_t *arguments)
{
    query_start(sources, call, answer_topology, NEEDS_SUBNET | NEEDS_LAST_SEEN);
}
