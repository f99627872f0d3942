/* A virtual LID is forwarded as its physical port's is. Its entries are copies of verified ones, so
 * they add no way of losing a packet and no credit loop, and a VM's start needs no routing. */
#include <sys/param.h>

#include "fabric/lids.h"
#include "routing/graph.h"
#include "smd/sweep/vports.h"

#include <assert.h>

static size_t table_size_needed(const struct pass *pass, struct blob *const *tables)
{
    size_t size = ((size_t)lids_top(pass->topology) / BLOCK_SIZE + 1) * BLOCK_SIZE;

    EACH(vport, pass->vports->vports.list)
        size = MAX(size, ((size_t)vport->lid / BLOCK_SIZE + 1) * BLOCK_SIZE);
    for (size_t at = 0; at < pass->topology->nodes.count; at++)
        size = MAX(size, tables[at] ? tables[at]->size : 0);
    return size;
}

/* Takes over `table`, which may be NULL, and returns one with the virtual LIDs. */
static struct blob *with_virtual_lids(const struct pass *pass, struct blob *table, size_t size)
{
    if (!table || table->size < size)
        blob_edit(&table, size, NO_ROUTE);
    EACH(vport, pass->vports->vports.list) {
        const struct port *physical = port_physical(pass->topology, vport);

        assert(table);
        if (vport->lid && physical->lid && vport->lid != physical->lid)
            table_set(&table, vport->lid, lft_lookup(table, physical->lid));
    }
    return table;
}

static void route(void *context)
{
    struct pass *pass = context;
    struct routing_result *result = &pass->routing;
    size_t count = pass->topology->nodes.count;
    struct blob **tables = NEW_ARRAY(struct blob *, count);
    bool differs = false;

    for (size_t at = 0; at < count; at++)
        tables[at] = result->tables ? result->tables[at] : pass->topology->nodes.items[at].lft;
    size_t size = table_size_needed(pass, tables);
    for (size_t at = 0; at < count; at++) {
        const struct node *node = &pass->topology->nodes.items[at];
        struct blob *planned = tables[at];

        if (!node_is_switch(node))
            continue;
        tables[at] = with_virtual_lids(pass, blob_ref(planned), size);
        if (blob_equal(tables[at], node->lft))
            blob_replace(&tables[at], blob_ref(node->lft));
        differs |= tables[at] != planned;
    }
    if (differs) {
        routing_result_amend(result, pass->topology, tables);
        waves_clear(&pass->waves);
        pass->waves = waves_plan(pass->topology, result);
    }
    for (size_t at = 0; at < count; at++)
        blob_unref(tables[at]);
    free(tables);
}

/* With no new tables and routes that are unsettled, routing has failed. */
void vports_route(struct pass *pass)
{
    if (!pass_vports(pass)->list.count)
        return;
    if (pass->routing.tables || (!pass->parts->memory->routes_unsettled &&
                                 (pass->vports->have_moved || !pass->wishes_stand)))
        pass_offload(pass, route);
}
