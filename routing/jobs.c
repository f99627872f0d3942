#include "routing/jobs.h"

#include <sys/param.h>

#include "routing/flow.h"
#include "routing/job_search.h"
#include "routing/order.h"
#include "routing/planned.h"
#include "routing/recheck.h"

/* In links weighed. The jobs that start together share the second. */
enum { EFFORT_EACH_JOB = 6000000, EFFORT_EACH_PLAN = 80000000 };

struct planner {
    struct graph *graph;
    struct blob **found, **tables; /* by switch: before this plan, and after it */
    uint32_t *rank;
    struct equal_ways ways;
    bool *pinned; /* by LID: a running job sends to it */
    struct flow flow;
    const struct baseline *baseline;
};

void routed_jobs_clear(routed_jobs *jobs)
{
    EACH(job, *jobs) {
        free(job->ports.guids);
        free(job->moved.items);
    }
    free(jobs->items);
    *jobs = (routed_jobs){0};
}

static struct blob **tables_copy(const struct graph *graph, struct blob *const *tables)
{
    struct blob **copy = NEW_ARRAY(struct blob *, graph->switches.count);

    for (size_t at = 0; at < graph->switches.count; at++)
        copy[at] = blob_ref(tables[at]);
    return copy;
}

static struct blob **find_tables(struct graph *graph, const struct routing_result *routing)
{
    struct blob **tables = NEW_ARRAY(struct blob *, graph->switches.count);
    size_t size = 0;

    for (size_t at = 0; at < graph->switches.count; at++) {
        const struct node *node = graph->switches.items[at].node;

        tables[at] = blob_ref(routing->tables ? routing->tables[node_index(graph->topology, node)]
                                              : node->lft);
        size = MAX(size, tables[at] ? tables[at]->size : 0);
    }
    graph_widen(graph, size);
    for (size_t at = 0; at < graph->switches.count; at++)
        if (!tables[at] || tables[at]->size != graph->table_size)
            blob_edit(&tables[at], graph->table_size, NO_ROUTE);
    return tables;
}

static bool all_arrive(struct planner *work, const struct destination *destination)
{
    flow_follow(&work->flow, work->tables, destination->lid);
    return work->flow.arrived == work->graph->switches.count;
}

static void pin(struct planner *work, const struct job_ports *job)
{
    for (size_t i = 0; job->ranks > 1 && i < job->ranks * job->rails; i++) {
        const struct destination *port = traffic_find_port(work->graph, job->guids[i]);

        if (port)
            work->pinned[port->lid] = true;
    }
}

/* An entry that a repair has changed since, or whose old port is no equal way now, stays. */
static void put_back(struct planner *work, const struct moved_entry *entry)
{
    const struct graph *graph = work->graph;
    size_t at = FIRST_NOT(vertex, graph->switches, vertex->node->guid < entry->node);
    uint8_t ports[UINT8_MAX];

    if (at < graph->switches.count && graph->switches.items[at].node->guid == entry->node &&
        at != work->ways.destination->home && work->tables[at]->bytes[entry->lid] == entry->to &&
        memchr(ports, entry->from, equal_ways_list(&work->ways, (uint32_t)at, ports)))
        table_set(&work->tables[at], entry->lid, entry->from);
}

static void put_all_back(struct planner *work, moved_entries *moved)
{
    const struct graph *graph = work->graph;
    size_t kept = 0;
    bool is_whole = false;

    work->ways.destination = NULL;
    EACH(entry, *moved) {
        const struct destination *destination =
            entry->lid < graph->table_size ? graph->by_lid[entry->lid] : NULL;

        if (destination && destination != work->ways.destination)
            is_whole = all_arrive(work, work->ways.destination = destination);
        if (destination && work->pinned[entry->lid])
            moved->items[kept++] = *entry;
        else if (destination && is_whole)
            put_back(work, entry);
    }
    moved->count = kept;
}

static int by_lid_and_switch(const void *a, const void *b)
{
    const struct moved_entry *left = a, *right = b;

    return left->lid != right->lid ? COMPARE(left->lid, right->lid)
                                   : COMPARE(left->node, right->node);
}

static void note_moves(const struct planner *work, struct blob *const *before,
                       struct routed_job *job)
{
    const struct graph *graph = work->graph;

    for (size_t at = 0; at < graph->switches.count; at++) {
        const uint8_t *old = before[at]->bytes, *new = work->tables[at]->bytes;

        for (size_t lid = 0; old != new &&lid < graph->table_size; lid++)
            if (lid % BLOCK_SIZE == 0 && memcmp(old + lid, new + lid, BLOCK_SIZE) == 0)
                lid += BLOCK_SIZE - 1;
            else if (old[lid] != new[lid])
                PUSH(job->moved, (struct moved_entry){graph->switches.items[at].node->guid,
                                                      (uint16_t)lid, old[lid], new[lid]});
    }
    SORT(job->moved, by_lid_and_switch);
}

static bool can_be_reached(struct planner *work, const struct job_traffic *job)
{
    for (size_t i = 0; i < job->ranks * job->rails; i++)
        if (job->ports[i] && !all_arrive(work, job->ports[i]))
            return false;
    return true;
}

static void go_back_to(struct planner *work, struct traffic *traffic, struct blob *const *tables)
{
    traffic_retrace(traffic, -1);
    for (size_t at = 0; at < work->graph->switches.count; at++)
        blob_replace(&work->tables[at], blob_ref(tables[at]));
    traffic_retrace(traffic, 1);
}

static void start_job(struct planner *work, struct traffic *traffic, struct routed_job *job,
                      size_t effort)
{
    struct job_traffic *added = traffic_add(traffic, &job->ports);

    job->before = job->after = traffic_shares(traffic, added);
    if (work->rank && added->uses.count && can_be_reached(work, added)) {
        struct blob **before = tables_copy(work->graph, work->tables);

        if (!job_search(traffic, &work->ways, work->pinned, effort, true)) {
            go_back_to(work, traffic, before);
            job_search(traffic, &work->ways, work->pinned, effort, false);
        }
        traffic_retrace(traffic, 0);
        job->after = traffic_shares(traffic, added);
        note_moves(work, before, job);
        tables_free(work->graph, before);
    }
    traffic_protect(traffic);
    pin(work, &job->ports);
}

static void start_jobs(struct planner *work, routed_jobs *jobs)
{
    size_t starting = 0;

    EACH(job, *jobs)
        starting += job->stage == JOB_STARTING;
    if (!starting)
        return;
    struct traffic traffic = traffic_new(work->graph, work->tables);
    EACH(job, *jobs)
        if (job->stage == JOB_RUNNING) {
            traffic_add(&traffic, &job->ports);
            traffic_protect(&traffic);
        }
    EACH(job, *jobs)
        if (job->stage == JOB_STARTING)
            start_job(work, &traffic, job, MIN(EFFORT_EACH_JOB, EFFORT_EACH_PLAN / starting));
    traffic_clear(&traffic);
}

static void plan(struct planner *work, routed_jobs *jobs)
{
    EACH(job, *jobs)
        if (job->stage == JOB_RUNNING)
            pin(work, &job->ports);
    EACH(job, *jobs) {
        if (job->stage != JOB_STARTING && job->stage != JOB_ENDED)
            continue;
        if (work->rank)
            put_all_back(work, &job->moved);
        else
            job->moved.count = 0;
    }
    start_jobs(work, jobs);
}

static bool any_changed(const struct planner *work)
{
    for (size_t at = 0; at < work->graph->switches.count; at++)
        if (!blob_equal(work->found[at], work->tables[at]))
            return true;
    return false;
}

static bool hand_back(const struct planner *work, struct routing_result *routing, struct error *why)
{
    const struct graph *graph = work->graph;
    struct blob *waits = NULL;
    struct verdict verdict;

    if (!recheck_routes(graph, work->tables, routing->memo.notes, work->baseline, &verdict, &waits))
        verdict = verify_keeping_waits(graph, work->tables, NULL, STOP_AT_A_LOSS, &waits);
    if (verdict.loss.text[0] || verdict.loop.text[0]) {
        blob_unref(waits);
        return fail(why, "%s", verdict.loss.text[0] ? verdict.loss.text : verdict.loop.text);
    }
    blob_replace(&routing->waits, waits);
    struct blob **by_node = NEW_ARRAY(struct blob *, graph->topology->nodes.count);
    for (size_t at = 0; at < graph->switches.count; at++) {
        const struct node *node = graph->switches.items[at].node;

        by_node[node_index(graph->topology, node)] =
            blob_equal(node->lft, work->tables[at]) ? node->lft : work->tables[at];
    }
    routing_result_amend(routing, graph->topology, by_node);
    free(by_node);
    return true;
}

bool jobs_route(const struct topology *topology, routed_jobs *jobs, const struct baseline *baseline,
                struct routing_result *routing, struct error *why)
{
    struct graph *graph = graph_new(topology);
    struct planner work = {graph, find_tables(graph, routing)};
    bool good = planned_by_order(&routing->memo) ||
                fail(why, "the engine %s moves no routes for jobs", routing->memo.engine);

    work.baseline = baseline;
    work.tables = tables_copy(graph, work.found);
    work.rank = good ? order_restore(graph, routing->memo.notes) : NULL;
    work.ways = equal_ways_new(graph, work.rank, work.tables);
    work.pinned = NEW_ARRAY(bool, graph->table_size);
    flow_init(&work.flow, graph);
    plan(&work, jobs);
    if (any_changed(&work) && !hand_back(&work, routing, why)) {
        good = false;
        EACH(job, *jobs)
            if (job->stage == JOB_STARTING) {
                job->after = job->before;
                job->moved.count = 0;
            }
    }
    flow_clear(&work.flow);
    free(work.pinned);
    free(work.ways.known);
    free(work.rank);
    tables_free(graph, work.tables);
    tables_free(graph, work.found);
    graph_free(graph);
    return good;
}
