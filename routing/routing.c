#include "routing/routing.h"

#include <stdio.h>

#include "base/text.h"
#include "routing/adaptive_verify.h"
#include "routing/engine.h"
#include "routing/recheck.h"

enum { AUTO, KEEP };

static const struct engine {
    const char *name;
    engine_function *route;
} engines[] = {
    [AUTO] = {"auto", route_auto}, [KEEP] = {"keep", route_keep},
    {"minhop", route_minhop},      {"updn", route_updn},
    {"ftree", route_ftree},        {"dor", route_dor},
    {"torus-2QoS", route_torus},   {"dfp", route_dfp},
    {"dfsssp", route_dfsssp},      {"file", route_file},
    {"ar_updn", route_ar_updn},    {"ar_ftree", route_ar_ftree},
    {"ar_dfp", route_ar_dfp},
};

typedef VECTOR(const struct engine *) engine_list;

static const struct engine *nearest_engine(const char *name)
{
    const struct engine *nearest = engines;

    for (size_t i = 0; i < COUNT_OF(engines); i++)
        if (strcasecmp(name, engines[i].name) == 0)
            return &engines[i];
    for (size_t i = 0; i < COUNT_OF(engines); i++)
        if (text_distance(name, engines[i].name) < text_distance(name, nearest->name) ||
            (strlen(name) > 3 && strncasecmp(name, engines[i].name, strlen(name)) == 0))
            nearest = &engines[i];
    return nearest;
}

static bool parse_chain(const char *chain, engine_list *list, struct error *error)
{
    if (strlen(chain) >= sizeof((struct routing_memo){0}.chain))
        return fail(error, "the chain of routing engines is too long");
    char *copy = xstrdup(chain), *rest = NULL;
    bool good = true;

    for (char *name = strtok_r(copy, ", \t", &rest); good && name;
         name = strtok_r(NULL, ", \t", &rest)) {
        const struct engine *nearest = nearest_engine(name);

        if (strcasecmp(name, nearest->name) != 0)
            good = fail(error, "no routing engine is called '%s'; did you mean '%s'?", name,
                        nearest->name);
        PUSH(*list, nearest);
    }
    PUSH(*list, &engines[AUTO]);
    free(copy);
    return good;
}

bool routing_check_chain(const char *chain, struct error *error)
{
    engine_list list = {0};
    bool good = parse_chain(chain, &list, error);

    free(list.items);
    return good;
}

bool routing_chain_has(const char *chain, const char *name)
{
    engine_list list = {0};
    bool has = false;

    parse_chain(chain, &list, &(struct error){0});
    EACH(engine, list)
        has |= strcmp((*engine)->name, name) == 0;
    free(list.items);
    return has;
}

bool routing_engine_is_adaptive(const char *engine)
{
    return strncmp(engine, "ar_", strlen("ar_")) == 0;
}

bool routing_chain_is_adaptive(const char *chain)
{
    for (size_t i = 0; i < COUNT_OF(engines); i++)
        if (routing_engine_is_adaptive(engines[i].name) &&
            routing_chain_has(chain, engines[i].name))
            return true;
    return false;
}

/* The same on every machine, since it is replicated. */
static uint64_t mix(uint64_t digest, uint64_t word)
{
    digest = (digest ^ word) * 0x9e3779b97f4a7c15U;
    return digest ^ digest >> 32;
}

uint64_t routing_inputs(const struct routing_request *request)
{
    uint64_t digest = 1;

    for (const char *at = request->chain; *at; at++)
        digest = mix(digest, (uint8_t)*at);
    for (size_t i = 0; i < request->root_count; i++)
        digest = mix(digest, request->roots[i]);
    return digest;
}

static uint64_t digest_table(uint64_t digest, const struct blob *table, size_t size)
{
    for (size_t lid = 0; lid < size; lid += sizeof(digest)) {
        uint64_t word;

        memcpy(&word, table->bytes + lid, sizeof(word));
        digest = mix(digest, le64toh(word));
    }
    return digest;
}

static uint64_t digest_tables(const struct graph *graph, struct blob *const *tables)
{
    uint64_t digest = 1;

    for (size_t at = 0; at < graph->switches.count; at++)
        digest = digest_table(digest, tables[at], graph->table_size);
    return digest;
}

void routing_result_digest(struct routing_result *result)
{
    result->memo.tables = 1;
    for (size_t node = 0; node < result->count; node++)
        if (result->tables[node])
            result->memo.tables =
                digest_table(result->memo.tables, result->tables[node], result->tables[node]->size);
}

bool engine_erase_absent_lids(struct engine_job *job)
{
    const struct graph *graph = job->graph;
    bool any = false;

    for (size_t at = 0; at < graph->switches.count; at++)
        for (unsigned lid = 0; lid < graph->table_size; lid++)
            if (!graph->by_lid[lid] && job->tables[at]->bytes[lid] != NO_ROUTE) {
                table_set(&job->tables[at], lid, NO_ROUTE);
                any = true;
            }
    return any;
}

static struct verdict verify_job(struct engine_job *job, enum thoroughness thoroughness)
{
    struct verdict verdict;

    if (job->vl_map || !recheck_routes(job->graph, job->tables, job->notes, job->request->baseline,
                                       &verdict, &job->waits))
        verdict =
            verify_keeping_waits(job->graph, job->tables, job->vl_map, thoroughness, &job->waits);
    job->routes_followed += verdict.routes_followed;
    return verdict;
}

/* The entries for absent ports stay, so that a host that reboots moves nothing; but not if they are
 * what makes a loop. */
static bool passes(struct engine_job *job, enum thoroughness thoroughness,
                   struct routing_memo *memo, struct error *why)
{
    struct verdict verdict = verify_job(job, thoroughness);
    bool may_loop = job->request->allow_loops;

    if (!verdict.loss.text[0] && verdict.loop.text[0] && !may_loop && engine_erase_absent_lids(job))
        verdict = verify_job(job, thoroughness);
    *why = verdict.loss.text[0] ? verdict.loss : verdict.loop;
    text_copy(memo->loop, sizeof(memo->loop), verdict.loop.text);
    return !verdict.loss.text[0] && (may_loop || !verdict.loop.text[0]);
}

/* A table that has not changed is shared with the installed one. */
static bool end_job(struct engine_job *job, bool good, struct routing_result *result)
{
    const struct graph *graph = job->graph;

    result->routes_followed += job->routes_followed;
    if (good) {
        result->count = graph->topology->nodes.count;
        result->tables = NEW_ARRAY(struct blob *, result->count);
        result->memo.notes = blob_ref(job->notes);
        result->memo.vl_map = blob_ref(job->vl_map);
        result->waits = blob_ref(job->waits);
        result->memo.tables = job->request->defers_digest ? 0 : digest_tables(graph, job->tables);
    }
    for (size_t at = 0; good && at < graph->switches.count; at++) {
        const struct node *node = graph->switches.items[at].node;

        result->tables[node_index(graph->topology, node)] =
            blob_ref(blob_equal(node->lft, job->tables[at]) ? node->lft : job->tables[at]);
    }
    tables_free(graph, job->tables);
    blob_unref(job->notes);
    blob_unref(job->vl_map);
    blob_unref(job->waits);
    return good;
}

static bool try_engine(const struct engine *engine, struct engine_job job,
                       struct routing_result *result, struct error *why)
{
    const struct routing_memo *previous = job.request->previous;

    job.previous = previous && strcmp(previous->engine, engine->name) == 0 ? previous : NULL;
    text_copy(result->memo.engine, sizeof(result->memo.engine), engine->name);
    bool good = engine->route(&job, why) && passes(&job, COUNT_ALL_LOSSES, &result->memo, why);
    return end_job(&job, good, result);
}

static bool has_most_tables(const struct graph *graph)
{
    size_t known = 0;

    EACH(vertex, graph->switches)
        known += vertex->node->lft != NULL;
    return 2 * known > graph->switches.count;
}

/* The engine in force goes on for as long as it can, even if an earlier one could route again. */
static bool repair(const struct graph *graph, const struct routing_request *request,
                   struct routing_result *result)
{
    const struct routing_memo *previous = request->previous;
    struct routing_memo *memo = &result->memo;
    struct engine_job as_is = {graph, request, .tables = tables_installed(graph),
                               blob_ref(previous->notes), blob_ref(previous->vl_map)};
    bool is_foreign = request->read_back &&
                      previous->tables != digest_tables(graph, as_is.tables) &&
                      !request->keep_found && !routing_chain_has(request->chain, "keep");
    struct error why;

    /* Groups need routes that obey the order, and not only routes that work. */
    bool stands =
        !routing_engine_is_adaptive(previous->engine) && passes(&as_is, STOP_AT_A_LOSS, memo, &why);
    if (!end_job(&as_is, stands, result) &&
        !try_engine(nearest_engine(previous->engine),
                    (struct engine_job){graph, request, .repair = true}, result, &why))
        return false;
    memcpy(memo->engine, previous->engine, sizeof(memo->engine));
    memcpy(memo->declined, previous->declined, sizeof(memo->declined));
    memcpy(memo->chain, previous->chain, sizeof(memo->chain));
    memo->inputs = previous->inputs;
    memo->unbalanced = previous->unbalanced || request->links_added || is_foreign;
    return true;
}

static bool can_repair(const struct routing_request *request)
{
    const struct routing_memo *previous = request->previous;

    return previous && (request->on_hold || previous->inputs == routing_inputs(request)) &&
           strcmp(nearest_engine(previous->engine)->name, previous->engine) == 0;
}

static bool try_chain(const engine_list *chain, struct engine_job job, bool may_keep,
                      struct routing_result *result, struct error *error)
{
    char *declined = result->memo.declined;

    EACH(engine, *chain) {
        size_t used = strlen(declined);

        if (*engine == &engines[KEEP] && !may_keep)
            continue;
        result->is_fresh = try_engine(*engine, job, result, error);
        if (result->is_fresh)
            return true;
        snprintf(declined + used, sizeof(result->memo.declined) - used, "%s%s: %.300s",
                 used ? "; " : "", (*engine)->name, error->text);
    }
    return false;
}

bool routing_plan(const struct routing_request *request, struct routing_result *result,
                  struct error *error)
{
    struct graph *graph = graph_new(request->topology);
    bool heeds_installed = !request->rebalance && has_most_tables(graph);
    engine_list chain = {0};

    *result = (struct routing_result){0};
    text_copy(result->memo.chain, sizeof(result->memo.chain), request->chain);
    result->memo.inputs = routing_inputs(request);
    if (request->keep_found && request->read_back && !routing_chain_is_adaptive(request->chain))
        PUSH(chain, &engines[KEEP]);
    if (heeds_installed)
        graph_cover_installed_lids(graph);
    bool good =
        parse_chain(request->chain, &chain, error) &&
        ((heeds_installed && can_repair(request) && repair(graph, request, result)) ||
         try_chain(&chain, (struct engine_job){graph, request}, heeds_installed, result, error));
    graph_free(graph);
    free(chain.items);
    return good;
}

void routing_result_amend(struct routing_result *result, const struct topology *topology,
                          struct blob *const *tables)
{
    struct graph *graph = graph_new(topology);
    struct blob **by_switch = NEW_ARRAY(struct blob *, graph->switches.count);

    result->count = topology->nodes.count;
    result->tables = result->tables ?: NEW_ARRAY(struct blob *, result->count);
    for (size_t at = 0; at < result->count; at++)
        blob_replace(&result->tables[at], blob_ref(tables[at]));
    for (size_t at = 0; at < graph->switches.count; at++) {
        by_switch[at] = tables[node_index(topology, graph->switches.items[at].node)];
        if (by_switch[at]->size > graph->table_size)
            graph_widen(graph, by_switch[at]->size);
    }
    result->memo.tables = digest_tables(graph, by_switch);
    free(by_switch);
    graph_free(graph);
}

void routing_result_clear(struct routing_result *result)
{
    for (size_t i = 0; i < result->count; i++)
        blob_unref(result->tables[i]);
    free(result->tables);
    blob_unref(result->waits);
    routing_memo_clear(&result->memo);
    *result = (struct routing_result){0};
}

bool routing_verify_installed(const struct topology *topology, struct error *error)
{
    struct adaptive_routes *routes = adaptive_installed(topology, error);

    if (!routes)
        return false;
    struct verdict verdict = adaptive_verify(routes);
    *error = verdict.loss.text[0] ? verdict.loss : verdict.loop;
    adaptive_free(routes);
    return !error->text[0];
}
