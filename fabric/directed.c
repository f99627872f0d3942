#include "fabric/directed.h"

typedef VECTOR(const struct port *) port_queue;

bool dr_path_extend(struct dr_path *path, unsigned exit)
{
    if (path->hops == MAX_HOPS)
        return false;
    path->exits[path->hops++] = (uint8_t)exit;
    return true;
}

static bool *mark_cables(const struct topology *topology, const struct port *origin,
                         const struct dr_path *path)
{
    bool *marked = NEW_ARRAY(bool, topology->ports.count);
    const struct node *node = port_node(topology, origin);

    for (unsigned hop = 0; path && hop < path->hops && path->exits[hop] <= node->last_port; hop++) {
        const struct port *exit = node_port(topology, node, path->exits[hop]);

        if (exit->peer == NONE)
            break;
        marked[port_index(topology, exit)] = marked[exit->peer] = true;
        node = port_node(topology, port_peer(topology, exit));
    }
    return marked;
}

static void queue_exits(const struct topology *topology, const struct port *end,
                        const bool *avoided, port_queue *preferred, port_queue *last_resort)
{
    const struct node *node = port_node(topology, end);

    EACH_PORT_OF(exit, topology, node) {
        port_queue *queue = avoided[port_index(topology, exit)] || exit->flags & PORT_AVOIDED
                                ? last_resort
                                : preferred;

        if (exit->peer != NONE && (node_is_switch(node) || exit == end))
            PUSH(*queue, exit);
    }
}

struct dr_tree *dr_tree_new(const struct topology *topology, const struct port *origin,
                            const struct dr_path *avoid)
{
    struct dr_tree *tree = NEW(struct dr_tree);
    bool *avoided = mark_cables(topology, origin, avoid);
    port_queue preferred = {0}, last_resort = {0};

    *tree = (struct dr_tree){topology, port_index(topology, origin),
                             NEW_ARRAY(uint32_t, topology->ports.count)};
    memset(tree->via, 0xff, topology->ports.count * sizeof(*tree->via));
    queue_exits(topology, origin, avoided, &preferred, &last_resort);
    for (size_t next = 0, resort = 0; next < preferred.count || resort < last_resort.count;) {
        const struct port *exit =
            next < preferred.count ? preferred.items[next++] : last_resort.items[resort++];
        const struct port *end = port_end(topology, port_peer(topology, exit));
        uint32_t *via = &tree->via[port_index(topology, end)];

        if (end == origin || *via != NONE)
            continue;
        *via = port_index(topology, exit);
        if (end->number == 0)
            queue_exits(topology, end, avoided, &preferred, &last_resort);
    }
    free(preferred.items);
    free(last_resort.items);
    free(avoided);
    return tree;
}

void dr_tree_free(struct dr_tree *tree)
{
    if (tree)
        free(tree->via);
    free(tree);
}

const struct port *dr_tree_parent(const struct dr_tree *tree, const struct port *port)
{
    uint32_t via = tree->via[port_index(tree->topology, port_end(tree->topology, port))];

    return via == NONE ? NULL : &tree->topology->ports.items[via];
}

bool dr_tree_path(const struct dr_tree *tree, const struct port *port, struct dr_path *path)
{
    struct dr_path backwards = {0};

    for (const struct port *exit; (exit = dr_tree_parent(tree, port)); port = exit)
        if (!dr_path_extend(&backwards, exit->number))
            return false;
    *path = (struct dr_path){.hops = backwards.hops};
    for (unsigned hop = 0; hop < path->hops; hop++)
        path->exits[hop] = backwards.exits[path->hops - 1 - hop];
    return port_index(tree->topology, port_end(tree->topology, port)) == tree->origin;
}
