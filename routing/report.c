#include "routing/report.h"

#include <sys/param.h>

#include "base/text.h"
#include "fabric/lookup.h"
#include "fabric/vl_map.h"
#include "routing/adaptive_report.h"
#include "routing/adaptive_verify.h"
#include "routing/avoid.h"
#include "routing/multicast_waits.h"
#include "routing/score.h"
#include "routing/verify.h"
#include "routing/waves.h"

enum { BUSIEST_NAMED = 5, CUT_OFF_NAMED = 20 };

static json_t *text_or_null(const char *text)
{
    struct error copy;

    text_copy(copy.text, sizeof(copy.text), text);
    return copy.text[0] ? json_string(copy.text) : json_null();
}

static void put_number(json_t *object, const char *key, uint64_t number)
{
    json_object_set_new(object, key, json_integer((json_int_t)number));
}

static json_t *describe_busiest(const struct graph *graph, struct blob *const *tables)
{
    int64_t *loads = score_loads(graph, tables);
    json_t *links = json_array();

    while (graph->exits && json_array_size(links) < BUSIEST_NAMED) {
        uint32_t most = 0;

        for (uint32_t exit = 0; exit < graph->exits; exit++)
            most = loads[exit] > loads[most] ? exit : most;
        if (!loads[most])
            break;
        const struct port *port = graph_port(graph, most);
        const struct port *peer = port_peer(graph->topology, port);
        json_array_append_new(links,
                              json_pack("{so so sI}", "from",
                                        text_or_null(port_label(graph->topology, port).text), "to",
                                        text_or_null(port_label(graph->topology, peer).text),
                                        "pairs", (json_int_t)loads[most]));
        loads[most] = 0;
    }
    free(loads);
    return links;
}

static json_t *describe_tables(const struct graph *graph, struct blob *const *tables,
                               const struct routing_memo *memo, const struct verdict *verdict)
{
    return json_pack(
        "{sI si so so si sI sI so so sf so}", "switches", (json_int_t)graph->switches.count,
        "hosts", graph->hosts, "engine", text_or_null(memo->engine), "declined",
        text_or_null(memo->declined), "vls", vls_in_use(memo).vls, "lost_host_pairs",
        (json_int_t)verdict->lost_host_pairs, "lost_switch_pairs",
        (json_int_t)verdict->lost_switch_pairs, "first_loss", text_or_null(verdict->loss.text),
        "credit_loop", text_or_null(verdict->loop.text), "shuffled_bandwidth",
        score_bandwidth(graph, tables), "busiest_links", describe_busiest(graph, tables));
}

static struct verdict verify_with_multicast(const struct graph *graph, struct blob *const *tables,
                                            const struct blob *vl_map)
{
    struct blob *unicast = NULL;
    struct verdict verdict =
        verify_keeping_waits(graph, tables, vl_map, COUNT_ALL_LOSSES, &unicast);
    struct waits waits = waits_restore(graph, vl_map_open(vl_map).use.vls, unicast);

    multicast_add_installed(&waits, vl_map);
    if (!verdict.loop.text[0] && !waits_check_added(&waits, unicast, &verdict.loop))
        fail_within(&verdict.loop, "with multicast");
    free(waits.bits);
    blob_unref(unicast);
    return verdict;
}

static json_t *describe_installed(const struct topology *topology, const struct routing_memo *memo,
                                  bool is_verified)
{
    struct graph *graph = is_verified ? graph_new(topology) : graph_of_every_link(topology);
    struct blob **tables = tables_installed(graph);
    struct verdict verdict = {0};

    if (!is_verified)
        verdict = verify_with_multicast(graph, tables, memo->vl_map);
    else
        fail(&verdict.loop, "%s", memo->loop);
    json_t *report = describe_tables(graph, tables, memo, &verdict);
    tables_free(graph, tables);
    graph_free(graph);
    return report;
}

static void check_groups(json_t *report, const struct topology *topology)
{
    struct error why = {""};
    struct adaptive_routes *routes = adaptive_installed(topology, &why);

    json_object_set_new(report, "unverified", text_or_null(why.text));
    if (routes && adaptive_is_used(routes)) {
        struct verdict verdict = adaptive_verify(routes);

        json_object_set_new(report, "first_loss", text_or_null(verdict.loss.text));
        json_object_set_new(report, "credit_loop", text_or_null(verdict.loop.text));
    }
    adaptive_free(routes);
}

json_t *report_installed(const struct topology *topology, const struct routing_memo *memo)
{
    json_t *report = describe_installed(topology, memo, false);

    check_groups(report, topology);
    return report;
}

static bool is_host(const struct topology *topology, const struct port *port)
{
    return port->number && port_is_end(port) && !node_is_aggregator(port_node(topology, port));
}

static uint64_t count_hosts(const struct topology *topology)
{
    uint64_t hosts = 0;

    EACH_PORT(port, topology)
        hosts += is_host(topology, port);
    return hosts;
}

/* Returns how many end ports are on the island of that switch. */
static size_t explore(const struct topology *topology, const struct node *first, bool *seen)
{
    VECTOR(const struct node *) queue = {0};
    size_t ends = 0;

    seen[node_index(topology, first)] = true;
    PUSH(queue, first);
    for (size_t next = 0; next < queue.count; next++)
        EACH_PORT_OF(port, topology, queue.items[next]) {
            const struct port *peer = port_peer(topology, port);

            ends += !port->number || (peer && port_is_end(peer));
            if (port_joins_switches(topology, port) && !seen[peer->node]) {
                seen[peer->node] = true;
                PUSH(queue, port_node(topology, peer));
            }
        }
    free(queue.items);
    return ends;
}

/* A subnet manager sees only its own island. The plan is for the largest. */
static void keep_largest_island(struct topology *topology)
{
    bool *seen = NEW_ARRAY(bool, topology->nodes.count);
    uint64_t origin = 0;
    size_t most = 0;

    EACH_NODE(node, topology) {
        size_t ends = node_is_switch(node) && !seen[node_index(topology, node)]
                          ? explore(topology, node, seen)
                          : 0;

        origin = ends > most ? node_port(topology, node, 0)->guid : origin;
        most = MAX(most, ends);
    }
    free(seen);
    topology_finish(topology, origin);
    avoid_links(topology);
}

static bool take_out(const struct subnet *subnet, const char *name, struct topology *copy,
                     struct error *error)
{
    found_list all = lookup_all(subnet, name, error);
    bool good = all.count;

    EACH(found, all) {
        struct port *port =
            node_port(copy, &copy->nodes.items[node_index(subnet->topology, found->node)],
                      found->port ? found->port->number : 0);

        if (found->port && found->port->number && found->port->peer == NONE)
            good = fail(error, "%s has no cable", port_label(copy, port).text);
        else
            avoid_unplug(copy, port);
    }
    free(all.items);
    return good;
}

static void add_cut_off(json_t *report, const struct topology *whole, const struct topology *left)
{
    uint64_t before = count_hosts(whole), after = count_hosts(left), cut_off = 0;
    json_t *names = json_array();

    EACH_PORT(port, whole)
        if (port_is_end(port) && !topology_find_port(left, port->guid) &&
            !node_is_aggregator(port_node(whole, port)) && cut_off++ < CUT_OFF_NAMED)
            json_array_append_new(names, text_or_null(node_label(port_node(whole, port)).text));
    put_number(report, "lost_host_pairs", before * (before - 1) - after * (after - 1));
    put_number(report, "cut_off", cut_off);
    json_object_set_new(report, "cut_off_names", names);
}

struct change {
    uint64_t blocks, switches, waves;
    struct error loop;
};

/* Leaves the new tables in the topology, and how they were made in `memo`. */
static bool route_and_install(struct topology *topology, struct routing_request request,
                              struct routing_memo *memo, struct change *change, struct error *error)
{
    struct routing_result result;

    request.topology = topology;
    request.previous = memo;
    if (!routing_plan(&request, &result, error))
        return fail_within(error, "no engine can route this fabric");
    struct waves waves = waves_plan(topology, &result);
    *change = (struct change){.waves = waves.count, .loop = waves.loop};
    EACH_NODE(node, topology) {
        uint64_t before = change->blocks;

        for (size_t wave = 0; wave < waves.count; wave++) {
            struct blob *table = waves_table(&waves, wave, node_index(topology, node));

            if (!table)
                continue;
            change->blocks += table_blocks_changed(node->lft, table);
            blob_replace(&node->lft, blob_ref(table));
        }
        change->switches += change->blocks > before;
    }
    routing_memo_copy(memo, &result.memo);
    waves_clear(&waves);
    routing_result_clear(&result);
    return true;
}

static bool route_whole_first(const struct subnet *subnet, struct routing_request request,
                              struct topology *copy, struct routing_memo *memo, struct error *error)
{
    struct topology *whole = topology_copy(subnet->topology);

    keep_largest_island(whole);
    bool good = route_and_install(whole, request, memo, &(struct change){0}, error);
    EACH_NODE(node, whole)
        blob_replace(&topology_find_node(copy, node->guid)->lft, blob_ref(node->lft));
    topology_free(whole);
    return good;
}

/* `listed` is the GUID of the switch whose groups are to be listed, or 0. */
static void add_adaptive(json_t *report, const struct topology *topology,
                         const struct routing_memo *memo, struct adaptive_wishes wishes,
                         uint64_t listed)
{
    struct error why = {""};
    struct adaptive_routes *routes = adaptive_plan(topology, memo, wishes, &why);
    struct adaptive_summary summary =
        routes ? adaptive_summarize(routes) : (struct adaptive_summary){0};
    json_t *adaptive = report_adaptive(&summary);

    json_object_set_new(adaptive, "problem", text_or_null(why.text));
    json_object_set_new(report, "adaptive", adaptive);
    for (size_t at = 0; routes && at < routes->graph->switches.count; at++)
        if (routes->graph->switches.items[at].node->guid == listed)
            json_object_set_new(report, "groups",
                                report_groups(&routes->switches[at], routes->graph->table_size));
    adaptive_free(routes);
}

json_t *report_plan(const struct subnet *subnet, struct routing_request request, json_t *without,
                    const char *groups_of, struct error *error)
{
    struct topology *copy = topology_copy(subnet->topology);
    struct routing_memo memo = {0};
    struct change change = {0};
    json_t *report = NULL;
    const struct node *listed = groups_of ? find_listed_switch(subnet, groups_of, error) : NULL;
    bool good = (listed || !groups_of) && routing_check_chain(request.chain, error);

    routing_memo_copy(&memo, &subnet->routing);
    for (size_t i = 0; good && i < json_array_size(without); i++)
        good = take_out(subnet, json_string_value(json_array_get(without, i)), copy, error);
    if (good && json_array_size(without) && !memo.engine[0])
        good = route_whole_first(subnet, request, copy, &memo, error);
    keep_largest_island(copy);
    if (good && route_and_install(copy, request, &memo, &change, error)) {
        report = describe_installed(copy, &memo, true);
        if (listed)
            json_object_set_new(report, "groups", json_array());
        if (routing_engine_is_adaptive(memo.engine))
            add_adaptive(report, copy, &memo, request.adaptive, listed ? listed->guid : 0);
        add_cut_off(report, subnet->topology, copy);
        put_number(report, "blocks_changed", change.blocks);
        put_number(report, "switches_changed", change.switches);
        put_number(report, "waves", change.waves);
        json_object_set_new(report, "credit_loop_on_the_way", text_or_null(change.loop.text));
    }
    routing_memo_clear(&memo);
    topology_free(copy);
    return report;
}
