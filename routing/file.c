/* The tables of lfts_file. An entry that names its port's GUID follows that port to whatever LID it
 * has now. Holes get shortest paths. */
#include "base/framing.h"
#include "proto/settings.pb-c.h"
#include "routing/balance.h"
#include "routing/engine.h"

/* The LID that each destination has now; NONE if it has none. The caller frees the result. */
static uint32_t *find_lids(const struct graph *graph, const Smd__LftsFile *file)
{
    uint32_t *lids = NEW_ARRAY(uint32_t, file->n_lids);

    for (size_t i = 0; i < file->n_lids; i++) {
        const struct port *end = topology_find_port(graph->topology, file->port_guids[i]);
        uint32_t lid = file->lids[i];

        if (file->port_guids[i])
            lid = end && end->lid ? end->lid + lid % (1U << end->lmc) : 0;
        lids[i] = lid < graph->table_size && graph->by_lid[lid] ? lid : NONE;
    }
    return lids;
}

static struct guid_map index_switches(const struct graph *graph)
{
    struct guid_map by_guid = {0};

    for (uint32_t at = 0; at < graph->switches.count; at++) {
        const struct node *node = graph->switches.items[at].node;

        guid_map_put(&by_guid, node->guid, at);
        guid_map_put(&by_guid, node_port(graph->topology, node, 0)->guid, at);
    }
    return by_guid;
}

/* Returns how many entries were for this fabric. */
static size_t load(const struct graph *graph, const Smd__LftsFile *file, struct blob **tables)
{
    struct guid_map switches = index_switches(graph);
    uint32_t *lids = find_lids(graph, file);
    size_t loaded = 0;

    for (size_t i = 0; i < file->n_tables; i++) {
        const Smd__LftsFile__Table *table = file->tables[i];
        uint32_t at = guid_map_get(&switches, table->switch_guid);

        for (size_t j = 0; at != NONE && j < table->n_ports && j < file->n_lids; j++)
            if (table->ports[j] && lids[j] != NONE) {
                table_set(&tables[at], lids[j], table->ports[j] - 1);
                loaded++;
            }
    }
    guid_map_clear(&switches);
    free(lids);
    return loaded;
}

bool route_file(struct engine_job *job, struct error *why)
{
    const struct routing_request *request = job->request;

    if (!request->lfts_file)
        return fail(why, "%s",
                    request->lfts_problem.text[0] ? request->lfts_problem.text
                                                  : "lfts_file is not set");
    Smd__LftsFile *file = message_unpack(&smd__lfts_file__descriptor, request->lfts_file);
    job->tables = job->repair ? tables_installed(job->graph) : tables_new(job->graph);
    bool good = file && file->n_lids == file->n_port_guids && load(job->graph, file, job->tables);
    message_free(file);
    if (good)
        balance_repair(job->graph, NULL, job->tables, NULL);
    return good || fail(why, "lfts_file has no entry for any switch of this fabric");
}
