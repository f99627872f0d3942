#include "routing/routing.h"

#include <stdio.h>

#include "base/text.h"
#include "routing/engine.h"
#include "routing/verify.h"

static const struct engine {
    const char *name;
    bool (*route)(struct engine_job *job, struct error *why);
} engines[] = {
    {"auto", route_auto},
    {"minhop", route_minhop},
};

typedef VECTOR(const struct engine *) engine_list;

static bool parse_chain(const char *chain, engine_list *list, struct error *error)
{
    char *copy = xstrdup(chain), *rest = NULL;
    bool good = true;

    for (char *name = strtok_r(copy, ", ", &rest); good && name;
         name = strtok_r(NULL, ", ", &rest)) {
        const struct engine *nearest = engines;

        for (size_t i = 0; i < COUNT_OF(engines); i++)
            if (text_distance(name, engines[i].name) < text_distance(name, nearest->name))
                nearest = &engines[i];
        if (strcasecmp(name, nearest->name) != 0)
            good = fail(error, "no routing engine is called '%s'; did you mean '%s'?", name,
                        nearest->name);
        PUSH(*list, nearest);
    }
    PUSH(*list, &engines[0]);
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

/* A table that has not changed is shared with the installed one. */
static void collect(const struct engine_job *job, struct routing_result *result)
{
    const struct graph *graph = job->graph;

    result->count = graph->topology->nodes.count;
    result->tables = NEW_ARRAY(struct blob *, result->count);
    result->memo.notes = blob_ref(job->notes);
    for (size_t at = 0; at < graph->switches.count; at++) {
        const struct node *node = graph->switches.items[at].node;

        result->tables[node_index(graph->topology, node)] =
            blob_ref(blob_equal(node->lft, job->tables[at]) ? node->lft : job->tables[at]);
    }
}

static bool try_engine(const struct engine *engine, const struct graph *graph,
                       const struct routing_request *request, struct routing_result *result,
                       struct error *why)
{
    const struct routing_memo *previous = request->previous;
    bool repair = previous && strcmp(previous->chain, request->chain) == 0 &&
                  strcmp(previous->engine, engine->name) == 0;
    struct engine_job job = {graph, repair, repair ? previous->notes : NULL,
                             NEW_ARRAY(struct blob *, graph->switches.count), NULL};

    for (size_t at = 0; at < graph->switches.count; at++)
        job.tables[at] = blob_filled(graph->table_size, NO_ROUTE);
    bool good = engine->route(&job, why) && verify_routes(graph, job.tables, why);
    if (good)
        collect(&job, result);
    for (size_t at = 0; at < graph->switches.count; at++)
        blob_unref(job.tables[at]);
    blob_unref(job.notes);
    free(job.tables);
    return good;
}

bool routing_plan(const struct routing_request *request, struct routing_result *result,
                  struct error *error)
{
    struct routing_memo *memo = &result->memo;
    engine_list chain = {0};

    *result = (struct routing_result){0};
    if (parse_chain(request->chain, &chain, error)) {
        struct graph *graph = graph_new(request->topology);

        EACH(engine, chain) {
            size_t used = strlen(memo->declined);

            if (try_engine(*engine, graph, request, result, error)) {
                text_copy(memo->engine, sizeof(memo->engine), (*engine)->name);
                text_copy(memo->chain, sizeof(memo->chain), request->chain);
                break;
            }
            snprintf(memo->declined + used, sizeof(memo->declined) - used, "%s%s: %s",
                     used ? "; " : "", (*engine)->name, error->text);
        }
        graph_free(graph);
    }
    free(chain.items);
    return result->tables != NULL;
}

void routing_result_clear(struct routing_result *result)
{
    for (size_t i = 0; i < result->count; i++)
        blob_unref(result->tables[i]);
    free(result->tables);
    routing_memo_clear(&result->memo);
    *result = (struct routing_result){0};
}

bool routing_verify_installed(const struct topology *topology, struct error *error)
{
    struct graph *graph = graph_new(topology);
    struct blob **tables = NEW_ARRAY(struct blob *, graph->switches.count);

    for (size_t at = 0; at < graph->switches.count; at++)
        tables[at] = graph->switches.items[at].node->lft;
    bool good = verify_routes(graph, tables, error);
    free(tables);
    graph_free(graph);
    return good;
}
