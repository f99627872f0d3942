/* Keeping the records. last_seen_restore.c reads them. */
#include "smd/state/last_seen.h"

#include "fabric/hosts.h"
#include "proto/last_seen.pb-c.h"
#include "smd/state/records.h"

enum { PORT_NUMBERS = UINT8_MAX + 1 };

struct last_seen {
    struct loop *loop;
    struct replica *replica;
    uint64_t noted_epoch; /* in which every leaf was last noted */
};

static const struct node *far_node(const struct topology *topology, const struct port *port)
{
    return port->peer == NONE ? NULL : port_node(topology, port_peer(topology, port));
}

static bool are_called_the_same(const struct node *a, const struct node *b)
{
    return strcmp(a->name, b->name) == 0 && strcmp(a->description, b->description) == 0;
}

/* Whether the port leads to what it did not lead to `before`, which may be NULL. */
static bool has_appeared(const struct topology *before, const struct topology *after,
                         const struct port *port)
{
    const struct node *far = far_node(after, port);
    const struct port *old = far ? port_counterpart(after, port, before) : NULL;
    const struct node *old_far = old ? far_node(before, old) : NULL;

    return far && !(old_far && old_far->guid == far->guid && are_called_the_same(old_far, far) &&
                    port_peer(before, old)->number == port_peer(after, port)->number);
}

static bool has_news(const struct topology *before, const struct topology *after,
                     const struct node *leaf)
{
    const struct node *old = topology_find_node(before, leaf->guid);

    EACH_PORT_OF(port, after, leaf)
        if (has_appeared(before, after, port))
            return true;
    return !old || !are_called_the_same(old, leaf);
}

/* A leaf's record as it is being written, by port. `far_node` is 0 where nothing was seen. */
struct draft {
    Smd__SeenCable cables[PORT_NUMBERS];
    struct label labels[PORT_NUMBERS];
};

static void note_cable(struct draft *draft, const struct topology *topology,
                       const struct port *port, bool is_new, millis now)
{
    const struct port *peer = port_peer(topology, port);
    const struct node *far = port_node(topology, peer);
    Smd__SeenCable *cable = &draft->cables[port->number], old = *cable;
    struct label *label = &draft->labels[port->number];
    bool is_host = far->type == NODE_ADAPTER && node_host_name(far, label);
    bool is_same = old.far_node == far->guid && old.far_port == peer->number;

    /* While a host boots, its adapter gives only its model. */
    if (is_same && !is_host)
        return;
    smd__seen_cable__init(cable);
    cable->port = port->number;
    cable->far_node = is_host || node_is_switch(far) ? far->guid : 0;
    cable->far_port = peer->number;
    if (!is_host)
        return;
    *label = node_label(far);
    cable->label = label->text;
    cable->port_guid = peer->guid;
    cable->since_ms = is_same && !is_new ? old.since_ms : now;
}

/* A switch that has no host needs no record. */
static void put_leaf(struct replica *replica, const Smd__SeenLeaf *leaf)
{
    bool has_host = false;

    for (size_t i = 0; i < leaf->n_cables; i++)
        has_host |= leaf->cables[i]->port_guid != 0;
    record_put(replica, record_key(RECORD_LAST_SEEN, leaf->guid), has_host ? &leaf->base : NULL);
}

static void note_leaf(const struct last_seen *seen, const struct topology *before,
                      const struct topology *after, const struct node *node)
{
    Smd__SeenLeaf *old = record_read(seen->replica, record_key(RECORD_LAST_SEEN, node->guid));
    Smd__SeenLeaf leaf = SMD__SEEN_LEAF__INIT;
    Smd__SeenCable *cables[PORT_NUMBERS];
    struct label label = node_label(node);
    struct draft *draft = NEW(struct draft);
    millis now = loop_wall_clock(seen->loop);

    for (size_t i = 0; old && i < old->n_cables; i++)
        if (old->cables[i]->port < PORT_NUMBERS)
            draft->cables[old->cables[i]->port] = *old->cables[i];
    EACH_PORT_OF(port, after, node) {
        if (port->peer != NONE)
            note_cable(draft, after, port, before && has_appeared(before, after, port), now);
        if (draft->cables[port->number].far_node)
            cables[leaf.n_cables++] = &draft->cables[port->number];
    }
    leaf.guid = node->guid;
    leaf.label = label.text;
    leaf.last_port = node->last_port;
    leaf.cables = cables;
    put_leaf(seen->replica, &leaf);
    free(draft);
    message_free(old);
}

static bool is_leaf(const struct replica *replica, const struct topology *topology,
                    const struct node *node)
{
    EACH_PORT_OF(port, topology, node)
        if (port->peer != NONE && !node_is_switch(far_node(topology, port)))
            return true;
    return record_packed(replica, record_key(RECORD_LAST_SEEN, node->guid));
}

/* Notes the leaves that differ from `before`, or all if that is NULL. */
static void note_leaves(const struct last_seen *seen, const struct topology *before,
                        const struct topology *after)
{
    EACH_NODE(node, after)
        if (node_is_switch(node) && (!before || has_news(before, after, node)) &&
            is_leaf(seen->replica, after, node))
            note_leaf(seen, before, after, node);
}

/* The last master may have been of a release that keeps no such records. */
static void note_inherited(void *context, const struct subnet *before, const struct subnet *after)
{
    struct last_seen *seen = context;
    uint64_t epoch = replica_stamp(seen->replica).epoch;

    if (!after || !replica_leads(seen->replica))
        return;
    if (before && seen->noted_epoch != epoch)
        note_leaves(seen, NULL, before->topology);
    seen->noted_epoch = epoch;
}

static void note_news(void *context, const struct subnet *before, const struct subnet *after)
{
    const struct last_seen *seen = context;

    if (after && replica_leads(seen->replica))
        note_leaves(seen, before ? before->topology : NULL, after->topology);
}

struct last_seen *last_seen_new(struct loop *loop, struct replica *replica, struct state *state)
{
    struct last_seen *seen = NEW(struct last_seen);

    *seen = (struct last_seen){loop, replica};
    state_watch_later(state, OWN_SWEEP, note_inherited, seen);
    state_watch_later(state, OWN_SWEEP, note_news, seen);
    return seen;
}

void last_seen_free(struct last_seen *seen)
{
    free(seen);
}

void last_seen_forget(struct replica *replica, uint64_t port_guid)
{
    seen_leaves leaves = last_seen_take(replica);

    EACH(packed, leaves) {
        Smd__SeenLeaf *leaf = record_unpack(RECORD_LAST_SEEN, *packed);
        Smd__SeenCable *cables[PORT_NUMBERS];

        if (!leaf)
            continue;
        Smd__SeenLeaf rest = *leaf;
        rest.cables = cables;
        rest.n_cables = 0;
        for (size_t i = 0; i < leaf->n_cables && i < PORT_NUMBERS; i++)
            if (leaf->cables[i]->port_guid != port_guid)
                cables[rest.n_cables++] = leaf->cables[i];
        if (rest.n_cables != leaf->n_cables)
            put_leaf(replica, &rest);
        message_free(leaf);
    }
    seen_leaves_clear(&leaves);
}

static void take_leaf(void *leaves, const char *key, const struct blob *value)
{
    PUSH(*(seen_leaves *)leaves, blob_ref((struct blob *)value));
}

seen_leaves last_seen_take(const struct replica *replica)
{
    seen_leaves leaves = {0};

    record_each_packed(replica, RECORD_LAST_SEEN, take_leaf, &leaves);
    return leaves;
}

void seen_leaves_clear(seen_leaves *leaves)
{
    EACH(leaf, *leaves)
        blob_unref(*leaf);
    free(leaves->items);
    *leaves = (seen_leaves){0};
}
