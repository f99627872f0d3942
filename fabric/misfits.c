#include "fabric/misfits.h"

#include "fabric/levels.h"
#include "fabric/plan_names.h"

static bool is_trunk(const struct topology *topology, const struct port *port)
{
    const struct port *peer = port_peer(topology, port);

    return peer && node_is_switch(port_node(topology, port)) &&
           node_is_switch(port_node(topology, peer));
}

/* A host on a spine makes it a leaf by its level, but then most of its cables stay on that level.
 */
static bool seldom_stays_level(const struct topology *topology, const uint8_t *levels,
                               const struct node *node)
{
    unsigned trunks = 0, level = 0;

    EACH_PORT_OF(port, topology, node)
        if (is_trunk(topology, port)) {
            trunks++;
            level += levels[port->node] == levels[port_peer(topology, port)->node];
        }
    return level * 3 <= trunks;
}

/* Two leaves have a spine in common, and two spines a leaf. A switch that only seems to be on the
 * level of its neighbour, because hosts hang on it, has none in common with that one. */
static bool share_a_neighbour(const struct topology *topology, const struct node *a,
                              const struct node *b)
{
    EACH_PORT_OF(left, topology, a) {
        if (!is_trunk(topology, left))
            continue;
        const struct node *shared = port_node(topology, port_peer(topology, left));
        EACH_PORT_OF(right, topology, b)
            if (right->peer != NONE && shared != a && shared != b &&
                port_node(topology, port_peer(topology, right)) == shared)
                return true;
    }
    return false;
}

static unsigned hosts_on(const struct topology *topology, const struct node *node)
{
    unsigned hosts = 0;

    EACH_PORT_OF(port, topology, node)
        hosts += port_has_outer_cable(topology, port) && !is_trunk(topology, port);
    return hosts;
}

static bool are_of_a_kind(const struct topology *topology, const struct node *a,
                          const struct node *b)
{
    enum { HOSTS_OF_A_SURE_LEAF = 4 };

    return share_a_neighbour(topology, a, b) || (hosts_on(topology, a) >= HOSTS_OF_A_SURE_LEAF &&
                                                 hosts_on(topology, b) >= HOSTS_OF_A_SURE_LEAF);
}

misfit_list misfits_find(const struct topology *topology)
{
    enum { TRUNKS_FOR_EACH_MISFIT = 5 };
    uint8_t *levels = levels_find(topology);
    misfit_list misfits = {0};
    size_t trunks = 0, level = 0;

    EACH_PORT(port, topology) {
        const struct port *peer = port_peer(topology, port);

        if (!is_trunk(topology, port) || peer < port)
            continue;
        trunks++;
        if (levels[port->node] != levels[peer->node])
            continue;
        const struct node *near = port_node(topology, port), *far = port_node(topology, peer);
        level++;
        if (seldom_stays_level(topology, levels, near) &&
            seldom_stays_level(topology, levels, far) && port_has_outer_cable(topology, port) &&
            are_of_a_kind(topology, near, far))
            PUSH(misfits, port);
    }
    if (level * TRUNKS_FOR_EACH_MISFIT > trunks)
        misfits.count = 0;
    free(levels);
    return misfits;
}
