/* Putting the hosts that are down back in a topology. */
#include "smd/state/last_seen.h"

#include <stdio.h>

#include "fabric/hosts.h"
#include "proto/last_seen.pb-c.h"
#include "smd/state/records.h"

/* An adapter's port, in a record or on the fabric. */
struct sighting {
    struct label label;
    uint64_t node_guid;
    const Smd__SeenLeaf *leaf; /* these two are NULL if it is on the fabric */
    const Smd__SeenCable *cable;
};

typedef VECTOR(struct sighting) sighting_list;
typedef VECTOR(Smd__SeenLeaf *) leaf_list;

static int by_label_then_latest(const void *a, const void *b)
{
    const struct sighting *left = a, *right = b;
    int order = strcmp(left->label.text, right->label.text);

    if (order || !left->cable || !right->cable)
        return order ? order : COMPARE(!right->cable, !left->cable);
    order = COMPARE(right->cable->since_ms, left->cable->since_ms);
    order = order ? order : COMPARE(left->leaf->guid, right->leaf->guid);
    return order ? order : COMPARE(left->cable->port, right->cable->port);
}

static int latest_first(const void *a, const void *b)
{
    const struct sighting *left = a, *right = b;
    int order = COMPARE(right->cable->since_ms, left->cable->since_ms);

    return order ? order : by_label_then_latest(a, b);
}

static sighting_list list_sightings(const leaf_list *leaves, const struct topology *live)
{
    sighting_list all = {0};

    EACH_NODE(node, live)
        if (!node_is_switch(node))
            PUSH(all, (struct sighting){node_label(node), node->guid});
    EACH(leaf, *leaves)
        for (size_t i = 0; i < (*leaf)->n_cables; i++) {
            const Smd__SeenCable *cable = (*leaf)->cables[i];
            struct sighting sighting = {{""}, cable->far_node, *leaf, cable};

            snprintf(sighting.label.text, sizeof(sighting.label.text), "%s", cable->label);
            if (cable->port_guid)
                PUSH(all, sighting);
        }
    SORT(all, by_label_then_latest);
    return all;
}

/* Those from the records, but for adapters whose name another has taken since. */
static sighting_list list_unreplaced(const leaf_list *leaves, const struct topology *live)
{
    sighting_list all = list_sightings(leaves, live), kept = {0};
    const struct sighting *holder = NULL;

    EACH(sighting, all) {
        if (!holder || strcmp(holder->label.text, sighting->label.text) != 0)
            holder = sighting;
        if (sighting->cable && sighting->node_guid == holder->node_guid)
            PUSH(kept, *sighting);
    }
    free(all.items);
    SORT(kept, latest_first);
    return kept;
}

static void set_name(struct node *node, const char *name)
{
    snprintf(node->name, sizeof(node->name), "%.*s", DESCRIPTION_SIZE, name);
}

/* NULL unless the node is there, and has such a port with no cable. */
static struct port *free_port(const struct topology *topology, uint64_t guid, unsigned number)
{
    const struct node *node = topology_find_node(topology, guid);
    struct port *port =
        node && number && number <= node->last_port ? node_port(topology, node, number) : NULL;

    return port && port->peer == NONE ? port : NULL;
}

static void reconnect(struct topology *topology, uint64_t leaf, const Smd__SeenCable *cable)
{
    struct port *near = free_port(topology, leaf, cable->port);
    struct port *far = free_port(topology, cable->far_node, cable->far_port);

    if (near && far)
        topology_connect(topology, near, far);
}

static void add_node(struct topology *topology, uint64_t guid, enum node_type type,
                     unsigned last_port, const char *name)
{
    uint32_t index = topology_add_node(topology, guid, type, (uint8_t)last_port);

    set_name(&topology->nodes.items[index], name);
}

static void restore_leaf(struct topology *topology, const Smd__SeenLeaf *leaf)
{
    add_node(topology, leaf->guid, NODE_SWITCH, leaf->last_port, leaf->label);
    for (size_t i = 0; i < leaf->n_cables; i++)
        if (!leaf->cables[i]->port_guid)
            reconnect(topology, leaf->guid, leaf->cables[i]);
}

static void restore_adapter(struct topology *topology, const struct sighting *sighting)
{
    enum { ADAPTER_PORTS = 4 };
    const Smd__SeenCable *cable = sighting->cable;
    struct node *node = topology_find_node(topology, cable->far_node);

    if (node && !node_is_switch(node) && !node_host_name(node, &(struct label){""}))
        set_name(node, cable->label);
    if (!node)
        add_node(topology, cable->far_node, NODE_ADAPTER, ADAPTER_PORTS, cable->label);
    if (!free_port(topology, cable->far_node, cable->far_port))
        return;
    if (!topology_find_node(topology, sighting->leaf->guid))
        restore_leaf(topology, sighting->leaf);
    topology_name_port(topology, free_port(topology, cable->far_node, cable->far_port),
                       cable->port_guid);
    reconnect(topology, sighting->leaf->guid, cable);
}

struct topology *last_seen_restore(const seen_leaves *packed, const struct topology *live)
{
    struct topology *topology = topology_copy(live);
    leaf_list leaves = {0};

    EACH(record, *packed) {
        Smd__SeenLeaf *leaf = record_unpack(RECORD_LAST_SEEN, *record);

        if (leaf)
            PUSH(leaves, leaf);
    }
    sighting_list sightings = list_unreplaced(&leaves, live);
    EACH(sighting, sightings)
        restore_adapter(topology, sighting);
    topology_finish(topology, 0);
    free(sightings.items);
    EACH(leaf, leaves)
        message_free(*leaf);
    free(leaves.items);
    return topology;
}
