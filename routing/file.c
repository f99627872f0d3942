/* Tables from a file: OpenSM's opensm-lfts.dump, or the output of dump_fts. An entry that names its
 * port's GUID follows that port to whatever LID it has now. Holes get shortest paths. */
#include <ctype.h>

#include "base/text.h"
#include "routing/balance.h"
#include "routing/engine.h"

enum { LARGEST_FILE = 1 << 30 };

struct loader {
    const struct graph *graph;
    struct blob **tables;
    struct guid_map switch_by_guid;
    bool in_table;
    uint32_t at; /* NONE in the table of a switch that is not on the fabric */
    size_t loaded;
};

static uint64_t guid_after(const char *line, const char *word)
{
    const char *at = strcasestr(line, word);

    return at ? strtoull(at + strlen(word), NULL, 16) : 0;
}

static bool load_entry(struct loader *loader, const char *line, struct error *why)
{
    char *rest;
    unsigned long lid = strtoul(line, &rest, 16);
    const char *number = rest + strspn(rest, " \t:");
    unsigned long port = strtoul(number, &rest, 10);
    uint64_t guid = guid_after(rest, "portguid");
    const struct port *end = topology_find_port(loader->graph->topology, guid);

    if (!loader->in_table)
        return fail(why, "an entry comes before any \"Unicast lids\" heading");
    if (strncasecmp(number, "UNREACHABLE", strlen("UNREACHABLE")) == 0)
        return true;
    if (!isdigit((unsigned char)*number) || port > NO_ROUTE || lid > MAX_UNICAST_LID ||
        (*rest && !strchr(" \t\r:#", *rest)))
        return fail(why, "expected a LID and a port, such as 0x0001 012");
    if (guid)
        lid = end && end->lid ? end->lid + lid % (1U << end->lmc) : 0;
    if (loader->at != NONE && lid < loader->graph->table_size && loader->graph->by_lid[lid]) {
        table_set(&loader->tables[loader->at], (unsigned)lid, (unsigned)port);
        loader->loaded++;
    }
    return true;
}

static bool load_line(struct loader *loader, const char *line, struct error *why)
{
    line += strspn(line, " \t");
    if (strncasecmp(line, "0x", 2) == 0)
        return load_entry(loader, line, why);
    if (strncasecmp(line, "Multicast", strlen("Multicast")) == 0)
        return fail(why, "these are multicast tables");
    if (strncasecmp(line, "Unicast", strlen("Unicast")) != 0)
        return true;
    uint64_t guid = guid_after(line, "guid");
    loader->in_table = true;
    loader->at = guid_map_get(&loader->switch_by_guid, guid);
    return guid || fail(why, "the heading names no switch GUID");
}

static bool load(struct loader *loader, const char *text, struct error *why)
{
    char *copy = xstrdup(text), *rest = copy;
    bool good = true;

    for (unsigned number = 1; good && rest; number++)
        good = load_line(loader, strsep(&rest, "\n"), why) || fail_within(why, "line %u", number);
    free(copy);
    return good && (loader->loaded || fail(why, "it has no entry for any switch of this fabric"));
}

bool route_file(struct engine_job *job, struct error *why)
{
    const struct routing_request *request = job->request;
    const struct graph *graph = job->graph;

    if (!request->tables_text)
        return fail(why, "%s",
                    request->tables_path ? request->tables_problem : "lfts_file is not set");
    job->tables = job->repair ? tables_installed(graph) : tables_new(graph);

    struct loader loader = {graph, job->tables};
    for (uint32_t at = 0; at < graph->switches.count; at++) {
        const struct node *node = graph->switches.items[at].node;

        guid_map_put(&loader.switch_by_guid, node->guid, at);
        guid_map_put(&loader.switch_by_guid, node_port(graph->topology, node, 0)->guid, at);
    }
    bool good =
        load(&loader, request->tables_text, why) || fail_within(why, "%s", request->tables_path);
    if (good)
        balance_repair(graph, NULL, job->tables);
    guid_map_clear(&loader.switch_by_guid);
    return good;
}

char *routing_read_tables(struct routing_request *request, struct error *problem)
{
    char *text = request->tables_path && routing_chain_has(request->chain, "file")
                     ? text_read_file(request->tables_path, LARGEST_FILE, problem)
                     : NULL;

    request->tables_text = text;
    request->tables_problem = problem->text;
    return text;
}
