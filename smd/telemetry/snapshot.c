#include "smd/telemetry/snapshot.h"
#include "fabric/nvidia.h"
#include "fabric/speeds.h"
#include "smd/state/kept_plan.h"
#include "smd/state/records.h"

#include <sys/param.h>

struct snapshot *snapshot_new(const struct subnet *subnet, const struct replica *replica,
                              const struct settings *limits, millis now)
{
    const struct topology *topology = subnet->topology;
    struct snapshot *snapshot = NEW(struct snapshot);

    *snapshot = (struct snapshot){
        subnet_ref(subnet),
        topology,
        *limits,
        now,
        cables_read(replica, now),
        NEW_ARRAY(struct blob *, topology->nodes.count),
        NEW_ARRAY(struct node_tallies *, topology->nodes.count),
        drains_read(replica),
        blob_ref(kept_plan_packed(replica)),
        blob_ref((struct blob *)record_packed(replica, record_only(RECORD_CABLE_TERMS)))};
    EACH_NODE(node, topology)
        snapshot->records[node_index(topology, node)] =
            blob_ref((struct blob *)tallies_record(replica, node->guid));
    return snapshot;
}

struct snapshot *snapshot_copy_counters(const struct snapshot *snapshot)
{
    size_t count = snapshot->topology->nodes.count;
    struct snapshot *copy = xmemdup(snapshot, sizeof(*snapshot));

    subnet_ref(copy->subnet);
    copy->cables = (cable_list){0};
    copy->drains = (drain_list){0};
    copy->kept_plan = copy->plan_terms = NULL;
    copy->records = NEW_ARRAY(struct blob *, count);
    copy->tallies = NEW_ARRAY(struct node_tallies *, count);
    for (size_t i = 0; i < count; i++)
        copy->records[i] = blob_ref(snapshot->records[i]);
    return copy;
}

void snapshot_free(struct snapshot *snapshot)
{
    if (!snapshot)
        return;
    for (size_t i = 0; i < snapshot->topology->nodes.count; i++) {
        blob_unref(snapshot->records[i]);
        free(snapshot->tallies[i]);
    }
    free(snapshot->records);
    free(snapshot->tallies);
    drains_clear(&snapshot->drains);
    blob_unref(snapshot->kept_plan);
    blob_unref(snapshot->plan_terms);
    cables_clear(&snapshot->cables);
    subnet_unref(snapshot->subnet);
    free(snapshot);
}

const struct node_tallies *snapshot_tallies(struct snapshot *snapshot, const struct node *node)
{
    uint32_t index = node_index(snapshot->topology, node);

    if (!snapshot->tallies[index])
        snapshot->tallies[index] = tallies_unpack(snapshot->records[index], node);
    return snapshot->tallies[index];
}

const struct tally *snapshot_tally(struct snapshot *snapshot, const struct port *port)
{
    return &snapshot_tallies(snapshot, port_node(snapshot->topology, port))->ports[port->number];
}

double snapshot_load(struct snapshot *snapshot, const struct port *port)
{
    /* Up to QDR, a rate counts the ten bits that carry eight. */
    bool is_8b10b =
        port->mbps <= 10000 * port_lanes(port) && !port_runs_fdr10(snapshot->topology, port);
    double bytes_a_second = port->mbps * 1e6 / (is_8b10b ? 10 : 8);

    return port->mbps ? MIN(snapshot_tally(snapshot, port)->sent / bytes_a_second, 1) : 0;
}
