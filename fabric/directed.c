#include "fabric/directed.h"

typedef VECTOR(const struct port *) port_queue;

bool dr_path_extend(struct dr_path *path, unsigned exit)
{
    if (path->hops == MAX_HOPS)
        return false;
    path->exits[path->hops++] = (uint8_t)exit;
    return true;
}

static void mark_cables(const struct topology *topology, const struct port *origin,
                        const struct dr_stretch *stretch, bool *marked)
{
    const struct node *node = port_node(topology, origin);
    const uint8_t *exits = stretch->path->exits;

    for (unsigned hop = 0; hop < stretch->end && exits[hop] <= node->last_port; hop++) {
        const struct port *exit = node_port(topology, node, exits[hop]);

        if (exit->peer == NONE)
            break;
        if (hop >= stretch->first)
            marked[port_index(topology, exit)] = marked[exit->peer] = true;
        node = port_node(topology, port_peer(topology, exit));
    }
}

struct search {
    struct dr_tree *tree;
    bool *avoided, *reached; /* by port */
    port_queue ends, last_resort;
};

static void reach(struct search *search, const struct port *entry, uint32_t via)
{
    const struct topology *topology = search->tree->topology;
    const struct port *end = port_is_end(entry) ? entry : port_end(topology, entry);
    uint32_t first = port_index(topology, end);
    unsigned last_port = end->number ? 0 : port_node(topology, end)->last_port;

    for (uint32_t index = first; index <= first + last_port; index++) {
        search->reached[index] = true;
        search->tree->via[index] = via;
    }
    if (!end->number || via == NONE)
        PUSH(search->ends, end);
}

static void leave(struct search *search, const struct port *end)
{
    const struct topology *topology = search->tree->topology;
    const struct port *last = end->number ? end : end + port_node(topology, end)->last_port;

    for (const struct port *exit = end; exit <= last; exit++) {
        if (exit->peer == NONE || search->reached[exit->peer])
            continue;
        if (search->avoided[port_index(topology, exit)] || exit->flags & PORT_AVOIDED)
            PUSH(search->last_resort, exit);
        else
            reach(search, port_peer(topology, exit), port_index(topology, exit));
    }
}

struct dr_tree *dr_tree_avoiding(const struct topology *topology, const struct port *origin,
                                 const struct dr_stretch *avoid, size_t count)
{
    struct dr_tree *tree = NEW(struct dr_tree);
    struct search search = {tree, NEW_ARRAY(bool, topology->ports.count),
                            NEW_ARRAY(bool, topology->ports.count)};

    for (size_t i = 0; i < count; i++)
        mark_cables(topology, origin, &avoid[i], search.avoided);
    *tree = (struct dr_tree){topology, port_index(topology, origin),
                             NEW_ARRAY(uint32_t, topology->ports.count)};
    memset(tree->via, 0xff, topology->ports.count * sizeof(*tree->via));
    reach(&search, origin, NONE);
    for (size_t next = 0, resort = 0;
         next < search.ends.count || resort < search.last_resort.count;) {
        if (next < search.ends.count) {
            leave(&search, search.ends.items[next++]);
            continue;
        }
        const struct port *exit = search.last_resort.items[resort++];
        if (!search.reached[exit->peer])
            reach(&search, port_peer(topology, exit), port_index(topology, exit));
    }
    free(search.ends.items);
    free(search.last_resort.items);
    free(search.avoided);
    free(search.reached);
    return tree;
}

struct dr_tree *dr_tree_new(const struct topology *topology, const struct port *origin)
{
    return dr_tree_avoiding(topology, origin, NULL, 0);
}

void dr_tree_free(struct dr_tree *tree)
{
    if (tree)
        free(tree->via);
    free(tree);
}

const struct port *dr_tree_parent(const struct dr_tree *tree, const struct port *port)
{
    uint32_t via = tree->via[port_index(tree->topology, port)];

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
